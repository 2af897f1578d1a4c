"""What a table model and an ensemble have in common: predicting from raw columns, in blocks."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from sklearn.pipeline import Pipeline

from hpsearch import engine
from hpsearch.description import Activation, Dense
from hpsearch.errors import InputError
from hpsearch.estimators import on_engine
from hpsearch.features import KINDS, Columns, TableEncoder, count_rows
from hpsearch.features.kinds.summaries import Shift
from hpsearch.models import intervals
from hpsearch.models.tasks import Task, task_of
from hpsearch.persistence import public
from hpsearch.process import one_blas_thread
from hpsearch.tables import Formats, positional_name
from hpsearch.wording import counted

# In rows times weights. Less does not repay starting threads, or loading the compiled engine.
MIN_WORK_FOR_THREADS, MIN_WORK_FOR_ENGINE = 5e8, 4e9
MAX_THREADS = 4  # NumPy holds the GIL between its loops, so more would wait for each other

Parsed = dict[TableEncoder, Columns]
Answer = Callable[[Any, Any], np.ndarray]  # of an estimator and its inputs


@public
class DataShiftWarning(UserWarning):
    """A column of the rows to predict is unlike that column in training.

    Examples
    --------
    >>> warnings.simplefilter("error", DataShiftWarning)  # refuse such rows
    """


class Predictor:
    """A weighted average of one or more fitted models: what `predict` and `export` use.

    In a run, every member is a `TableModel`. An ensemble made in Python may hold any estimators,
    and then has only `weighted_members`, `classes`, `check` and `outputs`.

    Attributes
    ----------
    threshold : float or None
        The probability of `positive_class` from which it is predicted. With None, the likeliest
        class is predicted.
    lower_bounds : ndarray or None
        For each target of a regression, the least that is predicted: 0, or minus infinity.
    calibrations : list or None
        For each target of a regression, what its prediction intervals need.
    error_profile : dict or None
        What the intervals of its scores need.
    row_hashes : ndarray or None
        The least hashes of its training rows, by which `evaluate` knows those rows.
    background : list of ndarray or None
        The made-up rows that `explain` compares a row with, as each encoder gives them.
    """

    targets: list[str] | None
    positive_class: Any
    scored_by: dict[str, str | None] | None
    threshold: float | None = None
    lower_bounds: np.ndarray | None = None
    calibrations: list[intervals.Calibration] | None = None
    error_profile: intervals.ErrorProfile | None = None
    row_hashes: np.ndarray | None = None
    background: list[np.ndarray] | None = None

    @property
    def weighted_members(self) -> list[tuple[float, Any]]:
        """The models, with weights that sum to 1."""
        raise NotImplementedError

    @property
    def task(self) -> Task:
        """What the model predicts, how it decides, and how its run scored it."""
        return task_of(self)

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of the probabilities. None for a regressor."""
        return getattr(self, "classes_", None)

    @property
    def feature_names_in_(self) -> np.ndarray:
        first = self.weighted_members[0][1]
        return (encoder_of(first) or first).feature_names_in_

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """Ignored. SHAP clears the names to make a model take arrays, which ours do anyway."""

    @property
    def formats(self) -> Formats:
        """How the training file was written."""
        encoder = self._encoders()[0]
        formats, names = encoder.formats_, encoder.feature_names_in_.tolist()
        known = {form["name"]: form for form in formats["columns"]}
        if known.keys() >= {*names}:
            return encoder.with_samples(formats)
        # It was fitted on a DataFrame or an array, whose typed columns needed no format.
        for name in names:
            kind = KINDS[encoder.kinds_[name]].read_as if name in encoder.kinds_ else "text"
            known.setdefault(name, {"name": name, "kind": kind})
        has_names = names != list(map(positional_name, range(len(names))))
        columns = [known[name] for name in dict.fromkeys([*names, *known])]
        return encoder.with_samples({**formats, "header": has_names, "columns": columns})

    @property
    def complete_columns(self) -> list[str]:
        """The needed columns in which the model cannot fill a missing value."""
        encodings = self._encoders()[0].encodings_
        return [name for name, each in encodings.items() if np.isnan(getattr(each, "fill", 0))]

    @property
    def needed_columns(self) -> dict[str, str]:
        """The columns that new rows must have, each with its kind."""
        return {name: kind for each in self._encoders() for name, kind in each.kinds_.items()}

    @property
    def used_columns(self) -> dict[str, str]:
        """The needed columns that affect a prediction: those that screening kept."""
        used = {name for encoder in self._encoders() for name in encoder.encodings_}
        return {name: kind for name, kind in self.needed_columns.items() if name in used}

    def describe(self) -> str:
        """What it is, such as "19 columns → 96 → 96 → 1, silu, 31,000 weights"."""
        networks = [member[-1] for _, member in self.weighted_members]
        size = f"{float(f'{sum(each.n_weights_ for each in networks):.2g}'):,.0f} weights"
        steps, traits = [counted(len(self.used_columns), "column")], []
        if len(networks) > 1:
            steps.append(f"the average of {len(networks)} networks")
        elif (description := networks[0].fitted_.network) is None:
            steps.append("a Keras model")
        else:
            layers = description.layers
            steps += [str(layer.units) for layer in layers if isinstance(layer, Dense)]
            traits = [layer.name for layer in layers[:-1] if isinstance(layer, Activation)]
        return ", ".join([" → ".join(steps), *dict.fromkeys(traits), size])

    def check(self, X: Any) -> list[str]:
        """One sentence for each column of `X` that is unlike that column in training."""
        return [shift.sentence for shift in self.shifts(X)]

    def shifts(self, X: Any) -> list[Shift]:
        """The same columns with the size of each shift, the largest first."""
        return self._shifts(self._parse(X))

    def outputs(self, X: Any) -> np.ndarray:
        """The probabilities of `classes`, or a regressor's predictions. It never warns."""
        return self._average(X, self._parse(X))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends of intervals that hold the truth in a share `level` of rows.

        Examples
        --------
        >>> low, high = joblib.load("results/housing/ensemble.joblib").predict_interval(houses)
        """
        self.check_interval(level)
        return self.interval_around(self._average(X, self._parse_and_warn(X)), X, level)

    def interval_around(
        self, predicted: np.ndarray, X: Any, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`predict_interval` for a caller who has the predictions of `X` already."""
        calibrations = self.check_interval(level)
        columns = self._encoders()[0].parse(X)
        by_target = zip(calibrations, predicted.reshape(len(predicted), -1).T, strict=True)
        reaches = [intervals.reaches(each, values, columns, level) for each, values in by_target]
        below, above = np.stack(reaches, axis=-1).reshape(2, *predicted.shape)
        return self.task.finished(predicted - below), predicted + above

    def check_interval(self, level: float) -> list[intervals.Calibration]:
        """The calibrations, if they can give intervals at this level."""
        if not self.task.has_intervals:
            raise InputError(
                "--interval is for a regression. Leave it out: a classifier's probabilities say "
                "how sure it is."
            )
        if self.calibrations is None:
            raise InputError(
                "This model holds no out-of-fold errors, which --interval needs: it was saved by "
                "an earlier hpsearch, or not by a run. Search again with regress."
            )
        intervals.quantiles(self.calibrations[0], level)
        return self.calibrations

    def calibrate(self, X: Any, y: np.ndarray, predicted: np.ndarray) -> None:
        """Learn the intervals from predictions by models that were not trained on these rows."""
        parsed, kinds = self._encoders()[0].parse(X), self.used_columns
        # A date is left out, since new rows lie beyond those that would set its factor.
        columns = {name: parsed[name] for name, kind in kinds.items() if not KINDS[kind].is_time}
        by_target = zip(*(np.reshape(each, (len(y), -1)).T for each in (y, predicted)), strict=True)
        self.calibrations = [intervals.calibrate(t, p, columns) for t, p in by_target]

    def learn_ranges(self, X: Any, y: np.ndarray, ahead: float) -> None:
        """After `calibrate`: let intervals widen outside the range of these training rows."""
        parsed = self._encoders()[0].parse(X)
        columns = {name: parsed[name] for name in self.used_columns}
        for each, truth in zip(self.calibrations or [], y.reshape(len(y), -1).T, strict=True):
            each["ends"] = intervals.find_ends(truth, columns, ahead)

    def _encoders(self) -> list[TableEncoder]:
        """The members' distinct encoders."""
        found = (encoder_of(member) for _, member in self.weighted_members)
        return list(dict.fromkeys(filter(None, found)))

    def _parse(self, X: Any) -> Parsed:
        """Each encoder's columns. Encoders that read a table alike, as a run's do, share them."""
        parsed: Parsed = {}
        for encoder in self._encoders():
            twin = next(filter(encoder.parses_like, parsed), None)
            parsed[encoder] = parsed[twin] if twin else encoder.parse(self._named(X, encoder))
        return parsed

    def _named(self, X: Any, encoder: TableEncoder) -> Any:
        """An array may hold all of the training table but its targets, with columns left out."""
        if not (self.targets and isinstance(X, np.ndarray) and X.ndim == 2):
            return X
        names = [form["name"] for form in encoder.formats_["columns"]]
        names = [name for name in names if name not in self.targets]
        return pd.DataFrame(X, columns=names).infer_objects() if len(names) == X.shape[1] else X

    def _parse_and_warn(self, X: Any) -> Parsed:
        parsed = self._parse(X)
        for shift in self._shifts(parsed):
            warnings.warn(shift.sentence, DataShiftWarning, stacklevel=4)
        return parsed

    def _shifts(self, parsed: Parsed) -> list[Shift]:
        """A fold's encoder saw only some rows, so a column has shifted only if all agree."""
        shifts = []
        for name in dict.fromkeys(name for encoder in parsed for name in encoder.encodings_):
            verdicts = (
                encoder.check_column(name, columns)
                for encoder, columns in parsed.items()
                if name in encoder.encodings_
            )
            if (shift := next(verdicts)) and all(verdicts) and not self._counts_time(name):
                shifts.append(shift)
        return sorted(shifts, key=lambda shift: -shift.size)

    def _counts_time(self, name: str) -> bool:
        """Whether this is a number that orders the rows, so that new rows are beyond the old."""
        return name == self.task.order_by and KINDS[self.needed_columns[name]].is_number

    def _average(self, X: Any, parsed: Parsed) -> np.ndarray:
        task, average = self.task, None
        for rows, weight, outputs in self._answers(X, parsed, task.outputs):
            if average is None:
                average = np.zeros((_count_rows(parsed) or len(outputs), *outputs.shape[1:]))
            average[rows] += weight * outputs
        assert average is not None
        return task.finished(average)

    def _answers(
        self, X: Any, parsed: Parsed, answer: Answer
    ) -> Iterator[tuple[slice, float, np.ndarray]]:
        """Each member's weight and answer, by block of rows. Every prediction goes through here.

        Members with one encoder share each encoded block.
        """
        networks: dict[TableEncoder, list[tuple[float, Any]]] = {encoder: [] for encoder in parsed}
        for weight, member in self.weighted_members:
            if encoder := encoder_of(member):
                networks[encoder].append((weight, member.steps[-1][1]))
            else:
                yield slice(None), weight, answer(member, X)
        n_weights = sum(
            getattr(net, "n_weights_", 0) for each in networks.values() for _, net in each
        )
        work = _count_rows(parsed) * n_weights
        is_compiled = work >= MIN_WORK_FOR_ENGINE and engine.is_compiled()

        def jobs() -> Iterator[Callable[[], tuple[slice, float, np.ndarray]]]:
            for encoder, columns in parsed.items():
                own = [(w, on_engine(net) if is_compiled else net) for w, net in networks[encoder]]
                for rows, block in encoder.encode_blocks(columns):
                    for weight, network in own:
                        yield partial(_answered, answer, network, block, rows, weight)

        if work < MIN_WORK_FOR_THREADS:
            yield from (job() for job in jobs())
            return
        threads = Parallel(min(MAX_THREADS, cpu_count()), "threading", return_as="generator")
        with one_blas_thread():  # whose threads would compete with these
            yield from threads(delayed(job)() for job in jobs())


def _answered(
    answer: Answer, network: Any, block: np.ndarray, rows: slice, weight: float
) -> tuple[slice, float, np.ndarray]:
    return rows, weight, answer(network, block)


def encoder_of(model: Any) -> TableEncoder | None:
    """The encoder of a table model, or of any `Pipeline` of a `TableEncoder` and one more step."""
    if isinstance(model, Pipeline) and len(model.steps) == 2:
        encoder = model.steps[0][1]
        return encoder if isinstance(encoder, TableEncoder) else None
    return None


def _count_rows(parsed: Parsed) -> int:
    return count_rows(next(iter(parsed.values()))) if parsed else 0

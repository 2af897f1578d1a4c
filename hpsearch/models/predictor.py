"""What a table model and an ensemble have in common: predicting from raw columns, in blocks."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError
from hpsearch.estimators import class_probabilities
from hpsearch.features import Columns, TableEncoder, count_rows
from hpsearch.models import intervals
from hpsearch.models.threads import MIN_ROWS, Map, on_threads
from hpsearch.persistence import public
from hpsearch.tables import Formats, positional_name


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
    """

    targets: list[str] | None
    positive_class: Any
    threshold: float | None = None
    lower_bounds: np.ndarray | None = None
    calibrations: list[intervals.Calibration] | None = None

    @property
    def weighted_members(self) -> list[tuple[float, Any]]:
        """The models, with weights that sum to 1."""
        raise NotImplementedError

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of the probabilities. None for a regressor."""
        return getattr(self, "classes_", None)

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
            kind: Any = encoder.kinds_.get(name, "category").replace("category", "text")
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

    def check(self, X: Any) -> list[str]:
        """One sentence for each column of `X` that is unlike that column in training."""
        return _check(_parse(self._encoders(), X))

    def outputs(self, X: Any) -> np.ndarray:
        """The probabilities of `classes`, or a regressor's predictions. It never warns."""
        return self._average(X, _parse(self._encoders(), X))

    def bounded(self, predicted: np.ndarray) -> np.ndarray:
        """A regressor's predictions, raised to `lower_bounds`."""
        if self.lower_bounds is None:
            return predicted
        return np.maximum(predicted, self.lower_bounds.astype(predicted.dtype))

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
        uses_columns = any(each["of_columns"] for each in calibrations)
        columns = self._encoders()[0].parse(X) if uses_columns else {}
        by_target = zip(calibrations, predicted.reshape(len(predicted), -1).T, strict=True)
        widths = [intervals.half_widths(each, values, columns, level) for each, values in by_target]
        reach = np.column_stack(widths).reshape(predicted.shape)
        return self.bounded(predicted - reach), predicted + reach

    def check_interval(self, level: float) -> list[intervals.Calibration]:
        """The calibrations, if they can give intervals at this level."""
        if self.classes is not None:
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
        columns = {name: parsed[name] for name, kind in kinds.items() if kind != "date"}
        by_target = zip(*(np.reshape(each, (len(y), -1)).T for each in (y, predicted)), strict=True)
        self.calibrations = [intervals.calibrate(t, p, columns) for t, p in by_target]

    def _labels(self, probabilities: np.ndarray) -> np.ndarray:
        classes = np.asarray(self.classes)
        return classes[decide(probabilities, classes, self.positive_class, self.threshold)]

    def _encoders(self) -> list[TableEncoder]:
        """The members' distinct encoders."""
        found = (encoder_of(member) for _, member in self.weighted_members)
        return list(dict.fromkeys(filter(None, found)))

    def _parse_and_warn(self, X: Any) -> dict[TableEncoder, Columns]:
        parsed = _parse(self._encoders(), X)
        for sentence in _check(parsed):
            warnings.warn(sentence, DataShiftWarning, stacklevel=4)
        return parsed

    def _average(self, X: Any, parsed: dict[TableEncoder, Columns]) -> np.ndarray:
        n_rows = count_rows(next(iter(parsed.values()))) if parsed else 0
        has_shares = len(self.weighted_members) > len(parsed)
        with on_threads() if has_shares and n_rows >= MIN_ROWS else nullcontext(map) as apply:
            parts = self._weighted_outputs(X, parsed, apply)
            rows, first = next(parts)
            average = np.zeros((n_rows if parsed else len(first), *first.shape[1:]))
            average[rows] = first
            for rows, part in parts:
                average[rows] += part
        if self.classes is None:
            return self.bounded(average)
        return average / average.sum(axis=1, keepdims=True)  # members may round in float32

    def _weighted_outputs(
        self, X: Any, parsed: dict[TableEncoder, Columns], apply: Map
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each member's share, by block. Members with one encoder share each encoded block."""
        classes = self.classes
        networks: dict[TableEncoder, list[tuple[float, Any]]] = {encoder: [] for encoder in parsed}
        for weight, member in self.weighted_members:
            if encoder := encoder_of(member):
                networks[encoder].append((weight, member.steps[-1][1]))
            else:
                yield slice(None), weight * model_outputs(member, X, classes)
        for encoder, columns in parsed.items():
            weights, members = zip(*networks[encoder], strict=True)
            for rows, block in encoder.encode_blocks(columns):
                outputs = apply(partial(model_outputs, X=block, classes=classes), members)
                for weight, output in zip(weights, outputs, strict=True):
                    yield rows, weight * output


def decide(
    probabilities: np.ndarray, classes: np.ndarray, positive_class: Any, threshold: float | None
) -> np.ndarray:
    """The position of each row's predicted class. By default the second class is the positive."""
    if threshold is None:
        return probabilities.argmax(axis=1)
    if len(classes) != 2:
        raise InputError(f"A threshold needs two classes, and there are {len(classes)}.")
    positive = 0 if positive_class == classes[0] else 1
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def encoder_of(model: Any) -> TableEncoder | None:
    """The encoder of a table model, or of any `Pipeline` of a `TableEncoder` and one more step."""
    if isinstance(model, Pipeline) and len(model.steps) == 2:
        encoder = model.steps[0][1]
        return encoder if isinstance(encoder, TableEncoder) else None
    return None


def model_outputs(model: Any, X: Any, classes: np.ndarray | None) -> np.ndarray:
    """Any estimator's predictions, or its probabilities of all `classes`."""
    if classes is None:
        return np.asarray(model.predict(X), dtype=np.float64)
    if not hasattr(model, "predict_proba"):
        return (np.reshape(model.predict(X), (-1, 1)) == classes).astype(np.float64)
    return class_probabilities(model, X, classes)


def _parse(encoders: Iterable[TableEncoder], X: Any) -> dict[TableEncoder, Columns]:
    """Each encoder's columns. Encoders that read a table alike, as a run's all do, share them."""
    parsed: dict[TableEncoder, Columns] = {}
    for encoder in encoders:
        twin = next(filter(encoder.parses_like, parsed), None)
        parsed[encoder] = parsed[twin] if twin else encoder.parse(X)
    return parsed


def _check(parsed: dict[TableEncoder, Columns]) -> list[str]:
    """Each fold saw only some of the training rows, so all that use a column must object to it."""
    sentences = []
    for name in dict.fromkeys(name for encoder in parsed for name in encoder.encodings_):
        verdicts = (
            encoder.check_column(name, columns)
            for encoder, columns in parsed.items()
            if name in encoder.encodings_
        )
        if (sentence := next(verdicts)) and all(verdicts):
            sentences.append(sentence)
    return sentences

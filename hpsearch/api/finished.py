"""A finished run, and what can be done with its models."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from hpsearch.api.notes import note
from hpsearch.api.outcome import Outcome
from hpsearch.errors import InputError
from hpsearch.models import DataShiftWarning, Predictor, load_model
from hpsearch.runs import predicting
from hpsearch.runs.evaluating import Reference, evaluate
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.writing import check_output
from hpsearch.tables import ReadOptions, as_source, write_csv

ModelName = Literal["best", "ensemble"] | None


class FinishedRun:
    """What `classify`, `regress` and `load_run` return. Printed, it shows the run's scores.

    Attributes
    ----------
    folder : Path
    summary : dict
        The content of summary.json.
    cv_results : DataFrame
        One row per candidate, best first.
    model : TableModel or ensemble
        The run's answer, which its methods use unless `model=` names one of the next two.
    best_estimator : TableModel
    ensemble : EnsembleClassifier or EnsembleRegressor

    Examples
    --------
    >>> run = hpsearch.regress("housing", time=30)
    >>> run.predict("data/housing.csv", interval=0.9)
    """

    def __init__(self, folder: Path, frames: dict[str, Any] | None = None) -> None:
        # All is read now, since a later search may replace the folder's files.
        run = RunFolder.finished(folder)
        self.folder = folder
        self.summary = run.read_summary().as_dict()
        self.cv_results = run.read_results()
        self._names = {which: run.model_name(which) for which in (None, "best", "ensemble")}
        paths = {name: run / files.MODELS[name] for name in self._names.values()}
        self._models: dict[str, Any] = {name: load_model(path) for name, path in paths.items()}
        self.model, self.best_estimator, self.ensemble = map(self._models.get, self._names.values())
        self._outcome = Outcome(run)
        self._references = {name: Reference.of(path) for name, path in paths.items()}
        self._files = RunFolder(folder.absolute())  # a notebook may change its directory
        self._frames = frames or {}  # those that the run was given, for `refit`

    def predict(
        self,
        data: Any,
        *,
        model: ModelName = None,
        threshold: float | None = None,
        interval: float | None = None,
        reasons: int | None = None,
        copy: str | Sequence[str] = (),
        out: str | PathLike[str] | None = None,
        overwrite: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """The table that the `predict` command writes. A pandas DataFrame lends it its index.

        Parameters
        ----------
        data : path, or pandas or polars DataFrame
        model : "best" or "ensemble", optional
        threshold : float, optional
            Predict the positive class from this probability, in place of the run's threshold.
        interval : float, optional
            Add the columns `low` and `high`, which hold the truth in this share of rows.
        reasons : int, optional
            Add so many columns from `reason_1` on: each row's largest contributions, in words.
        copy : str or list of str
            Columns to carry along.
        out : path, optional
            Also write the table to this CSV file.
        overwrite : bool
            Replace that file even if hpsearch did not write it.
        **reading
            The flags for reading a file, such as `sheet` or `missing`.

        Examples
        --------
        >>> run.predict(new_rows, threshold=0.2, copy="id")
        """
        source, predictor = as_source(data), self._model(model)
        file = Path(out).expanduser() if out else None
        if file:
            predicting.check_csv_output(file, source, self._files.path, overwrite)
        columns = [copy] if isinstance(copy, str) else copy
        frame, notes, shifts = predicting.predict_rows(
            predictor, source, ReadOptions.of(reading), columns, threshold, interval, reasons
        )
        _tell(notes, shifts)
        if file:
            write_csv(frame, file)
        return frame.set_axis(source.index) if isinstance(source, pd.DataFrame) else frame

    def explain(self, data: Any, *, model: ModelName = None, **reading: Any) -> pd.DataFrame:
        """What each feature adds to each row's prediction: estimates of its Shapley values.

        Returns
        -------
        DataFrame
            `base`, then a column for each feature. A row adds up to the prediction, or to the
            probability of the positive class (of the predicted one, beyond two classes). Several
            targets each have these columns, ending in `_<target>`.

        Examples
        --------
        >>> run.explain(new_rows).drop(columns="base").abs().mean()
        """
        source, options = as_source(data), ReadOptions.of(reading)
        frame, notes, shifts = predicting.explain_rows(self._model(model), source, options)
        _tell(notes, shifts)
        frame = frame.set_index("row")
        return frame.set_axis(source.index) if isinstance(source, pd.DataFrame) else frame

    def evaluate(self, data: Any, *, model: ModelName = None, **reading: Any) -> pd.DataFrame:
        """Score labelled rows. A `DataShiftWarning` names each column that has shifted.

        Returns
        -------
        DataFrame
            One row per metric, the searched one first. The columns are its `value`, the `low` and
            `high` ends of its 95% interval, and its value on the run's `holdout`.

        Examples
        --------
        >>> run.evaluate(labelled_rows).loc["roc_auc"]
        """
        reference = self._references[self._name(model)]
        result = evaluate(self._model(model), reference, as_source(data), ReadOptions.of(reading))
        _tell(result.notes, result.shifts)
        return result.scores

    def refit(
        self,
        *,
        model: ModelName = None,
        rank: int | None = None,
        all_rows: bool = False,
        data: Any = None,
        test: Any = None,
        out: str | PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> Any:
        """Train a model again and return it. The arguments are the flags of the `refit` command.

        Examples
        --------
        >>> run.refit(all_rows=True, out="deployed.joblib")
        """
        from hpsearch.runs.refit_command import refit_run

        if self._files.read_summary().seconds != self.summary["seconds"]:
            raise InputError(f"Another search has replaced {self.folder}. Open it with load_run.")
        file = Path(out).expanduser() if out else None
        if file:
            check_output(file, self._files.path, overwrite=overwrite)
        given = {key: each for key, each in (("data", data), ("test", test)) if each is not None}
        refitted = refit_run(self._files.path, model, rank, all_rows, self._frames | given)
        if file:
            files.save_model(refitted.model, file)
        for warning in refitted.warnings:
            warnings.warn(warning, stacklevel=2)
        return refitted.model

    def export(
        self, out: str | PathLike[str], *, model: ModelName = None, overwrite: bool = False
    ) -> str:
        """Write a model as a .keras or .onnx file, and say what the file takes and gives.

        Examples
        --------
        >>> print(run.export("credit.onnx"))
        """
        from hpsearch.export import export

        file = Path(out).expanduser()
        check_output(file, self._files.path, overwrite=overwrite)
        return export(self._model(model), file, overwrite=overwrite)

    def __repr__(self) -> str:
        return self._outcome.as_text()

    def _repr_html_(self) -> str:
        return self._outcome.as_html()

    def _name(self, which: ModelName) -> str:
        return self._names.get(which) or self._files.model_name(which)  # raises for an unknown name

    def _model(self, which: ModelName) -> Predictor:
        return self._models[self._name(which)]


def load_run(folder: str | PathLike[str]) -> FinishedRun:
    """Open the folder of a finished run.

    Its models are joblib files, which can run code. Open only folders that you trust.

    Examples
    --------
    >>> run = hpsearch.load_run("results/credit")
    >>> run.evaluate("this-month.csv")
    """
    return FinishedRun(Path(folder).expanduser())


def _tell(notes: list[str], shifts: list[str]) -> None:
    """Show the notes and warnings that the command would print."""
    for line in notes:
        note(line)
    for sentence in shifts:
        warnings.warn(sentence, DataShiftWarning, stacklevel=3)

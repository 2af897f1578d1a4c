"""A finished run, and what can be done with its models."""

import warnings
from collections.abc import Sequence
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from hpsearch.api.notes import note
from hpsearch.api.outcome import Outcome
from hpsearch.errors import InputError
from hpsearch.models import DataShiftWarning, Predictor, load_model
from hpsearch.runs import comparing, predicting
from hpsearch.runs.evaluating import evaluate
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.writing import check_output
from hpsearch.runs.reference import Reference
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
            predictor,
            source,
            ReadOptions.of(reading),
            columns,
            threshold,
            interval,
            reasons,
            reference=lambda: self._references[self._name(model)],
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

    def evaluate(
        self, data: Any, *, by: str | None = None, model: ModelName = None, **reading: Any
    ) -> pd.DataFrame:
        """Score labelled rows. A `DataShiftWarning` names each column that has shifted.

        Returns
        -------
        DataFrame
            One row per metric, the searched one first. The columns are its `value`, the `low` and
            `high` ends of its 95% interval, and its value on the run's `holdout`. With `by`, an
            outer level has each label or band of that column, and `n_rows` has its size.

        Examples
        --------
        >>> run.evaluate(labelled_rows).loc["roc_auc"]
        >>> run.evaluate(labelled_rows, by="region").xs("recall", level="metric")
        """
        reference = self._references[self._name(model)]
        result = evaluate(
            self._model(model), reference, as_source(data), ReadOptions.of(reading), by
        )
        _tell(result.notes, result.shifts)
        return result.scores if result.by_segment is None else result.by_segment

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

        self.own_folder()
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

    @property
    def report(self) -> "InlineReport":
        """The run's report.html, which a notebook shows under the cell."""
        folder = self.own_folder()
        if not (folder / files.REPORT).exists():
            from hpsearch.report import write_report

            write_report(folder)
        return InlineReport(folder / files.REPORT)

    def own_folder(self) -> RunFolder:
        """The run's files, unless a later search has replaced them."""
        if self._files.read_summary().seconds != self.summary["seconds"]:
            raise InputError(
                f"Another search has replaced {self.folder}. Open it with load_run. To keep both, "
                "give each its own `out`."
            )
        return self._files

    def __repr__(self) -> str:
        return self._outcome.as_text()

    def _repr_html_(self) -> str:
        return self._outcome.as_html()

    def _name(self, which: ModelName) -> str:
        return self._names.get(which) or self._files.model_name(which)  # raises for an unknown name

    def _model(self, which: ModelName) -> Predictor:
        return self._models[self._name(which)]


class InlineReport:
    """A report in a frame of its own, which keeps its style and the notebook's apart."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"The report is in {self.path}."

    def _repr_html_(self) -> str:
        page = escape(self.path.read_text(encoding="utf-8"))
        style = "width: 100%; height: 80vh; min-height: 600px; border: 0"
        options = f'title="Report" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {options} srcdoc="{page}"></iframe>'


def compare(*runs: FinishedRun | str | PathLike[str]) -> pd.DataFrame:
    """Two or more runs of one target, or their folders, side by side.

    Returns
    -------
    DataFrame
        One row per run. First come its model's hold-out scores, the main one with its 95%
        interval. `lead` is by how much it beats the first run on the `shared_rows` of their
        hold-outs, with a paired interval. The last columns are the settings that differ.

    Examples
    --------
    >>> hpsearch.compare(run, "results/last-month")
    """
    paths = [r.own_folder().path if isinstance(r, FinishedRun) else Path(r) for r in runs]
    here = Path.cwd()
    paths = [p.relative_to(here) if p.is_relative_to(here) else p.expanduser() for p in paths]
    table, sentences = comparing.compare(paths)
    _tell(sentences, [])
    return table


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

"""Predicting and explaining new rows with a run's model."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.inspection.explanations import Explainer
from hpsearch.models import Predictor, TableModel, load_model
from hpsearch.models.tasks import Task, task_of
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.writing import check_output
from hpsearch.runs.reference import Reference, find_shifts
from hpsearch.tables import ReadOptions, Source, Table, load_table
from hpsearch.wording import MODEL_NAMES, counted


class Predictions(NamedTuple):
    frame: pd.DataFrame  # a row for each of the file's
    notes: list[str]
    warnings: list[str]  # of shifts


def model_file(path: Path, which: str | None = None) -> Path:
    """`path` is a run's folder, or a model's file already."""
    if not path.is_dir():
        return path
    return path / files.MODELS[RunFolder.finished(path).model_name(which)]


def open_model(path: Path, which: str | None = None) -> Predictor:
    model = load_model(model_file(path, which))
    if which and (which == "best") != isinstance(model, TableModel):
        raise InputError(f"{path} holds {_kind(model)}. Leave --model out, or give a run's folder.")
    return model


def describe_model(
    model: Predictor, path: Path, which: str | None, threshold: float | None = None
) -> str:
    """Which model this is, in the middle of a sentence."""
    name = f"{_kind(model)} from"
    if path.is_dir():
        name = f"the {MODEL_NAMES[RunFolder(path).model_name(which)]} of"
    threshold = model.threshold if threshold is None else threshold
    return f"{name} {path}" + ("" if threshold is None else f", at the threshold {threshold:.3g}")


def _kind(model: Predictor) -> str:
    if isinstance(model, TableModel):
        return "a single network"
    return f"an ensemble of {counted(len(model.weighted_members), 'network')}"


def predict_rows(
    model: Predictor,
    data: Source,
    options: ReadOptions,
    copy: Sequence[str] = (),
    threshold: float | None = None,
    interval: float | None = None,
    reasons: int | None = None,
    reference: Callable[[], Reference] = Reference,
) -> Predictions:
    """The arguments from `copy` to `reasons` are the flags of `predict`."""
    task = task_of(model)
    if threshold is not None:
        _check_threshold(threshold, task)
        task = task.deciding_at(threshold)
    if interval is not None:
        model.check_interval(interval)
    if reasons is not None and not (isinstance(reasons, Integral) and reasons > 0):
        raise InputError(f"--reasons is {reasons!r}. Give a number of columns, such as 3.")
    explainer = Explainer(model) if reasons else None
    table = _new_rows(model, data, options, copy)
    outputs = task.outputs(model, table.frame)
    frame = predictions_frame(task, table.frame.index, outputs)
    if interval is not None:
        low, high = model.interval_around(outputs, table.frame, interval)
        frame = frame.assign(**task.columns_by_target({"low": low, "high": high}))
    notes = list(table.notes)
    if explainer and reasons:
        notes += _direction(task)
        for ending, explanation in explainer.explain(table.frame, outputs).items():
            by_row = explanation.reasons(reasons, table.written)
            for rank, texts in enumerate(zip(*by_row, strict=True), start=1):
                frame[f"reason_{rank}{ending}"] = texts
    for at, given in enumerate(dict.fromkeys(map(table.find_column, copy))):
        is_frame = isinstance(data, pd.DataFrame)  # whose columns keep their types
        column = table.cells[given] if is_frame else table.written(given)
        frame.insert(1 + at, f"input_{given}" if given in frame else given, column)
    return Predictions(frame, notes, find_shifts(model, table.frame, outputs, reference))


def explain_rows(model: Predictor, data: Source, options: ReadOptions) -> Predictions:
    """The table of `explain`: `row`, and for each target `base` and a column per feature."""
    explainer, table = Explainer(model), _new_rows(model, data, options)
    parts = [table.frame.index.to_frame(name="row")]
    for ending, each in explainer.explain(table.frame, model.outputs(table.frame)).items():
        part = each.contributions.rename(columns={"row": "input_row", "base": "input_base"})
        part.insert(0, "base", each.base)
        parts.append(part.add_suffix(ending))
    notes = table.notes + _direction(model.task)
    return Predictions(pd.concat(parts, axis=1), notes, model.check(table.frame))


def _direction(task: Task) -> list[str]:
    """Of two classes, a reader could take a contribution to be towards the predicted one."""
    if not task.is_binary:
        return []
    (positive,) = task.main_outputs.values()
    return [f"A positive contribution raises the probability of {positive!r}."]


def _new_rows(
    model: Predictor, data: Source, options: ReadOptions, copy: Sequence[str] = ()
) -> Table:
    needed, targets = list(model.needed_columns), model.task.targets
    only = [*needed, *copy]
    table = load_table(data, options, model.formats, needed=needed, targets=targets, only=only)
    check_complete(model, table)
    return table


def _check_threshold(threshold: float, task: Task) -> None:
    if not task.is_binary:
        raise InputError("--threshold needs a model of two classes. Leave it out.")
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(
            f"--threshold is {threshold!r}. Give a probability, such as 0.2. A rule such as f1 is "
            "for classify."
        )


def check_complete(model: Predictor, table: Table) -> None:
    """Refuse missing values where the model, being a bare wrapper, cannot fill them."""
    for name in model.complete_columns:
        if (is_missing := table.frame[name].isna()).any():
            raise InputError(
                f"{table.where(int(is_missing.idxmax()), name)} is missing, and this model was "
                "trained without a TableEncoder to fill it. Fill it in, or train a TableModel."
            )


def predictions_frame(
    task: Task, rows: Any, outputs: np.ndarray, y: np.ndarray | None = None
) -> pd.DataFrame:
    """`rows` are positions in the file, and the result is in their order."""
    columns = {"row": np.asarray(rows), **task.prediction_columns(outputs, y)}
    return pd.DataFrame(columns).sort_values("row")


def check_csv_output(out: Path, data: Source, run: Path, overwrite: bool) -> None:
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"--out is {out}, and this command writes CSV. End the name in .csv.")
    tables = [] if isinstance(data, pd.DataFrame) else [Path(data).expanduser()]
    check_output(out, run, *tables, overwrite=overwrite)

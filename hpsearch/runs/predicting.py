"""Predicting the rows of a file with a run's model."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.models import Predictor, load_model
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.tasks import Task, task_of
from hpsearch.tables import ReadOptions, load_table

HEADER_BYTES = 1 << 16


class Predictions(NamedTuple):
    frame: pd.DataFrame  # a row for each of the file's
    notes: list[str]  # what the reader decided
    warnings: list[str]  # columns that are unlike those in training


def open_model(path: Path) -> Predictor:
    """A model's file, or a run's folder for its best estimator."""
    return load_model(RunFolder.finished(path) / files.BEST_ESTIMATOR if path.is_dir() else path)


def predict_file(
    model: Predictor, data: Path, options: ReadOptions, copy: Sequence[str] = ()
) -> Predictions:
    """`copy` names columns to carry along as they were written."""
    task = task_of(model)
    needed = list(model.needed_columns)
    table = load_table(data, options, model.formats, needed=needed, targets=task.targets)
    frame = predictions_frame(task, table.frame.index, task.outputs(model, table.frame))
    for at, given in enumerate(dict.fromkeys(map(table.find_column, copy))):
        frame.insert(1 + at, f"input_{given}" if given in frame else given, table.written(given))
    return Predictions(frame, table.notes, model.check(table.frame))


def predictions_frame(
    task: Task, rows: Any, outputs: np.ndarray, y: np.ndarray | None = None
) -> pd.DataFrame:
    """`rows` are positions in the file, and the result is in their order."""
    columns = {"row": np.asarray(rows), **task.prediction_columns(outputs, y)}
    return pd.DataFrame(columns).sort_values("row")


def check_holds_no_data(out: Path, model: Predictor) -> None:
    """Refuse to write predictions over a table like the model's own, wherever that has moved."""
    if not out.is_file():
        return
    with out.open("rb") as file:
        header = file.readline(HEADER_BYTES).decode(errors="replace")
    names = [*model.needed_columns, *(model.targets or [])]
    has_all = all(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", header) for name in names)
    if has_all and not re.match(r"row,(.*,)?predicted", header):
        raise InputError(
            f"--out would replace {out}, which has the columns of the model's training table. "
            "Give another name."
        )

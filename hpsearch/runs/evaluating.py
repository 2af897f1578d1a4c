"""Scoring a run's model on new labelled rows, beside its scores on the hold-out."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import to_json

from hpsearch.errors import InputError
from hpsearch.files import atomic_path
from hpsearch.metrics import Metric
from hpsearch.models import Predictor
from hpsearch.models.tasks import Classification, Task, task_of
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.data.sources import Source, read_source
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.predicting import check_complete
from hpsearch.runs.scoring import bootstrap, interval, measures_of, values_of
from hpsearch.tables import ReadOptions, Table, listed
from hpsearch.wording import counted


class Evaluation(NamedTuple):
    scores: pd.DataFrame  # a row per metric: value, low, high, holdout
    n_rows: int
    notes: list[str]
    shifts: list[str]  # a sentence for each column that is unlike that column in training

    def save(self, out: Path, model: Path, data: Path) -> None:
        content = {
            "model": model,
            "data": data,
            "n_rows": self.n_rows,
            "scores": self.scores.to_dict("index"),
            "shifts": self.shifts,
            "notes": self.notes,
        }
        with atomic_path(out) as draft:
            draft.write_bytes(to_json(content, indent=2, inf_nan_mode="null") + b"\n")


class Reference(NamedTuple):
    """How a model's run scored it. A model from outside a run's folder has none of this."""

    searched: Metric | None
    holdout: dict[str, float]
    classes: list[object] | None = None  # also those that only the hold-out had
    weight: str | None = None
    group: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, model_file: Path) -> "Reference":
        folder = RunFolder(model_file.parent)
        names = [name for name, file in files.MODELS.items() if file == model_file.name]
        if not (names and (folder / files.SUMMARY).is_file()):
            return cls(None, {})
        summary, roles = folder.read_summary(), folder.read_record().identity
        return cls(
            Metric(summary.scoring),
            summary.holdout[names[0]],
            summary.classes,
            roles.get("weight"),
            roles.get("group"),
            summary.seed,
        )


def evaluate(
    model: Predictor, reference: Reference, data: Source, options: ReadOptions
) -> Evaluation:
    """The run's columns of weights and of groups count here too, if the rows have them."""
    task = _task(model, reference)
    if reference.searched is None:  # a model from outside a run's folder
        reference = reference._replace(searched=task.metric, weight=task.weight, group=task.group)
    needed, notes = [*model.needed_columns, *task.targets], []
    table = read_source(data, options, model.formats, needed=needed, targets=task.targets)
    weight = reference.weight if reference.weight in table.frame else None
    if weight and weight not in needed:  # it was left as text
        needed.append(weight)
        table = read_source(data, options, model.formats, needed=needed, targets=task.targets)
    if reference.weight and not weight:
        notes.append(
            f"There is no {reference.weight!r}, so unlike the hold-out's, rows weigh alike."
        )
    rows = LabelledRows.of(table, task, weight)
    if n_unlabelled := len(table.frame) - len(rows):
        notes.append(f"Set aside {counted(n_unlabelled, 'row')} without a target.")
    check_complete(model, table)

    searched = reference.searched or task.loss
    measures = measures_of(task, searched, _targets(rows, task, table), task.outputs(model, rows.X))
    weights = rows.weights / rows.weights.mean()
    groups = rows.X[reference.group].to_numpy() if reference.group in rows.X else None
    samples = bootstrap(measures, weights, groups, reference.seed, searched.is_quick)
    scores = pd.DataFrame(
        [
            [value, *interval(samples[metric]), reference.holdout.get(metric.name)]
            for metric, value in values_of(measures, weights).items()
        ],
        index=pd.Index([metric.name for metric in measures], name="metric"),
        columns=["value", "low", "high", "holdout"],
        dtype=float,
    )
    return Evaluation(scores, len(rows), table.notes + notes, model.check(rows.X))


def _task(model: Predictor, reference: Reference) -> Task:
    task = task_of(model)
    if not task.targets:
        raise InputError(
            "This model does not know its target's name, since no run saved it. Score it in "
            "Python, or give evaluate a run's folder."
        )
    if isinstance(task, Classification) and len(reference.classes or []) > len(task.classes):
        return replace(
            task, classes=np.array(reference.classes, task.classes.dtype), threshold=None
        )
    return task


def _targets(rows: LabelledRows, task: Task, table: Table) -> np.ndarray:
    """Labels are spelt as in training, and must all be known."""
    if not isinstance(task, Classification):
        return rows.y
    y = task.match_targets(rows.y, task.classes, table.places.source)
    if (unknown := np.flatnonzero(task.as_numbers(y) < 0)).size:
        row, (target,) = int(rows.X.index[unknown[0]]), task.targets
        raise InputError(
            f"{table.where(row, target)}: {table.written(target)[row]!r} is none of the model's "
            f"classes, {listed(task.classes.tolist())}. Correct or remove such rows, or search "
            "again on a table that has this class."
        )
    return y

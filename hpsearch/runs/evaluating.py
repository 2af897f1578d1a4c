"""Scoring a run's model on new labelled rows, beside its scores on the hold-out."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import to_json

from hpsearch.errors import InputError
from hpsearch.evaluation.scores import Sample, missing_intervals
from hpsearch.features import hash_rows
from hpsearch.files import atomic_path
from hpsearch.models import Predictor
from hpsearch.models.tasks import Task
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.predicting import check_complete
from hpsearch.tables import ReadOptions, Source, load_table
from hpsearch.wording import counted

MIN_KNOWN_SHARE = 0.05  # of rows that equal a training row, for a note


class Evaluation(NamedTuple):
    scores: pd.DataFrame  # a row per metric: value, low, high, holdout
    labels: list[str]  # of those rows, as a sentence spells them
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

    scored_by: dict[str, str | None]  # as a task's
    holdout: dict[str, float]
    classes: list[object] | None = None  # also those that only the hold-out had

    @classmethod
    def of(cls, model_file: Path) -> "Reference":
        folder = RunFolder(model_file.parent)
        names = [name for name, file in files.MODELS.items() if file == model_file.name]
        if not (names and (folder / files.SUMMARY).is_file()):
            return cls({}, {})
        summary, roles = folder.read_summary(), folder.read_record().identity
        holdout = summary.holdout[names[0]] | {
            f"{metric}_{target}": value
            for target, by_model in summary.holdout_by_target.items()
            for metric, value in by_model[names[0]].items()
        }
        scored_by = {role: roles[role] for role in ("weight", "group") if roles.get(role)}
        return cls({"scoring": summary.scoring, **scored_by}, holdout, summary.classes)


def evaluate(
    model: Predictor, reference: Reference, data: Source, options: ReadOptions
) -> Evaluation:
    """The run's columns of weights, groups and times count here too, if the rows have them."""
    task = _task(model, reference)
    needed, notes = [*model.needed_columns, *task.targets], []
    table = load_table(data, options, model.formats, needed=needed, targets=task.targets)
    roles = filter(None, (task.weight, task.order_by))
    if as_text := [name for name in roles if name in table.frame and name not in needed]:
        needed += as_text
        table = load_table(data, options, model.formats, needed=needed, targets=task.targets)
    if task.weight and task.weight not in table.frame:
        notes.append(f"There is no {task.weight!r}, so unlike the hold-out's, rows weigh alike.")
    if task.group and task.group not in table.frame:
        notes.append(f"There is no {task.group!r}, so the intervals take each row for a new group.")
    rows = LabelledRows.of(table, task, task.weight if task.weight in table.frame else None)
    if n_unlabelled := len(table.frame) - len(rows):
        notes.append(f"Set aside {counted(n_unlabelled, 'row')} without a target.")
    check_complete(model, table)

    y = task.known_targets(rows.y, table, rows.X.index)
    sample = Sample.of(task, rows.X, y, rows.weights, copies=None)
    outputs = task.outputs(model, rows.X)
    overall = sample.scores(outputs, model.error_profile)
    named = {metric.name: (metric.label, score) for metric, score in overall.items()}
    for at, target, own in sample.by_target():
        for metric, score in own.scores(outputs[:, at], model.error_profile).items():
            named[f"{metric.name}_{target}"] = f"{metric.label} of {target}", score
    scores = pd.DataFrame(
        [[*score[:3], reference.holdout.get(name)] for name, (_, score) in named.items()],
        index=pd.Index(list(named), name="metric"),
        columns=["value", "low", "high", "holdout"],
        dtype=float,
    )
    if lacking := [metric.label for metric, score in overall.items() if np.isnan(score.value)]:
        notes.append(f"These rows' targets are too alike to give a value of {', '.join(lacking)}.")
    notes += missing_intervals(overall) + _training_row_notes(model, rows.X, task.as_numbers(y))
    labels = [label for label, _ in named.values()]
    return Evaluation(scores, labels, len(rows), table.notes + notes, model.check(rows.X))


def _training_row_notes(model: Predictor, X: pd.DataFrame, y: np.ndarray) -> list[str]:
    """A model keeps only its least hashes, so the rows with hashes as low are a random sample."""
    if model.row_hashes is None:
        return []
    hashes = hash_rows(X[list(model.needed_columns)], y)
    sampled = hashes[hashes <= model.row_hashes.max()]
    if not sampled.size or (share := np.isin(sampled, model.row_hashes).mean()) < MIN_KNOWN_SHARE:
        return []
    return [
        f"About {share:.0%} of these rows equal a training row, target and all. Scores on rows "
        "that a model learnt from are too good."
    ]


def _task(model: Predictor, reference: Reference) -> Task:
    task = replace(model.task, **reference.scored_by)  # type: ignore[arg-type]
    if not task.targets:
        raise InputError(
            "This model does not know its target's name, since no run saved it. Score it in "
            "Python, or give evaluate a run's folder."
        )
    if reference.classes and len(reference.classes) > len(task.classes):
        return replace(
            task, classes=np.array(reference.classes, task.classes.dtype), threshold=None
        )
    return task

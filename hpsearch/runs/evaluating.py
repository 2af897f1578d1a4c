"""Scoring a run's model on new labelled rows, beside its scores on the hold-out."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import to_json

from hpsearch.errors import InputError
from hpsearch.evaluation.scores import Sample, Scores, missing_intervals
from hpsearch.evaluation.segments import segments
from hpsearch.features import hash_rows
from hpsearch.features.frames import FrameReader
from hpsearch.files import atomic_path
from hpsearch.models import Predictor
from hpsearch.models.tasks import Task
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.predicting import check_complete
from hpsearch.runs.reference import Reference, find_shifts
from hpsearch.tables import ReadOptions, Source, load_table
from hpsearch.wording import counted

MIN_KNOWN_SHARE = 0.05  # of rows that equal a training row, for a note


class Evaluation(NamedTuple):
    scores: pd.DataFrame  # a row per metric: value, low, high, holdout
    labels: list[str]  # of those rows, as a sentence spells them
    n_rows: int
    notes: list[str]
    shifts: list[str]  # sentences, the gravest first
    by_segment: pd.DataFrame | None  # the scores and `n_rows`, by segment and metric

    def save(self, out: Path, model: Path, data: Path) -> None:
        content = {
            "model": model,
            "data": data,
            "n_rows": self.n_rows,
            "scores": self.scores.to_dict("index"),
            "shifts": self.shifts,
            "notes": self.notes,
        }
        if self.by_segment is not None:
            content["segments"] = {
                segment: scores.droplevel(0).to_dict("index")
                for segment, scores in self.by_segment.groupby(level=0, sort=False)
            }
        with atomic_path(out) as draft:
            draft.write_bytes(to_json(content, indent=2, inf_nan_mode="null") + b"\n")


def evaluate(
    model: Predictor,
    reference: Reference,
    data: Source,
    options: ReadOptions,
    by: str | None = None,
) -> Evaluation:
    """The run's columns of weights, groups and times count here too, if the rows have them."""
    task = _task(model, reference)
    needed, notes = [*model.needed_columns, *task.targets], []
    table = load_table(data, options, model.formats, needed=needed, targets=task.targets)
    by = None if by is None else table.find_column(str(by))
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
    overall, labels, scores = _score(sample, outputs, model, reference)
    by_segment = None
    if by is not None:
        column = table.frame.loc[rows.X.index, [by]]
        if by not in needed:  # so it is still text, and stays so if it is not all numbers or dates
            with suppress(InputError):
                column = FrameReader(model.formats, table.formats["missing"]).parse(column)
        codes, names = segments(column[by])
        members = ((name, codes == at) for at, name in enumerate(names))
        tables = {
            name: _score(sample.take(own), outputs[own], model, reference)[2].assign(
                n_rows=own.sum()
            )
            for name, own in members
            if sample.weights[own].any()
        }
        by_segment = pd.concat(tables, names=[by, "metric"])
    if lacking := [metric.label for metric, score in overall.items() if np.isnan(score.value)]:
        notes.append(f"These rows' targets are too alike to give a value of {', '.join(lacking)}.")
    notes += missing_intervals(overall) + _training_row_notes(model, rows.X, task.as_numbers(y))
    if model.background is None:
        notes.append(
            "This model holds too little of its training rows to find most shifts. Train it again "
            "with `refit RUN --out model.joblib`, and give that file."
        )
    shifts = find_shifts(model, rows.X, outputs, lambda: reference)
    return Evaluation(scores, labels, len(rows), table.notes + notes, shifts, by_segment)


def _score(
    sample: Sample, outputs: np.ndarray, model: Predictor, reference: Reference
) -> tuple[Scores, list[str], pd.DataFrame]:
    """The scores, and the labels and table of those and of each target's own."""
    overall = sample.scores(outputs, model.error_profile)
    named = {metric.name: (metric.label, score) for metric, score in overall.items()}
    for at, target, own in sample.by_target():
        for metric, score in own.scores(outputs[:, at], model.error_profile).items():
            named[f"{metric.name}_{target}"] = f"{metric.label} of {target}", score
    table = pd.DataFrame(
        [[*score[:3], reference.holdout.get(name)] for name, (_, score) in named.items()],
        index=pd.Index(list(named), name="metric"),
        columns=["value", "low", "high", "holdout"],
        dtype=float,
    )
    return overall, [label for label, _ in named.values()], table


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

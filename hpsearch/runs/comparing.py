"""Finished runs side by side, from their folders alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.evaluation.scores import Sample
from hpsearch.evaluation.uncertainty import Score
from hpsearch.metrics import Metric
from hpsearch.models.tasks import new_task
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.tables import listed
from hpsearch.wording import abridged, counted, number, setting

MIN_SHARED_ROWS = 20
PAIRED = ["shared_rows", "lead", "lead_low", "lead_high"]


class Comparison(NamedTuple):
    table: pd.DataFrame  # a row per run: its scores, its lead over the first, and what differs
    sentences: list[str]  # about each run after the first


class StoredRun:
    """What a run's folder tells of its settings, and of its model on the hold-out."""

    def __init__(self, path: Path) -> None:
        self.folder = folder = RunFolder.finished(path)
        self.name, self.record = str(path), folder.read_record()
        self.summary = summary = folder.read_summary()
        self.task = replace(
            new_task(summary.task, summary.targets),
            scoring=summary.scoring,
            classes=summary.classes and np.array(summary.classes, object),
            positive_class=summary.positive_class,
            threshold=summary.thresholds[summary.main_model],
        )

    def scores(self, metric: Metric) -> dict[str, float]:
        """This metric and its interval, then the others."""
        model = self.summary.main_model
        scores = self.summary.holdout[model]
        low, high = self.summary.holdout_intervals.get(model, {}).get(metric.name, (np.nan,) * 2)
        if costs := self.summary.holdout_costs:
            scores = scores | {"cost": costs.by_model[model]}
        return {metric.name: scores.get(metric.name, np.nan), "low": low, "high": high} | scores

    def settings(self) -> dict[str, str]:
        """What was made, the flags, and the values that each parameter could take."""
        summary, space = self.summary, self.record.identity.get("space", {})
        searched = {name: each for grid in space.get("grids", []) for name, each in grid.items()}
        outcome = {
            "target": summary.targets,
            "positive": summary.positive_class,
            "threshold": summary.threshold_rule,
            "n_rows": summary.n_rows,
            "n_candidates": summary.n_candidates,
            "model_source": summary.model.source if summary.model else "best_estimator",
        }
        flags = {name: each for name, each in self.record.settings.items() if name not in outcome}
        given = outcome | flags | self.record.fixed_params | searched
        return {name: setting(value) for name, value in given.items()}

    def holdout(self) -> tuple[pd.Index, Sample, np.ndarray]:
        """The rows' numbers in their file, the rows themselves, and the model's outputs."""
        folder, task = self.folder, self.task
        truth, outputs, weights = folder.read_holdout(self.summary.main_model)
        if (folder / files.SPLIT).exists():
            split = folder.read_arrays(files.SPLIT)
        else:
            split = {"test_rows": folder.read_holdout_rows()}
        outputs = outputs.squeeze(1) if outputs.shape[1:] == (1,) else outputs
        y = task.from_numbers(truth)
        sample = Sample(task, y, np.ones(len(y)) if weights is None else weights)
        if self.record.identity["order_by"]:
            sample = replace(sample, times=split.get("test_units", np.arange(len(y))))
        else:
            sample = replace(sample, groups=split.get("test_units", split.get("test_copies")))
        return pd.Index(split["test_rows"]), sample, outputs


def compare(paths: Sequence[Path]) -> Comparison:
    """Runs that searched by different metrics are compared by their task's loss."""
    if len(paths) < 2:
        raise InputError("compare needs two runs or more. Give their folders.")
    runs = list(map(StoredRun, paths))
    first = runs[0]
    for run in runs:
        if (run.task.name, run.task.targets) != (first.task.name, first.task.targets):
            goals = (f"{r.name} is to {r.task.name} {listed(r.task.targets)}" for r in (first, run))
            raise InputError(f"{', and '.join(goals)}. Compare runs of one task and target.")
    aims = {(run.task.metric, run.task.positive_class) for run in runs}
    metric = first.task.metric if len(aims) == 1 else first.task.loss
    leads = [_lead(run, first, metric) for run in runs[1:]]
    settings = pd.DataFrame([_own_columns(run, runs) | run.settings() for run in runs])
    parts = [
        pd.DataFrame([run.scores(metric) for run in runs]),
        pd.DataFrame([[np.nan] * 4, *([n, *lead[:3]] for n, lead in leads)], columns=PAIRED),
        settings.loc[:, settings.nunique(dropna=False) > 1].fillna("default"),
    ]
    table = pd.concat(parts, axis=1).set_axis(pd.Index([run.name for run in runs], name="run"))
    sentences = [
        _verdict(run.name, first.name, metric, *lead)
        for run, lead in zip(runs[1:], leads, strict=True)
    ]
    return Comparison(table, sentences)


def _own_columns(run: StoredRun, runs: list[StoredRun]) -> dict[str, str]:
    """The columns that it uses and some other run does not, or not as the same kind."""
    own = [
        f"{name} ({kind})"
        for name, kind in run.record.identity["features"].items()
        if any(other.record.identity["features"].get(name) != kind for other in runs)
    ]
    return {"own_columns": abridged(own) or "none"}


def _lead(run: StoredRun, first: StoredRun, metric: Metric) -> tuple[int, Score]:
    """The number of hold-out rows that the two share, and by how much `run` is better on those."""
    (rows, sample, outputs), (first_rows, firsts, first_outputs) = run.holdout(), first.holdout()
    shared = first_rows[firsts.weights > 0].intersection(rows, sort=False)
    own_at, first_at = rows.get_indexer(shared), first_rows.get_indexer(shared)
    sample, firsts = sample.take(own_at), firsts.take(first_at)
    # Rows of the same number are the same rows only if they are from the same table.
    if not np.allclose(run.task.as_numbers(sample.y), first.task.as_numbers(firsts.y), atol=0):
        return 0, Score(np.nan)
    if len(shared) < MIN_SHARED_ROWS:
        return len(shared), Score(np.nan)
    own = run.task.measure(metric, sample.y, outputs[own_at])
    other = first.task.measure(metric, firsts.y, first_outputs[first_at])
    if firsts.groups is None and firsts.times is None:  # either run may know how rows depend
        firsts = replace(firsts, groups=sample.groups, times=sample.times)
    jackknife = firsts.jackknife(first_outputs[first_at])
    is_grouped = any(each.record.identity["group"] for each in (run, first))
    if is_grouped and firsts.groups is None and firsts.times is None:
        jackknife = replace(jackknife, obstacle="neither run kept the groups of these rows")
    return len(shared), jackknife.lead(metric, own, other)


def _verdict(name: str, first: str, metric: Metric, n_shared: int, lead: Score) -> str:
    rows = counted(n_shared, "hold-out row")
    if n_shared < MIN_SHARED_ROWS:
        return (
            f"{name} and {first} share {rows}, too few for a paired interval. Search both on one "
            "table with one --seed, or with one --test file."
        )
    start = f"On the {rows} that they share, {name}"
    figures = f"its lead in {metric.label} is {number(lead.value, 3)}"
    if lead.remark:
        return f"{start} cannot be told from {first}: {figures}, but {lead.remark}."
    standing = "not clearly different from"
    if lead.low > 0 or lead.high < 0:
        standing = "better than" if lead.low > 0 else "worse than"
    interval = f"95% interval {number(lead.low, 3)} to {number(lead.high, 3)}"
    return f"{start} is {standing} {first}: {figures} ({interval})."

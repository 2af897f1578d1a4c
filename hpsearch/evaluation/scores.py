"""Scoring models on labelled rows, and the verdict on how the networks did beside the baselines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hpsearch.evaluation.uncertainty import Jackknife, Score, memory_of, score_of
from hpsearch.metrics import Metric, error_of
from hpsearch.models.intervals import ErrorProfile
from hpsearch.models.tasks import Task
from hpsearch.wording import number

RIVALS = {
    "linear": "a linear model",
    "boosted_trees": "boosted trees",
    "recent_mean": "the recent mean",
}
CLEARLY = 0.9  # the interval of a lead that makes a one-sided test at 5%
NOTABLE_SHARE = 0.03  # of the model's error, for the ensemble's lead to be worth its size
MAX_UNDERSTATEMENT = 3  # the factor by which a hold-out may understate its errors' memory
R2 = Metric("r2")

Scores = dict[Metric, Score]  # the run's metric first


@dataclass(frozen=True)
class Sample:
    """Labelled rows that models are scored on."""

    task: Task
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None = None  # rows of one group are not independent
    times: np.ndarray | None = None  # of rows in time order

    @classmethod
    def of(
        cls,
        task: Task,
        X: pd.DataFrame,
        y: np.ndarray,
        weights: np.ndarray,
        copies: np.ndarray | None,
    ) -> Self:
        """With the task's groups or times, if `X` has them. Time is otherwise the rows' order."""
        if task.group in X:
            groups = pd.factorize(X[task.group])[0]  # -1 where missing: each is a group of its own
            return cls(task, y, weights, np.where(groups < 0, -1 - np.arange(len(y)), groups))
        if task.order_by is None:
            return cls(task, y, weights, copies)
        has_times = task.order_by in X and X[task.order_by].dtype.kind in "iufMm"
        times = X[task.order_by].to_numpy() if has_times else np.arange(len(y))
        return cls(task, y, weights, times=times)

    @property
    def metrics(self) -> list[Metric]:
        return list(dict.fromkeys([self.task.metric, *self.task.metrics]))

    def deciding_at(self, threshold: float | None) -> Self:
        return replace(self, task=self.task.deciding_at(threshold))

    def take(self, rows: np.ndarray) -> Self:
        groups, times = (None if each is None else each[rows] for each in (self.groups, self.times))
        return type(self)(self.task, self.y[rows], self.weights[rows], groups, times)

    def by_target(self) -> Iterator[tuple[int, str, Self]]:
        """Each target's position, name and own sample, if there are several."""
        for at, name in enumerate(self.task.targets if len(self.task.targets) > 1 else []):
            yield at, name, replace(self, y=self.y[:, at])

    def values(self, outputs: np.ndarray) -> dict[str, float]:
        """A model's scores by name, without intervals."""
        return {m.name: score_of(self.task, m, self.y, outputs, self.weights) for m in self.metrics}

    def scores(self, outputs: np.ndarray, profile: ErrorProfile | None = None) -> Scores:
        """A model's scores, with their intervals."""
        jackknife = self.jackknife(outputs, profile)
        return {m: jackknife.score(self.task, m, self.y, outputs, profile) for m in self.metrics}

    def jackknife(self, outputs: np.ndarray, profile: ErrorProfile | None = None) -> Jackknife:
        """In time order, a model's errors decide how long a block must be."""
        if self.times is None:
            return Jackknife.of(self.weights, self.groups)
        # A short series understates its memory. Folds overstate it if the early ones did badly.
        memory = self._memory(outputs)
        if profile:
            memory = min(profile["memory"], MAX_UNDERSTATEMENT * memory)
        return Jackknife.in_time(self.weights, self.times, memory)

    def profile(self, outputs: np.ndarray) -> ErrorProfile:
        """Of a model's out-of-fold outputs."""
        jackknife = self.jackknife(outputs)
        spreads = {
            metric.name: jackknife.relative_spread(
                metric, self.task.measure(metric, self.y, outputs)
            )
            for metric in self.metrics
            if not metric.is_share
        }
        known = {name: spread for name, spread in spreads.items() if spread}
        return {"spreads": known, "memory": self._memory(outputs)}

    def _memory(self, outputs: np.ndarray) -> float:
        if self.times is None:
            return 1.0
        return memory_of(self.task.ideal_outputs(self.y) - outputs, self.weights, self.times)


def missing_intervals(*of_models: Scores) -> list[str]:
    """A sentence for each reason why scores that have a value have no interval."""
    valued = {m for scores in of_models for m, score in scores.items() if not np.isnan(score.value)}
    by_reason: dict[str, dict[Metric, None]] = {}
    for scores in of_models:
        for metric, score in scores.items():
            if score.remark:
                by_reason.setdefault(score.remark, {})[metric] = None
    return [
        "There is no 95% interval"
        + ("" if metrics.keys() == valued else f" of {', '.join(m.label for m in metrics)}")
        + f": {reason}."
        for reason, metrics in by_reason.items()
    ]


def matched_thresholds(
    sample: Sample, outputs: Mapping[str, np.ndarray], thresholds: Mapping[str, float | None]
) -> dict[str, float | None]:
    """All models' thresholds, from the networks'. The linear model and the trees have other
    probabilities, so they flag as many rows as the model."""
    matched = dict.fromkeys(outputs, thresholds["model"]) | dict(thresholds)
    if (threshold := thresholds["model"]) is None:
        return matched

    def highest_first(name: str) -> np.ndarray:
        return np.sort(sample.task.encode(sample.y, outputs[name])[1][:, 1])[::-1]

    n_flagged = np.count_nonzero(highest_first("model") >= threshold)
    for name in outputs.keys() & {"linear", "boosted_trees"}:
        matched[name] = highest_first(name)[n_flagged - 1] if n_flagged else np.inf
    return matched


def verdict(
    samples: Mapping[str, Sample], outputs: Mapping[str, np.ndarray], jackknife: Jackknife
) -> str | None:
    """What to say if the model is no better than a constant, or clearly worse than a rival.

    `samples` differ only in each model's threshold. Where the rows allow no interval, the values
    alone decide.
    """
    task = samples["model"].task
    metric = task.metric
    pairs = {n: (task.unit_free(samples[n].y), task.unit_free(outputs[n])) for n in outputs}
    measures = {n: samples[n].task.measure(metric, *pairs[n]) for n in pairs}
    values = {n: score_of(samples[n].task, metric, *pairs[n], jackknife.weights) for n in pairs}
    if np.isnan(values["model"]):
        return None

    def beats(winner: str, loser: str) -> bool:
        if not score(winner) > score(loser):
            return False
        lead = jackknife.lead(metric, measures[winner], measures[loser], CLEARLY)
        return bool(lead.remark) or lead.low > 0

    def score(name: str) -> float:
        return metric.sign * values[name]

    def figures(one: str, other: str) -> str:
        return f"{task.unit_free_label} {number(values[one])} against {number(values[other])}"

    findings = []
    if not beats("model", "constant"):
        degree = "not clearly" if score("model") > score("constant") else "no"
        findings.append(
            f"the model is {degree} better than a constant: {figures('model', 'constant')}."
        )
    elif R2 in task.metrics:
        # The constant is the training mean, which one wrong target or a trend can make very bad.
        r2 = score_of(task, R2, samples["model"].y, outputs["model"], jackknife.weights)
        if r2 < 0:
            findings.append(f"the model is worse than the hold-out's own mean: R² is {number(r2)}.")
    if rivals := [name for name in RIVALS if name in outputs and beats(name, "model")]:
        rival = max(rivals, key=score)
        findings.append(f"{RIVALS[rival]} beat the model: {figures(rival, 'model')}.")
    lead = abs(values["ensemble"] - values["model"])
    if lead > NOTABLE_SHARE * error_of(score("model")) and beats("ensemble", "model"):
        findings.append(f"the ensemble beat the model: {figures('ensemble', 'model')}.")
    return " ".join(f"On the hold-out, {finding}" for finding in findings) or None

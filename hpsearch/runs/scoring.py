"""Scoring: the scorer that a search calls, and the hold-out's scores, intervals and verdict."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.evaluation.baselines import Baselines, run_baselines
from hpsearch.metrics import LOG_LOSS, RMSE, Measure, Metric
from hpsearch.models.tasks import Regression, Task
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.wording import number

NETWORKS = {"best_estimator": "the best estimator", "ensemble": "the ensemble"}
RIVALS = {"linear": "a linear model", "boosted_trees": "boosted trees"}

CONFIDENCE = 0.95
MIN_RESAMPLES, MAX_RESAMPLES = 100, 500
RESAMPLED_ROWS = 1_000_000  # over all resamples, within those limits

Key = TypeVar("Key")


@dataclass(frozen=True)
class Scorer:
    """A scikit-learn scorer: higher is better."""

    metric: Metric
    task: Task
    predictions_only: ClassVar[bool] = True  # so a search may hand it stored predictions

    @property
    def __name__(self) -> str:
        return self.metric.scoring

    def __call__(self, model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        return self._score(y, self.task.outputs(model, X), weights)

    def describe(self, score: float) -> str:
        """For the progress bar."""
        return f"{self.metric.label} {number(self.metric.sign * score)}"

    def of_a_constant(self, rows: LabelledRows) -> float:
        """The score of a model that ignores the features."""
        with warnings.catch_warnings(action="ignore"):  # precision, with no positive predicted
            return self._score(rows.y, constant_outputs(self.task, rows, len(rows)), rows.weights)

    def _score(self, y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        measure = self.task.measure(self.metric, y, outputs)
        return self.metric.sign * float(measure(weights))


def constant_outputs(task: Task, training: LabelledRows, n_rows: int) -> np.ndarray:
    constant = task.constant(training.y, training.weights)
    return np.broadcast_to(constant, (n_rows, *constant.shape))


def make_scorer(given: str | None, problem: Problem) -> Scorer:
    """The scorer that `--scoring` names, if it has a value on every fold."""
    task = problem.task
    metric = Metric.named(given) if given else task.loss
    if metric.name == "mape" and isinstance(task, Regression):
        _check_no_zero(problem)
    for fold, (_, scored) in enumerate([] if metric == task.loss else problem.folds, start=1):
        rows = problem.train.take(scored)
        encoded = task.encode(rows.y, constant_outputs(task, rows, len(rows)))
        try:
            if metric in (LOG_LOSS, RMSE):
                raise TypeError("the other task's loss")
            with warnings.catch_warnings(action="ignore"):
                value = metric.measure_by_scikit_learn(*encoded)(rows.weights / rows.weights.mean())
            if not np.isfinite(value):
                raise ValueError(f"it has no value on the rows of fold {fold}.")
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            reason = str(error) if isinstance(error, ValueError) else "it is for another task."
            raise InputError(
                f"--scoring {given} does not suit this target: {reason.rstrip('.')}. "
                f"Try {task.usual_scorings}."
            ) from None
    return Scorer(metric, task)


def _check_no_zero(problem: Problem) -> None:
    if not (problem.train.y.all() and problem.test.y.all()):
        raise InputError(
            "--scoring mape divides by the target, which is 0 in some rows. Try rmsle or mae."
        )


def predict_baselines(problem: Problem, seconds: float, seed: int) -> Baselines:
    task, encoder, fold = problem.task, problem.encoder, problem.folds[-1]
    return run_baselines(task, encoder, problem.train, fold, problem.test.X, seconds, seed)


def score_holdout(
    outputs: dict[str, np.ndarray],
    problem: Problem,
    searched: Metric,
    seed: int,
    thresholds: Mapping[str, float | None] | None = None,
) -> dict[str, Any]:
    """The entries of summary.json, from the outputs of the networks, the rivals and a constant.

    `thresholds` are the networks'.
    """
    task, test = problem.task, problem.test
    thresholds = _with_baselines(thresholds or {}, outputs, problem)
    groups = (
        test.X[problem.roles.group].to_numpy() if problem.roles.group in test.X else test.copies
    )
    measured = {
        name: measures_of(task.deciding_at(thresholds.get(name)), searched, test.y, each)
        for name, each in outputs.items()
    }
    flat = {(name, metric): m for name, each in measured.items() for metric, m in each.items()}
    weights = test.weights / test.weights.mean()
    values = values_of(flat, weights)
    resampled = {key: m for key, m in flat.items() if key[0] in NETWORKS or key[1] == searched}
    samples = bootstrap(resampled, weights, groups, seed, searched.is_quick)
    verdict = _verdict(
        searched,
        {name: values[name, searched] for name in outputs},
        pd.DataFrame({name: samples[name, searched] for name in outputs}),
    )
    scores = {name: {m.name: values[name, m] for m in each} for name, each in measured.items()}
    intervals = {
        name: {m.name: interval(samples[name, m]) for m in measured[name]} for name in NETWORKS
    }
    return {"holdout": scores, "holdout_intervals": intervals, "verdict": verdict}


def _with_baselines(
    thresholds: Mapping[str, float | None], outputs: dict[str, np.ndarray], problem: Problem
) -> Mapping[str, float | None]:
    """A rival flags as many rows as the best estimator, since its probabilities are its own."""
    if (threshold := thresholds.get("best_estimator")) is None:
        return thresholds

    def highest_first(name: str) -> np.ndarray:
        return np.sort(problem.task.encode(problem.test.y, outputs[name])[1][:, 1])[::-1]

    n_flagged = np.count_nonzero(highest_first("best_estimator") >= threshold)
    matched = {name: highest_first(name)[n_flagged - 1] if n_flagged else np.inf for name in RIVALS}
    return {**thresholds, **matched, "constant": threshold}


def measures_of(
    task: Task, searched: Metric, y: np.ndarray, outputs: np.ndarray
) -> dict[Metric, Measure]:
    """The searched metric, then the task's others."""
    metrics = dict.fromkeys([searched, *task.metrics])
    with np.errstate(divide="ignore", invalid="ignore"):
        return {metric: task.measure(metric, y, outputs) for metric in metrics}


def bootstrap(
    measures: Mapping[Key, Measure],
    weights: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    many: bool,
) -> dict[Key, list[float]]:
    """Each measure's values on the same resamples."""
    samples = [values_of(measures, each) for each in resampled_weights(weights, groups, seed, many)]
    return {key: [sample[key] for sample in samples] for key in measures}


def interval(samples: Sequence[float]) -> list[float]:
    """The confidence interval of bootstrap values, without those that are missing."""
    if not (known := [value for value in samples if not np.isnan(value)]):
        return [np.nan, np.nan]
    return np.quantile(known, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()


def resampled_weights(
    weights: np.ndarray, groups: np.ndarray | None, seed: int, many: bool = True
) -> Iterator[np.ndarray]:
    """Bootstrap samples. Rows of one group are not independent, so they are drawn together."""
    if groups is None:
        groups = np.arange(len(weights))
    numbers = pd.factorize(groups, use_na_sentinel=False)[0]
    rng, n_groups = np.random.default_rng(seed), numbers.max() + 1
    most = MAX_RESAMPLES if many else MIN_RESAMPLES
    for _ in range(np.clip(RESAMPLED_ROWS // len(weights), MIN_RESAMPLES, most)):
        draws = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)
        yield weights * draws[numbers]


@np.errstate(divide="ignore", invalid="ignore")
def values_of(measures: Mapping[Key, Measure], weights: np.ndarray) -> dict[Key, float]:
    """NaN where there is no value, as for ROC AUC on one class, or the log of a negative."""
    values = {}
    for name, measure in measures.items():
        try:
            value = float(measure(weights))
        except ValueError:
            value = np.nan
        values[name] = value if np.isfinite(value) else np.nan
    return values


def _verdict(metric: Metric, values: dict[str, float], samples: pd.DataFrame) -> str | None:
    """What to say if a network is no better than a constant, or clearly worse than a rival.

    "Clearly" is a one-sided paired bootstrap test: both models meet the same resamples.
    """

    def beats(winner: str, loser: str) -> bool:
        lead = metric.sign * (samples[winner] - samples[loser])
        return bool(lead.quantile(1 - CONFIDENCE) > 0)

    def score(name: str) -> float:
        return metric.sign * values[name]

    def figures(one: str, other: str) -> str:
        return f"{metric.label} {number(values[one])} against {number(values[other])}"

    if np.isnan(values["best_estimator"]):
        return None
    better = max(NETWORKS, key=score)
    weak = [name for name in NETWORKS if not beats(name, "constant")]
    sentences = []
    if weak:
        name = better if better in weak else weak[0]
        subject = "the networks are" if len(weak) == 2 else f"{NETWORKS[name]} is"
        degree = "not clearly" if score(name) > score("constant") else "no"
        sentences.append(
            f"On the hold-out, {subject} {degree} better than a constant: "
            f"{figures(name, 'constant')}."
        )
    if rivals := [name for name in RIVALS if beats(name, "best_estimator")]:
        rival = max(rivals, key=score)
        if beats(rival, "ensemble"):
            beaten = f"both the best estimator and the ensemble: {figures(rival, better)}."
        else:
            beaten = f"the best estimator: {figures(rival, 'best_estimator')}."
            beaten += "" if "ensemble" in weak else " The ensemble holds its own."
        sentences.append(f"On the hold-out, {RIVALS[rival]} beat {beaten}")
    return " ".join(sentences) or None

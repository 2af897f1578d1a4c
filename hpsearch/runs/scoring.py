"""A run's scores: the scorer that its search calls, and the hold-out's entries in the summary."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypedDict

import numpy as np

from hpsearch.errors import InputError
from hpsearch.evaluation.baselines import Baselines, run_baselines
from hpsearch.evaluation.scores import (
    Sample,
    Scores,
    matched_thresholds,
    missing_intervals,
    verdict,
)
from hpsearch.metrics import LOG_LOSS, RMSE
from hpsearch.models import Predictor
from hpsearch.models.tasks import Task
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.wording import number

ByModel = dict[str, dict[str, float]]  # then by metric


class HoldoutScores(TypedDict):
    """These entries of `RunSummary`."""

    holdout: ByModel
    holdout_by_target: dict[str, ByModel]
    holdout_intervals: dict[str, dict[str, tuple[float, float]]]
    missing_intervals: list[str]
    verdict: str | None


@dataclass(frozen=True)
class Scorer:
    """A scikit-learn scorer of the task's metric: higher is better."""

    task: Task
    predictions_only: ClassVar[bool] = True  # so a search may hand it stored predictions

    @property
    def __name__(self) -> str:
        return self.task.metric.scoring

    def __call__(self, model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        return self._score(y, self.task.outputs(model, X), weights)

    def describe(self, score: float) -> str:
        """For the progress bar."""
        return f"{self.task.unit_free_label} {number(self.task.metric.sign * score)}"

    def of_model(self, model: Predictor, rows: LabelledRows) -> float:
        return self(model, rows.X, rows.y, rows.weights)

    def of_a_constant(self, rows: LabelledRows) -> float:
        """The score of a model that ignores the features."""
        with warnings.catch_warnings(action="ignore"):  # precision, with no positive predicted
            return self._score(rows.y, constant_outputs(self.task, rows, len(rows)), rows.weights)

    def _score(self, y: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        measure = self.task.measure(self.task.metric, *map(self.task.unit_free, (y, outputs)))
        return self.task.metric.sign * float(measure(weights))


def constant_outputs(task: Task, training: LabelledRows, n_rows: int) -> np.ndarray:
    constant = task.constant(training.y, training.weights)
    return np.broadcast_to(constant, (n_rows, *constant.shape))


def check_metric(problem: Problem) -> None:
    """Refuse a `--scoring` that has no value on some fold."""
    task, metric = problem.task, problem.task.metric
    targets = task.as_numbers(np.concatenate([problem.train.y, problem.test.y]))
    if metric.name == "mape" and not targets.all():
        raise InputError(
            "--scoring mape divides by the target, which is 0 in some rows. Try rmsle or mae."
        )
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
                f"--scoring {metric.name} does not suit this target: {reason.rstrip('.')}. "
                f"Try {task.usual_scorings}."
            ) from None


def predict_baselines(problem: Problem, seconds: float, seed: int) -> Baselines:
    train, X_test = problem.train, problem.test.X
    sample = sample_of(train, problem.task)
    return run_baselines(sample, train.X, X_test, problem.encoder, problem.folds[-1], seconds, seed)


def sample_of(rows: LabelledRows, task: Task) -> Sample:
    return Sample.of(task, rows.X, rows.y, rows.weights, rows.groups)


def score_holdout(
    outputs: Mapping[str, np.ndarray], problem: Problem, networks: Mapping[str, Predictor]
) -> HoldoutScores:
    """From the outputs of the networks and of the baselines."""
    sample = sample_of(problem.test, problem.task)
    thresholds = {name: model.threshold for name, model in networks.items()}
    samples = {
        name: sample.deciding_at(threshold)
        for name, threshold in matched_thresholds(sample, outputs, thresholds).items()
    }
    profiles = {name: model.error_profile for name, model in networks.items()}
    scores: dict[str, Scores] = {}
    for name, model in networks.items():  # the run's model may be one of the other two
        twin = next((scores[other] for other in scores if networks[other] is model), None)
        scores[name] = twin or samples[name].scores(outputs[name], profiles[name])
    jackknife = sample.jackknife(outputs["model"], profiles["model"])
    return HoldoutScores(
        holdout={name: samples[name].values(each) for name, each in outputs.items()},
        holdout_by_target={
            target: {name: own.values(each[:, at]) for name, each in outputs.items()}
            for at, target, own in sample.by_target()
        },
        holdout_intervals={
            name: {metric.name: (score.low, score.high) for metric, score in each.items()}
            for name, each in scores.items()
        },
        missing_intervals=missing_intervals(*scores.values()),
        verdict=verdict(samples, outputs, jackknife),
    )

"""What a model learns from its out-of-fold predictions: a threshold, or the size of its errors."""

from typing import NamedTuple, Self

import numpy as np

from hpsearch.errors import InputError
from hpsearch.evaluation.thresholds import ThresholdRule
from hpsearch.models import Predictor, intervals
from hpsearch.models.tasks import Regression
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.folder.schemas import Coverage

LEVEL = 0.9  # of the intervals whose coverage a run reports


class HeldOut(NamedTuple):
    """Training rows, and a model's outputs for each from the fold that did not train on it."""

    rows: LabelledRows
    outputs: np.ndarray

    @classmethod
    def of(cls, train: LabelledRows, positions: np.ndarray, outputs: np.ndarray) -> Self:
        """A row counts once, with its first output, however often the folds are repeated."""
        first = np.sort(np.unique(positions, return_index=True)[1])
        return cls(train.take(positions[first]), outputs[first])


def read_threshold(given: str | None, problem: Problem) -> ThresholdRule | None:
    if given is None:
        return None
    if problem.task.positive_class is None:
        raise InputError("--threshold needs classify, and a target of two classes. Leave it out.")
    return ThresholdRule.read(given)


def calibrate(
    model: Predictor, held_out: HeldOut, problem: Problem, rule: ThresholdRule | None
) -> None:
    """Give a classifier its threshold, if one is asked for, and a regressor its intervals."""
    task, (rows, outputs) = problem.task, held_out
    counted = np.flatnonzero(rows.weights)
    if rule:
        truth, probabilities = task.encode(rows.y[counted], outputs[counted])
        model.threshold = rule.choose(truth == 1, probabilities[:, 1], rows.weights[counted])
    if isinstance(task, Regression):
        bound_below(model, problem.train)
        counted = np.random.default_rng(0).permutation(counted)[: intervals.MAX_ROWS]
        model.calibrate(
            rows.X.iloc[counted], rows.y[counted], model.task.finished(outputs[counted])
        )


def bound_below(model: Predictor, training: LabelledRows) -> None:
    """A target that was never negative is never predicted so, whatever built the network."""
    lowest = training.y.reshape(len(training), -1)[training.weights > 0].min(axis=0)
    model.lower_bounds = np.where(lowest >= 0, 0, -np.inf) if lowest.max() >= 0 else None


def coverage(model: Predictor, rows: LabelledRows, outputs: np.ndarray) -> Coverage | None:
    """How often the intervals hold the truth: in all rows, and in each half of the predictions."""
    try:
        low, high = model.interval_around(outputs, rows.X, LEVEL)
    except InputError:  # a classifier, or too few rows for this level
        return None
    counted = rows.weights > 0
    low, high, y, outputs = (each[counted] for each in (low, high, rows.y, outputs))
    is_covered = (low <= y) & (y <= high)
    by_prediction = np.take_along_axis(is_covered, outputs.argsort(axis=0, kind="stable"), axis=0)
    return Coverage(
        level=LEVEL,
        coverage=is_covered.mean(),
        lower_half=by_prediction[: (len(y) + 1) // 2].mean(),
        upper_half=by_prediction[len(y) // 2 :].mean(),
        mean_width=(high - low).mean(),
    )

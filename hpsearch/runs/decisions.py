"""What a model learns from its out-of-fold predictions: a threshold, or the size of its errors."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import bdtr

from hpsearch.errors import InputError
from hpsearch.evaluation.thresholds import ThresholdRule
from hpsearch.features import hash_rows
from hpsearch.inspection.explanations import keep_background
from hpsearch.models import Predictor, intervals
from hpsearch.models.tasks import Task
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.folder.schemas import Coverage
from hpsearch.runs.scoring import sample_of
from hpsearch.wording import MODEL_NAMES

LEVEL = 0.9  # of the intervals whose coverage a run reports
POOR_COVERAGE, BY_CHANCE = 0.85, 0.01  # warn below this coverage, at this p-value
MAX_ROWS_PROFILED = 50_000
MAX_HASHES = 1000

# From a fold's number and some rows, to the outputs of that fold's model.
PredictFold = Callable[[int, pd.DataFrame], np.ndarray]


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
    if not problem.task.is_binary:
        raise InputError("--threshold needs classify, and a target of two classes. Leave it out.")
    return ThresholdRule.read(given)


def calibrate(
    model: Predictor,
    held_out: HeldOut,
    problem: Problem,
    rule: ThresholdRule | None,
    predict_fold: PredictFold,
) -> None:
    """Give a model what its scores' intervals need, any threshold, and prediction intervals."""
    task, train = problem.task, problem.train
    note_training_rows(model, task, train)
    counted = np.flatnonzero(held_out.rows.weights)
    rows, outputs = held_out.rows.take(counted), held_out.outputs[counted]
    if rule:
        truth, probabilities = task.encode(rows.y, outputs)
        groups = sample_of(rows, task).groups
        model.threshold = rule.choose(truth == 1, probabilities[:, 1], rows.weights, groups)
    if task.has_intervals:
        outputs = model.task.finished(outputs)
        errors_of = (
            _at_the_horizon(problem, predict_fold) if task.order_by else HeldOut(rows, outputs)
        )
        _calibrate_intervals(model, errors_of, problem)
    last = np.arange(len(rows))[-MAX_ROWS_PROFILED:]
    sample = sample_of(rows.take(last), task).deciding_at(model.threshold)
    model.error_profile = sample.profile(outputs[last])


def carry_over(source: Predictor, model: Predictor, problem: Problem, rows: LabelledRows) -> None:
    """Calibrate a model of these rows by the out-of-fold errors of one that it stands in for."""
    model.threshold, model.error_profile = source.threshold, source.error_profile
    model.calibrations = deepcopy(source.calibrations)
    note_training_rows(model, problem.task, rows)
    if model.calibrations:
        _learn_ranges(model, problem, rows)


def note_training_rows(model: Predictor, task: Task, training: LabelledRows) -> None:
    """Give a model the hashes by which it recognises these rows, its bounds and its background."""
    hashes = hash_rows(training.X[list(model.needed_columns)], task.as_numbers(training.y))
    least = np.sort(hashes)[: 100 * MAX_HASHES]  # `unique` takes seconds on millions of them
    model.row_hashes = np.unique(least)[:MAX_HASHES].copy()
    model.lower_bounds = task.lower_bounds_of(training.y[training.weights > 0])
    keep_background(model, training.X, training.weights)


def _horizon(problem: Problem) -> int:
    """How many rows ahead the intervals are calibrated for."""
    return min(len(problem.test), len(problem.train) // 2)


def _at_the_horizon(problem: Problem, predict_fold: PredictFold) -> HeldOut:
    """In time order, errors grow with the time since training. So each fold's model predicts as
    far ahead as the hold-out reaches, which is usually farther than the fold."""
    train, folds = problem.train, problem.folds
    stretches: list[np.ndarray] = []
    for _, scored in folds:
        end = max(scored.max() + 1, scored.min() + _horizon(problem))
        if stretches and end > len(train):  # this fold and later ones cannot look so far ahead
            break
        rows = scored.min() + np.flatnonzero(train.weights[scored.min() : end])
        stretches.append(rows[:: 1 + len(rows) * len(folds) // intervals.MAX_ROWS])
    outputs = [predict_fold(fold, train.X.iloc[rows]) for fold, rows in enumerate(stretches)]
    return HeldOut(train.take(np.concatenate(stretches)), np.concatenate(outputs))


def _calibrate_intervals(model: Predictor, held_out: HeldOut, problem: Problem) -> None:
    rows, outputs = held_out
    chosen = np.random.default_rng(0).permutation(len(rows))[: intervals.MAX_ROWS]
    model.calibrate(rows.X.iloc[chosen], rows.y[chosen], model.task.finished(outputs[chosen]))
    _learn_ranges(model, problem, problem.train)


def _learn_ranges(model: Predictor, problem: Problem, rows: LabelledRows) -> None:
    shuffled = np.random.default_rng(1).permutation(np.flatnonzero(rows.weights))
    chosen = shuffled[: intervals.MAX_ROWS]
    chosen = np.sort(chosen) if problem.task.order_by else chosen
    model.learn_ranges(rows.X.iloc[chosen], rows.y[chosen], _horizon(problem) / len(problem.train))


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


def coverage_warnings(by_model: dict[str, Coverage], n_rows: int) -> list[str]:
    """A sentence, if intervals missed far more of the hold-out than they should."""
    poor = [
        f"{each.coverage:.0%} for the {MODEL_NAMES[name]}"
        for name, each in by_model.items()
        if each.coverage < POOR_COVERAGE
        and bdtr(round(each.coverage * n_rows), n_rows, LEVEL) < BY_CHANCE
    ]
    warning = (
        f"{LEVEL:.0%} prediction intervals cover too little of the hold-out: {' and '.join(poor)}. "
        "Its errors are larger than those of the folds, so expect --interval to be too narrow."
    )
    return [warning] if poor else []

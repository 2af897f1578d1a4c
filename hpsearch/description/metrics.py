"""Keras's metrics. The engine's loop sums the commonest, and the others are in NumPy here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

KERAS_EPSILON = 1e-7
METRICS = ("accuracy", "mae", "mse", "rmse")  # those that the loop sums, batch by batch


@dataclass(frozen=True)
class TrainingMetric:
    name: str  # one of METRICS, or a key of EPOCH_METRICS
    key: str  # what Keras calls it in the history
    settings: tuple[tuple[str, Any], ...] = ()  # the arguments of one of EPOCH_METRICS

    def __call__(self, targets: np.ndarray, outputs: np.ndarray) -> float:
        return float(EPOCH_METRICS[self.name](targets, outputs, **dict(self.settings)))


class _Confusion(NamedTuple):
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int

    @classmethod
    def of(cls, targets: np.ndarray, outputs: np.ndarray, threshold: float | None) -> "_Confusion":
        actual, predicted = targets != 0, outputs > (0.5 if threshold is None else threshold)
        cells = actual & predicted, ~actual & predicted, ~actual & ~predicted, actual & ~predicted
        return cls(*(int(np.count_nonzero(cell)) for cell in cells))


def _count_of(cell: str) -> Callable[..., float]:
    def count(targets: np.ndarray, outputs: np.ndarray, thresholds: float | None) -> float:
        return getattr(_Confusion.of(targets, outputs, thresholds), cell)

    return count


def _precision(targets: np.ndarray, outputs: np.ndarray, thresholds: float | None) -> float:
    hits, false_alarms, _, _ = _Confusion.of(targets, outputs, thresholds)
    return hits / max(hits + false_alarms, 1)


def _recall(targets: np.ndarray, outputs: np.ndarray, thresholds: float | None) -> float:
    hits, _, _, misses = _Confusion.of(targets, outputs, thresholds)
    return hits / max(hits + misses, 1)


def _binary_accuracy(targets: np.ndarray, outputs: np.ndarray, threshold: float) -> float:
    return np.mean((outputs > threshold) == targets)


def _auc(
    targets: np.ndarray, outputs: np.ndarray, num_thresholds: int, curve: str, from_logits: bool
) -> float:
    """From the counts above evenly spaced thresholds, of which the first lies below zero."""
    scores = (expit(outputs) if from_logits else outputs).clip(0, 1)
    buckets = np.maximum(np.ceil(scores * (num_thresholds - 1)) - 1, 0).astype(np.intp)
    hits, false_alarms = (
        np.bincount(buckets[chosen], minlength=num_thresholds)[::-1].cumsum()
        for chosen in (targets != 0, targets == 0)
    )
    if curve == "PR":
        return _precision_over_hits(hits, hits + false_alarms) / max(hits[-1], 1)
    area = np.diff(false_alarms) @ (hits[1:] + hits[:-1]) / 2
    return area / max(hits[-1] * false_alarms[-1], 1)


def _precision_over_hits(hits: np.ndarray, alarms: np.ndarray) -> float:
    """The integral, with hits linear in alarms between thresholds (Davis and Goadrich, 2006)."""
    slopes = np.diff(hits) / np.maximum(np.diff(alarms), 1)
    intercepts = hits[:-1] - slopes * alarms[:-1]
    growth = np.diff(np.log(np.maximum(alarms, 1)))  # where there was no alarm, the intercept is 0
    return slopes @ (np.diff(hits) + intercepts * growth)


def _mape(targets: np.ndarray, outputs: np.ndarray) -> float:
    return 100 * np.mean(abs(targets - outputs) / np.maximum(abs(targets), KERAS_EPSILON))


def _msle(targets: np.ndarray, outputs: np.ndarray) -> float:
    actual, predicted = (np.log1p(np.maximum(each, KERAS_EPSILON)) for each in (targets, outputs))
    return np.mean((actual - predicted) ** 2)


def _r2(targets: np.ndarray, outputs: np.ndarray) -> float:
    error = np.mean((targets - outputs) ** 2, axis=0, dtype=float)
    variance = targets.var(axis=0, dtype=float)
    unexplained = np.divide(error, variance, out=(error > 0).astype(float), where=variance > 0)
    return 1 - unexplained.mean()


# Functions of a whole epoch's targets and outputs. Their names and arguments are Keras's.
EPOCH_METRICS: dict[str, Callable[..., float]] = {
    "AUC": _auc,
    "Precision": _precision,
    "Recall": _recall,
    "TruePositives": _count_of("true_positives"),
    "FalsePositives": _count_of("false_positives"),
    "TrueNegatives": _count_of("true_negatives"),
    "FalseNegatives": _count_of("false_negatives"),
    "BinaryAccuracy": _binary_accuracy,
    "MeanAbsolutePercentageError": _mape,
    "MeanSquaredLogarithmicError": _msle,
    "R2Score": _r2,
}

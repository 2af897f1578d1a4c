"""Hold-out metrics, and their bootstrap intervals.

A metric here takes the truth and a model's outputs once, and returns a function of the rows'
weights. A bootstrap sample is only another set of weights, so hundreds of them cost little.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.estimators import class_probabilities

Metric = Callable[[np.ndarray], float]

CONFIDENCE = 0.95
SMALLEST_PROBABILITY = np.finfo(float).eps  # scikit-learn's


def outputs_of(model: Any, X: Any, classes: np.ndarray | None) -> np.ndarray:
    """Predictions, or the probabilities of all `classes`, even one that the model never saw."""
    if classes is None:
        return np.asarray(model.predict(X), np.float64)
    return class_probabilities(model, X, classes)


def truth_of(y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Targets, or each label's position among the classes."""
    return y if classes is None else pd.Index(classes).get_indexer(y)


def log_loss(truth: np.ndarray, probabilities: np.ndarray) -> Metric:
    of_truth = probabilities[np.arange(len(truth)), truth]
    return _mean(-np.log(np.maximum(of_truth, SMALLEST_PROBABILITY)))


def accuracy(truth: np.ndarray, probabilities: np.ndarray) -> Metric:
    return _mean(probabilities.argmax(axis=1) == truth)


def balanced_accuracy(truth: np.ndarray, probabilities: np.ndarray) -> Metric:
    correct = probabilities.argmax(axis=1) == truth

    def measure(weights: np.ndarray) -> float:
        totals = np.bincount(truth, weights)
        return (np.bincount(truth, weights * correct)[totals > 0] / totals[totals > 0]).mean()

    return measure


def roc_auc(truth: np.ndarray, probabilities: np.ndarray) -> Metric:
    level = np.unique(probabilities[:, 1], return_inverse=True)[1]

    def measure(weights: np.ndarray) -> float:
        positive, negative = (np.bincount(level, weights * (truth == side)) for side in (1, 0))
        outranked = negative.cumsum() - negative / 2  # a tie counts half
        return positive @ outranked / (positive.sum() * negative.sum())

    return measure


def rmse(truth: np.ndarray, predicted: np.ndarray) -> Metric:
    """With several targets, the mean of their RMSEs, as in scikit-learn."""
    squares = (predicted - truth) ** 2
    return lambda weights: np.sqrt(weights @ squares / weights.sum()).mean()


def mae(truth: np.ndarray, predicted: np.ndarray) -> Metric:
    return _mean(np.abs(predicted - truth))


def r2(truth: np.ndarray, predicted: np.ndarray) -> Metric:
    squares, centred = (predicted - truth) ** 2, truth - truth.mean(axis=0)

    def measure(weights: np.ndarray) -> float:
        spread = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum()
        return np.mean(1 - weights @ squares / spread)

    return measure


def main_metric(classes: np.ndarray | None) -> Callable[[np.ndarray, np.ndarray], Metric]:
    return rmse if classes is None else log_loss


def all_metrics(
    y: np.ndarray, outputs: np.ndarray, classes: np.ndarray | None
) -> dict[str, Metric]:
    chosen: list[Callable[..., Metric]]
    if classes is None:
        chosen = [rmse, mae, r2]
    else:
        chosen = [accuracy, log_loss, balanced_accuracy] + ([roc_auc] if len(classes) == 2 else [])
    return {metric.__name__: metric(truth_of(y, classes), outputs) for metric in chosen}


@np.errstate(divide="ignore", invalid="ignore")
def measure_all(metrics: dict[str, Metric], weights: np.ndarray) -> dict[str, float]:
    """NaN where a metric has no value, such as ROC AUC on rows of one class."""
    values = {name: float(metric(weights)) for name, metric in metrics.items()}
    return {name: value if np.isfinite(value) else np.nan for name, value in values.items()}


def intervals(
    metrics: dict[str, Metric], weights: np.ndarray, units: np.ndarray | None, seed: int
) -> dict[str, list[float]]:
    """Percentile intervals. Rows of one unit are not independent, so they are drawn together."""
    samples = pd.DataFrame(measure_all(metrics, each) for each in _resample(weights, units, seed))
    return samples.quantile([(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).to_dict("list")


def _resample(weights: np.ndarray, units: np.ndarray | None, seed: int) -> Iterator[np.ndarray]:
    units = (
        np.arange(len(weights)) if units is None else pd.factorize(units, use_na_sentinel=False)[0]
    )
    rng, n_units = np.random.default_rng(seed), units.max() + 1
    for _ in range(np.clip(2_000_000 // len(weights), 100, 500)):
        yield weights * np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[units]


def _mean(values: np.ndarray) -> Metric:
    values = values.astype(np.float64)
    return lambda weights: np.mean(weights @ values) / weights.sum()

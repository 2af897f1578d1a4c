"""Metrics: each one's names, sign and value.

A metric takes the truth and a model's outputs once, and returns a function of the rows' weights.
Leaving rows out is only another set of weights, so doing it hundreds of times costs little.

For classes, the truth is each row's position among them, as integers, and the outputs are their
probabilities. Of two classes, the second is the positive one. For a regression both are floats.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import xlogy
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from hpsearch.errors import InputError, did_you_mean

Measure = Callable[[np.ndarray], float]
RowLoss = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the truth and the outputs

MIN_PROBABILITY = np.finfo(float).eps  # scikit-learn's
MIN_MEAN = 1e-12  # stands in for a predicted count of 0 or less, whose deviance has no bound

_SHORT_NAMES = {
    "root_mean_squared_error": "rmse",
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
    "root_mean_squared_log_error": "rmsle",
    "mean_absolute_percentage_error": "mape",
    "mean_poisson_deviance": "poisson",
}
_LABELS = {name: name.upper() for name in ("rmse", "mse", "mae", "rmsle", "mape", "f1")} | {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "poisson": "Poisson deviance",
}


@dataclass(frozen=True)
class Metric:
    """What a scikit-learn scoring measures.

    Its *value* is the number that people know, such as a positive RMSE. Its *score* is
    scikit-learn's, where higher is always better: `score = sign * value`.
    """

    scoring: str  # such as "neg_root_mean_squared_error"

    @classmethod
    def named(cls, given: str) -> Self:
        """By its short name, or by scikit-learn's with or without `neg_`."""
        scorings = {"auc": "roc_auc"}
        for scoring in get_scorer_names():
            scorings[scoring.removeprefix("neg_")] = scorings[cls(scoring).name] = scoring
        name = given.lower().removeprefix("neg_")
        if name not in scorings:
            raise InputError(
                f"There is no scoring {given!r}.{did_you_mean(name, scorings)} Any of "
                "scikit-learn's will do, such as log_loss, accuracy, roc_auc, average_precision, "
                "f1_macro, rmse, rmsle, mape, poisson or r2."
            )
        return cls(scorings[name])

    @property
    def name(self) -> str:
        """As a flag and a key of summary.json spell it: `rmse`, `log_loss`."""
        name = self.scoring.removeprefix("neg_")
        return _SHORT_NAMES.get(name, name)

    @property
    def label(self) -> str:
        """As a sentence spells it: RMSE, log loss."""
        return _LABELS.get(self.name, self.name.replace("_", " "))

    @property
    def sign(self) -> int:
        return -1 if self.scoring.startswith("neg_") else 1

    @property
    def direction(self) -> str:
        return "lower is better" if self.sign < 0 else "higher is better"

    @property
    def is_about_positive_class(self) -> bool:
        of_one_class = ("precision", "recall", "f1", "jaccard", "average_precision")
        return self.name in of_one_class or self.name.endswith("likelihood_ratio")

    @property
    def is_relative(self) -> bool:
        """Whether an error counts in proportion to the target."""
        return self.name in ("rmsle", "mean_squared_log_error", "mape", "mean_gamma_deviance")

    @property
    def judges_labels(self) -> bool:
        """Whether, of a classifier's outputs, only the predicted labels count."""
        of_probabilities = ("log_loss", "brier", "roc_auc", "average_precision", "top_k")
        return not any(part in self.name for part in of_probabilities)

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value that it can have."""
        if self.sign < 0 or self.name in ("positive_likelihood_ratio", "mutual_info_score"):
            return 0, np.inf
        if self.name.startswith(("r2", "d2_", "explained_variance")):
            return -np.inf, 1
        return (-1, 1) if self.name.startswith(("matthews", "adjusted_")) else (0, 1)

    @property
    def is_share(self) -> bool:
        """Whether it has two limits, as accuracy does, and not one, as an error does."""
        return bool(np.isfinite(self.limits).all())

    def stakes(self, truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """How much each row counts in a classifier's metric, relative to the others."""
        if self.name in ("recall", "average_precision") and probabilities.shape[1] == 2:
            return truth
        if self.name in ("precision", "f1", "jaccard"):
            is_flagged = probabilities.argmax(axis=1)
            return is_flagged if self.name == "precision" else truth | is_flagged
        if self.name.endswith(("micro", "weighted", "top_k_accuracy")) or self.name == "accuracy":
            return np.ones(len(truth))
        return 1 / np.bincount(truth)[truth]  # each class counts the same, however rare

    @property
    def blend_loss(self) -> RowLoss | None:
        """The loss that an ensemble's weights minimise. None means the log loss or squared error.

        Those two also serve for a metric that moves in steps, as accuracy does.
        """
        if (loss := _ROW_LOSSES.get(self.name)) is None:
            return None
        return lambda truth, blends: loss(truth, blends).mean(axis=-1)

    @property
    def is_quick(self) -> bool:
        """Whether each new set of weights costs microseconds, and not milliseconds."""
        return self.name in _OF_TWO_CLASSES or self.name in _OF_NUMBERS

    def measure(self, truth: np.ndarray, outputs: np.ndarray) -> Measure:
        """The metric's value, as a function of the rows' weights."""
        own = _OF_NUMBERS
        if truth.dtype.kind == "i":
            own = _OF_TWO_CLASSES if outputs.shape[1] == 2 else _OF_CLASSES
        return own.get(self.name, self.measure_by_scikit_learn)(truth, outputs)

    def measure_by_scikit_learn(self, truth: np.ndarray, outputs: np.ndarray) -> Measure:
        """The same from its scorer, which raises an error if the metric does not suit the task."""
        scorer = get_scorer(self.scoring)
        model = _Probabilities(outputs.shape[1]) if truth.dtype.kind == "i" else _Values()

        def measure(weights: np.ndarray) -> float:
            rows = np.flatnonzero(weights)
            # Equal weights are left out, since some metrics take none.
            given = {"sample_weight": weights[rows]} if np.ptp(weights[rows]) else {}
            return self.sign * scorer(model, outputs[rows], truth[rows], **given)

        return measure


LOG_LOSS = Metric("neg_log_loss")
RMSE = Metric("neg_root_mean_squared_error")


def log_losses(probability_of_truth: np.ndarray) -> np.ndarray:
    """Each row's log loss."""
    return -np.log(np.maximum(probability_of_truth, MIN_PROBABILITY))


def _log_loss(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    return _mean(log_losses(probabilities[np.arange(len(truth)), truth]))


def _accuracy(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    return _mean(probabilities.argmax(axis=1) == truth)


def _balanced_accuracy(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    correct = probabilities.argmax(axis=1) == truth

    def measure(weights: np.ndarray) -> float:
        totals = np.bincount(truth, weights)
        return (np.bincount(truth, weights * correct)[totals > 0] / totals[totals > 0]).mean()

    return measure


def _roc_auc(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    level = np.unique(probabilities[:, 1], return_inverse=True)[1]

    def measure(weights: np.ndarray) -> float:
        positive, negative = (np.bincount(level, weights * (truth == side)) for side in (1, 0))
        outranked = negative.cumsum() - negative / 2  # a tie counts half
        return positive @ outranked / (positive.sum() * negative.sum())

    return measure


def _average_precision(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    order = np.argsort(-probabilities[:, 1], kind="stable")
    ranked, positives = -probabilities[order, 1], np.flatnonzero(truth[order])
    # A positive row is flagged together with all that tie with it.
    last_flagged = np.searchsorted(ranked, ranked[positives], side="right") - 1
    last_hit = np.searchsorted(positives, last_flagged, side="right") - 1

    def measure(weights: np.ndarray) -> float:
        ordered = weights[order]
        hits, flagged = ordered[positives], ordered.cumsum()[last_flagged]
        return hits @ (hits.cumsum()[last_hit] / np.where(flagged, flagged, 1)) / hits.sum()

    return measure


def _precision(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    flagged = probabilities.argmax(axis=1)
    return _ratio(truth * flagged, flagged)


def _recall(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    return _ratio(truth * probabilities.argmax(axis=1), truth)


def _f1(truth: np.ndarray, probabilities: np.ndarray) -> Measure:
    flagged = probabilities.argmax(axis=1)
    return _ratio(2 * truth * flagged, truth + flagged)


def _squared_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (predicted - truth) ** 2


def _absolute_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(predicted - truth)


def _relative_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(predicted - truth) / np.maximum(np.abs(truth), np.finfo(float).eps)


def _squared_log_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A negative prediction may have no logarithm. It counts as 0, or as the lowest target."""
    return (np.log1p(np.maximum(predicted, min(truth.min(), 0))) - np.log1p(truth)) ** 2


def _poisson_deviances(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    means = np.maximum(predicted, MIN_MEAN)
    return 2 * (xlogy(truth, truth) - truth * np.log(means) - truth + means)


def _r2(truth: np.ndarray, predicted: np.ndarray) -> Measure:
    squares, centred = (predicted - truth) ** 2, truth - truth.mean(axis=0)

    def measure(weights: np.ndarray) -> float:
        spread = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum()
        return np.mean(1 - weights @ squares / spread)

    return measure


def _root_mean(squares: np.ndarray) -> Measure:
    """With several targets, the mean of their roots, as in scikit-learn."""
    return lambda weights: np.sqrt(weights @ squares / weights.sum()).mean()


def _mean(values: np.ndarray) -> Measure:
    values = values.astype(np.float64)
    return lambda weights: np.mean(weights @ values) / weights.sum()


def _ratio(above: np.ndarray, below: np.ndarray) -> Measure:
    """Of two weighted sums. As in scikit-learn, 0/0 is 0."""
    above, below = above.astype(np.float64), below.astype(np.float64)
    return lambda weights: weights @ above / (weights @ below or 1)


_OF_CLASSES: dict[str, Callable[[np.ndarray, np.ndarray], Measure]] = {
    "log_loss": _log_loss,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
}
_OF_TWO_CLASSES = _OF_CLASSES | {
    "roc_auc": _roc_auc,
    "precision": _precision,
    "recall": _recall,
    "f1": _f1,
    "average_precision": _average_precision,
}
_ROW_LOSSES: dict[str, RowLoss] = {
    "mae": _absolute_errors,
    "mape": _relative_errors,
    "rmsle": _squared_log_errors,
    "mean_squared_log_error": _squared_log_errors,
    "poisson": _poisson_deviances,
    "brier_score": _squared_errors,
    "d2_brier_score": _squared_errors,
    "d2_absolute_error_score": _absolute_errors,
}
_OF_NUMBERS: dict[str, Callable[[np.ndarray, np.ndarray], Measure]] = {
    "rmse": lambda *pair: _root_mean(_squared_errors(*pair)),
    "rmsle": lambda *pair: _root_mean(_squared_log_errors(*pair)),
    "mae": lambda *pair: _mean(_absolute_errors(*pair)),
    "mape": lambda *pair: _mean(_relative_errors(*pair)),
    "poisson": lambda *pair: _mean(_poisson_deviances(*pair)),
    "r2": _r2,
}


class _Values(RegressorMixin, BaseEstimator):
    """Stands in for a regressor before a scorer: it predicts the outputs that it is given."""

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


class _Probabilities(ClassifierMixin, BaseEstimator):
    """The same for a classifier."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.classes_ = np.arange(n_classes)

    def predict_proba(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)


def error_of(score: float) -> float:
    """The distance from a perfect score, which is 0 for a negated loss, and 1 for the others."""
    return max(1e-12, -score if score <= 0 else 1 - score)

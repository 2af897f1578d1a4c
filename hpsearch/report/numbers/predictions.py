"""A model's answers beside the truth."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpsearch.models.tasks import Classification

MAX_CURVES = 5
N_THRESHOLDS = 201


@dataclass(frozen=True)
class Classified:
    labels: list[str]
    actual: np.ndarray  # positions among the labels
    probabilities: np.ndarray  # row × label
    positive: int = 1  # of two labels, the position of the positive class
    threshold: float | None = None  # without it, each row goes to its likeliest class
    weights: np.ndarray | None = None  # of the rows, in all but the counts

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    @cached_property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.actual)) if self.weights is None else self.weights

    @cached_property
    def predicted(self) -> np.ndarray:
        positions = np.arange(len(self.labels))
        task = Classification(classes=positions, positive_class=self.positive)
        return task.deciding_at(self.threshold).decide(self.probabilities)

    @property
    def cutoff(self) -> float:
        """Of two classes, the probability from which the positive one is predicted."""
        return 0.5 if self.threshold is None else self.threshold

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts, actual × predicted."""
        n = len(self.labels)
        return np.bincount(self.actual * n + self.predicted, minlength=n * n).reshape(n, n)

    def commonest_mistakes(self, most: int) -> list[tuple[str, str, int]]:
        """The actual label, the predicted one, and the number of rows."""
        wrong = self.confusion - np.diag(self.confusion.diagonal())
        cells = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:most], wrong.shape)
        pairs = [cell for cell in zip(*cells, strict=True) if wrong[cell]]
        return [(self.labels[a], self.labels[p], int(wrong[a, p])) for a, p in pairs]

    def against_the_rest(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """For each class worth a curve: its label, which rows are of it, and its probabilities.

        Of two classes that is the positive one; of many, those that the model misses most.
        """
        sizes = self.confusion.sum(axis=1)
        is_present = np.bincount(self.actual, self.row_weights, len(sizes)) > 0
        chosen = np.flatnonzero(is_present & (is_present.sum() > 1))
        if self.is_binary:
            chosen = chosen[chosen == self.positive]
        recall = self.confusion.diagonal()[chosen] / sizes[chosen]
        chosen = np.sort(chosen[np.argsort(recall, kind="stable")[:MAX_CURVES]])
        return [(self.labels[k], self.actual == k, self.probabilities[:, k]) for k in chosen]

    def by_threshold(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Rising thresholds, and the positive class's scores at each."""
        probability = self.probabilities[:, self.positive]
        thresholds = np.linspace(0, probability.max(), N_THRESHOLDS)
        weights = self.row_weights
        reached = np.searchsorted(thresholds, probability, side="right") - 1
        hits, flagged = (
            np.bincount(reached, each, N_THRESHOLDS)[::-1].cumsum()[::-1]
            for each in (weights * (self.actual == self.positive), weights)
        )
        with np.errstate(invalid="ignore"):
            return thresholds, {
                "precision": hits / flagged,
                "recall": hits / hits[0],
                "F1": 2 * hits / (flagged + hits[0]),
                "rows flagged": flagged / flagged[0],
            }

    def calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each band of probability: its mean, how often it came true, and its rows' weight."""
        if self.is_binary:
            claimed, came_true = self.probabilities[:, self.positive], self.actual == self.positive
        else:
            claimed, came_true = self.probabilities.max(axis=1), self.predicted == self.actual
        n_bands = 10 if len(claimed) >= 500 else 5
        band = np.minimum(claimed * n_bands, n_bands - 1).astype(int)
        rows = np.bincount(band, self.row_weights)
        used = rows > 0
        claims, truths = (
            np.bincount(band, self.row_weights * each)[used] for each in (claimed, came_true)
        )
        return claims / rows[used], truths / rows[used], rows[used]


class Regressed(NamedTuple):
    target: str
    actual: np.ndarray
    predicted: np.ndarray

    def sample(self, most: int) -> "Regressed":
        """Rows evenly spaced along the sorted target, in that order, with both ends."""
        order = np.argsort(self.actual, kind="stable")
        rows = order[spaced(len(order), most)]
        return Regressed(self.target, self.actual[rows], self.predicted[rows])


def spaced(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced positions, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)

"""Pruning: when the adaptive search drops a candidate after its first folds.

Folds differ far more than good candidates do, so a candidate's first folds are compared only with
the same folds of the leaders.
"""

from collections.abc import Sequence
from math import sqrt

import numpy as np

CHECK_AFTER_FOLDS = (1, 2)
LEADERS = 3  # a candidate is measured against the mean of this many of the best
NOISE_SAMPLE = 6  # and the luck of a fold is estimated from this many
MARGIN = 0.5  # how many standard errors behind the leaders a candidate may be, and go on
# An initial candidate is there for the ensemble's variety, so it must also be this far behind:
INITIAL_MARGIN = 3.0  # in standard errors
INITIAL_SHARE = 0.25  # as a share of the leaders' score
PRUNER_LAG = 3  # the leaders for candidate k are among those up to k - PRUNER_LAG


class Pruner:
    """Judges by the fold scores of the best finished candidates. Higher is better."""

    def __init__(self, best: Sequence[Sequence[float]] = ()) -> None:
        self._best = sorted(best, key=sum, reverse=True)[: max(LEADERS, NOISE_SAMPLE)]

    def including(self, scores: Sequence[float]) -> "Pruner":
        return Pruner([*self._best, scores])

    @property
    def can_judge(self) -> bool:
        return len(self._best) >= 2

    def is_hopeless(self, first_scores: Sequence[float], initial: bool = False) -> bool:
        seen, n_folds = len(first_scores), len(self._best[0])
        standard_error = self._noise() * sqrt(1 / seen - 1 / n_folds)
        margin = MARGIN * standard_error
        if initial:
            level = abs(float(np.mean(self._best[:LEADERS])))
            margin = max(INITIAL_MARGIN * standard_error, INITIAL_SHARE * level)
        return self._lead(first_scores) < -margin

    def projected_score(self, first_scores: Sequence[float]) -> float:
        """The mean over all folds, were the other folds to go as the first did."""
        return float(np.mean(self._best[:LEADERS])) + self._lead(first_scores)

    def _lead(self, first_scores: Sequence[float]) -> float:
        leaders = np.array(self._best[:LEADERS])[:, : len(first_scores)]
        return float(np.mean(first_scores) - leaders.mean())

    def _noise(self) -> float:
        """The spread of a score that neither its candidate nor its fold accounts for."""
        scores = np.array(self._best[:NOISE_SAMPLE])
        residuals = scores - scores.mean(axis=0)
        residuals -= residuals.mean(axis=1, keepdims=True)
        return sqrt(np.sum(residuals**2) / ((scores.shape[0] - 1) * (scores.shape[1] - 1)))

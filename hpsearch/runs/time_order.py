"""The ensemble of a table in time order: equal weights for all candidates that are about as good.

Forward folds rank candidates poorly. They are few, each is another period, and their models have
fewer rows than the final ones, so they favour short training. Weights that were fitted to them
would carry all that over, while a plain average evens out how each network extrapolates.
"""

import numpy as np

from hpsearch.metrics import error_of
from hpsearch.search import Blend, BlendMember, SearchResult

MAX_MEMBERS = 8
MAX_LATER_SNAPSHOTS = 2  # which is about twice as long
STANDARD_ERRORS = 2.0
MAX_EXTRA_ERROR = 0.5  # however noisy the folds are


def equal_blend(result: SearchResult) -> Blend:
    """Each member trains for longer than its best snapshot, unless that is clearly worse."""
    # A later fold is more like the final models, and like the rows to come.
    weights = np.array([len(train) for train, _ in result.data.folds])
    members = []
    for candidate in result.leaders:
        if _is_about_as_good(candidate.fold_scores, result.best.fold_scores, weights):
            end = candidate.snapshot + MAX_LATER_SNAPSHOTS + 1
            by_snapshot = candidate.snapshot_scores.T[:end]
            is_good = [_is_about_as_good(s, candidate.fold_scores, weights) for s in by_snapshot]
            members.append(BlendMember(candidate.row, int(np.flatnonzero(is_good)[-1])))
    return dict.fromkeys(members[:MAX_MEMBERS], 1 / len(members[:MAX_MEMBERS]))


def _is_about_as_good(scores: np.ndarray, best: np.ndarray, weights: np.ndarray) -> bool:
    """By the folds' paired differences. A score that is not finite is not."""
    shares, behind = weights / weights.sum(), best - scores
    mean, inverse_n = shares @ behind, shares @ shares
    standard_error = np.sqrt(shares @ (behind - mean) ** 2 * inverse_n / (1 - inverse_n))
    limit = min(STANDARD_ERRORS * standard_error, MAX_EXTRA_ERROR * error_of(shares @ best))
    return bool(mean <= limit)

"""Choosing the combinations of columns that a `DNN` takes as further inputs.

What tells two closely correlated columns apart, such as a trip's start and end, is a thin direction
that gradient descent is slow to find. As an input of its own, it has full size and an embedding.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from hpsearch.description import Combinations

MAX_ROWS, MAX_COLUMNS = 4_000, 500
MIN_CORRELATION = 0.3
MIN_SPREAD = 5e-4  # of the columns' own. Below it, a combination is mostly rounding error.


def sampled_rows(X: np.ndarray, limit: int) -> np.ndarray:
    return X[np.random.default_rng(0).integers(len(X), size=limit)] if len(X) > limit else X


def combinations_in(
    X: np.ndarray, columns: list[int], n_differences: int, n_components: int
) -> Combinations | None:
    """Of these columns, which must vary. Each is scaled by its median and interquartile range."""
    columns = columns[:MAX_COLUMNS]
    if len(columns) < 2 or not (n_differences or n_components):
        return None
    values = sampled_rows(X, MAX_ROWS)[:, columns].astype(np.float64)
    covariance = np.cov(values.T)
    directions = [*_differences(covariance, n_differences), *_components(covariance, n_components)]
    if not directions:
        return None
    kernel = np.column_stack(directions)
    combined = values @ kernel
    lower, median, upper = np.quantile(combined, [0.25, 0.5, 0.75], axis=0)
    least = MIN_SPREAD * np.sqrt(covariance.diagonal() @ kernel**2)
    spread = np.where(upper - lower > least, upper - lower, combined.std(axis=0))
    if not (kept := spread > least).any():
        return None
    kernel, bias = kernel[:, kept] / spread[kept], -median[kept] / spread[kept]
    return Combinations(tuple(columns), kernel.astype(np.float32), bias.astype(np.float32))


def _differences(covariance: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The closest pairs of a spanning tree, so that no difference is a sum of others."""
    deviation = np.sqrt(covariance.diagonal()).clip(np.finfo(np.float32).tiny)
    correlation = covariance / np.outer(deviation, deviation)
    pairs = zip(*minimum_spanning_tree(2 - abs(correlation)).nonzero(), strict=True)
    for first, second in sorted(pairs, key=lambda pair: -abs(correlation[pair]))[:count]:
        if abs(correlation[first, second]) >= MIN_CORRELATION:
            direction = np.zeros(len(covariance))
            direction[[first, second]] = 1, -np.sign(correlation[first, second])
            yield direction


def _components(covariance: np.ndarray, count: int) -> np.ndarray:
    """The principal components, from the largest on."""
    return np.linalg.eigh(covariance)[1].T[::-1][:count] if count else covariance[:0]

"""Choosing the rows that a fit keeps out of training, to watch."""

from math import floor

import numpy as np


def validation_mask(
    classes: np.ndarray, groups: np.ndarray | None, share: float, last: bool, seed: int
) -> np.ndarray:
    """True for about `share` of the rows: the last ones, or a draw stratified by `classes`.

    A group stays whole and every class keeps a row in training, even if that leaves none to watch.
    """
    n_rows = len(classes)
    group_of_row = np.arange(n_rows) if groups is None else _numbered(groups)
    sizes = np.bincount(group_of_row)
    last_row = np.zeros(len(sizes), int)
    np.maximum.at(last_row, group_of_row, np.arange(n_rows))

    order = np.argsort(-last_row) if last else np.random.default_rng(seed).permutation(len(sizes))
    strata = np.zeros(len(sizes), int) if last else classes[last_row]
    exact_share = 1 - floor(n_rows * (1 - share)) / n_rows  # Keras rounds this way
    held = np.zeros(len(sizes), bool)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        midpoints = np.cumsum(sizes[members]) - sizes[members] / 2
        held[members[midpoints < exact_share * sizes[members].sum()]] = True
    if not held.any():
        held[order[0 if last else np.argmin(sizes[order])]] = True

    trained = np.bincount(classes[~held[group_of_row]], minlength=classes.max() + 1)
    for lost in np.flatnonzero((trained == 0) & (np.bincount(classes) > 0)):
        held[group_of_row[np.argmax(classes == lost)]] = False
    return held[group_of_row]


def _numbered(groups: np.ndarray) -> np.ndarray:
    # Objects are compared as text, because mixed types and gaps cannot be sorted.
    sortable = groups.astype(str) if groups.dtype == object else groups
    return np.unique(sortable, return_inverse=True)[1]

"""Telling the columns that bear on the target from those that do not.

Trees ignore a useless column, but a network fits its noise. So a small forest is grown on the
columns and on shuffled copies of them, and a column must clearly beat the copies: one round of
Kursa and Rudnicki's Boruta (2010).
"""

from collections.abc import Sequence

import joblib
import numpy as np

from hpsearch.features.targets import Targets

MAX_ROWS = 4_000
MAX_CELLS = 500_000
MARGIN = 2.0  # over a shuffled copy's importance
MAX_REMEMBERED = 100

# Every candidate of a search asks about the same few folds.
_verdicts: dict[str, list[bool]] = {}


def rows_to_screen(targets: Targets, width: int) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(targets.y))
    if targets.weights is not None:
        rows = rows[targets.weights[rows] > 0]
    return rows[: min(MAX_ROWS, MAX_CELLS // width)]


def informative(inputs: np.ndarray, widths: Sequence[int], targets: Targets) -> list[bool]:
    """A verdict for each column, whose inputs are the next `widths[i]`. The best always passes."""
    key = joblib.hash((inputs, widths, targets.matrix, targets.weights))
    if (verdict := _verdicts.get(key)) is None:
        real, shuffled = _importances(inputs, widths, targets)
        # Trees favour columns with many values, so each column is compared with its own shuffled
        # copy. If that copy scored low by luck, its score is moved towards the mean of all copies.
        chance = np.maximum(shuffled, np.sqrt(shuffled * shuffled.mean()))
        verdict = ((real > MARGIN * chance) | (real == real.max())).tolist()
        if len(_verdicts) >= MAX_REMEMBERED:
            _verdicts.clear()
        _verdicts[key] = verdict
    return verdict


def _importances(inputs: np.ndarray, widths: Sequence[int], targets: Targets) -> np.ndarray:
    """A row for the columns, and one for their shuffled copies."""
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import, and seldom needed

    # Squared error on classes' indicators is the Gini impurity, so one forest serves both tasks.
    forest = ExtraTreesRegressor(
        30, max_features=0.5, max_leaf_nodes=256, min_samples_leaf=3, random_state=0
    )
    both = np.hstack([inputs, np.random.default_rng(0).permutation(inputs)])
    y = targets.matrix
    forest.fit(both, y[:, 0] if y.shape[1] == 1 else y, targets.weights)
    owners = np.repeat(np.arange(len(widths)), widths)
    halves = forest.feature_importances_.reshape(2, -1)
    return np.array([np.bincount(owners, half, len(widths)) for half in halves])

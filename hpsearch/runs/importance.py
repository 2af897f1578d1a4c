"""Permutation importance: how much worse a model does when one column is shuffled."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.models import TableModel


def column_importance(
    model: Any, X: Any, score: Callable[[Any, Any], float], n_repeats: int, seed: int
) -> dict[str, float]:
    """For each column, the mean fall in `score(model, X)`, which is higher for a better model."""
    if isinstance(model, TableModel):  # shuffling the encoded inputs spares encoding them again
        encoder, model = model.encoder, model.network
        widths = {name: at.stop - at.start for name, at in encoder.schema_.columns.items()}
        X = encoder.transform(X)
    elif isinstance(X, pd.DataFrame):
        widths = dict.fromkeys(X.columns, 1)
    else:
        X = np.asarray(X)
        widths = {f"x{at}": 1 for at in range(X.shape[1])}
    rng, intact, importance, start = np.random.default_rng(seed), score(model, X), {}, 0
    for name, width in widths.items():
        orders = (rng.permutation(len(X)) for _ in range(n_repeats))
        scores = [score(model, _shuffled(X, start, width, order)) for order in orders]
        importance[name], start = intact - float(np.mean(scores)), start + width
    return importance


def _shuffled(X: Any, start: int, width: int, order: np.ndarray) -> Any:
    shuffled = X.copy()
    if isinstance(X, pd.DataFrame):
        shuffled.isetitem(start, X.iloc[order, start].set_axis(X.index))
    else:
        shuffled[:, start : start + width] = X[order, start : start + width]
    return shuffled

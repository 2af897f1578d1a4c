"""The training rows' targets, for the steps of encoding that learn from them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError

MAX_CLASSES = 20
N_FOLDS = 10
PRIOR_ROWS = 3  # a group's mean is shrunk as if it had this many more rows of the overall mean


def relative_weights(sample_weight: Any) -> np.ndarray | None:
    """The weights in units of a typical row, so that their own unit does not matter."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("sample_weight must be one number of 0 or more per row, and not all 0.")
    return weights / weights[weights > 0].mean() if np.ptp(weights) else None


@dataclass(frozen=True)
class Targets:
    y: np.ndarray
    kind: str | None  # "number", "category", or None to go by the values
    groups: np.ndarray | None
    weights: np.ndarray | None = None  # those above 0 have a mean of 1

    def take(self, rows: np.ndarray) -> "Targets":
        groups, weights = (None if x is None else x[rows] for x in (self.groups, self.weights))
        return replace(self, y=self.y[rows], groups=groups, weights=weights)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Centred columns: a number standardised, and indicators of the commonest classes."""
        return np.column_stack(list(self._columns.values())).astype(np.float32)

    @property
    def meanings(self) -> tuple[tuple[int, str | None], ...]:
        """For each column of `matrix`, its target's position, and its class or None."""
        return tuple((at, None if label is None else str(label)) for at, label in self._columns)

    @cached_property
    def _columns(self) -> dict[tuple[int, Hashable], pd.Series]:
        columns: dict[tuple[int, Hashable], pd.Series] = {}
        for at, (_, target) in enumerate(pd.DataFrame(self.y).infer_objects().items()):
            if self._is_number(target):
                centred = target - self._mean(target)
                variance = self._mean(centred**2) * len(target) / max(1, len(target) - 1)
                columns[at, None] = (centred / np.sqrt(variance)).fillna(0)
            else:
                classes = target.value_counts().index
                for label in classes[: 1 if len(classes) == 2 else MAX_CLASSES]:
                    columns[at, label] = (hit := target.isin([label])) - self._mean(hit)
        return columns

    @cached_property
    def folds(self) -> np.ndarray:
        """Each row's fold in cross-fitting. Groups stay whole and in order: they may be times."""
        if self.groups is None:
            rank = np.random.default_rng(0).permutation(len(self.y))
        else:
            group = pd.factorize(self.groups, sort=True)[0]
            rank = np.searchsorted(np.sort(group), group)
        return rank * N_FOLDS // len(rank)

    def _mean(self, values: pd.Series) -> float:
        is_present = values.notna().to_numpy()
        weights = None if self.weights is None else self.weights[is_present]
        return float(np.average(values.to_numpy(float)[is_present], weights=weights))

    def _is_number(self, target: pd.Series) -> bool:
        if self.kind:
            return self.kind == "number"
        return pd.api.types.is_numeric_dtype(target) and target.nunique() > MAX_CLASSES


def totals_by_group(
    group: np.ndarray, y: np.ndarray, weights: np.ndarray | None, n_groups: int
) -> np.ndarray:
    """For each group, the weight of its rows and then the weighted sum of each column of `y`."""
    weighted = y.T if weights is None else y.T * weights
    return np.column_stack([np.bincount(group, terms, n_groups) for terms in (weights, *weighted)])


def cross_fitted_totals(
    group: np.ndarray, y: np.ndarray, targets: Targets, n_groups: int
) -> np.ndarray:
    """For each row, the totals of its group in the other folds.

    A mean that held the row's own target would teach the network to trust it too much.
    """
    cell = targets.folds * n_groups + group
    by_fold = totals_by_group(cell, y, targets.weights, N_FOLDS * n_groups)
    by_fold = by_fold.reshape(N_FOLDS, n_groups, -1)
    of_other_folds = (by_fold.sum(axis=0) - by_fold).astype(np.float32)
    return of_other_folds.reshape(N_FOLDS * n_groups, -1).take(cell, axis=0)


def shrunk_means(totals: np.ndarray) -> np.ndarray:
    return (totals[:, 1:] / (totals[:, :1] + PRIOR_ROWS)).astype(np.float32)

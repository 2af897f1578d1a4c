"""The training rows' targets, for the steps of encoding that learn from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

MAX_CLASSES = 20
N_FOLDS = 10


@dataclass(frozen=True)
class Targets:
    y: np.ndarray
    kind: str | None  # "number", "category", or None to go by the values
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Targets":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, y=self.y[rows], groups=groups)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Centred columns: a number standardised, and indicators of the commonest classes."""
        columns = []
        for _, target in pd.DataFrame(self.y).infer_objects().items():
            if self._is_number(target):
                columns.append(((target - target.mean()) / target.std()).fillna(0))
            else:
                classes = target.value_counts().index
                shown = classes[: 1 if len(classes) == 2 else MAX_CLASSES]
                columns += [(hit := target.isin([label])) - hit.mean() for label in shown]
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each row's fold in cross-fitting. Groups stay whole and in order: they may be times."""
        if self.groups is None:
            rank = np.random.default_rng(0).permutation(len(self.y))
        else:
            group = pd.factorize(self.groups, sort=True)[0]
            rank = np.searchsorted(np.sort(group), group)
        return rank * N_FOLDS // len(rank)

    def _is_number(self, target: pd.Series) -> bool:
        if self.kind:
            return self.kind == "number"
        return pd.api.types.is_numeric_dtype(target) and target.nunique() > MAX_CLASSES

"""The training rows' targets, for the steps of encoding that learn from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

MAX_CLASSES = 20
PARTS = 10


@dataclass(frozen=True)
class Supervision:
    y: np.ndarray
    kind: str | None  # "number", "category", or None to go by the values
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Supervision":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, y=self.y[rows], groups=groups)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Centred columns: an amount standardised, and indicators of the commonest classes."""
        columns = []
        for _, target in pd.DataFrame(self.y).infer_objects().items():
            if self._is_amount(target):
                columns.append(((target - target.mean()) / target.std()).fillna(0))
            else:
                classes = target.value_counts().index
                shown = classes[: 1 if len(classes) == 2 else MAX_CLASSES]
                columns += [(hit := target.isin([label])) - hit.mean() for label in shown]
        return np.column_stack(columns).astype(np.float32)

    def parts(self) -> list[np.ndarray]:
        """Masks that share out the rows. Groups stay whole and in order: they may be times."""
        if self.groups is None:
            rank = np.random.default_rng(0).permutation(len(self.y))
        else:
            rank = np.searchsorted(np.sort(self.groups), self.groups)
        return [rank * PARTS // len(rank) == number for number in range(PARTS)]

    def _is_amount(self, target: pd.Series) -> bool:
        if self.kind:
            return self.kind == "number"
        return pd.api.types.is_numeric_dtype(target) and target.nunique() > MAX_CLASSES

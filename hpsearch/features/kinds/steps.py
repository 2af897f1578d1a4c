"""Numbers and dates as labels: whole numbers of few values, days, weekdays and hours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hpsearch.features.kinds.base import Labelling, hash_table

MIN_STEPS, MAX_STEPS = 7, 2000
MIN_ROWS, MIN_MEAN_ROWS = 5, 100  # of a step that gets a label, and of all steps on average
FARTHEST = 2**31 - 1  # the step of any value farther from 0, and of a missing one. It has no label


@dataclass(frozen=True)
class Steps(Labelling):
    """The multiples of `length` that training had, numbered from 1. Any other value is 0."""

    ending: str  # of its name, such as "_weekday"
    length: float
    period: int | None  # the steps after which a cycle repeats, such as 7 days
    known: tuple[int, ...]

    @classmethod
    def of(
        cls, values: np.ndarray, ending: str, length: float, period: int | None = None
    ) -> Self | None:
        """None if they would be too few or too many, or have too few rows each to learn from."""
        counts = pd.Series(_steps(values, length, period)).value_counts(sort=False)
        known = counts.index[(counts >= MIN_ROWS) & (abs(counts.index) < FARTHEST)]
        if len(known) < MIN_STEPS or len(counts) > min(MAX_STEPS, len(values) / MIN_MEAN_ROWS):
            return None
        return cls(ending, length, period, tuple(sorted(map(int, known))))

    def name(self, column: str) -> str:
        return column + self.ending

    @property
    def n_labels(self) -> int:
        return len(self.known) + 1

    def prepare(self, values: np.ndarray) -> np.ndarray:
        steps = _steps(values, self.length, self.period)
        return self._index.get_indexer(steps.astype(np.int64)) + 1

    def trace(self, values: Any) -> Any:
        return _steps(values, self.length, self.period).look_up(self.known)

    @cached_property
    def _index(self) -> pd.Index:
        return hash_table(self.known)


def _steps(values: Any, length: float, period: int | None) -> Any:
    steps = np.floor(values / length).clip(-FARTHEST, FARTHEST)
    if period:
        steps = steps - np.floor(steps / period) * period
    return np.where(np.isnan(values), FARTHEST, steps)

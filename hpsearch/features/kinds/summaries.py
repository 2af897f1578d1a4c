"""What the summaries of training columns share: tests of whether new rows differ from them.

A test reports only what chance does not explain, so that ordinary new rows cause no warning.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

MIN_SURPRISE = 7.0  # a log likelihood ratio; chance passes it less than once in 1,000 times
MIN_EXCESS = 0.1  # of the rows, beyond the share that training had


@dataclass(frozen=True)
class ColumnSummary(ABC):
    """What a model remembers of a training column, as plain data."""

    n_rows: int
    n_missing: int

    @abstractmethod
    def findings(self, values: Any, /) -> list[str]:
        """Phrases that say how new values differ from training's."""

    def _missing_findings(self, n_missing: int, n_rows: int) -> list[str]:
        if not is_excess(n_missing, n_rows, self.n_missing, self.n_rows):
            return []
        before = some_rows(self.n_missing, self.n_rows) if self.n_missing else "no row"
        return [f"is missing in {some_rows(n_missing, n_rows)}, against {before} in training"]


@dataclass(frozen=True)
class RangeSummary(ColumnSummary):
    """The base of the summaries of numbers and of dates."""

    bounds: tuple[float, float] | None  # the least and the greatest value; None if it was empty
    margins: tuple[float, float]  # how far below and above them a value is no surprise

    def findings(self, values: np.ndarray) -> list[str]:
        present = without_nan(values)
        findings = self._missing_findings(len(values) - len(present), len(values))
        if len(present) and (finding := self._value_finding(present, len(values))):
            findings.append(finding)
        return findings

    def _value_finding(self, present: np.ndarray, n_rows: int) -> str | None:
        if self.bounds is None:
            return "has values, and training had none"
        low, high = self.bounds
        far = present[(present < low - self.margins[0]) | (present > high + self.margins[1])]
        if not len(far):
            return None
        farthest = far[np.abs(far - low).argmax()]
        return (
            f"lies far outside training's range of {self._show(low)} to {self._show(high)} in "
            f"{some_rows(len(far), n_rows)}, reaching {self._show(farthest)}"
        )

    @abstractmethod
    def _show(self, value: float) -> str:
        """A value as people write it."""


def is_excess(count: int, n_rows: int, trained_count: int, trained_rows: int) -> bool:
    """Whether something is far commoner than in training, or occurs and never did."""
    if not (count and trained_count):
        return count > 0
    share, expected = count / n_rows, trained_count / trained_rows
    if share - expected <= MIN_EXCESS * (1 - expected):
        return False
    return surprise(share, n_rows, expected, trained_rows) > MIN_SURPRISE


def surprise(share: float, n_rows: int, expected: float, trained_rows: int) -> float:
    """The binomial log likelihood ratio of a share of the rows, against the expected share."""
    pairs = (share, expected), (1 - share, 1 - expected)
    divergence = sum(p * math.log(p / q) for p, q in pairs if p)
    return divergence / (1 / n_rows + 1 / trained_rows)


def without_nan(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def some_rows(count: int, n_rows: int) -> str:
    return "its one row" if n_rows == 1 else f"{count:,} of {n_rows:,} rows"

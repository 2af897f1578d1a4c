"""What a model remembers of its training columns, and the test of whether new rows differ.

A summary holds shares of the training rows: those that are missing, have a label, or lie below a
quantile. New rows have shifted if such a share has changed by enough to matter, and by more than
chance explains, allowing for the number of shares and columns that were looked at.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

MIN_SURPRISE = 4.0  # a log likelihood ratio, which chance passes once in 200 times
MIN_CHANGE = 0.06  # Cohen's h: from 50% to 53%, or from 5% to 6.4%
MIN_EXCESS = 0.1  # of the rows, for what is missing or unknown
MIN_ROWS = 5  # fewer have no distribution
WILD = 100  # times training's range: one such value is an error, among any number of rows
BY_CHANCE = 0.05
RARE = 0.001  # a single row is odd if a smaller share of training's was like it


class Finding(NamedTuple):
    """One way in which new values differ."""

    phrase: str  # follows the column's name
    size: float  # the share of the rows that has moved
    surprise: float = math.inf


class Shift(NamedTuple):
    """A column that has shifted, by its largest finding."""

    column: str
    sentence: str
    size: float


@dataclass(frozen=True)
class ColumnSummary(ABC):
    """What a model remembers of a training column, as plain data."""

    n_rows: int
    n_missing: int

    @abstractmethod
    def findings(self, values: Any, /) -> list[Finding]:
        """How new values differ from training's."""

    def _excess(self, phrase: str, count: int, n_rows: int, trained: int) -> list[Finding]:
        """A finding, if `count` odd rows are many beside training's."""
        if not count:
            return []
        share, expected = count / n_rows, trained / self.n_rows
        finding = Finding(phrase, share - expected)
        if n_rows == 1:
            return [finding] if expected < RARE else []
        if not trained and n_rows < BY_CHANCE * (n_rows + self.n_rows):
            return [finding]  # chance would seldom put the only such row among so few
        if trained and finding.size <= MIN_EXCESS * (1 - expected):
            return []
        return [finding._replace(surprise=_surprise(share, n_rows, expected, self.n_rows))]

    def _missing_findings(self, n_missing: int, n_rows: int) -> list[Finding]:
        if not n_missing:
            return []
        before = some_rows(self.n_missing, self.n_rows) if self.n_missing else "no row"
        phrase = f"is missing in {some_rows(n_missing, n_rows)}, against {before} in training"
        return self._excess(phrase, n_missing, n_rows, self.n_missing)


@dataclass(frozen=True)
class RangeSummary(ColumnSummary):
    """The base of the summaries of numbers and of dates."""

    bounds: tuple[float, float] | None  # the least and the greatest value; None if it was empty
    margins: tuple[float, float]  # how far below and above them a value is no surprise

    def findings(self, values: np.ndarray) -> list[Finding]:
        present = without_nan(values)
        findings = self._missing_findings(len(values) - len(present), len(values))
        return findings + (self._value_findings(present, len(values)) if len(present) else [])

    def _value_findings(self, present: np.ndarray, n_rows: int) -> list[Finding]:
        if self.bounds is None:
            return [Finding("has values, and training had none", len(present) / n_rows)]
        low, high = self.bounds
        far = present[(present < low - self.margins[0]) | (present > high + self.margins[1])]
        if not len(far):
            return []
        farthest = far[np.abs(far - low).argmax()]
        phrase = (
            f"lies far outside training's range of {self._show(low)} to {self._show(high)} in "
            f"{some_rows(len(far), n_rows)}, reaching {self._show(farthest)}"
        )
        if abs(farthest - low) > WILD * (high - low) > 0:
            return [Finding(phrase, len(far) / n_rows)]
        return self._excess(phrase, len(far), n_rows, trained=0)

    @abstractmethod
    def _show(self, value: float) -> str:
        """A value as people write it."""


def clearest_change(
    shares: np.ndarray, n_values: int, expected: np.ndarray, n_trained: int
) -> tuple[int, float] | None:
    """Of several shares of the values, the position and the surprise of the clearest change."""
    surprises = _surprise(shares, n_values, expected, n_trained)
    changes = 2 * np.abs(np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(expected)))
    at = int(np.argmax(surprises * (changes >= MIN_CHANGE)))
    return (at, surprises[at] - math.log(len(shares))) if changes[at] >= MIN_CHANGE else None


def label_findings(
    counts: list[int], n_values: int, trained: dict[str, int] | dict[int, int], n_trained: int
) -> list[Finding]:
    """Whether one of the `trained` labels has another share of the values than it had."""
    shares, expected = np.divide(counts, n_values), np.divide([*trained.values()], n_trained)
    if not (change := clearest_change(shares, n_values, expected, n_trained)):
        return []
    at, surprise = change
    phrase = f"is {[*trained][at]!r} in {shares[at]:.1%} of its values, against {expected[at]:.1%}"
    return [Finding(f"{phrase} in training", abs(shares[at] - expected[at]), surprise)]


def largest(findings: list[Finding], n_columns: int) -> Finding | None:
    """The largest finding that chance would not give in any of so many columns."""
    if not findings:
        return None
    clear = (each for each in findings if each.surprise > MIN_SURPRISE + math.log(n_columns))
    return max(clear, key=lambda each: round(each.size, 2), default=None)  # of equals, the first


def _surprise(share: Any, n_rows: int, expected: Any, trained_rows: int) -> Any:
    """The log likelihood ratio of two shares against one that they have in common: a G-test."""
    common = np.clip((share * n_rows + expected * trained_rows) / (n_rows + trained_rows), 0, 1)
    return sum(
        count * (rel_entr(own, common) + rel_entr(1 - own, 1 - common))
        for own, count in ((share, n_rows), (expected, trained_rows))
    )


def without_nan(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def some_rows(count: int, n_rows: int) -> str:
    return "its one row" if n_rows == 1 else f"{count:,} of {n_rows:,} rows"

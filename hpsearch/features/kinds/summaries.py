"""A small summary of each training column, and how new rows are checked against it.

A check speaks only of what chance does not explain, so that ordinary new rows pass in silence.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpsearch.features.kinds.categories import MISSING, Labels, OneHotEncoding
from hpsearch.features.diagnostics import is_spelt_like_code
from hpsearch.features.kinds.numbers import DAY
from hpsearch.tables import listed

SAMPLE_ROWS = 1_000  # for quantiles
MAX_LABELS = 1_000
MIN_SURPRISE = 7.0  # a log likelihood ratio; chance passes it less than once in 1,000 times
MIN_EXCESS = 0.1  # of the rows, beyond the share that training had
TAIL = 0.025  # the share of values at either end that is not typical
MIN_UNIT_RATIO = 1.5  # miles are 1.6 kilometres


@dataclass(frozen=True)
class LabelSummary:
    n_rows: int
    n_missing: int
    n_rare: int  # how many of as many new rows are expected to have an unknown label
    known: OneHotEncoding

    @classmethod
    def of(cls, labels: Labels) -> Self:
        counts = labels.counts
        ranked = counts.most_common(MAX_LABELS)
        known = OneHotEncoding(tuple(sorted(dict(ranked))), has_other=len(ranked) < len(counts))
        # As a new row, a row is unseen if its label would not be known without it.
        least = ranked[-1][1] if known.has_other else 0
        n_common = sum(count for _, count in ranked if count - 1 > least)
        return cls(len(labels), counts[known.match(MISSING)], len(labels) - n_common, known)

    def findings(self, labels: Labels) -> list[str]:
        """Phrases that say how the column differs from training's."""
        missing, levels = self.known.match(MISSING), set(self.known.levels)
        counts: Counter[str] = Counter()
        for text, count in labels.counts.items():
            counts[self.known.match(text)] += count
        findings = _missing_findings(counts.pop(missing, 0), len(labels), self)
        unseen = [text for text, _ in counts.most_common() if text not in levels]
        n_unseen = sum(counts[text] for text in unseen)
        if _is_excess(n_unseen, len(labels), self.n_rare, self.n_rows):
            how_often = "rarely or never" if self.known.has_other else "never"
            findings.append(
                f"has labels that training {how_often} had ({listed(unseen)}) in "
                f"{_rows(n_unseen, len(labels))}"
            )
        return findings


@dataclass(frozen=True)
class RangeSummary:
    """The summary of a column of dates, and the base of that of numbers."""

    n_rows: int
    n_missing: int
    bounds: tuple[float, float] | None  # the least and the greatest value; None if it was empty
    margins: tuple[float, float]  # how far below and above them a value is no surprise

    @classmethod
    def of(cls, values: np.ndarray) -> "RangeSummary":
        present = _present(values)
        if not len(present):
            return RangeSummary(len(values), len(values), None, (0.0, 0.0))
        low, high = float(present.min()), float(present.max())
        margin = max(high - low, DAY)  # new rows are usually later than all of training's
        return RangeSummary(len(values), len(values) - len(present), (low, high), (margin, margin))

    def findings(self, values: np.ndarray) -> list[str]:
        """Phrases that say how the column differs from training's."""
        present = _present(values)
        findings = _missing_findings(len(values) - len(present), len(values), self)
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
            f"{_rows(len(far), n_rows)}, reaching {self._show(farthest)}"
        )

    def _show(self, value: float) -> str:
        instant = np.datetime64(int(value), "us")
        is_time_of_day = all(0 <= each < DAY for each in (value, *(self.bounds or ())))
        return str(instant.astype("M8[m]"))[-5:] if is_time_of_day else str(instant)[:10]


@dataclass(frozen=True)
class NumberSummary(RangeSummary):
    # Of the values other than 0, without their signs: the low tail, the median and the high tail.
    magnitudes: tuple[float, float, float] | None

    @classmethod
    def of(cls, values: np.ndarray) -> "NumberSummary":
        present = _present(values)
        if not len(present):
            return cls(len(values), len(values), None, (0.0, 0.0), None)
        low, high = float(present.min()), float(present.max())
        lower, _, upper = _tails_and_median(_sample(present))
        margins = (
            _margin(high - low, lower - low, len(present)),
            _margin(high - low, high - upper, len(present)),
        )
        sizes = _magnitudes(present)
        magnitudes = _tails_and_median(sizes) if len(sizes) else None
        return cls(len(values), len(values) - len(present), (low, high), margins, magnitudes)

    def _value_finding(self, present: np.ndarray, n_rows: int) -> str | None:
        return (
            self._code_finding(present, n_rows)
            or self._unit_finding(present)
            or super()._value_finding(present, n_rows)
        )

    def _code_finding(self, present: np.ndarray, n_rows: int) -> str | None:
        if self.bounds is None:
            return None
        low, high = self.bounds
        for end in float(present.min()), float(present.max()):
            distance = max(low - end, end - high)
            if distance <= 0:
                continue
            count = int(np.count_nonzero(present == end))
            stands_apart = end < 0 <= low or (count > 1 and distance > 0.1 * (high - low))
            if stands_apart and (end == 0 or is_spelt_like_code(end, count > 1)):
                return (
                    f"has {self._show(end)} in {_rows(count, n_rows)}, which is outside training's "
                    f"range of {self._show(low)} to {self._show(high)} and looks like a code for "
                    "a missing value"
                )
        return None

    def _unit_finding(self, present: np.ndarray) -> str | None:
        if self.magnitudes is None or len(present) < 2:
            return None
        # Distinct values, since rows that share a day or a shop are no independent evidence.
        sizes = _magnitudes(present)
        distinct = len(np.unique(sizes))
        if distinct < 2:
            return None
        lower, usual, upper = self.magnitudes
        median = float(np.median(sizes))
        share = float(np.mean(sizes > upper if median > usual else sizes < lower))
        is_surprise = _surprise(share, distinct, TAIL, self.n_rows) > MIN_SURPRISE
        if share > 0.5 and is_surprise and max(median / usual, usual / median) >= MIN_UNIT_RATIO:
            return (
                f"may be in another unit: its typical size is {self._show(median)}, and was "
                f"{self._show(usual)} in training"
            )
        return None

    def _show(self, value: float) -> str:
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


Summary = LabelSummary | RangeSummary


def summarise(column: Labels | np.ndarray, kind: str) -> Summary:
    if isinstance(column, Labels):
        return LabelSummary.of(column)
    return NumberSummary.of(column) if kind == "number" else RangeSummary.of(column)


def look_like_fractions(values: np.ndarray, usual: float) -> bool:
    """Whether percentages are nearer a hundredth of `usual` than to it, and are not merely low."""
    sizes, usual = _magnitudes(_present(values)), abs(usual)
    return bool(len(sizes) and np.median(sizes) < max(min(1, usual / 10), usual / 50))


def _missing_findings(n_missing: int, n_rows: int, training: Summary) -> list[str]:
    if not _is_excess(n_missing, n_rows, training.n_missing, training.n_rows):
        return []
    before = _rows(training.n_missing, training.n_rows) if training.n_missing else "no row"
    return [f"is missing in {_rows(n_missing, n_rows)}, against {before} in training"]


def _is_excess(count: int, n_rows: int, trained_count: int, trained_rows: int) -> bool:
    """Whether something is far commoner than in training, or occurs and never did."""
    if not (count and trained_count):
        return count > 0
    share, expected = count / n_rows, trained_count / trained_rows
    if share - expected <= MIN_EXCESS * (1 - expected):
        return False
    return _surprise(share, n_rows, expected, trained_rows) > MIN_SURPRISE


def _surprise(share: float, n_rows: int, expected: float, trained_rows: int) -> float:
    """The binomial log likelihood ratio of a share of the rows, against the expected share."""
    pairs = (share, expected), (1 - share, 1 - expected)
    divergence = sum(p * math.log(p / q) for p, q in pairs if p)
    return divergence / (1 / n_rows + 1 / trained_rows)


def _margin(span: float, tail: float, n_rows: int) -> float:
    """Half the span; more after a long tail or few rows, where new extremes are to be expected."""
    return span * max(0.5, 10 * (tail / span) ** 2, 10 / n_rows) if span else 0.0


def _present(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def _sample(values: np.ndarray) -> np.ndarray:
    if len(values) <= SAMPLE_ROWS:
        return values
    return values[np.arange(SAMPLE_ROWS) * len(values) // SAMPLE_ROWS]


def _magnitudes(present: np.ndarray) -> np.ndarray:
    sample = _sample(present)
    if np.count_nonzero(sample) < len(sample) / 2:  # too few would be left
        sample = _sample(present[present != 0])
    return np.abs(sample[sample != 0])


def _tails_and_median(values: np.ndarray) -> tuple[float, float, float]:
    ordered, tail = np.sort(values), int(TAIL * len(values))
    return float(ordered[tail]), float(ordered[len(values) // 2]), float(ordered[-1 - tail])


def _rows(count: int, n_rows: int) -> str:
    return "its one row" if n_rows == 1 else f"{count:,} of {n_rows:,} rows"

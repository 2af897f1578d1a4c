"""Columns of numbers."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from math import inf
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hpsearch.description.embeddings import bin_edges
from hpsearch.description.features import Feature
from hpsearch.features.kinds.base import (
    ColumnKind,
    Columns,
    Encoding,
    FitOptions,
    GraphInputs,
    Labelling,
    Traced,
    cell_name,
)
from hpsearch.features.kinds.steps import Steps
from hpsearch.features.kinds.summaries import (
    MIN_ROWS,
    Finding,
    RangeSummary,
    clearest_change,
    label_findings,
    without_nan,
)
from hpsearch.features.targets import Targets
from hpsearch.tables.names import IDENTIFIER_NAME
from hpsearch.tables.values.missing import missing_codes
from hpsearch.tables.values.parsing import checked_numbers
from hpsearch.wording import in_full

SCALINGS = ("none", "standard", "robust", "linear")
CLIP = 3.0  # in interquartile ranges: from about here, robust scaling is logarithmic
GROWTH = 0.1  # of that logarithm: 100 ranges become 5, and 100,000 become 9
REACH = 4.0  # a new value counts as at most this many times as far out as training's farthest
MAX_LIMIT = 1e8  # so that a stray value in training gives an input of 14 at most
LONG_TAIL = 6.0  # in interquartile ranges
MIN_LINEAR_GAIN, MIN_LINEAR_EVIDENCE = 0.02, 15.0  # in R², and in R² times rows
QUANTILE_SAMPLE = 50_000
PERCENTILES = (np.arange(100) + 0.5) / 100
LARGEST_INPUT = 1e30  # within float32

SUMMARY_ROWS = 1_000
TAIL = 0.025  # the share of values at either end that is not typical
N_QUANTILES = 50
STRAY_FACTOR, MAX_STRAYS, MIN_ROWS_FOR_STRAYS = 20, 3, 15  # or one value in 100, if more
NINES = re.compile(r"-9|-?99+(\.9+)?")
ROUND_NEGATIVE = re.compile(r"-1|-\d00+|-7{2,}|-8{2,}|-32768")

ROW_NUMBER = "a row number"
MEASURE_NAME = re.compile(r"(?i)x|t|time|age|(second|minute|hour|day|week|month|year)s?")


@dataclass(frozen=True)
class NumberEncoding(Encoding):
    """The inputs made from a column x, in this order. A missing value first becomes `fill`.

    1. z = (x - centre) / spread, kept within ± `limit`. With a `clip` of c and s = (z / c)²,
       the input is z / sqrt(1 + s), which levels off at c. Beyond c that is multiplied by
       1 + `growth` · log s, which keeps large values apart.
    2. If `flag_missing`: 1 where x was missing, else 0.
    3. A piecewise-linear encoding. Each two neighbouring `knots` bound a bin, whose input rises
       from 0 at the first to 1 at the second, less its entry in `bin_means`.
    """

    fill: float
    centre: float
    spread: float
    clip: float | None
    flag_missing: bool
    knots: tuple[float, ...]
    bin_means: tuple[float, ...]
    growth: float = 0.0
    limit: float = LARGEST_INPUT

    @classmethod
    def fit(
        cls, values: np.ndarray, scaling: str, bins: int, targets: Targets | None = None
    ) -> Self:
        missing = np.isnan(values)
        has_missing = bool(missing.any())
        present = values[~missing] if has_missing else values
        if not len(present):
            return cls(0.0, 0.0, 1.0, CLIP, has_missing, (), ())
        ordered = np.sort(_sample(present))
        lower, median, upper = _quantiles(ordered, np.array([0.25, 0.5, 0.75])).tolist()
        knots, means = _fit_bins(ordered, bins)
        unscaled = cls(median, 0.0, 1.0, None, has_missing, knots, means)
        if scaling == "none":
            return unscaled
        if scaling != "standard":
            spread = upper - lower or _typical_deviation(present, median)
            robust = replace(unscaled, centre=median, spread=spread, clip=CLIP, growth=GROWTH)
            robust = robust._limited_around(present)
            if scaling == "robust" and not (
                targets and robust._hides_a_linear_effect(values, targets)
            ):
                return robust
        spread = float(present.std()) if np.ptp(present) else 1.0
        standard = replace(unscaled, centre=float(present.mean()), spread=spread or 1.0)
        return standard if scaling == "standard" else standard._limited_around(present)

    def _limited_around(self, values: np.ndarray) -> Self:
        farthest = float(max(values.max() - self.centre, self.centre - values.min())) / self.spread
        return replace(self, limit=min(REACH * max(farthest, 1.0), MAX_LIMIT))

    def _hides_a_linear_effect(self, values: np.ndarray, targets: Targets) -> bool:
        """Whether the target follows a long tail in proportion, as a bill does its usage."""
        if self.limit < REACH * LONG_TAIL:
            return False
        values, y = _sample(values), _sample(targets.matrix)
        weights = np.ones(len(y)) if targets.weights is None else _sample(targets.weights)
        weights = weights * ~np.isnan(values)
        if not weights.any():
            return False
        plain = (np.where(weights, values, self.fill) - self.centre) / self.spread
        plain = plain.clip(-LARGEST_INPUT, LARGEST_INPUT)
        bent = scale_softly(plain, 0.0, 1.0, *self.scale[2:])
        gain = _explained(plain, y, weights) - _explained(bent, y, weights)
        return gain > max(MIN_LINEAR_GAIN, MIN_LINEAR_EVIDENCE / np.count_nonzero(weights))

    @property
    def width(self) -> int:
        return 1 + self.flag_missing + len(self.bin_means)

    @property
    def scale(self) -> tuple[float, ...]:
        """The arguments of `scale_softly`."""
        return self.centre, self.spread, self.limit, 1 / (self.clip or inf), self.growth

    def features(self, column: str) -> list[Feature]:
        features = [Feature(column, column, "continuous")]
        if self.flag_missing:
            features.append(Feature(f"{column}_missing", column, "indicator"))
        return features + [
            Feature(f"{column}_bin_{number}", column, "continuous", derived=True)
            for number in range(1, len(self.knots))
        ]

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        missing = np.isnan(values)
        if np.count_nonzero(missing):
            values = np.where(missing, self.fill, values)
        out[0] = scale_softly(values, *self.scale)
        if self.flag_missing:
            out[1] = missing
        if self.knots:
            bins = _piecewise_linear(values, np.array(self.knots))
            np.subtract(bins, np.array(self.bin_means)[:, None], out=out[1 + self.flag_missing :])


@dataclass(frozen=True)
class NumberSummary(RangeSummary):
    """Zeros are counted apart, or they would hide a change in a column that is mostly 0."""

    n_zeros: int
    quantiles: tuple[float, ...]  # of the other values, at the middles of equal shares

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        present = without_nan(values)
        if not len(present):
            return cls(len(values), len(values), None, (0.0, 0.0), 0, ())
        usual = present[~find_strays(present)]  # or one typo would put every new value in range
        low, high = float(usual.min()), float(usual.max())
        tails = _quantiles(np.sort(_evenly_spaced(usual)), np.array([TAIL, 1 - TAIL])).tolist()
        below = _margin(high - low, tails[0] - low, len(present))
        above = _margin(high - low, high - tails[1], len(present))
        if low >= 0:  # a negative value, or a first 0, is often a code for a missing one
            below = min(below, 0.999 * low)
        others = np.sort(_sample(present[present != 0]))
        quantiles = _quantiles(others, _levels(N_QUANTILES)).tolist() if len(others) else []
        n_missing, n_zeros = len(values) - len(present), int(np.sum(present == 0))
        return cls(len(values), n_missing, (low, high), (below, above), n_zeros, tuple(quantiles))

    def moved(self, present: np.ndarray, before: str = "in training") -> list[Finding]:
        """Whether another share of the values other than 0 lies below one of the quantiles."""
        others = present[present != 0]
        if len(others) < MIN_ROWS or not self.quantiles:
            return []
        ordered, levels = np.sort(_sample(others)), _levels(len(self.quantiles))
        below = ordered.searchsorted(self.quantiles, "left") / len(ordered)
        not_above = ordered.searchsorted(self.quantiles, "right") / len(ordered)
        shares = levels.clip(below, not_above)  # values that equal a quantile count on either side
        n_trained = min(self.n_rows - self.n_missing - self.n_zeros, QUANTILE_SAMPLE)
        if not (change := clearest_change(shares, len(ordered), levels, n_trained)):
            return []
        at, surprise = change
        side, share, level = "below", shares[at], levels[at]
        if share < level:
            side, share, level = "above", 1 - share, 1 - level
        which = "values" if len(others) == len(present) else "values other than 0"
        phrase = (
            f"has {share:.0%} of its {which} {side} {self._show(self.quantiles[at])}, against "
            f"about {level:.0%} {before}"
        )
        size = np.abs(shares - levels).max() * len(others) / len(present)
        return [Finding(phrase, size, surprise)]

    def _value_findings(self, present: np.ndarray, n_rows: int) -> list[Finding]:
        findings = super()._value_findings(present, n_rows)
        if len(present) < MIN_ROWS or not self.quantiles:
            return findings
        if (n_zeros := int(np.sum(present == 0))) or self.n_zeros:
            n_trained = self.n_rows - self.n_missing
            findings += label_findings([n_zeros], len(present), {0: self.n_zeros}, n_trained)
        return findings + self.moved(present)

    def _show(self, value: float) -> str:
        return in_full(value)


class NumberKind(ColumnKind):
    is_number = True
    read_as = "number"
    export_form = "numbers, as float64 with NaN for a missing value"
    stored_types: ClassVar = {"number": NumberEncoding, "number_summary": NumberSummary}

    def suits(self, column: pd.Series) -> bool:
        return column.dtype.kind in "iuf"

    def reason_to_drop(self, present: pd.Series) -> str | None:
        name = str(present.name)
        if len(present) < 5 or MEASURE_NAME.fullmatch(name):
            return None
        for numbers in (present.head(1000), present):  # most columns fail on their first values
            if (numbers % 1 != 0).any() or not numbers.is_unique:
                return None
        if _counts_rows(present):
            return ROW_NUMBER
        is_identifier = IDENTIFIER_NAME.fullmatch(name)
        return "an identifier: a different number in every row" if is_identifier else None

    def needs_reader(self, column: pd.Series) -> bool:
        return column.dtype.kind not in "iufb"

    def parse(self, column: pd.Series, missing: Collection[str]) -> np.ndarray:
        numbers = np.asarray(column.array, dtype=np.float64)
        return checked_numbers(numbers, tuple(missing), partial(cell_name, column=column.name))

    def fit(self, columns: Columns, options: FitOptions) -> Mapping[str, Encoding]:
        return {
            name: NumberEncoding.fit(values, options.scaling, options.bins, options.targets)
            for name, values in columns.items()
        }

    def labellings(self, values: np.ndarray, options: FitOptions) -> list[Labelling]:
        """Whole numbers may be codes, such as a store's."""
        if not options.numeric_labels or (_evenly_spaced(values) % 1 > 0).any():
            return []
        steps = Steps.of(values, "", 1.0)
        return [steps] if steps else []

    def summarise(self, values: np.ndarray, encoding: NumberEncoding) -> NumberSummary:
        return NumberSummary.of(values)

    def trace(
        self, inputs: GraphInputs, encodings: Mapping[str, NumberEncoding], missing: Collection[str]
    ) -> Iterator[Traced]:
        return trace_numbers(inputs.take(list(encodings)), encodings, missing)

    def trace_labelling(
        self, inputs: GraphInputs, name: str, labelling: Steps, missing: Collection[str]
    ) -> Any:
        return labelling.trace(_without_codes(inputs.take([name]), missing))


def _without_codes(values: Any, missing: Collection[str]) -> Any:
    for code in missing_codes(missing):
        values = np.where(values == code, np.nan, values)
    return values


def trace_numbers(
    values: Any, encodings: Mapping[str, NumberEncoding], missing: Collection[str] = ()
) -> Iterator[Traced]:
    """Each formula is applied to all columns at once, so a wide table takes no more operations."""
    values = _without_codes(values, missing)
    scaled, flags, bins = [], [], []
    for at, (name, number) in enumerate(encodings.items()):
        scaled.append(((name, 0), at, *number.scale))
        if number.flag_missing:
            flags.append(((name, 1), at))
        bounds = zip(pairwise(number.knots), number.bin_means, strict=True)
        for place, ((low, high), mean) in enumerate(bounds, 1 + number.flag_missing):
            bins.append(((name, place), at, low, high - low, mean))
    filled = np.where(np.isnan(values), [number.fill for number in encodings.values()], values)
    for terms, source, formula in (
        (scaled, filled, scale_softly),
        (flags, values, lambda x: np.isnan(x).astype(float)),
        (bins, filled, lambda x, low, width, mean: ((x - low) / width).clip(0, 1) - mean),
    ):
        if terms:
            places, columns, *constants = zip(*terms, strict=True)
            yield formula(source.take(columns, axis=1), *constants), places


def scale_softly(
    values: Any, centre: Any, spread: Any, limit: Any, softness: Any, growth: Any
) -> Any:
    """The first input of a `NumberEncoding`. `softness` is 1 / clip. Export traces this."""
    scaled = ((values - centre) / spread).clip(np.negative(limit), limit)
    squared = np.square(scaled * softness)
    return scaled / np.sqrt(1 + squared) * (1 + np.log(np.maximum(squared, 1)) * growth)


def _explained(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The R² of a line through x, for the column of `y` that it suits best."""
    x, y = (each - np.average(each, axis=0, weights=weights) for each in (x, y))
    variances = (weights @ x**2) * (weights @ y**2)
    return float(np.max((weights * x @ y) ** 2 / np.where(variances, variances, 1)))


def find_strays(values: np.ndarray) -> np.ndarray:
    """Which values are among the very few that lie many times farther out than all the others."""
    sample = without_nan(_evenly_spaced(values))
    none = np.zeros(len(values), bool)
    if len(sample) < MIN_ROWS_FOR_STRAYS:
        return none
    ordered = np.sort(sample)
    median, few = ordered[len(ordered) // 2], max(MAX_STRAYS, len(ordered) // 100)
    distances = np.abs(values - median)
    usual = max(ordered[-1 - few] - median, median - ordered[few])
    if not np.nanmax(distances) > STRAY_FACTOR * usual:  # as in most columns
        return none
    others = np.sort(distances[distances > 0])
    if len(others) < MIN_ROWS_FOR_STRAYS:
        return none
    farthest = others[-1 - max(MAX_STRAYS, len(others) // 100) :]
    gaps = np.flatnonzero(farthest[1:] > STRAY_FACTOR * farthest[:-1])
    return distances > farthest[gaps[0]] if gaps.size else none


def is_spelt_like_code(value: float, is_repeated: bool) -> bool:
    """Whether people write such a number for a missing value: -999, or a repeated -1 or -200."""
    spelling = f"{value:.12g}"
    return bool(NINES.fullmatch(spelling) or (is_repeated and ROUND_NEGATIVE.fullmatch(spelling)))


def look_like_fractions(values: np.ndarray, usual: float) -> bool:
    """Whether percentages are nearer a hundredth of `usual` than to it, and are not merely low."""
    sizes, usual = _magnitudes(without_nan(values)), abs(usual)
    return bool(len(sizes) and np.median(sizes) < max(min(1, usual / 10), usual / 50))


def _counts_rows(numbers: pd.Series) -> bool:
    """Whether distinct whole numbers count this file's rows, or did before it was sorted."""
    positions = numbers.index if numbers.index.dtype.kind == "i" else pd.RangeIndex(len(numbers))
    offsets = numbers.to_numpy(np.float64) - positions.to_numpy()
    if np.ptp(offsets) == 0 and offsets[0] in (0, 1):
        return True
    # Measurements in so narrow a range would repeat at least once.
    return len(numbers) >= 50 and numbers.min() >= 0 and numbers.max() <= 1.5 * positions.max()


def _fit_bins(ordered: np.ndarray, bins: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Knots and means. Uncentred, a few hundred bins would all push a unit the same way."""
    if not bins or len(knots := bin_edges(ordered, bins)) <= 2:
        return (), ()
    means = _piecewise_linear(_quantiles(ordered, PERCENTILES), knots).mean(axis=1)
    return tuple(knots.tolist()), tuple(means.tolist())


def _piecewise_linear(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    bins = values - knots[:-1, None]
    bins /= (knots[1:] - knots[:-1])[:, None]
    return bins.clip(0, 1, out=bins)


def _sample(values: np.ndarray) -> np.ndarray:
    if len(values) <= QUANTILE_SAMPLE:
        return values
    return values[_sampled_rows(len(values))]


@lru_cache(maxsize=1)
def _sampled_rows(n_rows: int) -> np.ndarray:
    """Sorted, which makes indexing faster. Cached, since a table's columns are equally long."""
    return np.sort(np.random.default_rng(0).integers(n_rows, size=QUANTILE_SAMPLE))


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return ordered[(levels * (len(ordered) - 1) + 0.5).astype(np.intp)]


def _typical_deviation(values: np.ndarray, median: float) -> float:
    """The spread of a column that is mostly one value: how far the others typically lie."""
    deviations = np.abs(values[values != median] - median)
    return float(np.median(deviations)) if len(deviations) else 1.0


def _margin(span: float, tail: float, n_rows: int) -> float:
    """Half the span; more after a long tail or few rows, where new extremes are to be expected."""
    return span * max(0.5, 10 * (tail / span) ** 2, 10 / n_rows) if span else 0.0


def _evenly_spaced(values: np.ndarray) -> np.ndarray:
    if len(values) <= SUMMARY_ROWS:
        return values
    return values[np.arange(SUMMARY_ROWS) * len(values) // SUMMARY_ROWS]


def _magnitudes(present: np.ndarray) -> np.ndarray:
    sample = _evenly_spaced(present)
    if np.count_nonzero(sample) < len(sample) / 2:  # too few would be left
        sample = _evenly_spaced(present[present != 0])
    return np.abs(sample[sample != 0])


def _levels(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count

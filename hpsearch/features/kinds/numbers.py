"""Columns of numbers and of dates as network inputs."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from hpsearch.description.embeddings import bin_edges
from hpsearch.description.features import Feature
from hpsearch.tables import HOUR

SCALINGS = ("none", "standard", "robust")
CLIP = 3.0  # the bound of a robustly scaled value
QUANTILE_SAMPLE = 50_000
PERCENTILES = (np.arange(100) + 0.5) / 100
LARGEST_INPUT = 1e30  # within float32

DAY = 24 * HOUR
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
HARMONICS = {"day": 2, "week": 2, "year": 1}  # two rush hours a day; a weekend is no sine wave
PHASES = {"sin": 0.0, "cos": 0.25}  # in turns
WAVE_STEPS = 2.0**22


@dataclass(frozen=True)
class NumberEncoding:
    """The inputs made from a column x, in this order. A missing value first becomes `fill`.

    1. z = (x - centre) / spread; with a `clip` of c, z / sqrt(1 + (z / c)²).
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

    @classmethod
    def fit(cls, values: np.ndarray, scaling: str, bins: int) -> Self:
        missing = np.isnan(values)
        has_missing = bool(missing.any())
        present = values[~missing] if has_missing else values
        if not len(present):
            return cls(0.0, 0.0, 1.0, CLIP, has_missing, (), ())
        ordered = np.sort(_sample(present))
        lower, median, upper = _quantiles(ordered, np.array([0.25, 0.5, 0.75])).tolist()
        knots, means = _fit_bins(ordered, bins)
        if scaling == "none":
            return cls(median, 0.0, 1.0, None, has_missing, knots, means)
        if scaling == "standard":
            spread = float(present.std()) if np.ptp(present) else 1.0
            centre = float(present.mean())
            return cls(median, centre, spread or 1.0, None, has_missing, knots, means)
        spread = upper - lower or _typical_deviation(present, median)
        return cls(median, median, spread, CLIP, has_missing, knots, means)

    @property
    def width(self) -> int:
        return 1 + self.flag_missing + len(self.bin_means)

    @property
    def softness(self) -> float:
        return 1 / self.clip if self.clip else 0.0

    def features(self, column: str) -> list[Feature]:
        features = [Feature(column, column, "continuous")]
        if self.flag_missing:
            features.append(Feature(f"{column}_missing", column, "indicator"))
        return features + [
            Feature(f"{column}_bin_{number}", column, "continuous", derived=True)
            for number in range(1, len(self.knots))
        ]

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, which has one row per input and one column per value."""
        missing = np.isnan(values)
        if np.count_nonzero(missing):
            values = np.where(missing, self.fill, values)
        out[0] = scale_softly(values, self.centre, self.spread, self.softness)
        if self.flag_missing:
            out[1] = missing
        if self.knots:
            bins = _piecewise_linear(values, np.array(self.knots))
            np.subtract(bins, np.array(self.bin_means)[:, None], out=out[1 + self.flag_missing :])


@dataclass(frozen=True)
class DateEncoding:
    """A date or a time of day, in microseconds: a trend, then sine waves of calendar cycles."""

    trend: NumberEncoding
    cycles: tuple[str, ...]
    exact_waves: bool = False  # a model of format 1 was trained on waves computed in float32

    @classmethod
    def fit(cls, instants: np.ndarray, bins: int) -> Self:
        present = instants[~np.isnan(instants)]
        cycles = [name for name, period in PERIODS.items() if _spans_cycle(present, period)]
        return cls(NumberEncoding.fit(instants, "robust", bins), tuple(cycles), exact_waves=True)

    @property
    def width(self) -> int:
        return self.trend.width + len(self.waves)

    def features(self, column: str) -> list[Feature]:
        return self.trend.features(column) + [
            Feature(f"{column}_{cycle}_{function}{harmonic}", column, "continuous", derived=True)
            for cycle, harmonic, function in self._waves()
        ]

    def write(self, instants: np.ndarray, out: np.ndarray) -> None:
        start = self.trend.width
        self.trend.write(instants, out[:start])
        wave = calendar_wave if self.exact_waves else _float32_wave
        for at, (period, harmonic, phase) in enumerate(self.waves, start):
            out[at] = wave(instants, period, harmonic, phase)
        out[start:, np.isnan(instants)] = 0

    @property
    def waves(self) -> list[tuple[float, int, float]]:
        """The period, the harmonic and the phase of each input after the trend's."""
        return [
            (PERIODS[cycle], harmonic, PHASES[function])
            for cycle, harmonic, function in self._waves()
        ]

    def _waves(self) -> list[tuple[str, int, str]]:
        return [
            (cycle, harmonic, function)
            for cycle in self.cycles
            for harmonic in range(1, HARMONICS[cycle] + 1)
            for function in PHASES
        ]


# An exported file runs the next two functions too, on arrays that are not NumPy's.


def scale_softly(values: Any, centre: Any, spread: Any, softness: Any) -> Any:
    """Scaled values, bent smoothly to stay within 1 / `softness` of zero."""
    scaled = ((values - centre) / spread).clip(-LARGEST_INPUT, LARGEST_INPUT)
    return scaled / np.sqrt(1 + np.square(scaled * softness))


def calendar_wave(instants: Any, period: Any, harmonic: Any, phase: Any) -> Any:
    """A sine wave, rounded so that equal values are equal to the last bit, on any machine.

    An embedding would otherwise put a bin between two of them, and learn from a rounding error.
    """
    turns = instants / period * harmonic + phase
    return np.rint(np.sin((turns - np.floor(turns)) * (2 * np.pi)) * WAVE_STEPS) / WAVE_STEPS


def _float32_wave(instants: np.ndarray, period: float, harmonic: int, phase: float) -> np.ndarray:
    angle = (instants / period % 1 * (2 * np.pi * harmonic)).astype(np.float32)
    return np.cos(angle) if phase else np.sin(angle)


def _spans_cycle(instants: np.ndarray, period: float) -> bool:
    """Whether the column spans most of a period, and falls on more than one point of it."""
    return len(instants) > 1 and np.ptp(instants) >= 0.75 * period and np.ptp(instants % period) > 0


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
    """In order, which is several times faster to gather. Most columns of a table share them."""
    return np.sort(np.random.default_rng(0).integers(n_rows, size=QUANTILE_SAMPLE))


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return ordered[(levels * (len(ordered) - 1) + 0.5).astype(np.intp)]


def _typical_deviation(values: np.ndarray, median: float) -> float:
    """The spread of a column that is mostly one value: how far the others typically lie."""
    deviations = np.abs(values[values != median] - median)
    return float(np.median(deviations)) if len(deviations) else 1.0

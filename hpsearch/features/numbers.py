"""A column of numbers as network inputs. `ColumnScaling` has the formulas; export repeats them."""

from dataclasses import dataclass

import numpy as np

from hpsearch.description import ColumnScaling

SCALINGS = ("none", "standard", "robust")
CLIP = 3.0  # the bound of a robustly scaled value
QUANTILE_SAMPLE = 50_000
PERCENTILES = (np.arange(100) + 0.5) / 100
LARGEST_INPUT = 1e30  # within float32


@dataclass(frozen=True)
class NumberCoding(ColumnScaling):
    @classmethod
    def fit(cls, values: np.ndarray, scaling: str, bins: int) -> "NumberCoding":
        gaps = np.isnan(values)
        has_gaps = bool(gaps.any())
        present = values[~gaps] if has_gaps else values
        if not len(present):
            return cls(0.0, 0.0, 1.0, CLIP, has_gaps, (), ())
        ordered = np.sort(_sample(present))
        lower, median, upper = _quantiles(ordered, np.array([0.25, 0.5, 0.75])).tolist()
        ramps = _fit_ramps(ordered, bins)
        if scaling == "none":
            return cls(median, 0.0, 1.0, None, has_gaps, *ramps)
        if scaling == "standard":
            spread = float(present.std()) if np.ptp(present) else 1.0
            return cls(median, float(present.mean()), spread or 1.0, None, has_gaps, *ramps)
        spread = upper - lower or _usual_departure(present, median)
        return cls(median, median, spread, CLIP, has_gaps, *ramps)

    @property
    def suffixes(self) -> list[str]:
        ramps = [f"_ramp_{number}" for number in range(1, len(self.knots))]
        return ["", *["_missing"] * self.flag_gaps, *ramps]

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, which has a row for each input and a column for each value."""
        gaps = np.isnan(values)
        if gaps.any():
            values = np.where(gaps, self.fill, values)
        scaled = (values - self.centre) / self.spread
        scaled.clip(-LARGEST_INPUT, LARGEST_INPUT, out=scaled)
        out[0] = scaled / np.sqrt(1 + np.square(scaled / self.clip)) if self.clip else scaled
        if self.flag_gaps:
            out[1] = gaps
        if self.knots:
            means = np.array(self.ramp_means)[:, None]
            np.subtract(_ramps(values, np.array(self.knots)), means, out=out[1 + self.flag_gaps :])


def _fit_ramps(ordered: np.ndarray, bins: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Knots and means. Uncentred, a few hundred ramps would all push a unit the same way."""
    if not bins or len(knots := _knots(ordered, bins)) <= 2:
        return (), ()
    means = _ramps(_quantiles(ordered, PERCENTILES), knots).mean(axis=1)
    return tuple(knots.tolist()), tuple(means.tolist())


def _ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    ramps = values - knots[:-1, None]
    ramps /= np.diff(knots)[:, None]
    return ramps.clip(0, 1, out=ramps)


def _sample(values: np.ndarray) -> np.ndarray:
    if len(values) <= QUANTILE_SAMPLE:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=QUANTILE_SAMPLE)]


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return ordered[(levels * (len(ordered) - 1) + 0.5).astype(np.intp)]


def _knots(ordered: np.ndarray, bins: int) -> np.ndarray:
    """Quantiles in which a repeated value counts as the root of its rows. Plain ones would spend
    nearly all knots on the zero of a column that is mostly zero."""
    values, counts = np.unique(ordered, return_counts=True)
    if len(values) <= bins + 1:
        return values
    mass = np.sqrt(counts).cumsum()
    return values[np.unique(mass.searchsorted(np.linspace(0, mass[-1], bins + 1)))]


def _usual_departure(values: np.ndarray, median: float) -> float:
    """The spread of a column that is mostly one value: how far the others typically lie."""
    departures = np.abs(values[values != median] - median)
    return float(np.median(departures)) if len(departures) else 1.0

"""A column of dates or times as network inputs: a trend, and the calendar's cycles."""

from dataclasses import dataclass

import numpy as np

from hpsearch.features.numbers import NumberCoding
from hpsearch.tables import HOUR

DAY = 24 * HOUR
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
HARMONICS = {"day": 2, "week": 2, "year": 1}  # two rush hours a day; a weekend is no sine wave


@dataclass(frozen=True)
class DateCoding:
    trend: NumberCoding
    cycles: tuple[str, ...]

    @classmethod
    def fit(cls, instants: np.ndarray, bins: int) -> "DateCoding":
        present = instants[~np.isnan(instants)]
        cycles = [name for name, period in PERIODS.items() if _goes_round(present, period)]
        return cls(NumberCoding.fit(instants, "robust", bins), tuple(cycles))

    @property
    def suffixes(self) -> list[str]:
        waves = [f"_{name}_{f}{turns}" for name, turns in self._waves() for f in ("sin", "cos")]
        return self.trend.suffixes + waves

    def write(self, instants: np.ndarray, out: np.ndarray) -> None:
        start = len(self.trend.suffixes)
        self.trend.write(instants, out[:start])
        for at, (name, turns) in enumerate(self._waves()):
            angle = (instants / PERIODS[name] % 1 * (2 * np.pi * turns)).astype(np.float32)
            out[start + 2 * at] = np.sin(angle)
            out[start + 2 * at + 1] = np.cos(angle)
        out[start:, np.isnan(instants)] = 0

    def _waves(self) -> list[tuple[str, int]]:
        return [(name, turns + 1) for name in self.cycles for turns in range(HARMONICS[name])]


def _goes_round(instants: np.ndarray, period: float) -> bool:
    """Whether the column spans most of a period, and falls on more than one point of it."""
    return len(instants) > 1 and np.ptp(instants) >= 0.75 * period and np.ptp(instants % period) > 0

"""A range of numbers to search, whether a search file or a builder's `hp` declares it."""

from dataclasses import dataclass, field
from math import floor, inf, log
from numbers import Real
from typing import Any

import numpy as np

MAX_LISTED = 1000  # a range with more values is drawn from as a distribution
_ROUNDING = 1e-8  # so that a last step which ends on the maximum counts


@dataclass(frozen=True)
class Range:
    """Both ends are included. It has the methods of a SciPy distribution that searches call.

    The values at each quantile are KerasTuner's.
    """

    low: float
    high: float
    step: float | None = None  # a factor, on a log scale
    sampling: str = "linear"  # or "log" or "reverse_log"
    is_whole: bool = False
    default: Any = field(default=None, compare=False)

    @property
    def size(self) -> float:
        """The number of values. Without a step it counts as infinite."""
        if self.step is None:
            return inf
        if self.sampling == "linear":
            return floor((self.high - self.low) / self.step + _ROUNDING) + 1
        return floor(log(self.high / self.low, self.step) + _ROUNDING) + 1

    def ppf(self, quantile: float) -> float:
        low, high = self.low, self.high
        if self.step is not None:
            return self._nth(min(int(quantile * self.size), int(self.size) - 1), self.step)
        top = high + self.is_whole  # so that rounding down can give the maximum
        if self.sampling == "linear":
            value = low + quantile * (top - low)
        elif self.sampling == "log":
            value = np.exp(np.log(low) + quantile * (np.log(top) - np.log(low)))
        else:
            value = top + low - low * (top / low) ** (1 - quantile)
        value = min(max(value, low), high)
        return int(value) if self.is_whole else float(value)

    def _nth(self, index: int, step: float) -> float:
        value = self.low + index * step if self.sampling == "linear" else self.low * step**index
        value = self.high + self.low - value if self.sampling == "reverse_log" else value
        return int(value) if self.is_whole else float(f"{value:.12g}")

    def cdf(self, value: float) -> float:
        """The middle of the quantiles at which `ppf` gives this value."""
        if self.step is not None:
            distance = self._distance(self._mirrored(value, self.high))
            one_step = self.step if self.sampling == "linear" else np.log(self.step)
            return (round(distance / one_step) + 0.5) / self.size
        top = self.high + self.is_whole
        ends = [
            self._distance(self._mirrored(each, top)) for each in (value, value + self.is_whole)
        ]
        share = sum(ends) / 2 / (self._distance(top) or inf)
        return 1 - share if self.sampling == "reverse_log" else share

    def _distance(self, value: float) -> float:
        """From the low end, on the range's scale."""
        if self.sampling == "linear":
            return value - self.low
        return float(np.log(value) - np.log(self.low))

    def _mirrored(self, value: float, top: float) -> float:
        return top + self.low - value if self.sampling == "reverse_log" else value

    def rvs(self, random_state: np.random.RandomState) -> float:
        if self.step is None:
            return self.ppf(random_state.uniform())
        return self._nth(int(random_state.randint(int(self.size), dtype=np.int64)), self.step)

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def __contains__(self, value: Any) -> bool:
        if not (isinstance(value, Real) and self.low <= float(value) <= self.high):
            return False
        return self.size > MAX_LISTED or self.ppf(self.cdf(float(value))) == value

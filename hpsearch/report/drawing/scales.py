"""An axis's range, and its ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, Self

import numpy as np

from hpsearch.report.chart import Axis, tick_text

MARGIN = 0.06  # of the data's range, on each side


@dataclass(frozen=True)
class Scale:
    axis: Axis
    start: float
    end: float

    @classmethod
    def fit(cls, axis: Axis, coordinates: Sequence[Any]) -> Self:
        """The axis's own limits, or a little more than the finite coordinates span."""
        if axis.limits:
            return cls(axis, *axis.limits)
        values = np.concatenate([np.ravel(np.asarray(each, float)) for each in coordinates])
        values = np.log10(values[values > 0]) if axis.scale == "log" else values
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        varies = high - low > 1e-9 * max(abs(low), abs(high))
        margin = MARGIN * (high - low if varies else abs(high) or 1)
        ends = np.array([low - margin, high + margin])
        return cls(axis, *(10**ends if axis.scale == "log" else ends).tolist())

    def share(self, values: Any) -> np.ndarray:
        """How far along the axis each value lies, from 0 to 1."""
        values = np.asarray(values, float)
        if self.axis.scale == "log":
            return np.log(values / self.start) / np.log(self.end / self.start)
        return (values - self.start) / (self.end - self.start)

    def ticks(self, most: int) -> dict[float, str]:
        """Each tick's text by its position: the axis's names, or up to `most` round numbers."""
        if self.axis.names:
            return dict(self.axis.names)
        values = self._powers(most) if self.axis.scale == "log" else []
        if len(values) < 2:
            values = self._multiples(most)
        return {value: tick_text(value, self.axis.scale) for value in values}

    def _multiples(self, most: int) -> list[float]:
        least = (self.end - self.start) / most
        unit = 10.0 ** floor(log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        step = max(step, 1) if self.axis.scale == "whole" else step
        return [step * k for k in range(ceil(self.start / step), floor(self.end / step) + 1)]

    def _powers(self, most: int) -> list[float]:
        decades = range(floor(log10(self.start)), ceil(log10(self.end)))
        for factors in ((1, 2, 5), (1, 3), (1,)):
            values = [factor * 10.0**decade for decade in decades for factor in factors]
            values = [value for value in values if self.start <= value <= self.end]
            if len(values) <= most:
                return values
        return values[:: ceil(len(values) / most)]

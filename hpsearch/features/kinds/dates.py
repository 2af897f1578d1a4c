"""Columns of dates, times of day and durations."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hpsearch.description.features import Feature
from hpsearch.features.kinds.base import (
    ColumnKind,
    Columns,
    Encoding,
    FitOptions,
    GraphInputs,
    Labelling,
    Traced,
)
from hpsearch.features.kinds.numbers import NumberEncoding, trace_numbers
from hpsearch.features.kinds.steps import Steps
from hpsearch.features.kinds.summaries import RangeSummary, without_nan
from hpsearch.tables import HOUR, microseconds

SECOND = 1e6  # microseconds
DAY = 24 * HOUR
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
HARMONICS = {"day": 2, "week": 2, "year": 1}  # one wave cannot show two rush hours, or a weekend
PHASES = {"sin": 0.0, "cos": 0.25}  # in turns
WAVE_STEPS = 2.0**22
PART_OF_DAY = 3 * HOUR  # as a label in pairs, it shows passing events such as a storm


@dataclass(frozen=True)
class DateEncoding(Encoding):
    """A date or a time of day, in microseconds: a trend, and sine waves of calendar cycles."""

    trend: NumberEncoding
    cycles: tuple[str, ...]
    exact_waves: bool  # False if the network was trained on waves computed in float32

    @classmethod
    def fit(cls, instants: np.ndarray, scaling: str, bins: int) -> Self:
        present = instants[~np.isnan(instants)]
        cycles = [name for name, period in PERIODS.items() if _spans_cycle(present, period)]
        scaling = "linear" if scaling == "linear" else "robust"  # microseconds always need one
        trend = NumberEncoding.fit(instants, scaling, bins)
        return cls(trend, tuple(cycles), exact_waves=True)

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


@dataclass(frozen=True)
class DateSummary(RangeSummary):
    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        present = without_nan(values)
        if not len(present):
            return cls(len(values), len(values), None, (0.0, 0.0))
        low, high = float(present.min()), float(present.max())
        margin = max(high - low, DAY)  # new rows are usually later than all of training's
        return cls(len(values), len(values) - len(present), (low, high), (margin, margin))

    def _show(self, value: float) -> str:
        instant = np.datetime64(int(value), "us")
        is_time_of_day = all(0 <= each < DAY for each in (value, *(self.bounds or ())))
        return str(instant.astype("M8[m]"))[-5:] if is_time_of_day else str(instant)[:10]


class DateKind(ColumnKind):
    is_time = True
    read_as = "date"
    export_form = "dates, as float64 seconds since 1970 in UTC with NaN for a missing value"
    stored_types: ClassVar = {"date": DateEncoding, "steps": Steps, "range_summary": DateSummary}

    def suits(self, column: pd.Series) -> bool:
        return column.dtype.kind in "Mm"

    def parse(self, column: pd.Series, missing: Collection[str]) -> np.ndarray:
        return microseconds(column)

    def fit(self, columns: Columns, options: FitOptions) -> Mapping[str, Encoding]:
        return {
            name: DateEncoding.fit(values, options.scaling, options.bins)
            for name, values in columns.items()
        }

    def labellings(self, instants: np.ndarray, options: FitOptions) -> list[Labelling]:
        if not options.numeric_labels:
            return []
        days = Steps.of(instants, "_day", DAY)
        hours = Steps.of(instants, "_hour", HOUR, period=24)
        parts = hours and Steps.of(instants, "_3_hours", PART_OF_DAY)
        weekdays = Steps.of(instants, "_weekday", DAY, period=7)
        return [each for each in (days, hours, weekdays, parts) if each]

    def summarise(self, instants: np.ndarray, encoding: DateEncoding) -> DateSummary:
        return DateSummary.of(instants)

    def trace(
        self, inputs: GraphInputs, encodings: Mapping[str, DateEncoding], missing: Collection[str]
    ) -> Iterator[Traced]:
        instants = np.rint(inputs.take(list(encodings)) * SECOND)
        yield from trace_numbers(instants, {name: date.trend for name, date in encodings.items()})
        waves = [
            ((name, place), at, *wave)
            for at, (name, date) in enumerate(encodings.items())
            for place, wave in enumerate(date.waves, date.trend.width)
        ]
        if waves:
            places, columns, *constants = zip(*waves, strict=True)
            x = instants.take(columns, axis=1)
            yield np.where(np.isnan(x), 0, calendar_wave(x, *constants)), places

    def trace_labelling(
        self, inputs: GraphInputs, name: str, labelling: Steps, missing: Collection[str]
    ) -> Any:
        return labelling.trace(np.rint(inputs.take([name]) * SECOND))


def calendar_wave(instants: Any, period: Any, harmonic: Any, phase: Any) -> Any:
    """A sine wave, rounded so that equal values are equal to the last bit, on any machine.

    An embedding would otherwise put a bin between two of them, and learn from a rounding error.
    Export traces this function.
    """
    turns = instants / period * harmonic + phase
    return np.rint(np.sin((turns - np.floor(turns)) * (2 * np.pi)) * WAVE_STEPS) / WAVE_STEPS


def _float32_wave(instants: np.ndarray, period: float, harmonic: int, phase: float) -> np.ndarray:
    angle = (instants / period % 1 * (2 * np.pi * harmonic)).astype(np.float32)
    return np.cos(angle) if phase else np.sin(angle)


def _spans_cycle(instants: np.ndarray, period: float) -> bool:
    """Whether the column spans most of a period, and falls on more than one point of it."""
    return len(instants) > 1 and np.ptp(instants) >= 0.75 * period and np.ptp(instants % period) > 0

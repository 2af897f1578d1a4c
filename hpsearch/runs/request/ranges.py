"""A range in a search file, as a list for a grid or as a distribution to draw from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy import stats

from hpsearch.errors import InputError
from hpsearch.runs.request.search_file import Params
from hpsearch.runs.request.settings import MAX_CANDIDATES, validated


class Range(BaseModel):
    """Both ends are included. Two whole numbers make a range of whole numbers."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    low: int | float
    high: int | float
    log: bool = False
    integer: bool | None = None
    steps: int | None = Field(None, ge=2, le=MAX_CANDIDATES)

    @classmethod
    def read(cls, name: str, table: Params) -> "Range":
        read = validated(cls, table, where=f"The range of {name}")
        if not read.low < read.high or (read.log and read.low <= 0):
            raise InputError(
                f"The range of {name} is {read.low} to {read.high}. `low` must be below `high`, "
                "and above 0 on a log scale."
            )
        return read

    @property
    def is_whole(self) -> bool:
        both_whole = isinstance(self.low, int) and isinstance(self.high, int)
        return both_whole if self.integer is None else self.integer

    def points(self, count: int) -> list[Any]:
        points = (np.geomspace if self.log else np.linspace)(self.low, self.high, count)
        rounded = [round(point) if self.is_whole else float(f"{point:.12g}") for point in points]
        return list(dict.fromkeys(rounded))

    def for_grid(self, name: str) -> list[Any]:
        if self.steps:
            return self.points(self.steps)
        if self.is_whole and not self.log and self.high - self.low < MAX_CANDIDATES:
            return self.points(int(self.high - self.low) + 1)
        raise InputError(f"A grid cannot try every {name} in a range. List values, or add `steps`.")

    def for_sampling(self) -> Any:
        if self.steps:
            return self.points(self.steps)
        if self.is_whole:
            low, high = round(self.low), round(self.high)
            return LogInteger(low, high) if self.log else stats.randint(low, high + 1)
        if self.log:
            return stats.loguniform(self.low, self.high)
        return stats.uniform(self.low, self.high - self.low)


@dataclass(frozen=True)
class LogInteger:
    """Whole numbers, even on a log scale. SciPy has no such distribution."""

    low: int
    high: int

    def ppf(self, quantile: float) -> int:
        return min(int(self.low * ((self.high + 1) / self.low) ** quantile), self.high)

    def cdf(self, value: float) -> float:
        return float(np.log((value + 1) / self.low) / np.log((self.high + 1) / self.low))

    def pmf(self, value: int) -> float:
        return self.cdf(value) - self.cdf(value - 1)

    def support(self) -> tuple[int, int]:
        return self.low, self.high

    def rvs(self, random_state: np.random.RandomState) -> int:
        return self.ppf(random_state.uniform())

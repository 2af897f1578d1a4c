"""A figure as plain data: two axes, and the marks between them.

The page draws it without matplotlib, which would take a second of a run's `--time`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from hpsearch.wording import shortened

BLUE, ORANGE, GREY, PALE, INK = "#2563a8", "#d9730d", "#8a94a0", "#c5d3e3", "#1c2530"
SERIES = (BLUE, ORANGE, "#2a9d8f", "#9b5fa8", "#6b7280")

Marker = Literal["circle", "ring", "diamond", "up", "down", "cross"]


@dataclass(frozen=True)
class Axis:
    label: str = ""
    limits: tuple[float, float] | None = None  # left to right, or bottom to top; None fits the data
    scale: Literal["linear", "log", "percent", "whole"] = "linear"
    names: Mapping[Any, str] = field(default_factory=dict)  # ticks by position, for categories


@dataclass(frozen=True)
class Line:
    x: Any
    y: Any
    color: str = BLUE
    label: str = ""  # in the legend
    width: float = 1.5  # in points
    dashed: bool = False


@dataclass(frozen=True)
class Dots:
    x: Any
    y: Any
    color: str = BLUE
    label: str = ""
    shape: Marker = "circle"
    size: float | None = None  # in points. Without it, many dots are smaller and fainter than few

    @property
    def diameter(self) -> float:
        return self.size or (3.5 if len(self.x) > 150 else 5)

    @property
    def opacity(self) -> float:
        if self.size:
            return 1
        return 0.5 if len(self.x) > 150 else 0.75


@dataclass(frozen=True)
class Rule:
    """A dashed line from the bottom to the top."""

    x: float
    label: str = ""
    color: str = GREY


@dataclass(frozen=True)
class Ranges:
    """A vertical stroke at each x."""

    x: Any
    low: Any
    high: Any
    label: str = ""
    color: str = PALE


@dataclass(frozen=True)
class Bars:
    """Horizontal bars from zero, at the heights 0, 1, 2 and so on."""

    lengths: Sequence[float]
    colors: Sequence[str]
    texts: Sequence[str] = ()  # at their ends


@dataclass(frozen=True)
class Heatmap:
    """A matrix of shades, with the cell of a row and a column at y = row and x = column."""

    shares: np.ndarray  # from 0 to 1
    texts: Mapping[tuple[int, int], str]


Mark = Line | Dots | Rule | Ranges | Bars | Heatmap


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    marks: Sequence[Mark]  # from back to front


def guide(x: Sequence[float], y: Sequence[float]) -> Line:
    return Line(x, y, GREY, width=1, dashed=True)


def spaced(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced positions, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def steps(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a line that holds each value until the next point."""
    return np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]


def bar_axis(names: Sequence[str]) -> Axis:
    """From the top down. A few bars stay as thin as many."""
    spare = max(0, 5 - len(names)) / 2 + 0.6
    named = {float(at): shortened(name, 26) for at, name in enumerate(names)}
    return Axis(limits=(len(names) - 1 + spare, -spare), names=named)


def tick_text(value: float, scale: str) -> str:
    """The whole value. An offset or a power of ten in the axis's corner is easily overlooked."""
    text = f"{100 * value:.10g}%" if scale == "percent" else f"{value + 0.0:,.10g}"
    return text.replace("-", "−")

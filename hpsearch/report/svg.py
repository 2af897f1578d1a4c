"""A chart as markup for the page: SVG, then a legend. page.css has the fonts and the greys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from math import ceil, cos, floor, log10, radians, sin
from typing import Any, Self, assert_never

import numpy as np

from hpsearch.report.chart import (
    BLUE,
    INK,
    Axis,
    Bars,
    Chart,
    Dots,
    Heatmap,
    Line,
    Mark,
    Ranges,
    Rule,
    tick_text,
)
from hpsearch.wording import shortened, width

# In pixels, as are all lengths here.
SIZES = {"small": (250, 190), "low": (350, 150), "regular": (350, 260), "tall": (350, 350)}

POINT = 4 / 3
LETTER, LINE, GAP = 6.9, 15, 6  # of text at 12 pixels. Its width is estimated from its letters
SLANT = 40  # degrees, of names that do not fit side by side
MARGIN = 0.06  # of the data's range, on each side
MAX_TICKS = 7
TICK_SPACING = 3  # between two labels along the bottom
BAR_HEIGHT = 0.66
DASHES = ' stroke-dasharray="5 4"'

# Each shape's outline around its centre, as a path's relative moves in radii.
OUTLINES = {
    "diamond": "m0 -{1}l{1} {1} -{1} {1} -{1} -{1}z",
    "up": "m0 -{0}l{0} {2}h-{2}z",
    "down": "m0 {0}l{0} -{2}h-{2}z",
    "cross": "m-{0} -{0}l{2} {2}m0 -{2}l-{2} {2}",
}


def render(chart: Chart, size: str = "regular") -> str:
    plot = _Plot(chart, SIZES[size])
    parts = [*plot.axes(), *(part for mark in chart.marks for part in plot.draw(mark))]
    box = f"0 0 {SIZES[size][0]} {plot.height:.0f}"
    return f'<svg viewBox="{box}">{"".join(parts)}</svg>{_legend(chart)}'


@dataclass(frozen=True)
class AxisScale:
    """An axis's range, and its ticks."""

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
        is_wide_log = self.axis.scale == "log" and self.end > 5 * self.start
        values = self._powers(most) if is_wide_log else []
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


class _Plot:
    """The area between the axes, within a figure that has room for their labels."""

    def __init__(self, chart: Chart, size: tuple[int, int]) -> None:
        self.chart = chart
        xs, ys = zip(*map(_coordinates, chart.marks), strict=True)
        self.x_scale, self.y_scale = AxisScale.fit(chart.x, xs), AxisScale.fit(chart.y, ys)
        self.top, self.bottom = GAP, size[1] - 2 * LINE - 2 * GAP
        self.y_ticks = self.y_scale.ticks(MAX_TICKS)
        self.left = _longest(self.y_ticks) + GAP + (LINE + GAP if chart.y.label else 2)
        self.right = size[0] - 2.0 * GAP
        for most in range(MAX_TICKS, 2, -1):
            self.x_ticks = self.x_scale.ticks(most)
            if self._ticks_fit():
                break
        self.is_slanted = not self._ticks_fit()
        self.height = float(size[1])
        if self.is_slanted:
            self.x_ticks = {at: shortened(text, 16) for at, text in self.x_ticks.items()}
            self.height += (_longest(self.x_ticks) - LETTER) * sin(radians(SLANT))
        self._keep_x_ticks_inside(size[0])

    def _ticks_fit(self) -> bool:
        shares = self.x_scale.share(list(self.x_ticks))
        lengths = np.array([_length(text) for text in self.x_ticks.values()])
        needed = (lengths[1:] + lengths[:-1]) / 2 + TICK_SPACING
        return bool(np.all(np.diff(shares) * (self.right - self.left) >= needed))

    def _keep_x_ticks_inside(self, full_width: int) -> None:
        for at, text in self.x_ticks.items():
            if self.is_slanted:
                before, after = _length(text) * cos(radians(SLANT)) + GAP, 0.0
            else:
                before = after = _length(text) / 2
            self.left += max(0, before - self.x(at).item())
            self.right -= max(0, self.x(at).item() + after - full_width)

    def x(self, values: Any) -> np.ndarray:
        return np.round(self.left + self.x_scale.share(values) * (self.right - self.left), 1)

    def y(self, values: Any) -> np.ndarray:
        return np.round(self.bottom - self.y_scale.share(values) * (self.bottom - self.top), 1)

    def axes(self) -> Iterator[str]:
        left, right, top, bottom = (round(e, 1) for e in (self.left, self.right, GAP, self.bottom))
        xs, ys = self.x(list(self.x_ticks)).tolist(), self.y(list(self.y_ticks)).tolist()
        grid = [] if self.chart.x.names else [f"M{x} {top}V{bottom}" for x in xs]
        grid += [] if self.chart.y.names else [f"M{left} {y}H{right}" for y in ys]
        if grid:
            yield f'<path class="grid" d="{"".join(grid)}"/>'
            yield f'<path class="frame" d="M{left} {top}V{bottom}H{right}"/>'
        yield '<g class="ticks">'
        for x, text in zip(xs, self.x_ticks.values(), strict=True):
            if self.is_slanted:
                yield _text(x + 2, bottom + 9, text, "end", angle=SLANT)
            else:
                yield _text(x, bottom + 12, text)
        for y, text in zip(ys, self.y_ticks.values(), strict=True):
            yield _text(left - GAP, y, text, "end")
        yield "</g>"
        centre = min((left + right) / 2, right + GAP - _length(self.chart.x.label) / 2)
        yield _text(centre, self.height - 9, self.chart.x.label)
        yield _text(8, (top + bottom) / 2, self.chart.y.label, angle=90)

    def draw(self, mark: Mark) -> Iterator[str]:
        match mark:
            case Line():
                points = " ".join(f"{x},{y}" for x, y in self._points(mark))
                stroke = f'stroke="{mark.color}" stroke-width="{mark.width * POINT:.1f}"'
                yield f'<polyline points="{points}" {stroke}{DASHES if mark.dashed else ""}/>'
            case Rule():
                path = f"M{self.x(mark.x)} {self.top}V{self.bottom}"
                yield f'<path d="{path}" stroke="{mark.color}" stroke-width="1.3"{DASHES}/>'
            case Ranges():
                ends = zip(self.x(mark.x), self.y(mark.low), self.y(mark.high), strict=True)
                path = "".join(f"M{x} {low}V{high}" for x, low, high in ends)
                yield f'<path d="{path}" stroke="{mark.color}" stroke-width="2"/>'
            case Dots():
                yield from self._dots(mark)
            case Bars():
                yield from self._bars(mark)
            case Heatmap():
                yield from self._cells(mark)
            case _:
                assert_never(mark)

    def _points(self, mark: Line | Dots) -> list[list[float]]:
        points = np.column_stack([self.x(mark.x), self.y(mark.y)])
        return points[np.isfinite(points).all(axis=1)].tolist()

    def _dots(self, dots: Dots) -> Iterator[str]:
        radius = round(dots.diameter * POINT / 2, 1)
        if dots.shape in ("ring", "cross"):
            yield f'<g fill="none" stroke="{dots.color}" stroke-opacity="{dots.opacity}">'
        else:
            yield f'<g fill="{dots.color}" fill-opacity="{dots.opacity}">'
        if dots.shape in OUTLINES:
            outline = OUTLINES[dots.shape].format(radius, round(1.4 * radius, 1), 2 * radius)
            yield from (f'<path d="M{x} {y}{outline}"/>' for x, y in self._points(dots))
        else:
            yield from (f'<circle cx="{x}" cy="{y}" r="{radius}"/>' for x, y in self._points(dots))
        yield "</g>"

    def _bars(self, bars: Bars) -> Iterator[str]:
        ends, ys = self.x(bars.lengths), self.y(range(len(bars.lengths)))
        start, thickness = self.x(0), BAR_HEIGHT * abs(self.y(1) - self.y(0))
        for end, y, color in zip(ends, ys, bars.colors, strict=True):
            yield f'<path d="M{start} {y}H{end}" stroke="{color}" stroke-width="{thickness:.1f}"/>'
        for end, y, text in zip(ends, ys, bars.texts, strict=False):
            yield _text(end + 4, y, text, "start")

    def _cells(self, cells: Heatmap) -> Iterator[str]:
        edges = np.arange(len(cells.shares) + 1) - 0.5
        xs, ys = self.x(edges).tolist(), self.y(edges).tolist()
        yield f'<path class="wash" d="M{xs[0]} {ys[0]}H{xs[-1]}V{ys[-1]}H{xs[0]}z"/>'
        yield f'<g fill="{BLUE}" shape-rendering="crispEdges">'
        for row, column in np.argwhere(cells.shares >= 0.005).tolist():
            path = f"M{xs[column]} {ys[row]}H{xs[column + 1]}V{ys[row + 1]}H{xs[column]}z"
            yield f'<path d="{path}" opacity="{cells.shares[row, column]:.2f}"/>'
        font = min(14, 12 * (xs[1] - xs[0] - 2) / max(_longest(cells.texts), LETTER))
        yield f'</g><g font-size="{font:.1f}">'
        for (row, column), text in cells.texts.items():
            color = "white" if cells.shares[row, column] > 0.6 else INK
            yield f'<g fill="{color}">{_text(self.x(column), self.y(row), text)}</g>'
        yield "</g>"


def _coordinates(mark: Mark) -> tuple[Any, Any]:
    """The values of x and of y that must be in view."""
    match mark:
        case Line() | Dots():
            return mark.x, mark.y
        case Rule():
            return [mark.x], []
        case Ranges():
            return mark.x, [*mark.low, *mark.high]
        case Bars():
            return [0, *mark.lengths], range(len(mark.lengths))
        case Heatmap():
            return range(len(mark.shares)), range(len(mark.shares))


def _legend(chart: Chart) -> str:
    """Below the plot, where it hides nothing and the browser wraps it."""
    entries = [
        f'<li class="{type(mark).__name__.lower()}" style="--color:{mark.color}">'
        f"<bdi>{escape(mark.label)}</bdi></li>"
        for mark in chart.marks
        if isinstance(mark, Line | Dots | Rule | Ranges) and mark.label
    ]
    return f'<ul class="legend">{"".join(entries)}</ul>' if entries else ""


def _text(x: Any, y: Any, text: str, anchor: str = "middle", angle: int = 0) -> str:
    """Centred on `y`, and turned anticlockwise by so many degrees."""
    if not text:
        return ""
    place = f"{x:.1f} {y:.1f}"
    rotation = f' transform="rotate({-angle} {place})"' if angle else ""
    attributes = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{rotation}'
    return f"<text {attributes}>{escape(text)}</text>"


def _length(text: str) -> float:
    return LETTER * width(text)


def _longest(texts: Any) -> float:
    return max(map(_length, texts.values()), default=0.0)

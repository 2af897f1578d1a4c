"""A chart on matplotlib's axes, for `hpsearch.plots`."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hpsearch.report.chart import Axis, Bars, Chart, Dots, Line, Mark, Ranges, Rule, tick_text
from hpsearch.wording import shortened, width

DASHES = (0, (4, 3))
MAX_LEVEL_LETTERS = 36  # of all names along the bottom; more are slanted
MARKERS: dict[str, dict[str, Any]] = {
    "circle": {"marker": "o", "markeredgewidth": 0},
    "ring": {"marker": "o", "markerfacecolor": "none"},
    "diamond": {"marker": "D", "markeredgewidth": 0},
    "up": {"marker": "^", "markeredgewidth": 0},
    "down": {"marker": "v", "markeredgewidth": 0},
    "cross": {"marker": "x"},
}


def render(chart: Chart, ax: Axes) -> None:
    labelled = {}
    for mark in chart.marks:
        artist = _draw(mark, ax)
        if label := getattr(mark, "label", ""):
            labelled[artist] = label
    _set_axis(ax, "x", chart.x)
    _set_axis(ax, "y", chart.y)
    if labelled:
        ax.legend(list(labelled), list(labelled.values()))


def _draw(mark: Mark, ax: Axes) -> Artist:
    match mark:
        case Line():
            style = DASHES if mark.dashed else "-"
            return ax.plot(mark.x, mark.y, color=mark.color, lw=mark.width, linestyle=style)[0]
        case Dots():
            look: dict[str, Any] = {"markersize": mark.diameter, "alpha": mark.opacity}
            x, y = np.array(mark.x, float), np.array(mark.y, float)
            return ax.plot(x, y, color=mark.color, ls="none", **look, **MARKERS[mark.shape])[0]
        case Rule():
            return ax.axvline(mark.x, color=mark.color, linewidth=1, linestyle=DASHES)
        case Ranges():
            return ax.vlines(mark.x, mark.low, mark.high, color=mark.color, zorder=1)
        case Bars():
            bars = ax.barh(range(len(mark.lengths)), mark.lengths, 0.66, color=mark.colors)
            if mark.texts:
                ax.bar_label(bars, mark.texts, padding=3)
            return bars[0]
    raise TypeError(f"{type(mark).__name__} is drawn only on the page")


def _set_axis(ax: Axes, side: str, axis: Axis) -> None:
    drawn = ax.xaxis if side == "x" else ax.yaxis
    drawn.set_label_text(axis.label)
    if axis.scale == "log":
        ax.set(**{f"{side}scale": "log"})
        drawn.set_minor_formatter(ticker.NullFormatter())
        drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    elif axis.scale == "whole":
        drawn.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
    if axis.names:
        names, style = list(axis.names.values()), dict[str, Any]()
        if side == "x" and max(map(width, names)) * len(names) > MAX_LEVEL_LETTERS:
            names = [shortened(name, 16) for name in names]
            style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        drawn.set_ticks(list(axis.names), names, **style)
        drawn.grid(False)
    else:
        drawn.set_major_formatter(lambda value, _: _tick(value, axis, drawn.get_view_interval()))
    if axis.limits:
        ax.set(**{f"{side}lim": axis.limits})


def _tick(value: float, axis: Axis, limits: tuple[float, float]) -> str:
    is_rounding_error = axis.scale != "log" and abs(value) < 1e-9 * np.ptp(limits)
    return tick_text(0 if is_rounding_error else value, axis.scale)

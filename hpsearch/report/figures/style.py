"""Colours, and the pieces that several figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from hpsearch.wording import shortened, width

BLUE, ORANGE, GREY, PALE, INK = "#2563a8", "#d9730d", "#8a94a0", "#c5d3e3", "#1c2530"
SERIES = (BLUE, ORANGE, "#2a9d8f", "#9b5fa8", "#6b7280")


def literal(text: object, limit: int = 40) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return shortened(text, limit).replace("$", r"\$")


def dots(ax: Axes, x: Any, y: Any, **style: Any) -> Artist:
    """A line's markers take far less time and SVG than a scatter plot."""
    size, alpha = (3.5, 0.5) if len(x) > 150 else (5, 0.75)
    (line,) = ax.plot(x, y, "o", color=BLUE, markeredgewidth=0, markersize=size, alpha=alpha)
    line.set(**style)
    return line


def guide(ax: Axes, x: Sequence[float], y: Sequence[float]) -> None:
    ax.plot(x, y, color=GREY, linewidth=1, linestyle=(0, (4, 3)), zorder=1.5)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], loc: Any = "best") -> None:
    ax.legend([artist for artist, _ in entries], [label for _, label in entries], loc=loc)


def plain_ticks(axis: Axis) -> None:
    """Whole values, with no offset or power of ten in a corner to overlook."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        decades = np.log10(high / low)
        steps = LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,), numticks=6)
        axis.set_major_locator(steps if decades > 0.8 else MaxNLocator(4))
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, axis)))


def name_ticks(ax: Axes, positions: np.ndarray, names: Sequence[str]) -> None:
    """Along the bottom: level if they fit, else short and slanted."""
    if max(map(width, names)) * len(names) <= 36:
        ax.set_xticks(positions, [literal(name) for name in names])
    else:
        labels = [literal(name, 16) for name in names]
        ax.set_xticks(positions, labels, rotation=40, ha="right", rotation_mode="anchor")


def bars(ax: Axes, names: Sequence[str], lengths: Sequence[float], strong: Sequence[bool]) -> Any:
    """From the top down. A few bars stay as thin as many."""
    drawn = ax.barh(range(len(names)), lengths, 0.66, color=[BLUE if s else PALE for s in strong])
    ax.set_yticks(range(len(names)), [literal(name, 26) for name in names])
    spare = max(0, 5 - len(names)) / 2 + 0.6
    ax.set_ylim(len(names) - 1 + spare, -spare)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    return drawn


def _tick(value: float, axis: Axis) -> str:
    if axis.get_scale() == "linear" and abs(value) < 1e-9 * np.ptp(axis.get_view_interval()):
        return "0"  # and not the rounding error of the steps that led there
    return f"{value:,.10g}".replace("-", "−")

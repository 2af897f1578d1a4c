"""A figure as SVG that can stand inside the page."""

import re
import warnings
from collections.abc import Callable
from io import StringIO
from math import radians, sin
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from hpsearch.report.figures.style import INK
from hpsearch.wording import width

Size = tuple[float, float]  # in inches
SMALL, LOW, REGULAR, TALL = (3.1, 2.3), (4.2, 1.8), (4.2, 3.0), (4.2, 3.9)
LETTER, LINE = 0.072, 0.15  # inches, at the font's size

MUTED, RULE = "#566270", "#c9d0d8"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # real text, for which the browser has fonts in any script
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # spares a search for room that no title needs
    "grid.color": "#edf0f3",
    "lines.linewidth": 1.5,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.edgecolor": "none",
    "legend.handlelength": 1.4,
}


def render(draw: Callable[[Axes], None], size: Size, name: str) -> str:
    """`name` keeps this figure's ids apart from those of the others on the page."""
    text = StringIO()
    with style.context(["default", STYLE, {"svg.hashsalt": name}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size)
        ax = figure.add_axes((0.15, 0.15, 0.8, 0.8))
        draw(ax)
        _make_room_for_labels(ax, size)
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=unsigned)
    drawing = text.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :])


def _make_room_for_labels(ax: Axes, size: Size) -> None:
    """By counting letters: matplotlib's layout engines would draw each figure twice."""
    across, down = size
    left = max(map(_length, ax.get_yticklabels())) + 0.14 + LINE * bool(ax.get_ylabel())
    slant = max(_length(each) * sin(radians(each.get_rotation())) for each in ax.get_xticklabels())
    left, bottom = max(left, 0.55, 0.8 * slant), slant + 2 * LINE + 0.14
    ax.set_position(
        (left / across, bottom / down, 1 - (left + 0.2) / across, 1 - (bottom + 0.08) / down)
    )
    ax.xaxis.set_label_coords(0.5, (LINE + 0.02 - bottom) / (down - bottom - 0.08))
    ax.yaxis.set_label_coords((LINE - left) / (across - left - 0.2), 0.5)


def _length(label: Text) -> float:
    return LETTER * width(label.get_text())

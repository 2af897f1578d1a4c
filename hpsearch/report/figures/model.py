"""Figures of one model: how it trained, and which columns it leans on."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpsearch.metrics import Metric
from hpsearch.report.figures.style import BLUE, GREY, ORANGE, bars, legend, literal, plain_ticks
from hpsearch.report.numbers.predictions import spaced

MAX_EPOCHS = 1000
MAX_COLUMNS = 15


def learning_curve(
    ax: Axes, history: Mapping[str, Sequence[float]], kept_epoch: int, metric: str
) -> None:
    """`kept_epoch` counts from 0, and the axis from 1."""
    entries, drawn = [], []
    for key, label, colour in ((metric, "training", BLUE), (f"val_{metric}", "validation", ORANGE)):
        if values := history.get(key):
            at = spaced(len(values), MAX_EPOCHS)
            drawn.append(np.array(values, float)[at])
            marker = "o" if len(values) == 1 else ""
            thickness = 1.5 if len(values) < 150 else 0.9
            (line,) = ax.plot(at + 1, drawn[-1], color=colour, marker=marker, linewidth=thickness)
            entries.append((line, label))
    kept = ax.axvline(kept_epoch + 1, color=GREY, linewidth=1, linestyle=(0, (4, 3)))
    everything = np.concatenate(drawn)
    if "accuracy" not in metric and 0 < 20 * np.nanmin(everything) < np.nanmax(everything):
        ax.set_yscale("log")
    ax.set(xlabel="epoch", ylabel=literal(Metric(metric).label))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    plain_ticks(ax.yaxis)
    legend(ax, [*entries, (kept, f"kept: epoch {kept_epoch + 1:,}")])


def column_importance(ax: Axes, importance: Mapping[str, float | None], measure: str) -> None:
    known = {name: value for name, value in importance.items() if value is not None}
    names = sorted(known, key=lambda name: -known[name])[:MAX_COLUMNS]
    bars(ax, names, [known[name] for name in names], [known[name] > 0 for name in names])
    ax.set_xlabel(f"{literal(measure)} when shuffled")
    ax.locator_params(axis="x", nbins=4)
    plain_ticks(ax.xaxis)

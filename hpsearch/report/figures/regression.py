"""Figures of a regressor's answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hpsearch.report.figures.style import (
    GREY,
    INK,
    SERIES,
    dots,
    guide,
    legend,
    literal,
    plain_ticks,
)
from hpsearch.report.numbers.predictions import Regressed

MAX_DOTS = 700


def predicted_vs_actual(ax: Axes, answers: Regressed) -> None:
    target, actual, predicted = answers.sample(MAX_DOTS)
    dots(ax, actual, predicted)
    guide(ax, (actual[0], actual[-1]), (actual[0], actual[-1]))
    _label(ax, f"actual {literal(target, 30)}", "predicted")


def sorted_predictions(ax: Axes, answers: Regressed) -> None:
    target, actual, predicted = answers.sample(MAX_DOTS)
    place = np.linspace(1, len(answers.actual), len(actual))
    points, (line,) = dots(ax, place, predicted), ax.plot(place, actual, color=INK, linewidth=1.2)
    _label(ax, "rows, sorted by their actual value", literal(target, 30))
    legend(ax, [(line, "actual"), (points, "predicted")], "upper left")


def residuals(ax: Axes, answers: Regressed) -> None:
    target, actual, predicted = answers.sample(MAX_DOTS)
    dots(ax, predicted, actual - predicted)
    guide(ax, (predicted.min(), predicted.max()), (0, 0))
    _label(ax, f"predicted {literal(target, 30)}", "actual − predicted")


def fitted_curves(
    ax: Axes,
    names: tuple[str, str],
    points: tuple[Any, Any],
    grid: Any,
    curves: Sequence[tuple[str, Any]],
) -> None:
    """`names` and `points` are the feature's and the target's; `curves` have labels."""
    dots(ax, *(np.array(each, float) for each in points), color=GREY)
    entries = []
    for at, (colour, (label, y)) in enumerate(zip(SERIES, curves, strict=False)):
        (line,) = ax.plot(grid, y, color=colour, linewidth=1.2 if at else 2.2, zorder=3 - at / 10)
        entries.append((line, literal(label)))
    _label(ax, literal(names[0]), literal(names[1], 30))
    legend(ax, entries)


def _label(ax: Axes, x: str, y: str) -> None:
    ax.set(xlabel=x, ylabel=y)
    ax.locator_params(nbins=5)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)

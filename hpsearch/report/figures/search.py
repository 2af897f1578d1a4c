"""Figures of a search: what mattered, and how it went."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hpsearch.report.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    bars,
    dots,
    literal,
    name_ticks,
    plain_ticks,
)
from hpsearch.report.numbers.candidates import Candidates, choices, is_range
from hpsearch.report.numbers.param_importance import Importance
from hpsearch.report.numbers.predictions import spaced

MAX_BARS = 12
MAX_DOTS = 250
MAX_CHOICES = 6


def param_importance(ax: Axes, importance: list[Importance]) -> None:
    names, shares, clear = zip(*importance[:MAX_BARS], strict=True)
    ax.bar_label(bars(ax, names, shares, clear), [f"{share:.0%}" for share in shares], padding=3)
    ax.set(xlim=(0, max(0.5, 1.15 * shares[0])), xlabel="share of the ranking explained")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def score_by_param(ax: Axes, candidates: Candidates, name: str) -> None:
    rows, values = candidates.values_of(name)
    x = np.full(len(candidates.params), np.nan)
    if is_range(values, MAX_CHOICES):
        x[rows] = values
        ax.set_xscale("log" if _is_geometric(values) else "linear")
        _scores(ax, candidates, x)
        plain_ticks(ax.xaxis)
    else:
        labels, positions = choices(values)
        x[rows] = positions + np.random.default_rng(0).uniform(-0.14, 0.14, len(rows))
        _scores(ax, candidates, x)
        _name_choices(ax, labels)
    ax.set_xlabel(literal(name), fontweight="bold")


def best_over_time(ax: Axes, candidates: Candidates) -> None:
    timed = candidates.finished_at
    x = np.arange(1.0, len(candidates.params) + 1) if timed is None else timed
    order = np.flatnonzero(candidates.finished)[np.argsort(x[candidates.finished], kind="stable")]
    record = candidates.metric.sign * np.maximum.accumulate(
        candidates.means[order].clip(_edge(candidates))
    )
    ax.step([*x[order], np.nanmax(x)], [*record, record[-1]], where="post", color=ORANGE)
    _scores(ax, candidates, x)
    ax.set_xlim(left=0)
    ax.set_xlabel("candidates tried" if timed is None else "seconds of search")


def _scores(ax: Axes, candidates: Candidates, x: np.ndarray) -> None:
    """A dot a candidate. Those far behind sit on the edge, so that the rest can be told apart."""
    merit, failed = candidates.estimates, candidates.status == "failed"
    edge = _edge(candidates)
    y = candidates.metric.sign * np.where(failed, edge, np.maximum(merit, edge))
    shown = np.zeros(len(x), bool)
    shown[spaced(len(x), MAX_DOTS)] = True
    hollow = {"markerfacecolor": "none", "markeredgewidth": 0.9}
    kinds: list[tuple[np.ndarray, dict[str, Any]]] = [
        (candidates.finished & (merit >= edge), {"color": BLUE}),
        (~candidates.finished & (merit >= edge), hollow),
        (merit < edge, {"marker": "v" if candidates.metric.sign > 0 else "^", "color": GREY}),
        (failed, {"marker": "x", "color": GREY, "markeredgewidth": 1.2}),
    ]
    for rows, style in kinds:
        if (rows := rows & shown).any():
            dots(ax, x[rows], y[rows], **style)
    best = [candidates.best]
    dots(ax, x[best], y[best], color=ORANGE, marker="D", markersize=6.5, alpha=1)
    ax.set_ylabel(literal(candidates.metric.label))
    ax.margins(y=0.08)
    plain_ticks(ax.yaxis)


def _is_geometric(values: list[float]) -> bool:
    """Whether the values crowd the low end, as those drawn on a log scale do."""
    low, middle, high = np.quantile(values, (0, 0.5, 1))
    return bool(0 < 5 * low < high and middle < low + (high - low) / 3)


def _edge(candidates: Candidates) -> float:
    merit = candidates.estimates[np.isfinite(candidates.estimates)]
    best, middle, worst = merit.max(), np.median(merit), merit.min()
    return float(max(worst, best - 8 * (best - middle)) if middle < best else worst)


def _name_choices(ax: Axes, labels: list[str]) -> None:
    named = spaced(len(labels), 12)
    name_ticks(ax, named, [labels[at] for at in named])
    ax.set_xlim(-0.5, len(labels) - 0.5)
    ax.grid(False, axis="x")

"""Figures of a search: what mattered, and how it went."""

import numpy as np

from hpsearch.report.chart import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    Axis,
    Bars,
    Chart,
    Dots,
    Line,
    Marker,
    bar_axis,
    spaced,
    steps,
)
from hpsearch.report.ranking import ParamImportance, Ranking, choices, is_range
from hpsearch.wording import shortened

MAX_BARS = 12
MAX_DOTS = 250
MAX_CHOICES = 6
MAX_NAMED_CHOICES = 12


def param_importance(importance: list[ParamImportance]) -> Chart:
    names, shares, clear = zip(*importance[:MAX_BARS], strict=True)
    colors = [BLUE if each else PALE for each in clear]
    x = Axis("share of the ranking explained", (0, max(0.5, 1.2 * shares[0])), "percent")
    return Chart(x, bar_axis(names), [Bars(shares, colors, [f"{each:.0%}" for each in shares])])


def score_by_param(ranking: Ranking, name: str) -> Chart:
    rows, values = ranking.values_of(name)
    x, label = np.full(len(ranking.params), np.nan), shortened(name, 36)
    if is_range(values, MAX_CHOICES):
        x[rows] = values
        axis = Axis(label, scale="log" if _is_geometric(values) else "linear")
    else:
        labels, positions = choices(values)
        x[rows] = positions + np.random.default_rng(0).uniform(-0.14, 0.14, len(rows))
        names = {at: shortened(labels[at], 40) for at in spaced(len(labels), MAX_NAMED_CHOICES)}
        axis = Axis(label, (-0.5, len(labels) - 0.5), names=names)
    return Chart(axis, Axis(shortened(ranking.metric.label, 24)), _scores(ranking, x))


def best_over_time(ranking: Ranking) -> Chart:
    seconds = np.array([each.finished_at for each in ranking.candidates])
    is_timed = np.isfinite(seconds).any()
    x = seconds if is_timed else np.arange(1.0, len(seconds) + 1)
    order = np.flatnonzero(ranking.finished)[np.argsort(x[ranking.finished], kind="stable")]
    record = np.maximum.accumulate(ranking.means[order].clip(_edge(ranking)))
    improves = np.diff(record, prepend=-np.inf) > 0
    end, values = np.nanmax(x), ranking.metric.sign * record[improves]
    line = Line(*steps(np.append(x[order][improves], end), np.append(values, values[-1])), ORANGE)
    return Chart(
        Axis("seconds of search" if is_timed else "candidates tried", (0, 1.05 * end)),
        Axis(shortened(ranking.metric.label, 30)),
        [line, *_scores(ranking, x)],
    )


def _scores(ranking: Ranking, x: np.ndarray) -> list[Dots]:
    """One dot per candidate. Those far behind sit on the edge, so the rest can be told apart."""
    scores, failed = ranking.estimates, ranking.status == "failed"
    edge = _edge(ranking)
    y = ranking.metric.sign * np.where(failed, edge, np.maximum(scores, edge))
    shown = np.zeros(len(x), bool)
    shown[spaced(len(x), MAX_DOTS)] = True
    kinds: list[tuple[np.ndarray, str, Marker]] = [
        (ranking.finished & (scores >= edge), BLUE, "circle"),
        (~ranking.finished & (scores >= edge), BLUE, "ring"),
        (scores < edge, GREY, "down" if ranking.metric.sign > 0 else "up"),
        (failed, GREY, "cross"),
    ]
    dots = [Dots(x[at & shown], y[at & shown], color, shape=shape) for at, color, shape in kinds]
    best = [ranking.best]
    return [*dots, Dots(x[best], y[best], ORANGE, shape="diamond", size=6.5)]


def _is_geometric(values: list[float]) -> bool:
    """Whether the values crowd the low end, as those drawn on a log scale do."""
    low, middle, high = np.quantile(values, (0, 0.5, 1))
    return bool(0 < 5 * low < high and middle < low + (high - low) / 3)


def _edge(ranking: Ranking) -> float:
    """The worst score that the axis shows."""
    scores = ranking.estimates[np.isfinite(ranking.estimates)]
    best, middle, worst = scores.max(), np.median(scores), scores.min()
    return float(max(worst, best - 8 * (best - middle)) if middle < best else worst)

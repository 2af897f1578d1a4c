"""Figures of one model: how it trained, which columns it leans on, and their effects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.features import KINDS
from hpsearch.inspection.effects import Effect
from hpsearch.metrics import Metric
from hpsearch.models.tasks import Task
from hpsearch.report.chart import (
    BLUE,
    ORANGE,
    PALE,
    SERIES,
    Axis,
    Bars,
    Chart,
    Dots,
    Line,
    Mark,
    Rule,
    bar_axis,
    spaced,
)
from hpsearch.report.svg import AxisScale
from hpsearch.runs.folder.schemas import ColumnEffect, SnapshotScores
from hpsearch.wording import shortened

MAX_EPOCHS = 1000
MAX_COLUMNS = 15


def learning_curve(history: Mapping[str, Sequence[float]], kept_epoch: int, metric: str) -> Chart:
    """`kept_epoch` counts from 0, and the axis from 1."""
    marks: list[Mark] = []
    drawn = []
    for key, label, color in ((metric, "training", BLUE), (f"val_{metric}", "validation", ORANGE)):
        if values := history.get(key):
            at = spaced(len(values), MAX_EPOCHS)
            drawn.append(np.array(values, float)[at])
            if len(values) == 1:
                marks.append(Dots(at + 1, drawn[-1], color, label))
            else:
                marks.append(Line(at + 1, drawn[-1], color, label, 1.5 if len(at) < 150 else 0.9))
    marks.append(Rule(kept_epoch + 1, f"kept: epoch {kept_epoch + 1:,}"))
    return Chart(Axis("epoch", scale="whole"), _metric_axis(Metric(metric), drawn), marks)


def score_by_length(snapshots: SnapshotScores, metric: Metric) -> Chart:
    shares, kept = snapshots.shares, snapshots.shares[snapshots.kept]
    values = metric.sign * np.array(snapshots.fold_scores)
    mean = values.mean(axis=0)
    folds = [Line(shares, each, PALE, "" if at else "a fold", 1) for at, each in enumerate(values)]
    return Chart(
        Axis("share of the planned training (stop_at)", scale="percent"),
        _metric_axis(metric, values),
        [
            *folds,
            Line(shares, mean, ORANGE, "mean", width=2),
            Dots(shares, mean, ORANGE, size=4.5),
            Rule(kept, f"kept: {kept:.0%}"),
        ],
    )


def column_importance(importance: Mapping[str, float], metric: Metric, label: str) -> Chart:
    known = {name: value for name, value in importance.items() if np.isfinite(value)}
    names = sorted(known, key=lambda name: -known[name])[:MAX_COLUMNS]
    lengths = [known[name] for name in names]
    bars = Bars(lengths, [BLUE if length > 0 else PALE for length in lengths])
    change = "rise" if metric.sign < 0 else "fall"
    return Chart(Axis(f"{change} in {label}"), bar_axis(names), [bars])


def partial_dependence(effect: Effect | ColumnEffect, outputs: Sequence[str], y: Axis) -> Chart:
    """`outputs` names the columns of the effect's means."""
    is_category = KINDS[effect.kind].is_string
    x = np.arange(len(effect.values)) if is_category else np.array(effect.values, float)
    marks: list[Mark] = []
    for color, name, means in zip(SERIES, outputs, np.array(effect.means, float).T, strict=False):
        label = shortened(name, 20) if len(outputs) > 1 else ""
        if is_category:
            marks.append(Dots(x, means, color, label, size=6.5))
        else:
            marks += [Line(x, means, color, label), Dots(x, means, color, size=3)]
    column = shortened(effect.column, 30)
    if is_category:
        labels = (shortened(str(each) or "(missing)", 40) for each in effect.values)
        return Chart(Axis(column, (-0.5, len(x) - 0.5), names=dict(enumerate(labels))), y, marks)
    if KINDS[effect.kind].is_time:
        return Chart(Axis(column, names=_date_ticks(x)), y, marks)
    return Chart(Axis(column, scale="linear" if (x % 1).any() else "whole"), y, marks)


def over_time(course: ColumnEffect, task: Task) -> Chart:
    name = task.main_outputs[min(task.main_outputs)]
    return partial_dependence(course, ["actual", "predicted"], effect_axis([course], [name], task))


def effect_axis(effects: Sequence[Effect | ColumnEffect], outputs: list[str], task: Task) -> Axis:
    """One vertical axis for all these effects, so that their sizes can be compared."""
    label = task.output_label("class" if outputs[1:] else shortened(outputs[0], 18))
    scale = AxisScale.fit(Axis(), [each.means for each in effects])
    return Axis(label, (scale.start, scale.end))


def _date_ticks(microseconds: np.ndarray) -> dict[float, str]:
    places = np.unique(np.linspace(microseconds.min(), microseconds.max(), 3))
    moments = pd.DatetimeIndex(places.astype("datetime64[us]"))
    if (days := (moments[-1] - moments[0]).days) >= 3:
        form = "%Y-%m" if days >= 180 else "%Y-%m-%d"
    else:
        form = "%H:%M" if moments[0].date() == moments[-1].date() else "%m-%d %H:%M"
    return dict(zip(places.tolist(), moments.strftime(form), strict=True))


def _metric_axis(metric: Metric, curves: Any) -> Axis:
    values = np.concatenate(curves)
    is_steep = "accuracy" not in metric.name and 0 < 20 * np.nanmin(values) < np.nanmax(values)
    return Axis(shortened(metric.label, 30), scale="log" if is_steep else "linear")

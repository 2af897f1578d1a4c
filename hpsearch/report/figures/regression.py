"""Figures of a regressor's predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hpsearch.report.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SERIES,
    Axis,
    Chart,
    Dots,
    Line,
    Ranges,
    guide,
    spaced,
)
from hpsearch.wording import shortened

MAX_DOTS = 700


class Regressed(NamedTuple):
    target: str
    actual: np.ndarray
    predicted: np.ndarray

    def sample(self) -> "Regressed":
        """Rows evenly spaced along the sorted target, in that order, with both ends."""
        order = np.argsort(self.actual, kind="stable")
        rows = order[spaced(len(order), MAX_DOTS)]
        return Regressed(self.target, self.actual[rows], self.predicted[rows])


def by_target(targets: list[str], actual: np.ndarray, predicted: np.ndarray) -> list[Regressed]:
    columns = (each.reshape(len(each), -1).T for each in (actual, predicted))
    return list(map(Regressed, targets, *columns))


def predicted_vs_actual(answers: Regressed) -> Chart:
    target, actual, predicted = answers.sample()
    ends = actual[0], actual[-1]
    marks = Dots(actual, predicted), guide(ends, ends)
    return Chart(Axis(f"actual {shortened(target, 30)}"), Axis("predicted"), marks)


def sorted_predictions(answers: Regressed) -> Chart:
    target, actual, predicted = answers.sample()
    place = np.linspace(1, len(answers.actual), len(actual))
    return Chart(
        Axis("rows, sorted by their actual value", scale="whole"),
        Axis(shortened(target, 30)),
        [Dots(place, predicted, label="predicted"), Line(place, actual, INK, "actual", 1.2)],
    )


def residuals(answers: Regressed) -> Chart:
    target, actual, predicted = answers.sample()
    marks = Dots(predicted, actual - predicted), guide((predicted.min(), predicted.max()), (0, 0))
    return Chart(Axis(f"predicted {shortened(target, 30)}"), Axis("actual − predicted"), marks)


def prediction_intervals(target: str, actual: Any, low: Any, high: Any) -> Chart:
    """The rows come in the order of their predictions."""
    actual, low, high = (np.array(each, float) for each in (actual, low, high))
    place, inside = np.arange(1, len(actual) + 1), (low <= actual) & (actual <= high)
    return Chart(
        Axis("rows, sorted by their prediction", scale="whole"),
        Axis(shortened(target, 30)),
        [
            Ranges(place, low, high, "interval"),
            Dots(place[inside], actual[inside], BLUE, "actual, inside", size=3),
            Dots(place[~inside], actual[~inside], ORANGE, "outside", size=4),
        ],
    )


def fitted_curves(
    names: Sequence[str], points: tuple[Any, Any], grid: Any, curves: Sequence[tuple[str, Any]]
) -> Chart:
    """`names` and `points` are the feature's and the target's; `curves` have labels."""
    lines = [
        Line(grid, y, color, shortened(label, 40), width=1.2 if at else 2.2)
        for at, (color, (label, y)) in enumerate(zip(SERIES, curves, strict=False))
    ]
    x, y = (Axis(shortened(name, 30)) for name in names)
    return Chart(x, y, [Dots(*points, GREY), *lines])

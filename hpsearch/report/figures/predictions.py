"""Figures of a model's predictions beside the truth: for classes, then for numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.stats import skew
from sklearn import metrics

from hpsearch.models.tasks import Classification
from hpsearch.report.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    SERIES,
    Axis,
    Chart,
    Dots,
    Heatmap,
    Line,
    Mark,
    Ranges,
    Rule,
    guide,
    spaced,
    steps,
)
from hpsearch.wording import shortened

MAX_COUNTED = 10  # classes whose cells have room for a number
MAX_NAMED = 20
MAX_CURVES, MAX_CORNERS = 5, 600
N_THRESHOLDS = 201
UNIT = (-0.03, 1.03)

MAX_DOTS = 700
MIN_SKEW = 1  # for log axes


class Classified:
    """Rows with their actual class, as a position among the task's, and their probabilities.

    Curves follow `weights`, and counts do not.
    """

    def __init__(
        self,
        task: Classification,
        actual: np.ndarray,
        probabilities: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        self.actual, self.probabilities = actual, probabilities
        self.weights = np.ones(len(actual)) if weights is None else weights
        self.labels = list(map(str, task.classes))
        self.is_binary, self.positive = len(self.labels) == 2, task.positive
        self.cutoff = 0.5 if task.threshold is None else task.threshold
        self.predicted = task.decide(probabilities)
        self.subject = self.labels[self.positive] if self.is_binary else "the chosen class"

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts, actual × predicted."""
        n = len(self.labels)
        return np.bincount(self.actual * n + self.predicted, minlength=n * n).reshape(n, n)

    def commonest_mistakes(self, most: int) -> list[tuple[str, str, int]]:
        """The actual label, the predicted one, and the number of rows."""
        wrong = self.confusion - np.diag(self.confusion.diagonal())
        cells = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:most], wrong.shape)
        pairs = [cell for cell in zip(*cells, strict=True) if wrong[cell]]
        return [(self.labels[a], self.labels[p], int(wrong[a, p])) for a, p in pairs]

    def against_the_rest(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """For each class worth a curve: its label, which rows are of it, and its probabilities.

        Of two classes that is the positive one; of many, those that the model misses most.
        """
        sizes = self.confusion.sum(axis=1)
        is_present = np.bincount(self.actual, self.weights, len(sizes)) > 0
        chosen = np.flatnonzero(is_present & (is_present.sum() > 1))
        if self.is_binary:
            chosen = chosen[chosen == self.positive]
        recall = self.confusion.diagonal()[chosen] / sizes[chosen]
        chosen = np.sort(chosen[np.argsort(recall, kind="stable")[:MAX_CURVES]])
        return [(self.labels[k], self.actual == k, self.probabilities[:, k]) for k in chosen]

    def claims(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probability of the positive or else the chosen class, and whether it held."""
        if self.is_binary:
            return self.probabilities[:, self.positive], self.actual == self.positive
        return self.probabilities.max(axis=1), self.predicted == self.actual

    @property
    def n_bands(self) -> int:
        """Of probability, in which to check the calibration."""
        return 10 if len(self.actual) >= 500 else 5


def confusion_matrix(answers: Classified) -> Chart:
    counts, n = answers.confusion, len(answers.labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    counted = np.argwhere((counts > 0) | (n <= 4)).tolist() if n <= MAX_COUNTED else []
    named = spaced(n, MAX_NAMED if n <= MAX_NAMED else 10)
    names = {at: shortened(answers.labels[at], 40) for at in named}
    return Chart(
        Axis("predicted", (-0.5, n - 0.5), names=names),
        Axis("actual", (n - 0.5, -0.5), names={at: shortened(names[at], 16) for at in names}),
        [Heatmap(shares, {(row, column): f"{counts[row, column]:,}" for row, column in counted})],
    )


def roc_curve(answers: Classified) -> Chart:
    lines = [guide((0, 1), (0, 1))]
    for color, (label, members, scores) in zip(SERIES, answers.against_the_rest(), strict=False):
        false, true, _ = metrics.roc_curve(members, scores, sample_weight=answers.weights)
        at, area = spaced(len(true), MAX_CORNERS), metrics.auc(false, true)
        lines.append(Line(false[at], true[at], color, f"{shortened(label, 20)}: AUC {area:.3f}"))
    return Chart(Axis("false positive rate", UNIT), Axis("true positive rate", UNIT), lines)


def precision_recall(answers: Classified) -> Chart:
    lines = []
    for color, (label, members, scores) in zip(SERIES, answers.against_the_rest(), strict=False):
        precision, recall, _ = metrics.precision_recall_curve(
            members, scores, sample_weight=answers.weights, drop_intermediate=True
        )
        average, at = -np.diff(recall) @ precision[:-1], spaced(len(recall), MAX_CORNERS)
        if answers.is_binary:
            lines.append(guide((0, 1), (np.average(members, weights=answers.weights),) * 2))
        corners = steps(recall[at], precision[at])
        lines.append(Line(*corners, color, f"{shortened(label, 20)}: AP {average:.3f}"))
    return Chart(Axis("recall", UNIT), Axis("precision", UNIT), lines)


def _by_threshold(answers: Classified) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thresholds from 0 up. At each, the weight of the flagged positives and of all flagged."""
    probability, is_positive = answers.claims()
    thresholds = np.linspace(0, probability.max(), N_THRESHOLDS)
    reached = np.searchsorted(thresholds, probability, side="right") - 1
    hits, flagged = (
        np.bincount(reached, each, N_THRESHOLDS)[::-1].cumsum()[::-1]
        for each in (answers.weights * is_positive, answers.weights)
    )
    return thresholds, hits, flagged


def threshold_tradeoff(answers: Classified) -> Chart:
    thresholds, hits, flagged = _by_threshold(answers)
    with np.errstate(invalid="ignore"):
        scores = {
            "precision": hits / flagged,
            "recall": hits / hits[0],
            "F1": 2 * hits / (flagged + hits[0]),
            "rows flagged": flagged / flagged[0],
        }
    return _over_thresholds(answers, thresholds, scores, Axis(limits=UNIT))


def threshold_cost(answers: Classified, miss: float, false_alarm: float) -> Chart:
    thresholds, hits, flagged = _by_threshold(answers)
    costs = (miss * (hits[0] - hits) + false_alarm * (flagged - hits)) / flagged[0]
    lines = {
        "the model": costs,
        "flagging all": np.full_like(costs, costs[0]),
        "flagging none": np.full_like(costs, miss * hits[0] / flagged[0]),
    }
    return _over_thresholds(answers, thresholds, lines, Axis("cost per row"))


def _over_thresholds(
    answers: Classified, thresholds: np.ndarray, lines: dict[str, np.ndarray], y: Axis
) -> Chart:
    marks: list[Mark] = [
        Line(thresholds, values, color, name)
        for color, (name, values) in zip(SERIES, lines.items(), strict=False)
    ]
    marks.append(Rule(answers.cutoff, f"threshold {answers.cutoff:.3g}"))
    subject = shortened(answers.subject, 20)
    # A rare class seldom gets a high probability, and its curves would crowd the left edge.
    end = min(1, max(thresholds[-1], 1.1 * answers.cutoff))
    x = Axis(f"threshold on the probability of {subject}", (UNIT[0] * end, UNIT[1] * end))
    return Chart(x, y, marks)


def calibration(answers: Classified) -> Chart:
    """A dot for each band of probability: its mean, against how often it came true."""
    claims, came_true = answers.claims()
    band = np.minimum(claims * answers.n_bands, answers.n_bands - 1).astype(int)
    totals = np.array(
        [np.bincount(band, answers.weights * each) for each in (1, claims, came_true)]
    )
    rows, *sums = totals[:, totals[0] > 0]
    claimed, observed = sums / rows
    bands = zip(claimed, observed, np.sqrt(12 + 130 * rows / rows.max()), strict=True)
    return Chart(
        Axis(f"predicted probability of {shortened(answers.subject, 20)}", UNIT),
        Axis("share that came true", UNIT),
        [
            guide((0, 1), (0, 1)),
            Line(claimed, observed, PALE),
            *(Dots([x], [y], BLUE, size=size) for x, y, size in bands),
        ],
    )


class Regressed(NamedTuple):
    target: str
    actual: np.ndarray
    predicted: np.ndarray

    @property
    def is_skewed(self) -> bool:
        """Whether the target has a long upper tail that a log axis would even out."""
        if self.actual.min() < 0 or not np.ptp(self.actual):
            return False
        return bool(
            skew(self.actual) > max(MIN_SKEW, 2 * abs(skew(np.log(self._lifted(self.actual)))))
        )

    @property
    def scale(self) -> Literal["linear", "log"]:
        return "log" if self.is_skewed else "linear"

    def drawn(self, values: np.ndarray) -> np.ndarray:
        """Values as the target's axis can show them."""
        return self._lifted(values) if self.is_skewed else values

    def _lifted(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, self.actual[self.actual > 0].min() / 2)

    def sample(self) -> "Regressed":
        """Rows evenly spaced along the sorted target, in that order, with both ends, as drawn."""
        order = np.argsort(self.actual, kind="stable")
        rows = order[spaced(len(order), MAX_DOTS)]
        return Regressed(self.target, *map(self.drawn, (self.actual[rows], self.predicted[rows])))


def by_target(targets: list[str], actual: np.ndarray, predicted: np.ndarray) -> list[Regressed]:
    columns = (each.reshape(len(each), -1).T for each in (actual, predicted))
    return list(map(Regressed, targets, *columns))


def predicted_vs_actual(answers: Regressed) -> Chart:
    target, actual, predicted = answers.sample()
    ends = actual[0], actual[-1]
    marks = Dots(actual, predicted), guide(ends, ends)
    x = Axis(f"actual {shortened(target, 30)}", scale=answers.scale)
    return Chart(x, Axis("predicted", scale=answers.scale), marks)


def sorted_predictions(answers: Regressed) -> Chart:
    target, actual, predicted = answers.sample()
    place = np.linspace(1, len(answers.actual), len(actual))
    return Chart(
        Axis("rows, sorted by their actual value", scale="whole"),
        Axis(shortened(target, 30), scale=answers.scale),
        [Dots(place, predicted, label="predicted"), Line(place, actual, INK, "actual", 1.2)],
    )


def residuals(answers: Regressed) -> Chart:
    target, actual, predicted = answers.sample()
    x = Axis(f"predicted {shortened(target, 30)}", scale=answers.scale)
    ends = predicted.min(), predicted.max()
    if answers.is_skewed:
        marks = Dots(predicted, actual / predicted), guide(ends, (1, 1))
        return Chart(x, Axis("actual ÷ predicted", scale="log"), marks)
    marks = Dots(predicted, actual - predicted), guide(ends, (0, 0))
    return Chart(x, Axis("actual − predicted"), marks)


def prediction_intervals(target: str, actual: Any, low: Any, high: Any) -> Chart:
    """The rows come in the order of their predictions."""
    actual, low, high = (np.array(each, float) for each in (actual, low, high))
    place, inside = np.arange(1, len(actual) + 1), (low <= actual) & (actual <= high)
    shown = Regressed(target, actual, actual)
    actual, low, high = map(shown.drawn, (actual, low, high))
    return Chart(
        Axis("rows, sorted by their prediction", scale="whole"),
        Axis(shortened(target, 30), scale=shown.scale),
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

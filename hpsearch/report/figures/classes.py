"""Figures of a classifier's predictions."""

import numpy as np
from sklearn import metrics

from hpsearch.report.chart import (
    BLUE,
    PALE,
    SERIES,
    Axis,
    Cells,
    Chart,
    Dots,
    Line,
    Mark,
    Rule,
    guide,
    steps,
)
from hpsearch.report.numbers.predictions import Classified, spaced
from hpsearch.wording import shortened

MAX_COUNTED = 10  # classes whose cells have room for a number
MAX_NAMED = 20
MAX_CORNERS = 600
UNIT = (-0.03, 1.03)


def confusion_matrix(answers: Classified) -> Chart:
    counts, n = answers.confusion, len(answers.labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    counted = np.argwhere((counts > 0) | (n <= 4)).tolist() if n <= MAX_COUNTED else []
    named = spaced(n, MAX_NAMED if n <= MAX_NAMED else 10)
    names = {at: shortened(answers.labels[at], 40) for at in named}
    return Chart(
        Axis("predicted", (-0.5, n - 0.5), names=names),
        Axis("actual", (n - 0.5, -0.5), names={at: shortened(names[at], 16) for at in names}),
        [Cells(shares, {(row, column): f"{counts[row, column]:,}" for row, column in counted})],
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


def threshold_tradeoff(answers: Classified) -> Chart:
    thresholds, scores = answers.by_threshold()
    marks: list[Mark] = [
        Line(thresholds, values, color, name)
        for color, (name, values) in zip(SERIES, scores.items(), strict=False)
    ]
    marks.append(Rule(answers.cutoff, f"threshold {answers.cutoff:.3g}"))
    subject = shortened(answers.labels[answers.positive], 20)
    # A rare class seldom gets a high probability, and its curves would crowd the left edge.
    end = min(1, max(thresholds[-1], 1.1 * answers.cutoff))
    x = Axis(f"threshold on the probability of {subject}", (UNIT[0] * end, UNIT[1] * end))
    return Chart(x, Axis(limits=UNIT), marks)


def calibration(answers: Classified) -> Chart:
    claimed, observed, rows = answers.calibration()
    sizes = np.sqrt(12 + 130 * rows / rows.max())
    bands = zip(claimed, observed, sizes, strict=True)
    subject = "the chosen class"
    if answers.is_binary:
        subject = shortened(answers.labels[answers.positive], 20)
    return Chart(
        Axis(f"predicted probability of {subject}", UNIT),
        Axis("share that came true", UNIT),
        [
            guide((0, 1), (0, 1)),
            Line(claimed, observed, PALE),
            *(Dots([x], [y], BLUE, size=size) for x, y, size in bands),
        ],
    )

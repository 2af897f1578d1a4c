"""Figures of a classifier's answers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from sklearn import metrics

from hpsearch.report.figures.style import BLUE, INK, SERIES, guide, legend, literal, name_ticks
from hpsearch.report.numbers.predictions import Classified, spaced

MAX_COUNTED = 10  # classes whose cells have room for a number
MAX_NAMED = 20
MAX_CORNERS = 600
UNIT = (-0.03, 1.03)


def confusion_matrix(ax: Axes, answers: Classified) -> None:
    counts, n = answers.confusion, len(answers.labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shades = LinearSegmentedColormap.from_list("shades", ["#f5f8fb", BLUE])
    ax.imshow(shares, shades, vmin=0, vmax=1, interpolation="none", aspect="auto")
    if n <= MAX_COUNTED:
        size = "large" if n <= 4 else "x-small" if counts.max() > 999 else "medium"
        for row, column in np.argwhere((counts > 0) | (n <= 4)):
            colour = "white" if shares[row, column] > 0.6 else INK
            text = f"{counts[row, column]:,}"
            ax.text(column, row, text, color=colour, size=size, ha="center", va="center")
    named = spaced(n, MAX_NAMED if n <= MAX_NAMED else 10)
    labels = [answers.labels[at] for at in named]
    name_ticks(ax, named, labels)
    ax.set_yticks(named, [literal(label, 16) for label in labels])
    ax.set(xlabel="predicted", ylabel="actual")
    ax.tick_params(length=0 if n <= MAX_NAMED else 2)
    ax.spines[:].set_visible(False)
    ax.grid(False)


def roc_curve(ax: Axes, answers: Classified) -> None:
    entries = []
    for colour, (label, members, scores) in zip(SERIES, answers.against_the_rest(), strict=False):
        false, true, _ = metrics.roc_curve(members, scores)
        at = spaced(len(true), MAX_CORNERS)
        (line,) = ax.plot(false[at], true[at], color=colour)
        entries.append((line, f"{literal(label, 20)}: AUC {metrics.auc(false, true):.3f}"))
    guide(ax, (0, 1), (0, 1))
    ax.set(xlabel="false positive rate", ylabel="true positive rate", xlim=UNIT, ylim=UNIT)
    legend(ax, entries, "lower right")


def precision_recall(ax: Axes, answers: Classified) -> None:
    entries = []
    for colour, (label, members, scores) in zip(SERIES, answers.against_the_rest(), strict=False):
        precision, recall, _ = metrics.precision_recall_curve(
            members, scores, drop_intermediate=True
        )
        average, at = -np.diff(recall) @ precision[:-1], spaced(len(recall), MAX_CORNERS)
        (line,) = ax.step(recall[at], precision[at], where="post", color=colour)
        entries.append((line, f"{literal(label, 20)}: AP {average:.3f}"))
        if answers.is_binary:
            guide(ax, (0, 1), (members.mean(),) * 2)
    ax.set(xlabel="recall", ylabel="precision", xlim=UNIT, ylim=UNIT)
    legend(ax, entries)


def calibration(ax: Axes, answers: Classified) -> None:
    claimed, observed, rows = answers.calibration()
    guide(ax, (0, 1), (0, 1))
    ax.plot(claimed, observed, color=BLUE, linewidth=1, alpha=0.5)
    ax.scatter(claimed, observed, 12 + 130 * rows / rows.max(), BLUE, linewidths=0, clip_on=False)
    subject = (
        literal(answers.labels[answers.positive], 24) if answers.is_binary else "the chosen class"
    )
    ax.set(xlabel=f"predicted probability of {subject}", ylabel="share that came true")
    ax.set(xlim=UNIT, ylim=UNIT)

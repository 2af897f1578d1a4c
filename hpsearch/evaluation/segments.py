"""Segments: the rows of one label or band of a column, and those where a model does worse."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import hypergeom

from hpsearch.evaluation.scores import Sample
from hpsearch.evaluation.uncertainty import design_effect
from hpsearch.metrics import Metric
from hpsearch.wording import number

MAX_VALUES, N_BANDS = 12, 5  # a number or a date of more values is cut into bands
MAX_LABELS = 50
MIN_ROWS = 5
MIN_RATIO = 1.25  # of a weak segment's error to that of the other rows
BY_CHANCE = 0.02  # that any segment is named, if the model is as good in all
MAX_NAMED = 5  # for each metric
WATCHED = ("accuracy", "recall", "mae")  # each is a mean over rows, so it has a plain test


class WeakSegment(NamedTuple):
    column: str
    segment: str
    n_rows: int  # that the metric counts: for recall, those of the positive class
    metric: str
    value: float
    elsewhere: float  # the value in all other rows


def segments(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the segments, and their names."""
    is_ordered = column.dtype.kind in "iufMm"
    codes, values = pd.factorize(column, sort=is_ordered)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    if is_ordered:
        place = np.arange(len(values))
        if len(values) > MAX_VALUES:  # bands of about equally many rows
            middles = (counts.cumsum() - counts / 2) / counts.sum()
            place = pd.factorize((middles * N_BANDS).astype(int))[0]
        bands = (values[place == band] for band in np.unique(place))
        names = _band_names([(band[0], band[-1]) for band in bands])
    else:
        commonest = np.argsort(-counts, kind="stable")
        place = np.minimum(commonest.argsort(), MAX_LABELS)
        names = list(map(str, values[commonest[:MAX_LABELS]]))
        names += ["(other labels)"] * (len(values) > MAX_LABELS)
    return np.append(place, len(names))[codes], names + ["(missing)"] * int(codes.min() < 0)


def _band_names(bands: list[tuple[object, object]]) -> list[str]:
    """With as few digits as tell the bands apart."""

    def shown(value: object, digits: int) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if value.is_integer() else number(value, digits)
        return str(value).removeprefix("0 days ").removesuffix(" 00:00:00")

    for digits in (3, 6, 17):
        names = [" to ".join(dict.fromkeys(shown(end, digits) for end in ends)) for ends in bands]
        if len(set(names)) == len(names):
            break
    return names


def weak_segments(sample: Sample, outputs: np.ndarray, X: pd.DataFrame) -> list[WeakSegment]:
    """For each metric and column, the segment where the model is most clearly worse, if any.

    The chance of each is multiplied by the number of segments looked at (Bonferroni's bound).
    """
    jackknife = sample.jackknife(outputs)
    if jackknife.obstacle:
        return []
    cut = {str(name): segments(column) for name, column in X.items()}
    n_tests, found = 0, []
    for metric, errors, weights in _row_errors(sample, outputs):
        dependence = design_effect(errors, weights, jackknife.units)
        for column, (codes, names) in cut.items():
            chances, own, others, n_rows = _test(metric, errors, weights, codes, dependence)
            is_tested = (n_rows >= MIN_ROWS) & (n_rows.sum() - n_rows >= MIN_ROWS)
            n_tests += is_tested.sum()
            for at in np.flatnonzero(is_tested & (own > MIN_RATIO * others)):
                values = (1 - each[at] if metric.is_share else each[at] for each in (own, others))
                weak = WeakSegment(column, names[at], int(n_rows[at]), metric.name, *values)
                found.append((chances[at], weak))
    # By metric, so that a large segment's accuracy cannot hide a small one's recall.
    clearest: dict[str, dict[str, WeakSegment]] = {name: {} for name in WATCHED}
    for _, weak in sorted(each for each in found if each[0] * n_tests < BY_CHANCE):
        clearest[weak.metric].setdefault(weak.column, weak)
    return [weak for by_column in clearest.values() for weak in [*by_column.values()][:MAX_NAMED]]


def _row_errors(
    sample: Sample, outputs: np.ndarray
) -> Iterator[tuple[Metric, np.ndarray, np.ndarray]]:
    """Each watched metric, with the rows' errors and weights. Of several targets, the first."""
    for metric in (each for each in sample.task.metrics if each.name in WATCHED):
        truth, judged = sample.task.judged(metric, sample.y, outputs)
        if metric.is_share:
            errors, stakes = judged.argmax(axis=1) != truth, metric.stakes(truth, judged)
        else:
            errors, stakes = np.abs(judged - truth).reshape(len(truth), -1)[:, 0], np.ones(1)
        if (errors * (weights := sample.weights * stakes)).any():
            yield metric, errors.astype(float), weights


@np.errstate(divide="ignore", invalid="ignore")  # of segments that are too small to be tested
def _test(
    metric: Metric, errors: np.ndarray, weights: np.ndarray, codes: np.ndarray, dependence: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each segment: the chance of so large a gap, its mean error, the other rows' mean error,
    and its size. The test is Fisher's for a share, and otherwise Student's."""

    def sums(values: np.ndarray) -> np.ndarray:
        """Within each segment, and outside it."""
        within = np.bincount(codes, values)
        return np.array([within, within.sum() - within])

    total = sums(weights)
    means, overall = sums(weights * errors) / total, np.average(errors, weights=weights)
    counts = total**2 / sums(weights**2) / dependence  # of independent rows
    own, others = means
    if metric.is_share:
        rows, wrong = counts.round(), (means * counts.round()).round()
        chances = hypergeom.sf(wrong[0] - 1, rows.sum(axis=0), wrong.sum(axis=0), rows[0])
    else:
        squares = sums(weights * (errors - overall) ** 2)
        # A small segment's own variance may be far too low.
        pooled = squares.sum() / total.sum()
        variances = np.maximum(squares / total - (means - overall) ** 2, pooled)
        error = np.sqrt((variances / counts).sum(axis=0))
        chances = stdtr(counts.min(axis=0) - 1, (others - own) / error)
    return chances, own, others, np.bincount(codes, weights > 0)

"""95% intervals of scores, and of differences between scores, by one method.

The rows are cut into blocks that are independent of each other: rows, whole groups, or stretches
of time. A jackknife leaves out one block after another, and the spread of the results gives the
score's standard error. Student's t then gives the interval, on a scale that suits the metric:
Wilson's for a share, and the logarithm for an error.

A small sample often lacks the rare large errors that decide a score, and cannot show that itself.
So a model keeps an `ErrorProfile` from its out-of-fold errors, which can widen its intervals.
"""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hpsearch.metrics import Measure, Metric
from hpsearch.models.intervals import ErrorProfile
from hpsearch.models.tasks import Task
from hpsearch.wording import counted

CONFIDENCE = 0.95
MIN_BLOCKS = 4  # fewer say too little of how blocks differ
MAX_BLOCKS = 200  # beyond that, rows or groups share blocks at random
MAX_BLOCKS_OF_SLOW_METRICS = 40
# Each block takes a pass over all rows. A large sample gets fewer, and Student's t allows for it.
MAX_ROWS_TIMES_BLOCKS, BLOCKS_OF_LARGE_SAMPLES = 2_000_000, 12
MAX_BLOCKS_OF_MEDIANS = 8  # a median hardly moves when a few rows are left out
MAX_STRETCHES = 8  # few and long, so that slow drifts in the errors show as well
MIN_STRETCH = 1.5  # in multiples of the time for which errors stay alike


class Score(NamedTuple):
    """A value and its interval. Each number is NaN if there is none."""

    value: float
    low: float = nan
    high: float = nan
    remark: str = ""  # why there is no interval, as the end of a sentence


@dataclass(frozen=True)
class Jackknife:
    """The rows that are scored, as independent blocks. Build it with `of` or `in_time`."""

    weights: np.ndarray
    units: np.ndarray  # a number from 0 for each independent row, group or stretch of time
    obstacle: str = ""  # why these rows allow no interval, if they do not

    @classmethod
    def of(cls, weights: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """For rows that are independent, or whose groups are."""
        units = _numbered(np.arange(len(weights)) if groups is None else groups, weights)
        # In a fixed random order, so that the order of a sorted file does not shape the blocks.
        units = np.random.default_rng(0).permutation(units.max() + 1)[units]
        count, noun = units.max() + 1, "row" if groups is None else "independent group"
        obstacle = ""
        if count < MIN_BLOCKS:
            obstacle = f"the score is from {counted(count, noun)}, and it takes {MIN_BLOCKS}"
        elif effective_count(np.bincount(units, weights)) < MIN_BLOCKS - 1:
            obstacle = f"one or two of the {counted(count, noun)} outweigh all the others"
        return cls(weights / weights.mean(), units, obstacle)

    @classmethod
    def in_time(cls, weights: np.ndarray, times: np.ndarray, memory: float) -> Self:
        """For rows in time order, whose errors stay alike for `memory` distinct times."""
        moments = _numbered(times, weights)
        n_moments = moments.max() + 1
        count = min(MAX_STRETCHES, int(n_moments / (MIN_STRETCH * memory)))
        obstacle = (
            f"errors stay alike for about {counted(round(memory), 'step')} in time, so the rows' "
            f"{counted(n_moments, 'step')} hold fewer than {MIN_BLOCKS} independent stretches"
        )
        stretches = moments * count // n_moments
        return cls(weights / weights.mean(), stretches, obstacle if count < MIN_BLOCKS else "")

    def score(
        self,
        task: Task,
        metric: Metric,
        y: np.ndarray,
        outputs: np.ndarray,
        profile: ErrorProfile | None = None,
    ) -> Score:
        """A model's score, with its interval."""
        if np.isnan(value := score_of(task, metric, y, outputs, self.weights)):
            return Score(nan)
        truth, judged = task.judged(metric, y, outputs)
        if isinstance(spread := self._spread(metric, metric.measure(truth, judged)), str):
            return Score(value, remark=spread)
        if metric.is_share:
            return self._share(metric, value, spread, truth, metric.stakes(truth, judged))
        limit, side = _limit(metric)
        if (distance := side * (value - limit)) <= 0:
            return Score(value, remark="no row has any error")
        nearest = distance * np.exp(-spread.reach(-side) / distance)
        farthest = distance * np.exp(spread.reach(side) / distance)
        if known := profile and profile["spreads"].get(metric.name):
            n_rows = np.count_nonzero(self.weights)
            error = known[0] / np.sqrt(n_rows)
            expected = _Spread(error, spread.t, min(error, known[1] / n_rows))
            farthest = max(farthest, distance * (1 + expected.reach(1)))
        low, high = sorted(float(limit + side * end) for end in (nearest, farthest))
        return Score(value, low, high)

    def relative_spread(self, metric: Metric, measure: Measure) -> tuple[float, float] | None:
        """For an `ErrorProfile`: the standard error and skew of one row, over the error's size."""
        limit, side = _limit(metric)
        distance = side * (value_of(measure, self.weights) - limit)
        spread = self._spread(metric, measure, most=MAX_BLOCKS_OF_SLOW_METRICS)
        if isinstance(spread, str) or not distance > 0:
            return None
        n_rows = int(np.count_nonzero(self.weights))
        return spread.error * n_rows**0.5 / distance, side * spread.skew * n_rows / distance

    def lead(
        self, metric: Metric, one: Measure, other: Measure, confidence: float = CONFIDENCE
    ) -> Score:
        """By how much one model's score is better than another's. Both lose the same blocks, so
        the luck that they share does not widen the interval."""

        def difference(weights: np.ndarray) -> float:
            return metric.sign * (value_of(one, weights) - value_of(other, weights))

        value, spread = difference(self.weights), self._spread(metric, difference, confidence)
        if isinstance(spread, str):
            return Score(value, remark=spread)
        return Score(value, value - spread.t * spread.error, value + spread.t * spread.error)

    def _share(
        self, metric: Metric, value: float, spread: "_Spread", truth: np.ndarray, stakes: np.ndarray
    ) -> Score:
        if not (stakes := stakes * self.weights).any():
            return Score(value, remark="no row was flagged")
        is_commonest = truth == np.bincount(truth).argmax()
        n_rows = _rows_at_stake(stakes) / design_effect(is_commonest, self.weights, self.units)
        least, span = metric.limits[0], metric.limits[1] - metric.limits[0]
        low, high = _wilson((value - least) / span, spread.error / span, spread.t, max(1, n_rows))
        return Score(value, float(least + span * low), float(least + span * high))

    def _spread(
        self,
        metric: Metric,
        measure: Measure,
        confidence: float = CONFIDENCE,
        most: int = MAX_BLOCKS,
    ) -> "_Spread | str":
        """How the measure varies from sample to sample, or why that cannot be told."""
        if self.obstacle:
            return self.obstacle
        if metric.name == "max_error":
            return "a larger error can always turn up"
        if metric.name == "median_absolute_error":
            most = MAX_BLOCKS_OF_MEDIANS
            if np.count_nonzero(self.weights) < 3 * most:
                return f"a median takes {3 * most} rows"
        most = min(most, max(BLOCKS_OF_LARGE_SAMPLES, MAX_ROWS_TIMES_BLOCKS // len(self.units)))
        blocks = self.units % (most if metric.is_quick else min(most, MAX_BLOCKS_OF_SLOW_METRICS))
        count = blocks.max() + 1
        without = np.array([value_of(measure, self.weights * (blocks != b)) for b in range(count)])
        if np.isnan(without).any():
            return "the score rests on one row, group or stretch of time"
        influences = (without.mean() - without) * np.sqrt((count - 1) / count)
        variance = float(np.sum(influences**2))
        freedom = max(1.0, effective_count(np.bincount(blocks, self.weights)) - 1)
        t = float(stdtrit(freedom, (1 + confidence) / 2))
        return _Spread(variance**0.5, t, float(np.sum(influences**3) / (variance or 1)))


class _Spread(NamedTuple):
    error: float  # the standard error
    t: float  # how many standard errors the interval reaches
    skew: float  # the third moment over the second, in the units of the score

    def reach(self, side: int) -> float:
        """How far the interval reaches upwards (1) or downwards (-1).

        Where a few large losses decide a score, a sample that lacks them looks both better and
        surer than it is. Johnson's correction for skew therefore lengthens that side.
        """
        return self.t * self.error + (2 * self.t**2 + 1) / 6 * max(0, side * self.skew)


def score_of(
    task: Task, metric: Metric, y: np.ndarray, outputs: np.ndarray, weights: np.ndarray
) -> float:
    """A score's value. One about the positive class has none if no row is of that class."""
    truth, judged = task.judged(metric, y, outputs)
    if metric.is_about_positive_class and not truth[weights > 0].any():
        return nan
    with np.errstate(divide="ignore", invalid="ignore"):
        return value_of(metric.measure(truth, judged), weights)


def value_of(measure: Measure, weights: np.ndarray) -> float:
    """NaN where there is no value, as for ROC AUC on one class, or the log of a negative."""
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(measure(weights))
    except ValueError:
        return nan
    return value if np.isfinite(value) else nan


def effective_count(weights: np.ndarray) -> float:
    """How many equal weights would give as sure a mean (Kish)."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def design_effect(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> float:
    """How many rows of a group tell as much about the mean of `values` as one independent row."""
    deviations = weights * (values - np.average(values, weights=weights))
    if not np.ptp(values[weights > 0].astype(float)):  # then each group may be wholly alike
        deviations = weights
    return max(1.0, np.sum(np.bincount(groups, deviations) ** 2) / np.sum(deviations**2))


def memory_of(errors: np.ndarray, weights: np.ndarray, times: np.ndarray) -> float:
    """For how many distinct times signed errors stay alike: their autocorrelation time.

    Their mean is not taken off first, since in a short stretch a slow drift looks like a mean.
    """
    moments, longest = _numbered(times, weights), 0.0
    for of_output in errors.reshape(len(errors), -1).T:
        series = np.bincount(moments, weights * of_output)
        longest = max(longest, float(series[1:] @ series[:-1] / (series @ series or 1)))
    return (1 + longest) / (1 - longest)


def _limit(metric: Metric) -> tuple[float, int]:
    """The one finite limit of a metric that is no share, and the side of it that values are on."""
    least, greatest = metric.limits
    return (least, 1) if np.isfinite(least) else (greatest, -1)


def _wilson(share: float, error: float, t: float, n_rows: float) -> tuple[float, float]:
    """Wilson's interval, for as many rows as would give this standard error.

    The error is 0 when every row is right, and the next row may still be wrong. So one such row
    is added to both variances. For a plain share of independent rows, that leaves `n_rows`.
    """
    n = (share * (1 - share) + 1 / n_rows) / (error**2 + 1 / n_rows**2)
    centre = (share + t**2 / (2 * n)) / (1 + t**2 / n)
    reach = t * np.sqrt(max(0, share * (1 - share)) / n + t**2 / (4 * n**2)) / (1 + t**2 / n)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


def _rows_at_stake(stakes: np.ndarray) -> float:
    """How many rows decide a share. Where a rare class counts for half, about twice its size."""
    shares = stakes / stakes.sum()
    return float(np.sum(shares**2) / np.sum(shares**3))


def _numbered(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A number from 0 for each label, in their order. Rows of no weight get 0."""
    numbers = np.zeros(len(weights), int)
    numbers[weights > 0] = pd.factorize(labels[weights > 0], sort=True, use_na_sentinel=False)[0]
    return numbers

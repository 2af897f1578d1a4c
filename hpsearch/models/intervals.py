"""Conformal prediction intervals, from a regression's out-of-fold errors.

Each error is divided by the *scale* of errors in rows like its own. The scale is a product of
factors: one of the prediction, and one of each of the few columns that errors clearly depend on.
Each end of an interval is the prediction + its row's scale × a quantile of those divided errors, so
skewed errors give skewed intervals. The low and the high predictions each have their own
quantiles, so that neither is covered at the other's cost.

Errors are known only within training's range of each column. Beyond it, an interval grows by as
much as the target would change if it went on as it does towards that end.

All of it is plain data, since a saved model holds it.
"""

from math import ceil
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd
from scipy.special import chdtri

from hpsearch.errors import InputError
from hpsearch.features import Columns, find_strays

MAX_ROWS = 10_000
MAX_CELLS_SCREENED, MIN_ROWS_SCREENED = 200_000, 500
ROWS_PER_BIN, MAX_BINS = 100, 10
BIN_QUANTILE = 0.85  # of a bin's errors. Near the usual levels, so that heavy tails count
MIN_ROWS_PER_GROUP = 200
MAX_COLUMNS = 3
FALSE_ALARM_RATE = 0.001  # of taking a column that errors do not depend on
SLOPE_BINS = 5
MIN_FACTOR = 0.02  # of the usual error: a bin without errors must not divide by zero


class Factor(TypedDict):
    """A piecewise-linear function of a number, or a value for each common label."""

    knots: list[Any]
    values: list[float]
    otherwise: float  # for a missing number, or another label


class End(TypedDict):
    """The low or the high end of a column's range. For the low end, the column is negated."""

    last: float  # the farthest value in training
    tested: float  # how far beyond their own training rows the folds predicted
    slope: float  # how fast the target changes towards this end


class ErrorProfile(TypedDict):
    """What out-of-fold errors tell about how sure a model's scores are on other rows."""

    spreads: dict[str, tuple[float, float]]  # by metric: one row's relative error, and its skew
    memory: float  # in time order, for how many distinct times errors stay alike


class Calibration(TypedDict):
    """What the intervals of one target need."""

    of_prediction: Factor
    of_columns: dict[str, Factor]
    edges: list[float]  # between groups of predictions: their median, or none for few rows
    scores: list[np.ndarray]  # for each group, the errors over their scales, ascending
    is_signed: NotRequired[bool]  # otherwise the scores are absolute, and intervals symmetric
    ends: NotRequired[dict[str, tuple[End, End]]]  # by column of numbers or dates


def calibrate(truth: np.ndarray, predicted: np.ndarray, columns: Columns) -> Calibration:
    """From one target's out-of-fold predictions, and the parsed columns of their shuffled rows."""
    errors = np.abs(truth - predicted)
    left = errors / _evaluate(_fit_factor(predicted, errors), predicted)
    n_screened = max(MAX_CELLS_SCREENED // max(len(columns), 1), MIN_ROWS_SCREENED)
    screened = np.arange(len(errors))[:n_screened]
    bins = {name: _bins(column[screened]) for name, column in columns.items()}
    of_columns: dict[str, Factor] = {}
    while len(of_columns) < MAX_COLUMNS and (name := _most_telling(bins, left[screened])):
        del bins[name]
        of_columns[name] = _fit_factor(columns[name], left)
        factor = _evaluate(of_columns[name], columns[name])
        left, errors = left / factor, errors / factor
    of_prediction = _fit_factor(predicted, errors)  # last, to cover all predictions evenly
    scores = np.sign(truth - predicted) * errors / _evaluate(of_prediction, predicted)
    median = float(np.median(predicted))
    edges = [median] if np.count_nonzero(predicted > median) >= MIN_ROWS_PER_GROUP else []
    groups = np.searchsorted(edges, predicted)
    return {
        "of_prediction": of_prediction,
        "of_columns": of_columns,
        "edges": edges,
        "scores": [np.sort(scores[groups == group]) for group in range(len(edges) + 1)],
        "is_signed": True,
    }


def reaches(
    calibration: Calibration, predicted: np.ndarray, columns: Columns, level: float
) -> np.ndarray:
    """How far each row's interval reaches below its prediction, and how far above: 2 × rows."""
    widths = _evaluate(calibration["of_prediction"], predicted)
    for name, factor in calibration["of_columns"].items():
        widths *= _evaluate(factor, columns[name])
    groups = np.searchsorted(calibration["edges"], predicted)
    widths = widths * quantiles(calibration, level)[groups].T
    # The largest growth and not the sum, since columns that leave their range often do so together.
    growth = np.zeros_like(widths)
    for name, ends in calibration.get("ends", {}).items():
        for end, values in zip(ends, (-columns[name], columns[name]), strict=True):
            rows = np.flatnonzero(values > end["last"] + end["tested"])
            # An error that was measured at some distance grows at most in proportion to it.
            slope = np.minimum(
                end["slope"], widths[:, rows] / end["tested"] if end["tested"] else np.inf
            )
            beyond = values[rows] - end["last"] - end["tested"]
            growth[:, rows] = np.maximum(growth[:, rows], slope * beyond)
    return widths + growth


def find_ends(truth: np.ndarray, columns: Columns, ahead: float) -> dict[str, tuple[End, End]]:
    """From training rows in time order or else shuffled, and the share of them that folds score."""
    numbers = {name: each for name, each in columns.items() if isinstance(each, np.ndarray)}
    n_sloped = max(MAX_CELLS_SCREENED // max(len(numbers), 1), MIN_ROWS_SCREENED)
    ends = {}
    for name, column in numbers.items():
        rows = np.flatnonzero(~(np.isnan(column) | find_strays(column)))
        if len(rows) < SLOPE_BINS or not np.ptp(column[rows]):
            continue
        values, earlier = column[rows], column[rows[: ceil(len(rows) * (1 - ahead))]]
        rows = rows[:: 1 + len(rows) // n_sloped]
        bins = np.array_split(rows[np.argsort(column[rows])], SLOPE_BINS)
        x, y = (np.array([each[of_bin].mean() for of_bin in bins]) for each in (column, truth))
        low, high, overall = (
            abs(y[b] - y[a]) / (x[b] - x[a]) if x[b] > x[a] else 0.0
            for a, b in ((0, 1), (-2, -1), (0, -1))
        )
        ends[name] = (
            _end(-values, -earlier, max(low, overall)),
            _end(values, earlier, max(high, overall)),
        )
    return ends


def _end(values: np.ndarray, earlier: np.ndarray, slope: float) -> End:
    last = float(values.max())
    return {"last": last, "tested": last - float(earlier.max()), "slope": float(slope)}


def quantiles(calibration: Calibration, level: float) -> np.ndarray:
    """For each group, how far below and above zero a share `level` of new rows' scores stay."""
    if not 0 < level < 1:
        raise InputError(f"--interval is {level:g}. Give a share between 0 and 1, such as 0.9.")
    groups = calibration["scores"]
    n_rows = min(map(len, groups))
    if ceil(level * (n_rows + 1)) > n_rows:
        highest = np.floor(1e4 * n_rows / (n_rows + 1)) / 1e4
        raise InputError(
            f"--interval is {level:g}, and the model's out-of-fold errors support at most "
            f"{highest:g}. Ask for less, or search on more rows."
        )
    if not calibration.get("is_signed"):
        return np.array([[scores[ceil(level * (len(scores) + 1)) - 1]] * 2 for scores in groups])
    return np.array([_both_tails(scores, level) for scores in groups])


def _both_tails(scores: np.ndarray, level: float) -> np.ndarray:
    """Half of the misses fall on each side. An interval always holds its prediction."""
    rank = ceil((1 + level) / 2 * (len(scores) + 1))
    if rank > len(scores):  # too few scores to tell the sides apart
        return np.full(2, np.abs(scores).max())
    return np.maximum([-scores[-rank], scores[rank - 1]], 0)


def _bins(column: Any) -> np.ndarray:
    """Each row's bin. Bin 0 holds the missing numbers, or the rare labels."""
    if not isinstance(column, np.ndarray):
        codes = column.codes.astype(np.intp) + 1
        return np.where(np.bincount(codes)[codes] >= ROWS_PER_BIN // 2, codes, 0)
    is_known = ~np.isnan(column)
    if not is_known.any():
        return np.zeros(len(column), int)
    n_bins = np.clip(is_known.sum() // ROWS_PER_BIN, 2, MAX_BINS)
    edges = np.sort(column[is_known])[np.arange(1, n_bins) * is_known.sum() // n_bins]
    # A value that equals an edge and fills much of a bin, as 0 may, gets a bin of its own.
    tied = [edge for edge in edges if (column == edge).sum() >= ROWS_PER_BIN // 2]
    edges = np.union1d(edges, np.nextafter(tied, np.inf))
    return np.where(is_known, 1 + np.searchsorted(edges, column, side="right"), 0)


def _most_telling(bins: dict[str, np.ndarray], errors: np.ndarray) -> str | None:
    """The column whose bins differ most in their errors, if beyond chance (Kruskal-Wallis)."""
    ranks = pd.Series(errors).rank(pct=True).to_numpy()
    ranks = ranks - ranks.mean()
    excess = {}
    for name, of_row in bins.items():
        counts, sums = np.bincount(of_row), np.bincount(of_row, ranks)
        if (n_bins := np.count_nonzero(counts)) > 1:
            statistic = 12 * np.sum(sums[counts > 0] ** 2 / counts[counts > 0])
            excess[name] = statistic - chdtri(n_bins - 1, FALSE_ALARM_RATE / len(bins))
    return max((name for name in excess if excess[name] > 0), key=excess.__getitem__, default=None)


def _fit_factor(column: Any, errors: np.ndarray) -> Factor:
    usual = float(np.quantile(errors, BIN_QUANTILE) or errors.mean() or 1.0)

    def size(rows: np.ndarray) -> float:
        if rows.sum() < ROWS_PER_BIN // 4:
            return usual
        return max(float(np.quantile(errors[rows], BIN_QUANTILE)), MIN_FACTOR * usual)

    bins = _bins(column)
    filled = [at for at in np.unique(bins) if at and (bins == at).sum() >= ROWS_PER_BIN // 4]
    values = [size(bins == at) for at in filled]
    if isinstance(column, np.ndarray):
        knots = [float(np.median(column[bins == at])) for at in filled]
        knots, values = _with_ends(knots, values, column) if filled else ([0.0], [usual])
    else:
        knots = [column.texts[at - 1] for at in filled]
    return {"knots": knots, "values": values, "otherwise": size(bins == 0)}


def _with_ends(
    knots: list[float], values: list[float], column: np.ndarray
) -> tuple[list[float], list[float]]:
    """Two more knots, so that errors that grow towards an end of the column keep growing to it."""
    if len(knots) < 2:
        return knots, values
    low, high = np.nanquantile(column, [0.005, 0.995]).tolist()

    def extended(to: float, end: int) -> float:
        inner = (len(knots) - 1) // 2 if end else len(knots) // 2
        slope = (values[end] - values[inner]) / (knots[end] - knots[inner])
        return max(values[end], values[end] + slope * (to - knots[end]))

    return [low, *knots, high], [extended(low, 0), *values, extended(high, -1)]


def _evaluate(factor: Factor, column: Any) -> np.ndarray:
    knots, values, otherwise = factor["knots"], factor["values"], factor["otherwise"]
    if isinstance(column, np.ndarray):
        return np.where(np.isnan(column), otherwise, np.interp(column, knots, values))
    known = dict(zip(knots, values, strict=True))
    return np.array([known.get(text, otherwise) for text in column.texts])[column.codes]

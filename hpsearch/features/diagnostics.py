"""Doubts that only a table's owner can settle: target leakage, codes for "missing", shared rows."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.numbers import find_strays, is_spelt_like_code
from hpsearch.tables import Table, listed
from hpsearch.wording import abridged

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000
MIN_ROWS = 30
# A column is suspected of leaking if it leaves at most this share of the target unexplained.
CLASS_REMAINDER = 0.02
NUMBER_REMAINDER = 0.005
SUM_REMAINDER = 1e-5
MAX_TERMS = 5
HASHED_ROWS = 50_000  # at a time


def leakage_warnings(
    features: pd.DataFrame, target: pd.Series, kinds: Mapping[str, str], classify: bool
) -> list[str]:
    """A sentence for each column, or sum of columns, that all but determines the target."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(target.notna()))
    rows = rows[: min(SAMPLE_ROWS, max(200, SAMPLE_CELLS // max(1, len(kinds))))]
    if len(rows) < MIN_ROWS or len(kinds) < 2:  # a lone feature is meant to explain the target
        return []
    features, target = features.iloc[rows], target.iloc[rows]
    y = pd.factorize(target)[0] if classify else target.to_numpy(np.float64)
    limit = CLASS_REMAINDER if classify else NUMBER_REMAINDER
    # A date is left out: neighbours in time are alike in any smooth series.
    suspects = [
        [name]
        for name, kind in kinds.items()
        if not KINDS[kind].is_time
        and _remainder(features[name], KINDS[kind].is_string, y, classify) <= limit
    ]
    if not classify:
        numbers = [n for n, kind in kinds.items() if KINDS[kind].is_number and [n] not in suspects]
        suspects += filter(None, [_terms_of_sum(features[numbers], y)])
    return [_leakage_warning(names, str(target.name)) for names in suspects]


def _remainder(column: pd.Series, is_string: bool, y: np.ndarray, classify: bool) -> float:
    """How much the target differs between neighbours in the column, against any two rows."""
    x = pd.factorize(column)[0] if is_string else column.to_numpy(np.float64)
    order = np.argsort(x, kind="stable")
    steps = np.diff(y[order])
    if is_string:
        steps = steps[np.diff(x[order]) == 0]
    if len(steps) < len(y) / 2:
        return 1.0
    if not classify:
        return float(np.mean(steps**2) / (2 * y.var())) if np.ptp(y) else 1.0
    by_chance = len(steps) * (1 - np.sum((np.bincount(y) / len(y)) ** 2))
    unavoidable = 0 if is_string else y.max()
    changes = np.count_nonzero(steps) - unavoidable
    return float(changes / by_chance) if by_chance - unavoidable >= MIN_ROWS / 2 else 1.0


def _terms_of_sum(numbers: pd.DataFrame, y: np.ndarray) -> list[str]:
    """The few columns, if any, of which the target is a weighted sum."""
    numbers = numbers.loc[:, numbers.isna().mean() < 0.2]
    complete = numbers.notna().all(axis=1).to_numpy()
    if numbers.empty or complete.sum() < MIN_ROWS or not np.ptp(y[complete]):
        return []
    x, y = numbers.to_numpy(np.float64)[complete], y[complete]
    x, y = (
        (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0), x.std(axis=0), 1),
        (y - y.mean()) / y.std(),
    )
    chosen: list[int] = []
    rest, unexplained = x, y
    for _ in range(2 * MAX_TERMS):
        lengths = np.linalg.norm(rest, axis=0) + 1e-6
        chosen.append(int(np.argmax(np.abs(unexplained @ rest) / lengths)))
        direction = rest[:, chosen[-1]] / lengths[chosen[-1]]
        rest = rest - np.outer(direction, direction @ rest)
        unexplained = unexplained - direction * (direction @ unexplained)
        if np.mean(unexplained**2) <= SUM_REMAINDER:
            weights = np.linalg.lstsq(x[:, chosen], y)[0]
            terms = sorted(np.array(chosen)[weights**2 > SUM_REMAINDER])
            return list(numbers.columns[terms]) if len(terms) <= MAX_TERMS else []
    return []


def _leakage_warning(names: list[str], target: str) -> str:
    flags = " ".join(f"--drop {name!r}" for name in names)
    if len(names) == 1:
        return (
            f"{names[0]!r} seems to give {target!r} away: it predicts it almost perfectly alone. "
            f"If it will not be known when you predict, give {flags}."
        )
    return (
        f"{listed(names)} seem to give {target!r} away: it is a weighted sum of them. "
        f"If they will not be known when you predict, give {flags}."
    )


def missing_code_warnings(frame: pd.DataFrame) -> list[str]:
    """A sentence for each number, such as -999, that stands far from the rest of its columns."""
    if len(frame) > SAMPLE_ROWS:
        frame = frame.sample(SAMPLE_ROWS, random_state=0)
    columns = {
        name: column.dropna().to_numpy(np.float64)
        for name, column in frame.select_dtypes("number", exclude="timedelta").items()
        if column.notna().any()
    }
    codes = {end for values in columns.values() for end in _ends(values) if _is_code(end, values)}
    return [
        f"{code:.12g} looks like a code for a missing value in "
        f"{listed(name for name, values in columns.items() if code in _ends(values))}. "
        f"If it is one, give --missing {code:.12g}."
        for code in sorted(codes)
    ]


def stray_value_warnings(table: Table, names: Iterable[str]) -> list[str]:
    """A sentence for each of these columns in which a few numbers lie far from all the others."""
    warnings = []
    for name in names:
        column = table.frame[name]
        if column.dtype.kind not in "iuf":
            continue
        values = column.to_numpy(np.float64, na_value=np.nan)
        if (rows := np.flatnonzero(find_strays(values))).size:
            places = [f"{table.where(int(row), name)} is {values[row]:.6g}" for row in rows]
            rest = np.delete(values, rows)
            warnings.append(
                f"{abridged(places, '; ', 3)}, where the other values run from "
                f"{np.nanmin(rest):.6g} to {np.nanmax(rest):.6g}. If it is a mistake, correct it, "
                "or give --missing with it."
            )
    return warnings


def _ends(values: np.ndarray) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _is_code(end: float, values: np.ndarray) -> bool:
    rest = values[values != end]
    is_repeated = len(values) - len(rest) > 1
    if not is_spelt_like_code(end, is_repeated) or len(rest) < 10 or not np.ptp(rest):
        return False
    distance = np.abs(rest - end).min()
    if end < -1 and rest.min() >= 0 and is_repeated:
        return True
    return bool(distance > np.ptp(rest) * (1 if is_repeated else 3))


def count_shared_rows(train: pd.DataFrame, test: pd.DataFrame) -> int:
    """How many rows of `test` also stand in `train`, on the columns that both have."""
    names = [name for name in train if name in test]
    known, new = (np.sort(hash_frame(side[names], as_floats=True)) for side in (train, test))
    return int(np.sum(known.searchsorted(new, "right") > known.searchsorted(new)))


def hash_rows(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """A number for each row, from its features and its targets."""
    hashes = hash_frame(X[sorted(X.columns)], as_floats=True)
    return hash_frame(pd.DataFrame(np.reshape(y, (len(y), -1)) + 0.0).assign(features=hashes))


def hash_frame(frame: pd.DataFrame, as_floats: bool = False, index: bool = False) -> np.ndarray:
    """pandas's hash of each row, in blocks that stay in the cache.

    `as_floats` is for rows of two files: one's whole numbers are the other's floats, and -0.0 is 0.
    """
    labels = [
        len(each.categories) for each in frame.dtypes if isinstance(each, pd.CategoricalDtype)
    ]
    step, hashes = max([HASHED_ROWS, *labels]), []  # each block hashes all the labels
    for start in range(0, max(1, len(frame)), step):
        block = frame.iloc[start : start + step]
        if as_floats:
            columns = {name: c + 0.0 if c.dtype.kind in "iuf" else c for name, c in block.items()}
            block = pd.DataFrame(columns, copy=False)
        hashes.append(pd.util.hash_pandas_object(block, index=index).to_numpy())
    return np.concatenate(hashes)

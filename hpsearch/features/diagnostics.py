"""What only a table's owner can judge: codes for "missing", repeated rows."""

import re

import numpy as np
import pandas as pd

from hpsearch.tables import listed

SAMPLE_ROWS = 20_000
NINES = re.compile(r"-9|-?99+(\.9+)?")
ROUND_NEGATIVE = re.compile(r"-1|-\d00+|-7{2,}|-8{2,}|-32768")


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


def _ends(values: np.ndarray) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def is_spelt_like_code(value: float, is_repeated: bool) -> bool:
    """Whether people write such a number for a missing value: -999, or a repeated -1 or -200."""
    spelling = f"{value:.12g}"
    return bool(NINES.fullmatch(spelling) or (is_repeated and ROUND_NEGATIVE.fullmatch(spelling)))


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
    return int(_fingerprints(test, names).isin(_fingerprints(train, names)).sum())


def _fingerprints(frame: pd.DataFrame, names: list[str]) -> pd.Series:
    # One file's whole numbers are another's floats, and -0.0 is 0.0.
    columns = {n: frame[n] + 0.0 if frame[n].dtype.kind in "iuf" else frame[n] for n in names}
    return pd.util.hash_pandas_object(pd.DataFrame(columns, copy=False), index=False)

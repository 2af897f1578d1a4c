"""Which columns a model can learn from, and as what."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpsearch.tables import IDENTIFIER_NAME, find_column

ROW_NUMBER = "a row number"
MEASURE_NAME = re.compile(r"(?i)x|t|time|age|(second|minute|hour|day|week|month|year)s?")
MANY_LABELS = 20


@dataclass(frozen=True)
class ColumnPlan:
    used: dict[str, str]  # name → "number", "category" or "date"
    dropped: dict[str, str]  # name → reason


def plan_columns(
    frame: pd.DataFrame, keep: Collection[str] = (), categorical: Collection[str] = ()
) -> ColumnPlan:
    """Plan the feature columns, from training rows whose index is their position in the file."""
    categories = {find_column(frame, name) for name in categorical}
    kept = categories | {find_column(frame, name) for name in keep}
    reasons = {name: _reason_to_drop(frame[name]) for name in frame if name not in kept}
    dropped = {name: reason for name, reason in reasons.items() if reason}
    if len(dropped) == frame.shape[1]:
        # With nothing else to learn from, a column that counts up is the x of a curve.
        dropped = {name: reason for name, reason in dropped.items() if reason != ROW_NUMBER}
    used = {
        name: "category" if name in categories else _kind(frame[name])
        for name in frame
        if name not in dropped
    }
    return ColumnPlan(used, dropped)


def _kind(column: pd.Series) -> str:
    if column.dtype.kind in "Mm":
        return "date"
    return "number" if column.dtype.kind in "iuf" else "category"


def _reason_to_drop(column: pd.Series) -> str | None:
    present = column.dropna() if column.hasnans else column
    if present.empty:
        return "empty"
    # One value and gaps is a tick box, which does tell rows apart.
    if len(present) == len(column) and (present == present.iloc[0]).all():
        return "constant"
    if _kind(column) == "category":
        return _text_reason(present)
    return _number_reason(present) if _kind(column) == "number" else None


def _text_reason(labels: pd.Series) -> str | None:
    distinct = labels.nunique()
    is_unique = distinct == len(labels) >= MANY_LABELS / 2
    if not (is_unique or distinct > max(MANY_LABELS, len(labels) / 2)):
        return None
    has_spaces = labels.head(1000).astype("str").str.contains(" ").mean() > 0.5
    kind = "free text" if has_spaces else "an identifier"
    return f"{kind}: {distinct:,} different values in {len(labels):,}"


def _number_reason(numbers: pd.Series) -> str | None:
    name = str(numbers.name)
    if len(numbers) < 5 or MEASURE_NAME.fullmatch(name):
        return None
    for part in (numbers.head(1000), numbers):
        if (part % 1 != 0).any() or not part.is_unique:
            return None
    if _counts_rows(numbers):
        return ROW_NUMBER
    return (
        "an identifier: a different number in every row"
        if IDENTIFIER_NAME.fullmatch(name)
        else None
    )


def _counts_rows(numbers: pd.Series) -> bool:
    """Whether distinct whole numbers count this file's rows, or did before it was sorted."""
    positions = numbers.index if numbers.index.dtype.kind == "i" else pd.RangeIndex(len(numbers))
    offsets = numbers.to_numpy(np.float64) - positions.to_numpy()
    if np.ptp(offsets) == 0 and offsets[0] in (0, 1):
        return True
    # No measurement fills so narrow a range without one repeat.
    return len(numbers) >= 50 and numbers.min() >= 0 and numbers.max() <= 1.5 * positions.max()

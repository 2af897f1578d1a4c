"""Which columns a model can learn from, and as what."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables import IDENTIFIER_NAME, find_column, listed

ROW_NUMBER = "a row number"
MEASURE_NAME = re.compile(r"(?i)x|t|time|age|(second|minute|hour|day|week|month|year)s?")
MANY_LABELS = 20
MAX_ROWS_PER_ID = 4  # with more, a column such as `store_id` has enough rows to learn from
# Not codes such as 007, nor whole numbers too long to be exact.
NUMBER = re.compile(r"[-+<>≤≥~ ]*(?:(?:0|[1-9]\d{0,14})|(?P<fraction>\d*[.,]\d+))")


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
    if _varies_by_fractions(column):  # which settles most columns, however long
        return None
    present = column.dropna() if column.hasnans else column
    if present.empty:
        return "empty"
    # One value beside missing ones is a tick box, which does tell rows apart.
    if len(present) == len(column) and (present == present.iloc[0]).all():
        return "constant"
    if _kind(column) == "category":
        return _text_reason(present)
    return _number_reason(present) if _kind(column) == "number" else None


def _varies_by_fractions(column: pd.Series) -> bool:
    if column.dtype != np.float64:
        return False
    head = column.to_numpy()[:1000]
    fractions = head[head > np.floor(head)]
    return bool((fractions != fractions[:1]).any())


def _text_reason(labels: pd.Series) -> str | None:
    distinct = labels.nunique()
    is_unique = distinct == len(labels) >= MANY_LABELS / 2
    if _is_repeated_id(labels, distinct):
        return _repeated_id_reason(labels, distinct)
    if not (is_unique or distinct > max(MANY_LABELS, len(labels) / 2)):
        return None
    return f"{_kind_of_text(labels)}: {distinct:,} different values in {len(labels):,}"


def _kind_of_text(labels: pd.Series) -> str:
    """What a column of nearly unique texts is. Measurements with words among them are refused."""
    name, texts = str(labels.name), [str(label) for label in labels.head(1000)]
    numbers = [match for match in map(NUMBER.fullmatch, texts) if match]
    if len(texts) / 2 < len(numbers) < len(texts) and not IDENTIFIER_NAME.fullmatch(name):
        words = Counter(text for text in texts if not NUMBER.fullmatch(text))
        if len(words) > MANY_LABELS and not any(number["fraction"] for number in numbers):
            return "codes with and without letters"
        raise InputError(
            f"{name!r} is mostly numbers, but also holds "
            f"{listed(word for word, _ in words.most_common())}. Correct those cells, or name each "
            f"spelling of a missing value with --missing. --drop {name!r} leaves the column out."
        )
    has_spaces = sum(" " in text for text in texts) > len(texts) / 2
    return "free text" if has_spaces else "an identifier"


def _number_reason(numbers: pd.Series) -> str | None:
    name = str(numbers.name)
    if len(numbers) < 5 or MEASURE_NAME.fullmatch(name):
        return None
    is_named_id = IDENTIFIER_NAME.fullmatch(name)
    for part in (numbers.head(1000), numbers):  # the head settles most columns quickly
        if (part % 1 != 0).any() or not (is_named_id or part.is_unique):
            return None
    distinct = numbers.nunique()
    if distinct < len(numbers):
        is_id = _is_repeated_id(numbers, distinct)
        return _repeated_id_reason(numbers, distinct) if is_id else None
    if _counts_rows(numbers):
        return ROW_NUMBER
    return "an identifier: a different number in every row" if is_named_id else None


def _is_repeated_id(values: pd.Series, distinct: int) -> bool:
    """Whether the column names people or things, of which some have several rows."""
    name = str(values.name)
    if not (IDENTIFIER_NAME.fullmatch(name) and MANY_LABELS < distinct < len(values)):
        return False
    return name.casefold() == "id" or distinct * MAX_ROWS_PER_ID >= len(values)


def _repeated_id_reason(values: pd.Series, distinct: int) -> str:
    return (
        f"an identifier: {distinct:,} different values in {len(values):,}; if rows that share one "
        f"belong together, give --group {values.name!r}"
    )


def _counts_rows(numbers: pd.Series) -> bool:
    """Whether distinct whole numbers count this file's rows, or did before it was sorted."""
    positions = numbers.index if numbers.index.dtype.kind == "i" else pd.RangeIndex(len(numbers))
    offsets = numbers.to_numpy(np.float64) - positions.to_numpy()
    if np.ptp(offsets) == 0 and offsets[0] in (0, 1):
        return True
    # No measurement fills so narrow a range without one repeat.
    return len(numbers) >= 50 and numbers.min() >= 0 and numbers.max() <= 1.5 * positions.max()

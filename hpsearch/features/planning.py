"""Which columns a model can learn from, and as what."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.categories import MANY_LABELS
from hpsearch.features.kinds.numbers import ROW_NUMBER
from hpsearch.tables.names import IDENTIFIER_NAME, find_column

MAX_ROWS_PER_ID = 4  # with more, a column such as `store_id` has enough rows to learn from


@dataclass(frozen=True)
class ColumnPlan:
    used: dict[str, str]  # name → a key of `KINDS`
    dropped: dict[str, str]  # name → reason
    notes: tuple[str, ...] = ()


def plan_columns(
    frame: pd.DataFrame,
    keep: Collection[str] = (),
    categorical: Collection[str] = (),
    text: Collection[str] = (),
) -> ColumnPlan:
    """Plan the feature columns, from training rows whose index is their position in the file."""
    asked = {find_column(frame, name): "category" for name in categorical}
    for name in (find_column(frame, name) for name in text):
        if asked.setdefault(name, "text") != "text":
            raise InputError(f"{name!r} is in both --text and --categorical. Give it in one.")
    kept = {*asked, *(find_column(frame, name) for name in keep)}
    kinds = {name: asked.get(name) or _kind_of(frame[name]) for name in frame}
    reasons = {
        name: _reason_to_drop(frame[name], kinds[name]) for name in frame if name not in kept
    }
    dropped = {name: reason for name, reason in reasons.items() if reason}
    if len(dropped) == frame.shape[1]:
        # With nothing else to learn from, a column that counts up is the x of a curve.
        dropped = {name: reason for name, reason in dropped.items() if reason != ROW_NUMBER}
    used = {name: kind for name, kind in kinds.items() if name not in dropped}
    notes = (note for name, kind in used.items() for note in KINDS[kind].notes(frame[name]))
    return ColumnPlan(used, dropped, tuple(notes))


def _kind_of(column: pd.Series) -> str:
    return next(name for name, kind in KINDS.items() if kind.suits(column))


def _reason_to_drop(column: pd.Series, kind: str) -> str | None:
    if _varies_by_fractions(column):  # a quick answer for most columns of measurements
        return None
    present = column.dropna() if column.hasnans else column
    if present.empty:
        return "empty"
    # One value beside missing ones is a tick box, which does tell rows apart.
    if len(present) == len(column) and (present == present.iloc[0]).all():
        return "constant"
    return _repeated_id_reason(present) or KINDS[kind].reason_to_drop(present)


def _varies_by_fractions(column: pd.Series) -> bool:
    if column.dtype != np.float64:
        return False
    head = column.to_numpy()[:1000]
    fractions = head[head > np.floor(head)]
    return bool((fractions != fractions[:1]).any())


def _repeated_id_reason(values: pd.Series) -> str | None:
    """A reason, if the column names people or things, of which some have several rows."""
    name, dtype = str(values.name), values.dtype.kind
    if (
        not IDENTIFIER_NAME.fullmatch(name)
        or dtype in "Mm"
        or (dtype == "f" and (values % 1).any())
    ):
        return None
    distinct = values.nunique()
    has_few_rows_each = name.casefold() == "id" or distinct * MAX_ROWS_PER_ID >= len(values)
    if not (MANY_LABELS < distinct < len(values) and has_few_rows_each):
        return None
    return (
        f"an identifier: {distinct:,} different values in {len(values):,}; if rows that share one "
        f"belong together, give --group {name!r}"
    )

"""The rows of a table that can be learnt from or scored, with their checked targets and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.runs.data.roles import Roles
from hpsearch.tables import Table, label_meaning

MAX_CLASSES = 1000
MAX_MAGNITUDE = 1e30  # of a target or a weight: sums of them must fit in float32
# More distinct numbers than this are a quantity, unless they are whole and none is rare.
FEW_NUMBERS = 20


@dataclass(frozen=True)
class Labelled:
    X: pd.DataFrame  # indexed by the row's position in its file
    y: np.ndarray
    weights: np.ndarray
    units: np.ndarray | None = None  # rows of one unit stay on one side of every split

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Labelled":
        units = None if self.units is None else self.units[rows]
        return Labelled(self.X.iloc[rows], self.y[rows], self.weights[rows], units)


def labelled_rows(table: Table, roles: Roles, classifies: bool) -> Labelled:
    """Rows without a target are set aside."""
    has_target = table.frame[roles.targets].notna().all(axis=1)
    if not has_target.any():
        raise InputError(f"No row has a value for {roles.targets[0]!r}. Name another --target.")
    frame = table.frame if has_target.all() else table.frame[has_target]
    if classifies:
        y = _labels(frame[roles.targets[0]], table)
    else:
        columns = [_numbers(frame[name], table, "regress") for name in roles.targets]
        y = columns[0] if len(columns) == 1 else np.column_stack(columns)
    weights = _weights(frame[roles.weight], table) if roles.weight else np.ones(len(frame))
    return Labelled(frame.drop(columns=roles.targets), y, weights)


def check_classes(y: np.ndarray, column: pd.Series) -> None:
    counts, name = pd.Series(y).value_counts(), column.name
    if len(counts) < 2:
        raise InputError(
            f"Every row has {name!r} = {shown(y[0])}, and classify needs two classes or more. "
            "Name another --target."
        )
    is_whole = y.dtype.kind in "iu"
    is_quantity = column.dtype.kind in "iufMm" and (not is_whole or counts.min() < 2)
    if len(counts) > FEW_NUMBERS and is_quantity:
        raise InputError(
            f"{name!r} looks continuous, with {len(counts):,} different values. Use regress, or "
            "name a column of classes with --target."
        )
    if len(counts) > max(FEW_NUMBERS, len(y) / 2):
        raise InputError(
            f"{name!r} has {len(counts):,} different values in {len(y):,} rows, so they are no "
            "classes. Name another --target."
        )
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"{name!r} has {len(counts):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Name another --target, or merge classes."
        )


def shown(label: Any) -> str:
    return repr(label.item() if isinstance(label, np.generic) else label)


def spelt_as(labels: np.ndarray, known: np.ndarray, source: str) -> np.ndarray:
    """A test file's labels as training has them: its `Yes.` may be their `yes`, its 1 their 1.0."""
    classes, (codes, distinct) = pd.unique(known), pd.factorize(labels)
    exact = {str(label): label for label in classes}
    loose = {label_meaning(text): label for text, label in exact.items()}
    found = [exact.get(str(each), loose.get(label_meaning(str(each)))) for each in distinct]
    new = [label for label, match in zip(distinct, found, strict=True) if match is None]
    if len(new) == len(distinct) or (new and known.dtype not in (labels.dtype, object)):
        raise InputError(
            f"{source} has the class {shown(new[0])}, where the training file's are like "
            f"{shown(classes[0])}. Spell them the same in both."
        )
    own = distinct.astype(str).tolist() if known.dtype == object else distinct
    spelt = [label if match is None else match for label, match in zip(own, found, strict=True)]
    return np.array(spelt, known.dtype)[codes]


def set_aside_note(table: Table, targets: list[str]) -> list[str]:
    """Names what was taken for a gap in a target, since NA can also be North America."""
    gaps = (table.written(name)[table.frame[name].isna()] for name in targets)
    words = sorted({word.strip() for column in gaps for word in column.unique()} - {""})
    return [
        f"Took {', '.join(map(repr, words))} in the target of {table.places.source} for a gap. "
        "If it is a real value, spell it another way."
    ] * bool(set(words) - set(table.formats["missing"]))


def _labels(column: pd.Series, table: Table) -> np.ndarray:
    (form,) = (form for form in table.formats["columns"] if form["name"] == column.name)
    if form["kind"] in ("date", "time") or "unit" in form:  # 9:00 and 5% come back as written
        return table.written(form["name"])[column.index].str.strip().to_numpy(object)
    if column.dtype.kind in "iuf" and ((column % 1 == 0) & (column.abs() < 2**63)).all():
        return column.to_numpy(np.int64)  # a gap elsewhere made the column float
    text = column.astype("str")  # fractions too, which scikit-learn would take for a quantity
    if text.isin(["True", "False"]).all():
        return (text == "True").to_numpy(bool)
    return text.to_numpy(object)


def _numbers(column: pd.Series, table: Table, needed_by: str) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return _within_limit(column, table).to_numpy(np.float64)
    written = table.written(str(column.name))[column.index]
    row = pd.to_numeric(written, errors="coerce").isna().idxmax()
    what = {"M": "a date", "m": "a time"}.get(column.dtype.kind, "text")
    remedy = "Use classify, or name another --target." if needed_by == "regress" else ""
    raise InputError(
        f"{table.where(int(row), str(column.name))}: {written[row]!r} is {what}, and "
        f"{needed_by} needs numbers. {remedy}".strip()
    )


def _within_limit(column: pd.Series, table: Table) -> pd.Series:
    if (is_past := column.abs() > MAX_MAGNITUDE).any():
        row = is_past.idxmax()
        raise InputError(
            f"{table.where(int(row), str(column.name))}: {column[row]:g} is past the limit of "
            f"±{MAX_MAGNITUDE:g}. Use a larger unit, or give --missing if it marks a gap."
        )
    return column


def _weights(column: pd.Series, table: Table) -> np.ndarray:
    weights = _numbers(column, table, "--weight")
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        raise InputError(
            f"{table.where(column.index[bad[0]], str(column.name))}: the weight is "
            f"{weights[bad[0]]}. Every row needs a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"Every weight in {column.name!r} is 0. Give --weight another column.")
    return weights

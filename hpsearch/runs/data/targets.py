"""Reading and checking the columns of targets and weights."""

from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError, did_you_mean
from hpsearch.tables import Table, label_meaning, listed
from hpsearch.wording import abridged

MAX_CLASSES = 1000
MAX_MAGNITUDE = 1e30  # of a target or a weight: sums of them must fit in float32
# More distinct numbers than this are a quantity, unless they are whole and none is rare.
FEW_NUMBERS = 20
# A target is an outlier this many times farther from the median than all but the farthest few.
OUTLIER_FACTOR = 20
MAX_OUTLIERS_NAMED = 3
AFFIRMATIVES = (1.0, "yes", "positive", "pos", "ja", "oui", "sí", "sim")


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


def positive_class(classes: np.ndarray, y: np.ndarray, given: Any = None) -> Any:
    """Of two classes: the one given; or the one that affirms, as yes does; or the rarer in `y`."""
    labels = classes.tolist()
    if len(labels) != 2:
        if given is not None:
            raise InputError(
                f"--positive needs two classes, and there are {len(labels)}. Leave it out."
            )
        return None
    meanings = [label_meaning(str(label)) for label in labels]
    if given is not None:
        if str(given) in (spellings := [str(label) for label in labels]):
            return labels[spellings.index(str(given))]
        if (meaning := label_meaning(str(given))) in meanings:
            return labels[meanings.index(meaning)]
        raise InputError(
            f"--positive is {given!r}, and the classes are {listed(labels)}."
            f"{did_you_mean(given, labels) or ' Name one of them.'}"
        )
    lowered = [str(label).casefold() for label in labels]
    for no, yes in ("ny", "ft"):
        if set(lowered) == {no, yes}:
            return labels[lowered.index(yes)]
    affirms = [label_meaning(text) in AFFIRMATIVES for text in lowered]
    if sum(affirms) == 1:
        return labels[affirms.index(True)]
    return labels[0] if np.mean(y == labels[0]) < np.mean(y == labels[1]) else labels[1]


def outlier_warning(table: Table, target: str) -> str | None:
    """Names the rows whose target lies so far out that they would decide a squared error."""
    values = table.frame[target].dropna().astype(np.float64)
    distances = (values - values.median()).abs()
    distances = distances[distances > 0].sort_values(ascending=False, kind="stable")
    n_suspects = max(MAX_OUTLIERS_NAMED, len(distances) // 100)
    if len(distances) < 4 * n_suspects:
        return None
    rows = distances.index[distances > OUTLIER_FACTOR * distances.iloc[n_suspects]]
    if rows.empty:
        return None
    named = [f"{table.where(row, target)} is {values[row]:.6g}" for row in rows]
    rest = values.drop(rows)
    return (
        f"{abridged(named, '; ', MAX_OUTLIERS_NAMED)}, where the other targets run from "
        f"{rest.min():.6g} to {rest.max():.6g}. Such a value outweighs them all in training and in "
        "the scores. If it is a mistake, correct it, or give --missing with it."
    )


def missing_target_notes(table: Table, targets: list[str]) -> list[str]:
    """Names the words taken for a missing target, since NA can also be North America."""
    missing = (table.written(name)[table.frame[name].isna()] for name in targets)
    words = sorted({word.strip() for column in missing for word in column.unique()} - {""})
    if set(words) <= set(table.formats["missing"]):
        return []
    note = f"Took {listed(words)} in the target of {table.places.source} for a missing value."
    if table.frame[targets[0]].dtype.kind not in "iuf":
        note += " If it is a class, name the target in --categorical."
    return [note]


def read_labels(column: pd.Series, table: Table) -> np.ndarray:
    (form,) = (form for form in table.formats["columns"] if form["name"] == column.name)
    if form["kind"] in ("date", "time") or "unit" in form:  # 9:00 and 5% come back as written
        return table.written(form["name"])[column.index].str.strip().to_numpy(object)
    if column.dtype.kind in "iuf" and ((column % 1 == 0) & (column.abs() < 2**63)).all():
        return column.to_numpy(np.int64)  # a missing value elsewhere made the column float
    text = column.astype(str)  # fractions too, which scikit-learn would take for a quantity
    if text.isin(["True", "False"]).all():
        return (text == "True").to_numpy(bool)
    return text.to_numpy(object)


def read_numbers(column: pd.Series, table: Table, needed_by: str, remedy: str = "") -> np.ndarray:
    if column.dtype.kind in "iuf":
        return _within_limit(column, table).to_numpy(np.float64)
    written = table.written(str(column.name))[column.index]
    row = pd.to_numeric(written, errors="coerce").isna().idxmax()
    what = {"M": "a date", "m": "a time"}.get(column.dtype.kind, "text")
    raise InputError(
        f"{table.where(int(row), str(column.name))}: {written[row]!r} is {what}, and "
        f"{needed_by} needs numbers. {remedy}".strip()
    )


def _within_limit(column: pd.Series, table: Table) -> pd.Series:
    if (is_past := column.abs() > MAX_MAGNITUDE).any():
        row = is_past.idxmax()
        raise InputError(
            f"{table.where(int(row), str(column.name))}: {column[row]:g} is past the limit of "
            f"±{MAX_MAGNITUDE:g}. Use a larger unit, or give --missing if it means missing."
        )
    return column


def read_weights(column: pd.Series, table: Table) -> np.ndarray:
    weights = read_numbers(column, table, "--weight")
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        raise InputError(
            f"{table.where(column.index[bad[0]], str(column.name))}: the weight is "
            f"{weights[bad[0]]}. Every row needs a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"Every weight in {column.name!r} is 0. Give --weight another column.")
    return weights

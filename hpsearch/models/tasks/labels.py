"""Reading a column of classes, and finding the positive one."""

from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError, did_you_mean
from hpsearch.tables import Table, label_meaning, listed

MAX_CLASSES = 1000
# More distinct numbers than this are a quantity, unless they are whole and none is rare.
FEW_NUMBERS = 20
AFFIRMATIVES = (1.0, "yes", "positive", "pos", "ja", "oui", "sí", "sim")


def read_labels(column: pd.Series, table: Table) -> np.ndarray:
    (form,) = (form for form in table.formats["columns"] if form["name"] == column.name)
    is_string = form.get("is_string", False)
    is_number = form["kind"] == "number" and not (is_string or "unit" in form)
    if form["kind"] != "text" and not is_number:  # 9:00 and 5% come back as written
        return table.written(form["name"])[column.index].str.strip().to_numpy(object)
    if column.dtype.kind in "iuf" and ((column % 1 == 0) & (column.abs() < 2**63)).all():
        return column.to_numpy(np.int64)  # a missing value elsewhere made the column float
    text = column.astype(str)  # fractions too, which scikit-learn would take for a quantity
    if text.isin(["True", "False"]).all() and not is_string:
        return (text == "True").to_numpy(bool)
    codes, labels = pd.factorize(text, use_na_sentinel=False)
    return labels.to_numpy(object)[codes]  # the rows share one string for each class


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


def find_positive_class(classes: np.ndarray, y: np.ndarray, given: Any = None) -> Any:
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

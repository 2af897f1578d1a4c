"""Matching the names and labels that people type to the ones that a table has."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

import pandas as pd

from hpsearch.errors import InputError, did_you_mean
from hpsearch.wording import MAX_LISTED, abridged

IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|guid|key)|id[\W_].*|index|idx|row.?(names?|num(ber)?)?|nr|no\.?|#"
    r"|(account|client|cust|customer|employee|member|patient|student|subject|user)"
    r"[\W_]?(id|no|nr|number)"
    r"|unnamed: \d+)|.*[a-z](Id|ID)"
)
TRUTHS = {"true": 1.0, "false": 0.0}


def tidy(text: str) -> str:
    """The text as it looks: one form for accents, single plain spaces, none at the ends."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text).strip("\0\ufeff\u200b")
    return " ".join(text.split())


def name_key(name: Hashable) -> str:
    return tidy(str(name)).casefold()


def label_key(label: str) -> str:
    """The label without its case and final full stop. Short ones, as Aa and aa, stay apart."""
    key = unicodedata.normalize("NFKC", label).casefold().replace("’", "'").removesuffix(".")
    return key if len(key) > 2 or key in ("no", "ok") else label


def label_meaning(text: str) -> str | float:
    """A key that other programs' spellings share: 007, 7 and 7.0 are one, as are TRUE and 1."""
    folded = label_key(text).removesuffix(" 00:00:00")  # pandas gives a date its midnight
    if folded.isalpha():
        return TRUTHS.get(folded, folded)
    try:
        return float(folded.replace(",", ".")) if len(folded) < 16 else folded
    except ValueError:
        return folded


def positional_name(position: int) -> str:
    return f"column_{position + 1}"


def match_names(wanted: Iterable[str], present: Sequence[Hashable]) -> dict[str, list[int]]:
    """Where each wanted name stands. An exact match wins, so that `T` and `t` can both exist."""
    wanted = list(wanted)
    taken = set(wanted)
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(present):
        spelling = name if name in taken else tidy(str(name))
        if spelling in taken:
            exact.setdefault(str(spelling), []).append(position)
        else:
            loose.setdefault(name_key(name), []).append(position)
    return {name: exact.get(name) or loose.get(name_key(name), []) for name in wanted}


def find_column(frame: pd.DataFrame, name: str, advice: str = "") -> str:
    """The table's own spelling of `name`, whatever its letter case and surrounding spaces."""
    present = list(frame.columns)
    spelling = name if name in present else tidy(name)
    found = match_names([spelling], present)[spelling]
    if len(found) > 1:
        rivals = listed(present[position] for position in found)
        raise InputError(f"{name!r} could be any of the columns {rivals}. Give its exact name.")
    if not found:
        hint = did_you_mean(name, present) or f" The columns are {listed(present)}."
        raise InputError(f"There is no column {name!r}.{hint}{advice}")
    return present[found[0]]


def absent_columns(subject: str, absent: Sequence[str], spare: Sequence[Hashable]) -> InputError:
    """The error for a table that lacks columns which a model needs."""
    hint = did_you_mean(absent[0], spare).replace("Did you mean", "Is it misspelt as")
    noun = "column" if len(absent) == 1 else "columns"
    return InputError(f"{subject} lacks the {noun} {listed(absent)}, which the model needs.{hint}")


def listed(names: Iterable[Hashable], most: int = MAX_LISTED) -> str:
    return abridged([repr(name) for name in names], limit=most)

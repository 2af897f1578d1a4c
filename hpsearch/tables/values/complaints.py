"""What to tell a user about a cell that cannot be read, and the remedy."""

import re

from hpsearch.tables.options import Kind
from hpsearch.tables.values.numbers import INFINITY

NOUNS = {"number": "number", "date": "date", "time": "time of day"}
SERIAL_DATE = re.compile(r"[1-7]\d{4}(\.\d+)?")


def infinite(word: str) -> str:
    return f"{word!r} is infinite. Correct it, or give --missing={word} to treat it as a gap."


def stray(word: str, kind: Kind, column: str, is_trained: bool) -> str:
    if re.fullmatch(INFINITY, word):
        return infinite(word)
    if kind == "date" and SERIAL_DATE.fullmatch(word):
        return f"{word!r} looks like a spreadsheet's number for a date. Format the column as dates."
    remedy = f"Correct it, or give --missing {word!r} if it marks a gap"
    if is_trained:
        return f"{word!r} is not a {NOUNS[kind]}, as this column was in training. {remedy}."
    return (
        f"{word!r} is not a {NOUNS[kind]} like the rest of the column. {remedy}, "
        f"--categorical {column!r} if the column holds labels, or --drop {column!r}."
    )


def ambiguous(example: str, kind: Kind) -> str:
    if kind == "date":
        return f"{example!r} could be day first or month first. Give --date-order dmy or mdy."
    return f"{example!r} could have a decimal mark or a thousands mark. Give --decimal '.' or ','."


def other_unit(example: str, trained: str) -> str:
    return (
        f"{example!r} is not written as in training, where the numbers had "
        f"{repr(trained) if trained else 'no unit'}. Write them the same way."
    )

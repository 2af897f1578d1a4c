"""The ways in which people write that a value is missing."""

from collections.abc import Iterable
from contextlib import suppress

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")

# In any column, as spelt here: "Na" is sodium and "Nan" a name.
MISSING_SPELLINGS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", *SPREADSHEET_ERRORS}
)

# Among numbers and dates, in any letter case. Among text, "None" and "-" are labels.
MISSING_AMONG_VALUES = frozenset(
    {spelling.lower() for spelling in MISSING_SPELLINGS}
    | {"none", "nil", "missing", "n.a.", "n.a", "nat", "-nan", "#na", "(blank)"}
    | {"-", "--", "---", "–", "—", ".", "..", "..."}
)

# A laboratory's words for an amount too small to measure. "ND" can also mean "no data".
NOT_DETECTED = frozenset(
    {"nd", "n.d.", "n.d", "not detected", "bdl", "bql", "blq", "<dl", "<lod", "<loq", "<lloq"}
)


def missing_codes(spellings: Iterable[str]) -> list[float]:
    """The numbers among the user's spellings, so that -200 also stands for -200.0."""
    codes = []
    for spelling in spellings:
        with suppress(ValueError):
            codes.append(float(spelling.replace(",", ".")))
    return codes

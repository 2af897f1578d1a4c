"""What a user can say about a file, and what a training run remembers of one."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NotRequired, Self, TypedDict

import pandas as pd

from hpsearch.errors import InputError

DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "space": " ",
}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name. None leaves it to the reader."""

    sheet: str | int | None = None  # a name, or a position from 1
    missing: tuple[str, ...] = ()
    delimiter: str | None = None  # a character, or comma, semicolon, tab, bar, space
    header: bool | None = None
    header_row: int | None = None  # the line or row of the names, from 1
    keep_totals: bool | None = None
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    clock: str | None = None  # "h:mm" or "m:ss"
    encoding: str | None = None

    def __post_init__(self) -> None:
        _check_choice("--decimal", self.decimal, (".", ","))
        _check_choice("--date-order", self.date_order, ("dmy", "mdy"))
        _check_choice("--clock", self.clock, ("h:mm", "m:ss"))
        if (row := self.header_row) is not None and not (isinstance(row, int) and row > 0):
            raise InputError(f"--header-row is {row!r}. Give a line's number, counted from 1.")
        if self.header_row and self.header is False:
            raise InputError("--header-row names a header, and --no-header denies one. Give one.")
        mark = self.separator
        if mark is not None and not (len(mark) == 1 and mark.isascii() and mark not in '"\r\n'):
            raise InputError(
                f"--delimiter is {self.delimiter!r}. Give one ASCII character, or one of "
                "comma, semicolon, tab, bar, space."
            )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From the keywords of a Python call."""
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in keywords if name not in known]:
            raise InputError(
                f"There is no keyword {unknown[0]!r}. Those for reading a file are "
                f"{', '.join(known)}."
            )
        return cls(**{**keywords, "missing": as_strings(keywords.get("missing", ()))})

    @property
    def separator(self) -> str | None:
        return DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)


def as_strings(given: Any) -> tuple[str, ...]:
    """One value or several, as strings."""
    return tuple(map(str, given if pd.api.types.is_list_like(given) else [given]))


def _check_choice(flag: str, value: str | None, choices: tuple[str, str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} is {value!r}. Give {choices[0]!r} or {choices[1]!r}.")


Kind = Literal["number", "date", "time", "text"]


class Notation(TypedDict, total=False):
    """How the values of a column are written."""

    style: str  # a number's decimal mark, a date's order, or what a clock's two fields are
    unit: str  # what stands before and after each number: "%", "$", "kg"
    scale: float  # for percentages: 0.01 if the model takes 5% as 0.05, and 1 if as 5
    magnitudes: dict[str, float]  # the factor of each way to write the unit: "$K" → 1000
    first_year: int  # of the hundred that two-digit years mean
    year_first: bool  # 24/01/31 is in 2024
    zone: str  # of dates: a name or an offset, NO_ZONE or MANY_ZONES. If absent, UTC is assumed
    missing: list[str]  # words that stood among the dates
    is_string: bool  # a target that a DataFrame stored as text: its classes are "1", not 1
    as_written: bool  # words such as NA are labels
    respelt: dict[str, str]  # labels that were read as another: "YES" → "yes"


class ColumnFormat(Notation):
    name: str
    kind: Kind


class Formats(TypedDict):
    """How a file was read. It is saved with every model, so it stays plain data."""

    header: bool
    missing: list[str]
    columns: list[ColumnFormat]
    encoding: NotRequired[str]  # if the user gave one
    fill_merged: NotRequired[bool]  # False leaves a merged range's other cells empty
    total_labels: NotRequired[list[str]]  # if given, only last rows with these labels are totals
    samples: NotRequired[list[str]]  # names and labels beyond ASCII, which tell a file's code page


# The key in `DataFrame.attrs` under which `read_table` names its columns of percentages.
FRACTIONS = "hpsearch_fractions"
# The one that names those which were read from text such as 5% for a model that takes it as 5.
UNSCALED = "hpsearch_unscaled"


def is_unscaled(form: Notation) -> bool:
    """Whether a model takes 5% as 5, and not as 0.05."""
    return form.get("scale") == 1


def has_known_scale(column: pd.Series) -> bool:
    """Whether a column of percentages is text, or was read from text such as 5%."""
    marked = [*column.attrs.get(FRACTIONS, ()), *column.attrs.get(UNSCALED, ())]
    return column.dtype.kind not in "iuf" or column.name in marked


def on_trained_scale(column: pd.Series, form: ColumnFormat | None) -> pd.Series:
    """A column of numbers from `read_table`, with percentages as the model learnt them."""
    is_fraction = column.name in column.attrs.get(FRACTIONS, ())
    return column * 100 if is_fraction and form and is_unscaled(form) else column

"""What a user can say about a file, and what a training run remembers of one."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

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
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    encoding: str | None = None

    def __post_init__(self) -> None:
        _check_choice("--decimal", self.decimal, (".", ","))
        _check_choice("--date-order", self.date_order, ("dmy", "mdy"))
        mark = self.separator
        if mark is not None and not (len(mark) == 1 and mark.isascii() and mark not in '"\r\n'):
            raise InputError(
                f"--delimiter is {self.delimiter!r}. Give one ASCII character, or one of "
                "comma, semicolon, tab, bar, space."
            )

    @property
    def separator(self) -> str | None:
        return DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)


def _check_choice(flag: str, value: str | None, choices: tuple[str, str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} is {value!r}. Give {choices[0]!r} or {choices[1]!r}.")


Kind = Literal["number", "date", "time", "text"]


class ColumnFormat(TypedDict):
    name: str
    kind: Kind
    style: NotRequired[str]  # a number's decimal mark, or a date's order
    unit: NotRequired[str]  # what stood beside each number: "%", "$", "kg"
    scale: NotRequired[float]  # multiplies the written number: 0.01 for "%", and 1 if absent
    first_year: NotRequired[int]  # of the hundred that two-digit years mean; 1969 if absent
    year_first: NotRequired[bool]  # 24/01/31 is in 2024
    as_written: NotRequired[bool]  # words such as NA are labels
    respelt: NotRequired[dict[str, str]]  # labels that were read as another: "YES" → "yes"


class Formats(TypedDict):
    """How a file was read. It is saved with every model, so it stays plain data."""

    header: bool
    missing: list[str]
    columns: list[ColumnFormat]
    encoding: NotRequired[str]  # if the user gave one
    # Not saved, but added to read a later file:
    samples: NotRequired[list[str]]  # names and labels beyond ASCII, which tell a file's code page
    fill_merged: NotRequired[bool]  # False to repeat a run of format version 1


# The key in `DataFrame.attrs` under which `read_table` names its columns of percentages.
FRACTIONS = "hpsearch_fractions"
# The one that names those which were read from text such as 5% for a model that takes it as 5.
UNSCALED = "hpsearch_unscaled"


def is_unscaled(form: ColumnFormat) -> bool:
    """Whether a model takes 5% as 5, as those of format version 1 do, and not as 0.05."""
    return form.get("unit") == "%" and "scale" not in form


def has_known_scale(column: pd.Series) -> bool:
    """Whether a column of percentages is text, or was read from text such as 5%."""
    marked = [*column.attrs.get(FRACTIONS, ()), *column.attrs.get(UNSCALED, ())]
    return column.dtype.kind not in "iuf" or column.name in marked


def on_trained_scale(column: pd.Series, form: ColumnFormat | None) -> pd.Series:
    """A column of numbers from `read_table`, with percentages as the model learnt them."""
    is_fraction = column.name in column.attrs.get(FRACTIONS, ())
    return column * 100 if is_fraction and form and is_unscaled(form) else column

"""A file, in whatever form it was saved, as a DataFrame."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.formats.cells import Cells, Request
from hpsearch.tables.formats.delimited import read_delimited
from hpsearch.tables.formats.headers import own_names, trained_names
from hpsearch.tables.formats.parquet import read_parquet
from hpsearch.tables.formats.unpacking import OLD_EXCEL, ZIP, unpack
from hpsearch.tables.formats.workbooks import read_workbook
from hpsearch.tables.names import find_column
from hpsearch.tables.options import ColumnFormat, Formats, ReadOptions
from hpsearch.tables.values.parsing import Parser

LAST_COLUMN = (-1,)  # as `targets`, when no target is named
DATE_NAME = re.compile(r"(?i)date|datum|day$|when|timestamp")
SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050, as spreadsheets count


@dataclass(frozen=True)
class Places:
    """Where the rows of a table stand in its file."""

    source: str
    noun: str
    lines: Sequence[int] | np.ndarray

    def where(self, row: int, column: str) -> str:
        return f"{self.source}, {self.noun} {self.lines[row]}, column {column!r}"


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # a row for each data row of the file
    notes: list[str]  # what the reader decided, for the user to see
    formats: Formats
    places: Places = field(repr=False)
    cells: pd.DataFrame = field(repr=False)  # before parsing

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str, missing: tuple[str, ...] = ()) -> "Table":
        """A table that came from no file, such as a named data set."""
        columns = [column.reset_index(drop=True) for _, column in frame.items()]
        cells = Cells(name, list(frame.columns), columns, range(1, len(frame) + 1), "row")
        return _parse(cells, own_names(cells), Request(ReadOptions(missing=missing)), None)

    def where(self, row: int, column: str) -> str:
        """The file, line and column of a cell, for a message."""
        return self.places.where(row, column)

    def find_column(self, name: str) -> str:
        """The table's own spelling of `name`. If another sheet has it, the error names that."""
        return find_column(self.frame, name)

    def written(self, column: str) -> pd.Series:
        """A column's text as the file has it."""
        return as_text(self.cells[find_column(self.cells, column)]).fillna("")


def load_table(
    path: str | PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    like: Formats | None = None,
    *,
    text: Collection[str] = (),
    needed: Collection[str] | None = None,
    targets: Collection[str | int] = (),
) -> Table:
    """Read delimited text, a workbook or Parquet.

    The columns named in `text` stay text, so nothing in them is an error. With `like`, the formats
    of a training run, columns get its names and kinds, and its readings of what is ambiguous. Then
    the `needed` columns must be there and the others stay text; a file without a header may leave
    out the `targets`: names, or `LAST_COLUMN`. A target that cannot be read gets its own advice.
    """
    if like:
        options = replace(
            options, missing=tuple(dict.fromkeys([*like["missing"], *options.missing]))
        )
    request = Request(options, like, tuple(text))
    cells = _read_cells(Path(path).expanduser(), request)
    if not len(cells.lines):
        raise InputError(f"{cells.source} has no rows of data.")
    named = [target for target in targets if isinstance(target, str)]
    columns = trained_names(cells, like, needed or (), named) if like else own_names(cells)
    return _parse(cells, columns, request, needed)


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a table as the command line does: delimited text, a workbook or Parquet.

    The options are `sheet`, `missing`, `delimiter`, `header`, `decimal`, `date_order` and
    `encoding`, and `categorical` for the columns that stay text.
    """
    missing, text = (_strings(options.pop(name, ())) for name in ("missing", "categorical"))
    return load_table(path, ReadOptions(missing=missing, **options), text=text).frame


def as_text(column: pd.Series) -> pd.Series:
    """Stored numbers as a spreadsheet shows them: 7, not 7.0."""
    text = column.astype("str")
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def _strings(given: Any) -> tuple[str, ...]:
    return tuple(map(str, [given] if np.isscalar(given) else given))


def _read_cells(path: Path, request: Request) -> Cells:
    data = unpack(path)
    if data.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data, path, request)
    if request.options.sheet is not None and not request.like:
        raise InputError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if data.startswith(b"PAR1") and b"\0" in data[-8:]:
        return read_parquet(data, path)
    return read_delimited(data, path, request)


def _parse(
    cells: Cells, columns: dict[str, pd.Series], request: Request, needed: Collection[str] | None
) -> Table:
    raw = pd.DataFrame(columns, copy=False)
    known = _known_formats(raw, request, needed)
    columns |= {name: as_text(raw[name]) for name in known if known[name]["kind"] == "text"}
    places = Places(cells.source, cells.line_noun, cells.lines)
    parser = Parser(request.options, places.where, known, cells.delimiter, cells.has_points)
    frame = pd.DataFrame(parser.parse(columns), copy=False)
    formats: Formats = {
        "header": cells.header is not None,
        "missing": list(request.options.missing),
        "columns": [parser.formats[name] for name in columns],
    }
    notes = cells.notes + parser.notes + ([] if request.like else serial_date_notes(frame))
    return Table(frame, notes, formats, places, raw)


def _known_formats(
    raw: pd.DataFrame, request: Request, needed: Collection[str] | None
) -> dict[str, ColumnFormat]:
    if request.like is None:
        text = [find_column(raw, name) for name in request.text]
        return {name: {"name": name, "kind": "text"} for name in text}
    trained = {form["name"]: form for form in request.like["columns"]}
    parsed = set(trained if needed is None else needed) - set(request.text)
    return {
        name: trained[name] if name in parsed else {"name": name, "kind": "text"} for name in raw
    }


def serial_date_notes(frame: pd.DataFrame) -> list[str]:
    return [
        f"Read {name!r} as numbers, though they look like a spreadsheet's numbers for dates. "
        "Format the column as dates to learn from weekdays and seasons."
        for name in filter(DATE_NAME.search, frame.columns)
        if frame[name].dtype.kind in "if"
        and SERIAL_DAYS[0] <= frame[name].min() <= frame[name].max() <= SERIAL_DAYS[1]
    ]

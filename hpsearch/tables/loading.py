"""A file, in whatever form it was saved, as a DataFrame."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.formats import read_cells
from hpsearch.tables.formats.cells import Cells, Hints
from hpsearch.tables.formats.headers import own_names, trained_names
from hpsearch.tables.names import find_column
from hpsearch.tables.options import FRACTIONS, UNSCALED, Formats, ReadOptions, is_unscaled
from hpsearch.tables.values.parsing import Parser, refusal
from hpsearch.tables.values.recognition import as_text

LAST_COLUMN = (-1,)  # as `targets`, when no target is named


@dataclass(frozen=True)
class Places:
    """Where the rows of a table stand in its file."""

    source: str
    noun: str
    lines: Sequence[int] | np.ndarray
    sheet_hint: Callable[[str], str] | None

    def where(self, row: int, column: str) -> str:
        return f"{self.source}, {self.noun} {self.lines[row]}, column {column!r}"


@dataclass(frozen=True)
class Table:
    """A loaded table: its typed columns, and how they were read."""

    frame: pd.DataFrame  # a row for each data row of the file
    notes: list[str]  # what the reader decided, for the user to see
    formats: Formats
    places: Places = field(repr=False)
    cells: pd.DataFrame = field(repr=False)  # before parsing

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        name: str,
        missing: tuple[str, ...] = (),
        like: Formats | None = None,
        *,
        text: Collection[str] = (),
        needed: Collection[str] | None = None,
        targets: Collection[str | int] = (),
    ) -> "Table":
        """A DataFrame, parsed as `load_table` parses a file. `name` stands for it in messages."""
        columns = [column.reset_index(drop=True) for _, column in frame.items()]
        cells = Cells(name, list(map(str, frame.columns)), columns, range(1, len(frame) + 1), "row")
        return _parse(cells, Hints(ReadOptions(missing=missing), like, text), needed, targets)

    def where(self, row: int, column: str) -> str:
        """The file, line and column of a cell, for a message."""
        return self.places.where(row, column)

    def find_column(self, name: str) -> str:
        """The table's own spelling of `name`. If another sheet has it, the error names that."""
        return find_column(self.frame, name, self.places.sheet_hint)

    def written(self, column: str) -> pd.Series:
        """A column's text as the file has it."""
        return as_text(self.cells[self.find_column(column)]).fillna("")


def load_table(
    path: str | PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    like: Formats | None = None,
    *,
    text: Collection[str] = (),
    needed: Collection[str] | None = None,
    targets: Collection[str | int] = (),
) -> Table:
    """Read delimited text, a workbook or Parquet. An error lists all of the file's problems.

    Parameters
    ----------
    path : path
    options : ReadOptions
    like : Formats, optional
        The formats of training. Columns then get its names and kinds, and its readings of what
        is ambiguous.
    text : collection of str
        Columns that stay text as written, so that nothing in them is an error.
    needed : collection of str, optional
        With `like`, the columns that must be there. The others stay text, and a row of bare
        delimiters counts as a row.
    targets : collection of str, or LAST_COLUMN
        The columns to predict, which may not hold bounds such as `<1`. With `like`, a file
        without a header may leave them out.
    """
    hints = Hints(options, like, text, keep_empty=needed is not None)
    return _parse(read_cells(Path(path).expanduser(), hints), hints, needed, targets)


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a table as the command line does: delimited text, a workbook or Parquet.

    Parameters
    ----------
    path : path
    **options
        `sheet`, `missing`, `delimiter`, `header`, `decimal`, `date_order` and `encoding`, as the
        flags of those names; and `categorical`, the columns that stay text.

    Returns
    -------
    DataFrame
        Columns of numbers, dates, times of day and text.

    Examples
    --------
    >>> read_table("data/penguins.csv", missing=["unknown"]).shape
    (344, 8)
    """
    missing, text = (_strings(options.pop(name, ())) for name in ("missing", "categorical"))
    table = load_table(path, ReadOptions(missing=missing, **options), text=text)
    if fractions := [form["name"] for form in table.formats["columns"] if "scale" in form]:
        table.frame.attrs[FRACTIONS] = fractions
    return table.frame


def _strings(given: Any) -> tuple[str, ...]:
    return tuple(map(str, [given] if np.isscalar(given) else given))


def _parse(
    cells: Cells,
    hints: Hints,
    needed: Collection[str] | None,
    targets: Collection[str | int],
) -> Table:
    options, like, text = hints.options, hints.like, hints.text
    if not len(cells.lines):
        raise refusal(cells.problems or [f"{cells.source} has no rows of data."])
    if like:
        options = replace(
            options, missing=tuple(dict.fromkeys([*like["missing"], *options.missing]))
        )
        named = [target for target in targets if isinstance(target, str)]
        columns = trained_names(cells, like, needed or (), named)
    else:
        columns = own_names(cells)
    raw = pd.DataFrame(columns, copy=False)
    places = Places(cells.source, cells.line_noun, cells.lines, cells.sheet_hint)
    known = {
        form["name"]: form
        for form in (like["columns"] if like else ())
        if form["name"] not in text and (needed is None or form["name"] in needed)
    }
    unscaled = [name for name in columns if name in known and is_unscaled(known[name])]
    if like:
        text = [name for name in columns if name not in known]
        # A stored number may be 5 or 0.05 for 5%. As text without its sign, it is refused.
        columns |= {name: as_text(columns[name]) for name in unscaled}
    else:
        text, targets = _find_all(raw, text, cells), _find_all(raw, targets, cells)
    parser = Parser(
        options,
        places.where,
        known,
        kinds=dict.fromkeys(text, "text"),
        targets=list(map(str, targets)),
        delimiter=cells.delimiter,
        has_points=cells.has_points,
        problems=cells.problems,
    )
    frame = pd.DataFrame(parser.parse(columns), copy=False)
    if unscaled:
        frame.attrs[UNSCALED] = unscaled
    formats: Formats = {
        "header": cells.header is not None,
        "missing": list(options.missing),
        "columns": [parser.formats[name] for name in columns],
    }
    if options.encoding:
        formats["encoding"] = options.encoding
    return Table(frame, cells.notes + parser.notes, formats, places, raw)


def _find_all(raw: pd.DataFrame, wanted: Collection[str | int], cells: Cells) -> list[str]:
    """The columns of these names or positions. Those that are absent join the problems."""
    found = []
    for name in wanted:
        try:
            is_position = isinstance(name, int)
            found.append(
                raw.columns[name] if is_position else find_column(raw, str(name), cells.sheet_hint)
            )
        except InputError as error:
            cells.problems.append(str(error))
    return found

"""A file's cells, gathered into columns and given names, but not yet interpreted."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    Head,
    Layout,
    Record,
    footer_length,
    is_value,
    is_word,
)
from hpsearch.tables.names import absent_columns, listed, match_names, positional_name, tidy
from hpsearch.tables.options import Formats, ReadOptions
from hpsearch.tables.values.stored import with_plain_type

BATCH_CELLS = 500_000
MAX_SKIPPED_NAMED = 10


@dataclass(frozen=True)
class Hints:
    """What is known before a file is opened: the user's options, and the formats of training."""

    options: ReadOptions
    like: Formats | None = None
    text: Collection[str] = ()  # the columns that stay text
    keep_empty: bool = False  # rows of bare delimiters, which are to be predicted too
    only: Collection[str] | None = None  # if given, a Parquet file's other columns are not read

    @property
    def known_names(self) -> list[str]:
        return [column["name"] for column in self.like["columns"]] if self.like else []

    def layout(self, head: Sequence[Record], source: str) -> Layout:
        if all(record.is_blank for record in head):
            raise InputError(f"{source} is empty.")
        limits.check_limit(source, max(len(r.cells) for r in head), limits.MAX_COLUMNS, "columns")
        rows, header = Head(head, self.options.missing), self.options.header
        line = self.options.header_row
        if line and not self.like and not any(row.line == line for row in rows.rows):
            raise InputError(
                f"--header-row is {line}, and {source} has no names there. Give the number of a "
                f"filled line among the first {HEAD_ROWS}."
            )
        layout = rows.layout(header, line, self.known_names)
        if layout.is_guess and self.like and not self.like["header"]:
            # Training had no header, and none of its names is in this row of text.
            is_named = layout.header and set(layout.header) & set(self.known_names)
            return layout if is_named else rows.layout(False, None, ())
        return layout


@dataclass
class Places:
    """Where the rows of a table stand in its file."""

    source: str  # the file, and the sheet, as messages name them
    noun: str  # "line" or "row"
    lines: Sequence[int] | np.ndarray = ()  # of each row
    other_sheets: str = ""  # a sentence that names them, for when a column is absent

    def where(self, row: int, column: str) -> str:
        return f"{self.source}, {self.noun} {self.lines[row]}, column {column!r}"


@dataclass
class Cells:
    places: Places
    header: Sequence[str] | None = None
    columns: list[pd.Series] = field(default_factory=list)
    delimiter: str | None = None
    has_points: bool = False  # the first rows use decimal points
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # reported with those of the values
    is_typed: bool = False  # from a DataFrame or Parquet, where text is stored as text

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, source: str) -> Self:
        columns = [with_plain_type(column.reset_index(drop=True)) for _, column in frame.items()]
        places = Places(source, "row", range(1, len(frame) + 1))
        return cls(places, list(map(str, frame)), columns, is_typed=True)

    @property
    def source(self) -> str:
        return self.places.source

    def note_layout(self, layout: Layout, below: Sequence[Record] = ()) -> None:
        """Name the rows that were skipped, above the data and `below` its start."""
        skipped = [record for record in [*layout.skipped, *below] if not record.is_blank]
        for line, cells in skipped[:MAX_SKIPPED_NAMED]:
            hint = f" If it holds the names, give --header-row {line}."
            self.notes.append(
                f"Skipped {self.places.noun} {line} of {self.source}, which is not a row of data: "
                f"{' '.join(' '.join(cells).split())[:60]!r}."
                + (hint if line < layout.first_line and len(cells) == layout.width else "")
            )
        if rest := [line for line, _ in skipped[MAX_SKIPPED_NAMED:]]:
            self.notes.append(f"Also skipped the {self.places.noun}s {listed(rest)}.")
        if layout.is_guess and layout.header:
            self.notes.append(
                f"Took {listed(layout.header, 3)} as the names in {self.source}. If that row is "
                "data, give --no-header."
            )

    def note_unused(self, options: ReadOptions) -> None:
        """Name the flags that this kind of source has no use for."""
        flags: dict[str, object] = {}
        if self.delimiter is None:
            flags |= {"--delimiter": options.delimiter, "--encoding": options.encoding}
        if self.delimiter or self.is_typed:
            flags["--sheet"] = options.sheet
        if self.is_typed:
            flags |= {"--header-row": options.header_row, "--no-header": options.header is False}
        if unused := [flag for flag, value in flags.items() if value]:
            self.notes.append(f"{self.source} has no use for {' or '.join(unused)}.")


def gather(records: Iterable[Record], layout: Layout, cells: Cells, keep_empty: bool) -> None:
    """Fill `cells` with the data rows. `keep_empty` keeps rows of bare delimiters among them."""
    skipped: list[Record] = []
    body: Iterable[Record] = (record for record in records if record.line >= layout.first_line)
    body = _without_footer(body, layout.width, skipped)
    rows = _data_rows(body, layout, cells, keep_empty, skipped)
    chunks: list[list[pa.Array]] = [[] for _ in range(layout.width)]
    lines: list[int] = []
    while batch := list(islice(rows, BATCH_CELLS // layout.width)):
        lines += [row.line for row in batch]
        limits.check_cells(cells.source, len(lines) * layout.width, "cells or more")
        flat = pa.array([cell for row in batch for cell in row.cells], pa.large_string())
        for at, column in enumerate(chunks):
            column.append(flat.take(np.arange(at, len(flat), layout.width)))
    cells.columns = [pa.chunked_array(column, pa.large_string()).to_pandas() for column in chunks]
    cells.places.lines = np.array(lines)
    cells.note_layout(layout, sorted(skipped))


def _without_footer(
    records: Iterable[Record], width: int, footer: list[Record]
) -> Iterator[Record]:
    tail: deque[Record] = deque()
    for record in records:
        tail.append(record)
        if len(tail) > TAIL_ROWS and not record.is_blank:
            while len(tail) > TAIL_ROWS:
                yield tail.popleft()
    last = list(tail)
    while last and last[-1].is_blank:
        last.pop()
    end = len(last) - footer_length(last[-TAIL_ROWS:], width)
    footer += last[end:]
    yield from last[:end]


def _data_rows(
    records: Iterable[Record], layout: Layout, cells: Cells, keep_empty: bool, skipped: list[Record]
) -> Iterator[Record]:
    ragged: dict[int, int] = {}  # the number of fields, by line
    for record in records:
        width = len(record.cells)
        if record.is_blank:
            if keep_empty and max(width, 1) == layout.width:
                yield Record(record.line, [""] * layout.width)
        elif width == layout.width:
            yield record
        elif width == 1 and record.cells[0].startswith("#"):
            skipped.append(record)
        else:
            ragged[record.line] = width
    if ragged:
        first, *others = ragged
        also = f" Other such lines: {listed(others)}." if others else ""
        cells.problems.append(
            f"{cells.source}, line {first}: the row has {ragged[first]} fields where the table has "
            f"{layout.width}. Correct the row, and put quotes around any value that holds the "
            f"delimiter; or give --delimiter if the file was split at the wrong character.{also}"
        )


def own_names(cells: Cells) -> pd.DataFrame:
    if cells.header is None:
        filled = [at for at, column in enumerate(cells.columns) if not _is_empty(column)] or [0]
        columns = cells.columns[filled[0] : filled[-1] + 1]
        cells.notes.append(
            f"{cells.source} has no header, so its columns are column_1 to column_{len(columns)}. "
            "If a row does hold the names, give --header, or --header-row with its number."
        )
        return pd.DataFrame({positional_name(at): c for at, c in enumerate(columns)}, copy=False)
    if sum(map(is_value, cells.header)) > sum(map(is_word, cells.header)):
        cells.notes.append(
            f"Took a row of mostly numbers as the header of {cells.source}. "
            "If it is data, give --no-header."
        )
    named = _named(cells)
    names = [name for name, _ in named]
    for name, positions in match_names(names, names).items():
        _check_unique(cells, name, positions)
    return pd.DataFrame(dict(named), copy=False)


def trained_names(
    cells: Cells, like: Formats, needed: Collection[str], targets: Collection[str]
) -> pd.DataFrame:
    """The columns under the names of training. Those that it did not know keep their own."""
    known = [column["name"] for column in like["columns"]]
    named = _named(cells)
    names = [name for name, _ in named]
    found = match_names(known, names)
    if cells.header is None or not (like["header"] or any(found.values())):
        return _by_position(cells, known, needed, targets or known[-1:])
    if absent := [name for name in needed if not found.get(name)]:
        spare = [name for name in names if name not in known]
        error = absent_columns(cells.source, absent, spare)
        cells.problems.append(f"{error}{cells.places.other_sheets}")
    for name, positions in found.items():
        if name in needed:
            _check_unique(cells, name, positions)
        if positions:
            names[positions[0]] = name
    columns: dict[str, pd.Series] = {}
    for at, (name, (_, column)) in enumerate(zip(names, named, strict=True)):
        columns[f"{name} ({positional_name(at)})" if name in columns else name] = column
    return pd.DataFrame(columns, copy=False)


def _named(cells: Cells) -> list[tuple[str, pd.Series]]:
    """Name and column, for each column that has a name or a value."""
    names = dict(enumerate(map(tidy, cells.header or ())))
    return [
        (names.get(at) or positional_name(at), column)
        for at, column in enumerate(cells.columns)
        if names.get(at) or not _is_empty(column)
    ]


def _by_position(
    cells: Cells, known: list[str], needed: Collection[str], targets: Collection[str]
) -> pd.DataFrame:
    """Without names, the columns are all those of training, with or without the targets."""
    features = [name for name in known if name not in targets]
    orders = [order for order in (known, features) if set(needed) <= set(order)]
    columns = list(cells.columns)
    while len(columns) > len(known) and (_is_empty(columns[-1]) or _is_empty(columns[0])):
        columns.pop(-1 if _is_empty(columns[-1]) else 0)
    for order in orders:
        if len(order) == len(columns):
            cells.notes.append(f"Took the columns of {cells.source} in the order of training.")
            return pd.DataFrame(dict(zip(order, columns, strict=True)), copy=False)
    counts = " or ".join(str(len(order)) for order in orders)
    raise InputError(
        f"{cells.source} has {len(columns)} columns and no header with the names of training. "
        f"Add that header, or give {counts} columns in the order of training."
    )


def _is_empty(column: pd.Series) -> bool:
    return all(
        (part.isna() | (part.astype(str).str.strip() == "")).all()
        for part in (column.head(10), column)
    )


def _check_unique(cells: Cells, name: str, positions: Sequence[int]) -> None:
    if len(positions) > 1:
        cells.problems.append(
            f"{cells.source}, header: columns {positions[0] + 1} and {positions[1] + 1} are both "
            f"named {name!r}. Rename one, or give --no-header if that row is data."
        )

"""A file's cells, gathered into columns but not yet interpreted."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.layout import TAIL_ROWS, Head, Layout, Record, footer_length
from hpsearch.tables.names import listed
from hpsearch.tables.options import Formats, ReadOptions

BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Hints:
    """What is known before a file is opened: the user's options, and the formats of training."""

    options: ReadOptions
    like: Formats | None = None
    text: Collection[str] = ()  # the columns that stay text
    keep_empty: bool = False  # rows of bare delimiters, which are to be predicted too

    @property
    def known_names(self) -> list[str]:
        return [column["name"] for column in self.like["columns"]] if self.like else []

    def layout(self, head: Sequence[Record], source: str) -> Layout:
        if all(record.is_blank for record in head):
            raise InputError(f"{source} is empty.")
        limits.check_limit(source, max(len(r.cells) for r in head), limits.MAX_COLUMNS, "columns")
        rows, header = Head(head, self.options.missing), self.options.header
        layout = rows.layout(header, self.known_names)
        if header is None and self.like and not self.like["header"] and not rows.typed:
            # Among text alone, only the names can show a header that training did not have.
            is_named = layout.header and set(layout.header) & set(self.known_names)
            return layout if is_named else rows.layout(False, ())
        return layout


@dataclass
class Cells:
    source: str  # the file, and the sheet, as messages name them
    header: Sequence[str] | None
    columns: list[pd.Series]
    lines: Sequence[int] | np.ndarray  # of each row
    line_noun: str = "line"
    delimiter: str | None = None
    has_points: bool = False  # the first rows speak for decimal points
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # reported with those of the values
    sheet_hint: Callable[[str], str] | None = None  # says which other sheet has a column

    def note_skipped(self, records: Iterable[Record]) -> None:
        self.notes += [
            f"Skipped {self.line_noun} {line} of {self.source}, which is not a row of data: "
            f"{' '.join(' '.join(cells).split())[:60]!r}."
            for line, cells in records
            if any(map(str.strip, cells))
        ]


def gather(records: Iterable[Record], layout: Layout, cells: Cells, keep_empty: bool) -> None:
    """Fill `cells` with the data rows. `keep_empty` keeps rows of bare delimiters among them."""
    footer: list[Record] = []
    body = (record for record in records if record.line >= layout.first_line)
    rows = _data_rows(_without_footer(body, layout.width, footer), layout, cells, keep_empty)
    chunks: list[list[pa.Array]] = [[] for _ in range(layout.width)]
    lines: list[int] = []
    while batch := list(islice(rows, BATCH_CELLS // layout.width)):
        lines += [row.line for row in batch]
        limits.check_limit(
            cells.source, len(lines) * layout.width, limits.MAX_CELLS, "cells or more"
        )
        flat = pa.array([cell for row in batch for cell in row.cells], pa.large_string())
        for at, column in enumerate(chunks):
            column.append(flat.take(np.arange(at, len(flat), layout.width)))
    cells.columns = [pa.chunked_array(column, pa.large_string()).to_pandas() for column in chunks]
    cells.lines = np.array(lines)
    cells.note_skipped([*layout.skipped, *footer])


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
    records: Iterable[Record], layout: Layout, cells: Cells, keep_empty: bool
) -> Iterator[Record]:
    ragged: dict[int, int] = {}  # the number of fields, by line
    for record in records:
        width = len(record.cells)
        if record.is_blank:
            if keep_empty and max(width, 1) == layout.width:
                yield Record(record.line, [""] * layout.width)
        elif width == layout.width:
            yield record
        elif not (width == 1 and record.cells[0].startswith("#")):
            ragged[record.line] = width
    if ragged:
        first, *others = ragged
        also = f" Other such lines: {listed(others)}." if others else ""
        cells.problems.append(
            f"{cells.source}, line {first}: the row has {ragged[first]} fields where the table has "
            f"{layout.width}. Correct the row, and put quotes around any value that holds the "
            f"delimiter; or give --delimiter if the file was split at the wrong character.{also}"
        )

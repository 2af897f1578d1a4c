"""Large files in which each line is one full row, which Arrow reads many times faster."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from hpsearch.tables import limits
from hpsearch.tables.formats.cells import TAIL_ROWS, Cells, Request
from hpsearch.tables.formats.dialect import SPACES, lines_of, split
from hpsearch.tables.formats.footers import footer_length
from hpsearch.tables.formats.layout import Layout
from hpsearch.tables.formats.records import Record
from hpsearch.tables.names import name_key, positional_name
from hpsearch.tables.values.missing import GAPS, VALUE_GAPS
from hpsearch.tables.values.numbers import CODE

PLAIN_NUMBER = re.compile(rf" *(?!(?:{CODE})$)-?\d+(\.\d*)?([eE][-+]?\d+)?")
TAIL_BYTES = 1_000_000


def read_regular(
    data: bytes, body: list[Record], layout: Layout, cells: Cells, request: Request
) -> bool:
    """Fill `cells` as `gather` would, or return False at the first thing that is irregular."""
    delimiter = cells.delimiter or SPACES
    tail = data[-TAIL_BYTES:]
    end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
    if not body or delimiter == SPACES or not _ends_in_data(tail, delimiter, layout.width):
        return False
    lines = range(body[0].line, data.count(b"\n", 0, end) + 2)
    limits.check_limit(cells.source, len(lines) * layout.width, limits.MAX_CELLS, "cells")
    # A later file keeps its text, for the columns that are copied from it.
    plain = _plain_columns(body, layout, request) if cells.has_points and not request.like else []
    content = pa.py_buffer(data)[:end]
    columns = _columns(content, lines, delimiter, layout.width, plain)
    if plain and not columns:
        columns = _columns(content, lines, delimiter, layout.width, ())
    if not columns or _has_empty_row(columns) or any(map(_has_late_quote, columns)):
        return False
    cells.columns, cells.lines = columns, lines
    cells.note_skipped(layout.skipped)
    return True


def _ends_in_data(tail: bytes, delimiter: str, width: int) -> bool:
    lines = list(lines_of(tail.rstrip(b"\r\n")))[-TAIL_ROWS:]
    records = list(split(lines, delimiter, "", strict=False))[:-1]
    return bool(records) and not footer_length(records, width) and lines[-1].count('"') % 2 == 0


def _plain_columns(body: list[Record], layout: Layout, request: Request) -> list[int]:
    text = {name_key(name) for name in request.text}
    names = dict(enumerate(layout.header or ()))
    rows = [row.cells for row in body if len(row.cells) == layout.width]
    return [
        at
        for at, column in enumerate(zip(*rows, strict=True))
        if name_key(names.get(at) or positional_name(at)) not in text
        and any(map(PLAIN_NUMBER.fullmatch, column))
        and all(cell in GAPS or PLAIN_NUMBER.fullmatch(cell) for cell in set(column))
    ]


def _columns(
    content: pa.Buffer, lines: range, delimiter: str, width: int, plain: Sequence[int]
) -> list[pd.Series]:
    """The columns, with the plain ones as numbers; none if Arrow finds other than a row a line."""
    types = {str(at): pa.large_string() for at in range(width)}
    types |= {str(at): pa.float64() for at in plain}
    try:
        table = csv.read_csv(
            content,
            csv.ReadOptions(column_names=list(types), skip_rows=lines.start - 1, block_size=2**22),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types=types, null_values=list(GAPS | VALUE_GAPS)),
        )
    except pa.ArrowInvalid:
        return []
    return [column.to_pandas() for column in table.columns] if len(table) == len(lines) else []


def _has_empty_row(columns: list[pd.Series]) -> bool:
    empty = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        blank = column.isna() if column.dtype.kind == "f" else column.str.strip() == ""
        empty &= blank.to_numpy()
        if not empty.any():
            return False
    return True


def _has_late_quote(column: pd.Series) -> bool:
    """Arrow takes a quote after a space for part of the value."""
    if column.dtype.kind == "f" or not column.str.startswith(" ").any():
        return False
    return bool(column.str.lstrip().str.startswith('"').any())

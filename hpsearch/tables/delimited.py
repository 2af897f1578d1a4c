"""Delimited text: row by row, or at Arrow's speed where a large file is regular."""

import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.cells import TAIL_ROWS, Cells, Request, gather
from hpsearch.tables.dialect import SPACES, find_delimiter, split
from hpsearch.tables.gaps import GAPS
from hpsearch.tables.layout import HEAD_ROWS, Layout, Record, footer_length
from hpsearch.tables.names import name_key, positional_name
from hpsearch.tables.numbers import CODE
from hpsearch.tables.unpacking import to_utf8

LARGE_BYTES = 1_000_000
PLAIN_NUMBER = re.compile(rf"(?!(?:{CODE})$)-?\d+(\.\d*)?([eE][-+]?\d+)?")


def read_delimited(data: bytes, path: Path, request: Request) -> Cells:
    source = str(path)
    data, encoding = to_utf8(data, request.options.encoding, path)
    lines = _first_lines(data, source)
    delimiter = request.options.separator or find_delimiter(lines, request.known_names)
    head = list(islice(split(_lines(data), delimiter, source, strict=True), len(lines)))
    layout = request.layout(head, source)
    cells = Cells(source, layout.header and layout.header.cells, [], [], delimiter=delimiter)
    if not (request.options.encoding or encoding.startswith(("ascii", "utf"))):
        cells.notes.append(f"Read {source} as {encoding}. If letters look wrong, give --encoding.")
    if len(data) > LARGE_BYTES and _read_regular(data, head, layout, cells, request):
        return cells
    records = split(_lines(data), delimiter, source, strict=True)
    return gather(records, layout, cells, keep_empty=request.like is not None)


def _lines(data: bytes) -> Iterator[str]:
    return TextIOWrapper(BytesIO(data), encoding="utf-8", errors="replace", newline="")


def _first_lines(data: bytes, source: str) -> list[str]:
    lines = list(islice(_lines(data[: 4 * LARGE_BYTES]), HEAD_ROWS))
    start = "".join(lines[:20]).lstrip()
    if not start:
        raise InputError(f"{source} is empty.")
    if re.match(r'(?i)<(!doctype|html|\?xml)|%PDF|\[?\s*\{\s*"', start) or "\0\0\0" in start[:8]:
        raise InputError(f"{source} is not delimited text, a workbook or Parquet. Save it as CSV.")
    return lines


def _read_regular(
    data: bytes, head: list[Record], layout: Layout, cells: Cells, request: Request
) -> bool:
    """Fill `cells` if each line is one full row, which is all that Arrow reads as `gather` does."""
    delimiter = cells.delimiter or SPACES
    body = [record for record in head if record.line >= layout.first_line]
    if (
        not body
        or delimiter == SPACES
        or (
            b'"' in data
            and f"{delimiter} ".encode() in data
            and re.search(f'{re.escape(delimiter)} +"'.encode(), data)
        )
    ):
        return False
    end = len(data) - (100 - len(data[-100:].rstrip(b"\r\n")))
    n_rows = data.count(b"\n", 0, end) + 2 - body[0].line
    limits.check_limit(cells.source, n_rows * layout.width, limits.MAX_CELLS, "cells")
    last_lines = list(_lines(data[max(0, end - LARGE_BYTES) : end]))[-TAIL_ROWS:]
    tail = list(split(last_lines, delimiter, cells.source, strict=False))
    if footer_length(tail, layout.width) or last_lines[-1].count('"') % 2:
        return False
    content = pa.py_buffer(data)[:end]
    for numeric in (_plain_columns(body, layout, request), set()):
        table = _arrow_table(content, body[0].line - 1, delimiter, layout.width, numeric)
        if table is not None:
            break
    if table is None or len(table) != n_rows:
        return False
    columns = [column.to_pandas() for column in table.columns]
    if _has_empty_row(columns):
        return False
    cells.columns, cells.lines = columns, range(body[0].line, body[0].line + n_rows)
    cells.note_skipped(layout.skipped)
    return True


def _plain_columns(body: list[Record], layout: Layout, request: Request) -> set[int]:
    """Columns that begin with numbers which can be read in one way only."""
    if request.like or request.options.decimal == ",":
        return set()
    text = {name_key(name) for name in request.text}
    names = dict(enumerate(layout.header.cells if layout.header else ()))
    rows = [row.cells for row in body if len(row.cells) == layout.width]
    return {
        at
        for at, column in enumerate(zip(*rows, strict=True))
        if name_key(names.get(at) or positional_name(at)) not in text
        and all(cell in GAPS or PLAIN_NUMBER.fullmatch(cell) for cell in column)
    }


def _arrow_table(
    content: pa.Buffer, skip: int, delimiter: str, width: int, numeric: set[int]
) -> pa.Table | None:
    types = {str(at): pa.float64() if at in numeric else pa.large_string() for at in range(width)}
    try:
        return arrow_csv.read_csv(
            content,
            arrow_csv.ReadOptions(column_names=list(types), skip_rows=skip, block_size=2**22),
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(column_types=types, null_values=list(GAPS)),
        )
    except pa.ArrowInvalid:
        return None


def _has_empty_row(columns: list[pd.Series]) -> bool:
    empty = True
    for column in columns:
        empty = empty & (column.isna() if column.dtype.kind == "f" else column.str.strip() == "")
        if not pd.Series(empty).any():
            return False
    return True

"""Delimited text."""

import re
from itertools import islice
from pathlib import Path

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Request, gather
from hpsearch.tables.formats.dialect import find_delimiter, lines_of, split
from hpsearch.tables.formats.layout import HEAD_ROWS
from hpsearch.tables.formats.records import Record, is_value
from hpsearch.tables.formats.regular import read_regular
from hpsearch.tables.formats.unpacking import to_utf8

LARGE_BYTES = 1_000_000
HEAD_BYTES = 2_000_000
OTHER_FORMATS = re.compile(r'(?i)<(!doctype|html|\?xml)|%PDF|\[?\s*\{\s*"|.{0,5}\0\0\0')
SURE_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")


def read_delimited(data: bytes, path: Path, request: Request) -> Cells:
    source = str(path)
    data, encoding = to_utf8(data, request.options.encoding, path)
    lines = _first_lines(data, source)
    delimiter = request.options.separator or find_delimiter(lines, request.known_names)
    head = list(islice(split(lines_of(data), delimiter, source, strict=True), len(lines)))
    layout = request.layout(head, source)
    body = [record for record in head if record.line >= layout.first_line]
    cells = Cells(source, layout.header, [], [], delimiter=delimiter)
    cells.has_points = request.options.decimal != "," and _has_points(body, delimiter)
    if not (request.options.encoding or encoding.startswith(("ascii", "utf"))):
        cells.notes.append(f"Read {source} as {encoding}. If letters look wrong, give --encoding.")
    if len(data) > LARGE_BYTES and read_regular(data, body, layout, cells, request):
        return cells
    records = split(lines_of(data), delimiter, source, strict=True)
    return gather(records, layout, cells, keep_empty=request.like is not None)


def _first_lines(data: bytes, source: str) -> list[str]:
    lines = list(islice(lines_of(data[:HEAD_BYTES]), HEAD_ROWS))
    start = "".join(lines).lstrip()
    if not start:
        raise InputError(f"{source} is empty.")
    if OTHER_FORMATS.match(start):
        raise InputError(f"{source} is not delimited text, a workbook or Parquet. Save it as CSV.")
    limits.check_limit(
        f"A line of {source}", max(map(len, lines)), HEAD_BYTES // 2, "bytes or more"
    )
    return lines


def _has_points(rows: list[Record], delimiter: str) -> bool:
    """Whether the first rows leave no reason to think of decimal commas."""
    cells = [cell for row in rows for cell in row.cells]
    if any(is_value(cell) for cell in cells if "," in cell):
        return False
    return delimiter != ";" or any(SURE_POINT.fullmatch(cell.strip()) for cell in cells)

"""Delimited text."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Hints, gather
from hpsearch.tables.formats.dialect import SPACES, find_delimiter, lines_of, split
from hpsearch.tables.formats.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    Layout,
    Record,
    footer_length,
    is_value,
)
from hpsearch.tables.formats.unpacking import decode_text, detect_encoding

LARGE_BYTES = 1_000_000
HEAD_BYTES = 2_000_000
TAIL_BYTES = 1_000_000
SURE_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
OTHER_FORMATS = {
    "an ARFF file": r"(?:%.*\n\s*)*@relation\s",
    "a JSON file": r'\[?\s*\{\s*"',
    "an HTML or XML file": r"<(!doctype|html|table|\?xml)",
    "an SQL script": r"(?:(?:--|/\*).*\n\s*)*((create|drop) table|insert into|pragma) ",
    "a LIBSVM file": r"[-+\d.]+( \d+:(\d|-?\d*\.\d+)){2}\s",
    "a PDF file": r"%PDF",
}


def read_delimited(data: bytes, path: Path, hints: Hints) -> Cells:
    cells = Cells(str(path), None, [], [])
    data = _as_utf8(data, hints, cells)
    lines = _first_lines(data, cells.source)
    delimiter = hints.options.separator or find_delimiter(lines, hints.known_names)
    head = list(islice(split(lines_of(data), delimiter, cells.source, strict=True), len(lines)))
    layout = hints.layout(head, cells.source)
    body = [record for record in head if record.line >= layout.first_line]
    cells.header, cells.delimiter = layout.header, delimiter
    cells.has_points = hints.options.decimal != "," and _has_points(body, delimiter)
    is_large = len(data) > LARGE_BYTES and body
    if not (is_large and _gather_with_arrow(data, delimiter, body[0].line, layout, cells)):
        records = split(lines_of(data), delimiter, cells.source, strict=True)
        gather(records, layout, cells, keep_empty=hints.like is not None)
    return cells


def _as_utf8(data: bytes, hints: Hints, cells: Cells) -> bytes:
    given, trained = hints.options.encoding, hints.like and hints.like.get("encoding")
    if given and given != trained:
        return decode_text(data, cells.source, given, "Give its --encoding.").encode()
    if data.isascii() and b"\0" not in data[:100]:  # decoding would copy a large file twice
        return data
    encoding = detect_encoding(data)
    if encoding is None:
        raise InputError(
            f"{cells.source} is not delimited text, a workbook or Parquet. "
            "If it is text, give --encoding."
        )
    # Unicode shows itself, and a code page does not: it is taken to be that of training.
    if not encoding.startswith("utf"):
        encoding = trained if trained and "utf" not in trained.lower() else encoding
        cells.notes.append(
            f"Read {cells.source} as {encoding}. If letters look wrong, give --encoding, "
            "which a run remembers."
        )
    return decode_text(data, cells.source, encoding, "Give its --encoding.").encode()


def _first_lines(data: bytes, source: str) -> list[str]:
    lines = list(islice(lines_of(data[:HEAD_BYTES]), HEAD_ROWS))
    start = "".join(lines).lstrip()
    if not start:
        raise InputError(f"{source} is empty.")
    for name, pattern in OTHER_FORMATS.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise InputError(
                f"{source} is {name}, not delimited text, a workbook or Parquet. Save it as CSV."
            )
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


def _gather_with_arrow(
    data: bytes, delimiter: str, first_line: int, layout: Layout, cells: Cells
) -> bool:
    """Fill `cells` as `gather` would, many times faster, if each line is one full row.

    Arrow gives no line numbers and lets a stray quote pass, so it cannot read the other files.
    """
    tail = data[-TAIL_BYTES:]
    end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
    if delimiter == SPACES or not _ends_in_data(tail, delimiter, layout.width):
        return False
    n_breaks = np.count_nonzero(np.frombuffer(data, np.uint8, count=end) == ord("\n"))
    lines = range(first_line, n_breaks + 2)
    limits.check_limit(cells.source, len(lines) * layout.width, limits.MAX_CELLS, "cells")
    types = {str(at): pa.large_string() for at in range(layout.width)}
    try:
        table = csv.read_csv(
            pa.py_buffer(data)[:end],
            csv.ReadOptions(column_names=list(types), skip_rows=first_line - 1, block_size=2**22),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return False
    columns = [column.to_pandas() for column in table.columns]
    has_late_quote = b'"' in data and b" " in data and any(map(_has_late_quote, columns))
    if len(table) != len(lines) or has_late_quote or _has_empty_row(columns):
        return False
    cells.columns, cells.lines = columns, lines
    cells.note_skipped(layout.skipped)
    return True


def _ends_in_data(tail: bytes, delimiter: str, width: int) -> bool:
    last = tail.rstrip(b"\r\n").rsplit(b"\n", TAIL_ROWS)[-TAIL_ROWS:]
    lines = list(lines_of(b"\n".join(last)))
    records = list(split(lines, delimiter, "", strict=False))[:-1]
    return bool(records) and not footer_length(records, width) and lines[-1].count('"') % 2 == 0


def _has_empty_row(columns: list[pd.Series]) -> bool:
    empty = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        empty &= (column.str.strip() == "").to_numpy(bool)
        if not empty.any():
            return False
    return True


def _has_late_quote(column: pd.Series) -> bool:
    """Arrow takes a quote after a space for part of the value."""
    if not column.str.startswith(" ").any():
        return False
    return bool(column.str.lstrip().str.startswith('"').any())

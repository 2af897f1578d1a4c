"""Delimited text: from its bytes to its cells."""

import codecs
import re
from collections.abc import Collection
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Hints, Places, gather
from hpsearch.tables.formats.dialect import SPACES, find_delimiter, lines_of, rival_delimiter, split
from hpsearch.tables.formats.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    Layout,
    Record,
    footer_length,
    is_value,
)
from hpsearch.tables.names import name_key, positional_name
from hpsearch.tables.values.missing import MISSING_AMONG_VALUES, MISSING_SPELLINGS
from hpsearch.tables.values.numbers import CODE, suggests_thousands

# The encodings that are detected. A table has too few letters to tell the code pages apart,
# so those are tried only when a model knows which labels to look for.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
CODE_PAGES = [
    *(f"cp{number}" for number in (1252, 1250, 1251, *range(1253, 1259), 874, 932, 949, 950)),
    *(f"cp{number}" for number in (437, 850, 852, 866)),
    *(f"iso8859_{part}" for part in range(1, 17) if part != 12),
    *("gb18030", "euc_jp", "big5hkscs", "johab", "koi8_r", "koi8_u", "mac_roman", "mac_latin2"),
]
SAMPLE_BYTES = 200_000
ARROW_BYTES = 50_000  # in a larger file, Arrow splits the lines
LARGE_BYTES = 1_000_000  # in a larger file, Arrow also converts the plain numbers
HEAD_BYTES = 2_000_000
TAIL_BYTES = 1_000_000
ARROW_NUMBER = re.compile(rf" *(?!(?:{CODE})$)-?\d+(\.\d*)?([eE][-+]?\d+)?")
SURE_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
UNSURE_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")  # 1.234 may also mean 1234
OTHER_FORMATS = {
    "an ARFF file": r"(?:%.*\n\s*)*@relation\s",
    "a JSON file": r'\[?\s*\{\s*"',
    "an HTML or XML file": r"<(!doctype|html|table|\?xml)",
    "an SQL script": r"(?:(?:--|/\*).*\n\s*)*((create|drop) table|insert into|pragma) ",
    "a LIBSVM file": r"[-+\d.]+( \d+:(\d|-?\d*\.\d+)){2}\s",
    "a PDF file": r"%PDF",
}


def read_delimited(data: bytes, path: Path, hints: Hints) -> Cells:
    cells = Cells(Places(str(path), "line"))
    data = _as_utf8(data, hints, cells)
    lines = _first_lines(data, cells.source)
    delimiter = hints.options.separator or find_delimiter(lines, hints.known_names)
    if not (hints.options.separator or hints.like) and (rival := rival_delimiter(lines, delimiter)):
        cells.notes.append(
            f"Split {path} at {delimiter!r}, though {rival!r} would also give a table. If that is "
            f"the delimiter, give --delimiter {rival!r}."
        )
    head = list(islice(split(lines_of(data), delimiter, cells.source, strict=True), len(lines)))
    layout = hints.layout(head, cells.source)
    body = [record for record in head if record.line >= layout.first_line]
    cells.header, cells.delimiter = layout.header, delimiter
    cells.has_points = hints.options.decimal != "," and _has_points(body, delimiter)
    is_long = len(data) > ARROW_BYTES and body
    if not (is_long and _gather_with_arrow(data, body, layout, cells, hints)):
        records = split(lines_of(data), delimiter, cells.source, strict=True)
        gather(records, layout, cells, hints.keep_empty)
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
    # Unicode can be detected and a code page cannot, so that is taken from training.
    if not encoding.startswith("utf") and trained and "utf" not in trained.lower():
        encoding = trained
    if hints.like and (samples := hints.like.get("samples")):
        encoding = encoding_of_samples(data, samples, encoding)
    if given and codecs.lookup(given).name[:5] != codecs.lookup(encoding).name[:5]:
        cells.notes.append(f"Read {cells.source} as {encoding}, since it is not in {given}.")
    elif not encoding.startswith("utf"):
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
    cells = [cell for row in rows for cell in row.cells if "." in cell or "," in cell]
    if any(is_value(cell) for cell in cells if "," in cell):
        return False
    if any(SURE_POINT.fullmatch(cell.strip()) for cell in cells):
        return True
    return delimiter != ";" and not any(UNSURE_POINT.fullmatch(cell.strip()) for cell in cells)


def _gather_with_arrow(
    data: bytes, body: list[Record], layout: Layout, cells: Cells, hints: Hints
) -> bool:
    """Fill `cells` as `gather` would, many times faster, if each line is one full row.

    Arrow gives no line numbers and lets a stray quote pass, so it cannot read the other files.
    """
    delimiter, tail = cells.delimiter or SPACES, data[-TAIL_BYTES:]
    end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
    if delimiter == SPACES or not _ends_in_data(tail, delimiter, layout.width):
        return False
    lines = range(body[0].line, _count_breaks(data, end) + 2)
    limits.check_cells(cells.source, len(lines) * layout.width)
    # New rows stay text here, since `predict --copy` gives their cells as written.
    converts = len(data) > LARGE_BYTES and cells.has_points and not hints.like
    numeric = _numeric_columns(body, layout, hints) if converts else []
    read = partial(_arrow_columns, pa.py_buffer(data)[:end], lines, delimiter, layout.width)
    columns = read(numeric)
    plain = [at for at in numeric if columns and not suggests_thousands(columns[at].to_numpy())]
    if plain != numeric:
        columns = read(plain)
    if not columns or _has_empty_row(columns) or any(map(_has_late_quote, columns)):
        return False
    cells.columns, cells.places.lines = columns, lines
    cells.note_layout(layout)
    return True


def _count_breaks(data: bytes, end: int) -> int:
    """In pieces that stay in the cache, which is several times as fast as `bytes.count`."""
    pieces = np.array_split(np.frombuffer(data, np.uint8, count=end), end // 2**18 + 1)
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)


def _numeric_columns(body: list[Record], layout: Layout, hints: Hints) -> list[int]:
    """The columns that start with plain numbers. Arrow converts them with no copy as text."""
    text = set(map(name_key, hints.text))
    names = dict(enumerate(layout.header or ()))
    rows = [row.cells for row in body if len(row.cells) == layout.width]
    filled = (set(column) - MISSING_SPELLINGS for column in zip(*rows, strict=True))
    return [
        at
        for at, cells in enumerate(filled)
        if name_key(names.get(at) or positional_name(at)) not in text
        and cells
        and all(map(ARROW_NUMBER.fullmatch, cells))
    ]


def _arrow_columns(
    content: pa.Buffer, lines: range, delimiter: str, width: int, numeric: list[int]
) -> list[pd.Series]:
    """The columns; or none, if a line is not one row or a numeric column has a word."""
    types = {str(at): pa.large_string() for at in range(width)}
    types |= {str(at): pa.float64() for at in numeric}
    missing = list(MISSING_SPELLINGS | MISSING_AMONG_VALUES)
    try:
        table = csv.read_csv(
            content,
            csv.ReadOptions(column_names=list(types), skip_rows=lines.start - 1, block_size=2**22),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(column_types=types, null_values=missing, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return []
    return [column.to_pandas() for column in table.columns] if len(table) == len(lines) else []


def _ends_in_data(tail: bytes, delimiter: str, width: int) -> bool:
    last = tail.rstrip(b"\r\n").rsplit(b"\n", TAIL_ROWS)[-TAIL_ROWS:]
    lines = list(lines_of(b"\n".join(last)))
    records = list(split(lines, delimiter, "", strict=False))[:-1]
    return bool(records) and not footer_length(records, width) and lines[-1].count('"') % 2 == 0


def _has_empty_row(columns: list[pd.Series]) -> bool:
    empty = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        is_blank = column.isna() if column.dtype.kind == "f" else column.str.strip() == ""
        empty &= is_blank.to_numpy(bool)
        if not empty.any():
            return False
    return True


def _has_late_quote(column: pd.Series) -> bool:
    """Arrow takes a quote after a space for part of the value."""
    if column.dtype.kind == "f" or not column.str.startswith(" ").any():
        return False
    return bool(column.str.lstrip().str.startswith('"').any())


def decode_text(
    data: bytes, source: str, encoding: str | None = None, remedy: str = "Save it as UTF-8."
) -> str:
    """A file's bytes as text. `source` names the file in the error, which ends with `remedy`."""
    try:
        return data.decode(encoding or detect_encoding(data) or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source} cannot be read: {error}. {remedy}") from error


def detect_encoding(data: bytes) -> str | None:
    """The likely encoding, in lower case; None if the bytes are not text."""
    if data.startswith(codecs.BOM_UTF8):  # then a stray byte is damage, not another encoding
        return "utf-8"
    found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=ENCODINGS)["encoding"]
    return found and found.lower()


def encoding_of_samples(data: bytes, samples: Collection[str], likely: str) -> str:
    """The encoding in which the data holds the most of these texts. A tie goes to `likely`."""

    def n_found(encoding: str) -> int:
        try:  # not as final, since the sample may end within a character
            text = codecs.getincrementaldecoder(encoding)().decode(data[:SAMPLE_BYTES])
        except UnicodeError:
            return 0
        return sum(sample in text for sample in samples)

    return likely if n_found(likely) == len(samples) else max([likely, *CODE_PAGES], key=n_found)

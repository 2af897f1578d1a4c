"""Which character separates a file's fields, and splitting its lines there."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain, dropwhile

from hpsearch.errors import InputError
from hpsearch.tables.formats.layout import PLAIN_NUMBER, Record, is_value, is_word, usual_width
from hpsearch.tables.names import name_key

DELIMITERS = ("\t", ";", "|", ",")  # in a tie the first wins, being rarer inside values
SPACES = " "
ONE_COLUMN = "\x1f"
MAX_LABEL_WORDS = 3
UNSPLIT = re.compile(r'[\t;|,"]|\d +-?\d')  # what the wrong delimiter leaves in a cell


def lines_of(data: bytes) -> Iterator[str]:
    return TextIOWrapper(BytesIO(data), encoding="utf-8", errors="replace", newline="")


def split(lines: Iterable[str], delimiter: str, source: str, strict: bool) -> Iterator[Record]:
    """The records, each with the line on which it starts. `strict` refuses an unclosed quote."""
    taken: list[str] = []  # the lines of the record being read

    def feed() -> Iterator[str]:
        for text in chain(lines, ["\n"]):  # the extra line shows a quote left open on the last
            taken.append(text.replace("\t", " ").strip() + "\n" if delimiter == SPACES else text)
            yield taken[-1]

    line = 1
    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
            if strict and len(taken) > 1:  # a stray quote would swallow rows up to the next one
                list(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Record(line, cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{source}, line {line}: a quote is not closed, or a value is too long ({error}). "
                "Correct the row."
            ) from error


def find_delimiter(lines: list[str], known_names: Collection[str]) -> str:
    """The delimiter that a file's first lines declare, or else the one that fits them best."""
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]):
        return declared[1]
    keys = {name_key(name) for name in known_names}
    if name_key(lines[0].strip().strip('"')) in keys:
        return ONE_COLUMN
    text = "".join(lines)
    marks = [mark for mark in DELIMITERS if mark in text and usual_width(_rows(lines, mark)) > 1]
    if not marks:
        return SPACES if _has_spaced_columns(_rows(lines, SPACES)) else ","
    untitled = list(dropwhile(lambda line: not any(mark in line for mark in marks), lines))
    return max([*marks, SPACES], key=lambda mark: _fit(_rows(untitled, mark)))


def rival_delimiter(lines: list[str], chosen: str) -> str | None:
    """Another character at which every line, the first too, splits into as many fields."""
    rivals = [mark for mark in DELIMITERS if mark != chosen and all(mark in ln for ln in lines[:5])]
    return next((mark for mark in rivals if _fit(_rows(lines, mark))[0]), None)


def _has_spaced_columns(rows: list[Record]) -> bool:
    """Whether spaces separate columns, and not the words of a single column's cells."""
    width = usual_width(rows)
    if width < 2:
        return False
    rows = [row for row in rows if not row.is_remark] or rows
    start = [len(row.cells) for row in rows].index(width)
    full = [row.cells for row in rows if len(row.cells) == width]
    body = full[len(full) // 2 :]
    has_one_name = any(len(r.cells) == 1 and r.line + 1 == rows[start].line for r in rows[:start])
    if len(full) == len(rows) - start and _has_names_over_numbers(full):
        return True
    if all(is_value(" ".join(cells)) for cells in body):  # 31 Jan 2024 or 5 kg; but also 10 200
        return not has_one_name and all(PLAIN_NUMBER.fullmatch(c) for cells in body for c in cells)
    n_valued = sum(sum(map(is_value, column)) > len(body) / 2 for column in zip(*body, strict=True))
    # A label such as "Type 1" has one number at most, and long labels differ in length.
    is_even = len(full) == len(rows) - start and not has_one_name
    return n_valued > 1 or (is_even and (n_valued == 1 or width > MAX_LABEL_WORDS))


def _has_names_over_numbers(rows: list[Sequence[str]]) -> bool:
    """Whether each column has a name, one holds numbers, and none is constant, as a unit is."""
    names, *body = rows
    columns = list(zip(*body, strict=True))
    return (
        all(map(is_word, names))
        and any(all(map(PLAIN_NUMBER.fullmatch, column)) for column in columns)
        and all(len(set(column)) > 1 for column in columns)
    )


def _rows(lines: list[str], delimiter: str) -> list[Record]:
    return [record for record in split(lines, delimiter, "", strict=False) if not record.is_blank]


def _fit(rows: list[Record]) -> tuple[bool, float]:
    """Whether the rows form a rectangle; then how even they are, and how clean their cells."""
    width = usual_width(rows)
    if width < 2:
        return False, 0.0
    rows = [row for row in rows if not row.is_remark] or rows
    even = [row for row in rows if len(row.cells) == width]
    cells = [cell for row in even[-10:] for cell in row.cells]
    n_clean = sum(not UNSPLIT.search(cell) or is_value(cell) for cell in cells)
    return len(even) == len(rows), len(even) / len(rows) * n_clean / len(cells)

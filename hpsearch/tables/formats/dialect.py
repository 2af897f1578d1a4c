"""Which character separates a file's fields, and splitting its lines there."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from io import BytesIO, TextIOWrapper
from itertools import chain

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from hpsearch.errors import InputError
from hpsearch.tables.formats.records import Record, is_value, is_word, usual_width
from hpsearch.tables.names import name_key

DELIMITERS = ("\t", ";", "|", ",")  # a tie goes to the one that is rarer inside values
SPACES = " "
ONE_COLUMN = "\x1f"
SNIFFED_CHARACTERS = 20_000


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
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]):
        return declared[1]
    keys = {name_key(name) for name in known_names}
    if name_key(lines[0].strip().strip('"')) in keys:
        return ONE_COLUMN
    rows = {mark: _rows(lines, mark) for mark in (*DELIMITERS, SPACES)}
    splitting = [mark for mark in DELIMITERS if usual_width(rows[mark]) > 1]
    best = _most_consistent(lines, splitting) if len(splitting) > 1 else next(iter(splitting), None)
    if usual_width(rows[SPACES]) > 1 and (not best or _is_aligned(rows[SPACES], rows[best], best)):
        return SPACES
    return best or ","


def _rows(lines: list[str], delimiter: str) -> list[Record]:
    return [record for record in split(lines, delimiter, "", strict=False) if record.filled]


def _most_consistent(lines: list[str], delimiters: list[str]) -> str:
    """CleverCSV's choice, on the later lines: titles above the table would sway it."""
    later = lines[len(lines) // 2 :] if len(lines) > 20 else lines
    enough = max(2, SNIFFED_CHARACTERS // max(map(len, later)))
    sample = "".join(line for line in later[:enough] if line.strip())
    dialects = [SimpleDialect(mark, '"', "") for mark in delimiters]
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, dialects)
    merits = [scores[dialect].Q or 0 for dialect in dialects]
    return delimiters[merits.index(max(merits))]


def _is_aligned(spaced: list[Record], delimited: list[Record], delimiter: str) -> bool:
    """Whether runs of spaces give more even rows than the delimiter, or part what it leaves."""
    cells, rivals = ([c for row in rows[-10:] for c in row.cells] for rows in (spaced, delimited))
    if _uneven_rows(spaced) < _uneven_rows(delimited):
        return sum(map(is_value, cells)) >= max(1, sum(map(is_value, rivals)))
    words = list(filter(is_word, cells))
    return len(words) < sum(map(is_word, rivals)) and not any(delimiter in word for word in words)


def _uneven_rows(rows: list[Record]) -> int:
    width = usual_width(rows)
    return sum(len(row.cells) != width for row in rows)

"""Where the table stands among a file's rows: titles, header, units, data, footnotes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hpsearch.tables.names import name_key, tidy
from hpsearch.tables.values.missing import MISSING_AMONG_VALUES
from hpsearch.tables.values.recognition import VALUE

HEAD_ROWS = 200
TAIL_ROWS = 30
REMARK = re.compile(r"#|```|\(\d+ rows?")
PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
RULE = re.compile(r":?[-=]{3,}:?")


class Record(NamedTuple):
    """A row of a file, before it is known to be a header or data."""

    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def is_remark(self) -> bool:
        return bool(self.cells and REMARK.match(self.cells[0]))


def is_value(cell: str) -> bool:
    return VALUE.fullmatch(tidy(cell)) is not None


def is_word(cell: str) -> bool:
    return tidy(cell).lower() not in MISSING_AMONG_VALUES and not is_value(cell)


def usual_width(rows: Sequence[Record]) -> int:
    """The commonest number of fields. Rows of one field count half, since titles have one."""
    counts = Counter(len(row.cells) for row in [r for r in rows if not r.is_remark] or rows)
    return max(counts, key=lambda width: (counts[width] * min(width, 2), width), default=0)


@dataclass(frozen=True)
class Layout:
    header: Sequence[str] | None
    first_line: int  # of the data
    width: int
    skipped: list[Record]
    is_guess: bool = False  # the header was taken for one only because of its position


class Head:
    """The first rows of a file. Its lower half shows what a row of data looks like."""

    def __init__(self, records: Sequence[Record], missing: Collection[str]) -> None:
        filled = [record for record in records if not record.is_blank]
        self.width = usual_width(filled)
        self.rows = [self._uncommented(row) for row in filled]
        self.missing = missing
        whole = [row for row in filled if len(row.cells) == self.width]
        self.columns = list(zip(*(row.cells for row in whole[len(whole) // 2 :]), strict=True))
        self.occupied = sum(any(map(str.strip, column)) for column in self.columns)
        self.typed = [at for at, column in enumerate(self.columns) if self._holds_values(column)]

    def layout(self, has_header: bool | None, line: int | None, names: Collection[str]) -> Layout:
        """`line` is that of the header, if the user gave it. `names` are those of training."""
        header, is_guess = None, False
        if has_header is not False:
            given = next((row for row in self.rows if row.line == line), None)
            header = self._row_of_names(names, given) or given  # new rows may have theirs elsewhere
            if not header:
                header, is_guess = self._header(bool(has_header)), not (has_header or self.typed)
        if header is None:
            at = self._first_data()
            return Layout(None, self.rows[at].line, self.width, self.rows[:at])
        at = self.rows.index(header)
        units = [row for row in self.rows[at + 1 : at + 2] if self._is_units(row)]
        names, width = self._fitted(header.cells, self.rows[at + 1 :])
        return Layout(
            names, (units or [header])[0].line + 1, width, self.rows[:at] + units, is_guess
        )

    def _uncommented(self, row: Record) -> Record:
        """NumPy writes its header as a comment."""
        is_marked = row.cells[0] == "#" and len(row.cells) == self.width + 1 > 1 and row.filled[1:]
        return Record(row.line, row.cells[1:]) if is_marked else row

    def _fitted(self, names: Sequence[str], below: list[Record]) -> tuple[Sequence[str], int]:
        """The names and the width that rows must have: the header's, if the two disagree."""
        width = usual_width(below) or len(names)
        unmatched = [*names[width:], *(c for column in self.columns[len(names) :] for c in column)]
        if not any(map(str.strip, unmatched)):
            return names, width
        counted = [row.cells[0] for row in below] == [str(n + 1) for n in range(len(below))]
        if counted and len(below) > 2 and width == len(names) + 1:
            return ["", *names], width  # R gives its row numbers no name
        return names, len(names)

    def _row_of_names(self, known_names: Collection[str], given: Record | None) -> Record | None:
        keys = {name_key(name) for name in known_names}
        are_words = all(map(is_word, known_names))  # numeric names could match a row of data
        for row in filter(None, [given, *self.rows] if keys else ()):
            n_known = len(keys.intersection(map(name_key, row.cells)))
            if n_known > min(len(keys), len(row.filled)) / 2:
                return row
            if not (are_words or row is given) and self._is_clean(row) and self._is_wide(row):
                break
        return None

    def _header(self, is_certain: bool) -> Record | None:
        wide = list(filter(self._is_wide, self.rows))
        if not self.typed:
            first = max(wide[:2], key=lambda row: len(row.filled), default=None)
            return first if first and (is_certain or not self._recurs(first)) else None
        clean = (row for row in self.rows if self._is_clean(row) and self._could_be_data(row))
        data = next(clean, self.rows[-1])
        if self._numbers_names_below(data):
            return self.rows[self.rows.index(data) + 1]
        above = [row for row in wide if row.line < data.line and self._typed_words(row)]
        if above := [row for row in above if is_certain or not self._is_data_with_a_slip(row)]:
            return max(above, key=self._likeness_to_header)
        return data if is_certain or self._counts_up(data) else self._short_header()

    def _numbers_names_below(self, row: Record) -> bool:
        """Whether the row numbers the columns, as official tables do, above a row of names."""
        below = self.rows[self.rows.index(row) + 1 :][:1]
        cells = self._typed_cells(below[0]) if below else []
        return (
            len(cells) > 1 and all(map(is_word, cells)) and _are_consecutive(self._typed_cells(row))
        )

    def _short_header(self) -> Record | None:
        """A header with fewer fields than the data, whose decimal commas may lack their quotes."""
        at = self._first_data()
        row = self.rows[max(0, at - 1)]
        is_names = len(row.cells) > 1 and all(map(is_word, row.cells)) and not row.is_remark
        return row if is_names and row.line + 1 == self.rows[at].line else None

    def _first_data(self) -> int:
        return next((at for at, row in enumerate(self.rows) if self._could_be_data(row)), 0)

    def _likeness_to_header(self, row: Record) -> tuple[int, ...]:
        is_set_off = not any(other.line == row.line + 1 for other in self.rows)
        is_detail = row.is_remark or row.filled[0].endswith(":")
        words = set(filter(is_word, row.cells))
        is_full = len(row.cells) >= self.occupied
        stands_out = not self._recurs(row)
        return is_full, len(words), not is_detail, len(row.filled), stands_out, not is_set_off

    def _holds_values(self, column: Sequence[str]) -> bool:
        cells = [cell for cell in column if cell.strip() and cell.strip() not in self.missing][:12]
        return sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))

    def _typed_cells(self, row: Record) -> list[str]:
        cells = (row.cells[at].strip() for at in self.typed if at < len(row.cells))
        return [cell for cell in cells if cell and cell not in self.missing]

    def _typed_words(self, row: Record) -> int:
        return sum(map(is_word, self._typed_cells(row)))

    def _is_data_with_a_slip(self, row: Record) -> bool:
        """Whether the row is mostly unsorted numbers. A header of years would be sorted."""
        numbers = [float(cell) for cell in self._typed_cells(row) if PLAIN_NUMBER.fullmatch(cell)]
        is_ordered = sorted(set(numbers)) in (numbers, numbers[::-1])
        return len(numbers) > 2 * self._typed_words(row) and not is_ordered

    def _is_wide(self, row: Record) -> bool:
        is_comment = row.is_remark and len(row.cells) != self.width
        return len(row.filled) > self.occupied / 2 and not is_comment

    def _could_be_data(self, row: Record) -> bool:
        return self._is_wide(row) or not is_word(row.filled[0])

    def _is_clean(self, row: Record) -> bool:
        """Whether the row has values, and no words, where the rows below have values."""
        has_value = any(map(is_value, self._typed_cells(row)))
        return len(row.cells) == self.width and has_value and not self._typed_words(row)

    def _is_units(self, row: Record) -> bool:
        """Whether the row under the header gives the columns' units, or numbers them."""
        if any(map(is_value, row.cells)):
            has_labels = any(all(map(is_word, column)) for column in self.columns)
            return has_labels and len(row.cells) > 2 and _are_consecutive(row.cells)
        below = {c.strip() for other in self.rows if other.line > row.line for c in other.cells}
        units = [c for c in self._typed_cells(row) if c not in below and (is_word(c) or c == "-")]
        is_alone = len(units) == len(row.filled) < self.occupied
        return is_alone or sum(map(is_word, units)) > 1 or all(map(RULE.fullmatch, row.filled))

    def _recurs(self, row: Record) -> bool:
        """Whether the row shares labels with the rows below it, as a header would not."""
        below = [other for other in self.rows if other.line > row.line]
        pairs = (zip(row.cells, other.cells, strict=False) for other in below)
        shared = {at for pair in pairs for at, (a, b) in enumerate(pair) if a == b and a.strip()}
        return len(shared) >= len(row.filled) / 2

    def _counts_up(self, row: Record) -> bool:
        """Whether the row numbers the columns, or names them by year."""
        numbers = self._typed_cells(row)
        if len(numbers) < 3 or not re.fullmatch(r"0|(19|20)\d\d", numbers[0]):
            return False
        return _are_consecutive(numbers) and row is not self.rows[-1]


def _are_consecutive(cells: Sequence[str]) -> bool:
    first = int(cells[0]) if cells and cells[0].isdecimal() else 0
    return list(cells) == [str(first + step) for step in range(len(cells))]


def footer_length(tail: Sequence[Record], width: int) -> int:
    """How many of the last rows are no data: empty rows and remarks."""
    end = len(tail)
    while end and (tail[end - 1].is_blank or _is_note(tail[:end], width)):
        end -= 1
    return len(tail) - end


def _is_note(rows: Sequence[Record], width: int) -> bool:
    """Whether the last row is a lone text, marked as a remark or set off by an empty row."""
    last = rows[-1]
    if last.filled == ["```"] or (last.is_remark and len(last.cells) < width):
        return True
    if 1 < len(last.cells) < width and [*map(is_word, last.filled)].count(True) == 1:
        # A short row such as "Total, 42" is a note if the rows above it start with values.
        return [is_word(row.filled[0]) for row in rows if row.filled][-3:] == [False, False, True]
    if len(last.filled) > 1 or width == 1 or not is_word(last.filled[0]):
        return False
    return not next((row for row in reversed(rows) if len(row.filled) != 1), last).filled

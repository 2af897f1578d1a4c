"""Where the table stands among a file's rows: titles, header, units, data, totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hpsearch.tables.gaps import VALUE_GAPS
from hpsearch.tables.names import name_key, tidy
from hpsearch.tables.recognition import VALUE

HEAD_ROWS = 200
TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean):?")
REMARK = re.compile(r"#|```|\(\d+ rows?")


class Record(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]


@dataclass(frozen=True)
class Layout:
    header: Record | None
    first_line: int  # of the data
    width: int
    skipped: list[Record]


def is_value(cell: str) -> bool:
    return VALUE.fullmatch(tidy(cell)) is not None


def is_word(cell: str) -> bool:
    return tidy(cell).lower() not in VALUE_GAPS and not is_value(cell)


def usual_width(rows: Sequence[Record]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width] * min(width, 2), width), default=0)


class Head:
    """The first rows of a file. Its lower half shows what a row of data looks like."""

    def __init__(self, records: Sequence[Record], missing: Collection[str]) -> None:
        self.rows = [record for record in records if record.filled]
        self.missing = missing
        self.width = usual_width(self.rows)
        whole = [row for row in self.rows if len(row.cells) == self.width]
        self.columns = list(zip(*(row.cells for row in whole[len(whole) // 2 :]), strict=True))
        self.occupied = sum(any(map(str.strip, column)) for column in self.columns)
        self.typed = [at for at, column in enumerate(self.columns) if self._holds_values(column)]

    def layout(self, has_header: bool | None, known_names: Collection[str]) -> Layout:
        header = None if has_header is False else self._header(bool(has_header), known_names)
        if header is None:
            first = next(filter(self._could_be_data, self.rows), self.rows[0])
            return Layout(None, first.line, self.width, self.rows[: self.rows.index(first)])
        at = self.rows.index(header)
        units = [row for row in self.rows[at + 1 : at + 2] if self._is_units(row)]
        first_line = (units or [header])[0].line + 1
        width = usual_width(self.rows[at + 1 :]) or len(header.cells)
        longer, shorter = header.cells[width:], self.columns[len(header.cells) :]
        if any(map(str.strip, [*longer, *(cell for column in shorter for cell in column)])):
            width = len(header.cells)  # the rows disagree with the header, and will be refused
        return Layout(header, first_line, width, self.rows[:at] + units)

    def _header(self, is_certain: bool, known_names: Collection[str]) -> Record | None:
        if named := self._row_of_names({name_key(name) for name in known_names}):
            return named
        wide = [row for row in self.rows if len(row.filled) > self.occupied / 2]
        if not wide:
            return None
        if not self.typed:
            first = max(wide[:2], key=lambda row: len(row.filled))
            return first if is_certain or not self._recurs(first) else None
        data = next((row for row in wide if self._is_clean(row)), wide[-1])
        above = [row for row in wide if row.line < data.line and self._typed_words(row)]
        if above:
            return max(above, key=self._likeness_to_header)
        return data if is_certain or self._counts_up(data) else None

    def _row_of_names(self, keys: set[str]) -> Record | None:
        if not keys:
            return None
        matches = [len(keys.intersection(map(name_key, row.cells))) for row in self.rows]
        best = self.rows[matches.index(max(matches))]
        return best if max(matches) > min(len(keys), len(best.filled)) / 2 else None

    def _likeness_to_header(self, row: Record) -> tuple[bool, int, bool, int]:
        is_remark = row.filled[0].endswith(":") or bool(REMARK.match(row.filled[0]))
        words = set(filter(is_word, row.cells))
        return len(row.cells) >= self.occupied, len(words), not is_remark, len(row.filled)

    def _holds_values(self, column: Sequence[str]) -> bool:
        cells = [cell for cell in column if cell.strip() not in self.missing][:20]
        return sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))

    def _typed_cells(self, row: Record) -> list[str]:
        cells = (row.cells[at] for at in self.typed if at < len(row.cells))
        return [cell for cell in cells if cell.strip() not in self.missing]

    def _typed_words(self, row: Record) -> int:
        return sum(map(is_word, self._typed_cells(row)))

    def _is_clean(self, row: Record) -> bool:
        """Whether the row is data beyond doubt."""
        has_value = any(map(is_value, self._typed_cells(row)))
        return len(row.cells) == self.width and has_value and not self._typed_words(row)

    def _could_be_data(self, row: Record) -> bool:
        if len(row.cells) != self.width and REMARK.match(row.filled[0]):
            return False
        return len(row.filled) > self.occupied / 2 or not is_word(row.filled[0])

    def _is_units(self, row: Record) -> bool:
        typed = [cell for cell in self._typed_cells(row) if cell.strip()]
        words = self._typed_words(row)
        alone = len(typed) == len(row.filled) < self.occupied
        return not any(map(is_value, row.cells)) and (words > 1 or (words == 1 and alone))

    def _recurs(self, row: Record) -> bool:
        """Whether the row shares labels with the rows below it, as a header would not."""
        below = [other for other in self.rows if other.line > row.line]
        pairs = (zip(row.cells, other.cells, strict=False) for other in below)
        shared = {at for pair in pairs for at, (a, b) in enumerate(pair) if a == b and a.strip()}
        return len(shared) >= len(row.filled) / 2

    def _counts_up(self, row: Record) -> bool:
        """Whether the row numbers the columns, or names them by year, unlike the rows below."""
        numbers = [cell.strip() for cell in self._typed_cells(row) if cell.strip()]
        if len(numbers) < 3 or not re.fullmatch(r"0|(19|20)\d\d", numbers[0]):
            return False
        counted = [str(int(numbers[0]) + step) for step in range(len(numbers))]
        return numbers == counted and row is not self.rows[-1]


def footer_length(tail: Sequence[Record], width: int) -> int:
    """How many of the last rows are no data: empty rows, remarks, totals."""
    end = len(tail)
    while end and _is_footer(tail[:end], width):
        end -= 1
    return len(tail) - end


def _is_footer(rows: Sequence[Record], width: int) -> bool:
    if not rows[-1].filled:
        return True
    label, *rest = rows[-1].filled
    if TOTAL.fullmatch(label) and rest and not any(map(is_word, rest)):
        return sum(label in row.filled for row in rows) == 1
    if rest or width == 1 or not is_word(label):
        return False
    above = next((row for row in reversed(rows) if len(row.filled) != 1), rows[-1])
    return not above.filled or (len(rows[-1].cells) == 1 and bool(REMARK.match(label)))

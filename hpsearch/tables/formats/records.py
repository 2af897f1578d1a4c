"""A file's rows before any is known to be a header or data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hpsearch.tables.names import tidy
from hpsearch.tables.values.missing import VALUE_GAPS
from hpsearch.tables.values.recognition import VALUE

REMARK = re.compile(r"#|```|\(\d+ rows?")


class Record(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def is_remark(self) -> bool:
        return bool(self.cells and REMARK.match(self.cells[0]))


def is_value(cell: str) -> bool:
    return VALUE.fullmatch(tidy(cell)) is not None


def is_word(cell: str) -> bool:
    return tidy(cell).lower() not in VALUE_GAPS and not is_value(cell)


def usual_width(rows: Sequence[Record]) -> int:
    """The commonest number of fields. Rows of one field count half, as titles often have one."""
    counts = Counter(len(row.cells) for row in [r for r in rows if not r.is_remark] or rows)
    return max(counts, key=lambda width: (counts[width] * min(width, 2), width), default=0)

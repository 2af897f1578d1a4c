"""The rows below a table that are no data: empty rows, remarks, totals."""

import re
from collections.abc import Sequence

from hpsearch.tables.formats.records import Record, is_word

TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|totale|sum|summe|gesamt):?")
AVERAGE = re.compile(r"(?i)(average|mean):?")


def footer_length(tail: Sequence[Record], width: int) -> int:
    end = len(tail)
    while end and (
        not tail[end - 1].filled or _is_total(tail[:end]) or _is_note(tail[:end], width)
    ):
        end -= 1
    return len(tail) - end


def _is_total(rows: Sequence[Record]) -> bool:
    label, *rest = rows[-1].filled
    above = [row for row in rows[:-1] if row.filled]
    if len(above) < 2 or not rest or any(map(is_word, rest)):
        return False
    if AVERAGE.fullmatch(label):  # among words, it is a label like "low" and "high"
        return not any(is_word(row.filled[0]) for row in above if not TOTAL.match(row.filled[0]))
    return bool(TOTAL.fullmatch(label)) and not any(label in row.filled for row in above)


def _is_note(rows: Sequence[Record], width: int) -> bool:
    """A lone piece of text that is marked as a remark, or set off by an empty row."""
    last = rows[-1]
    if last.is_remark and len(last.cells) < width:
        return True
    if len(last.filled) > 1 or width == 1 or not is_word(last.filled[0]):
        return False
    return not next((row for row in reversed(rows) if len(row.filled) != 1), last).filled

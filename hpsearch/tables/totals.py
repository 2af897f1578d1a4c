"""Rows that sum up others. Their values give them away, so their labels may be in any language."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hpsearch.tables.formats.cells import Places
from hpsearch.tables.formats.layout import TAIL_ROWS, is_word
from hpsearch.wording import abridged, counted, shortened

MAX_EXAMINED = 12  # columns, spread over the table
MAX_SUMMARY_ROWS = 8  # below a table: total, mean, maximum and so on
MAX_MISFITS = 3  # rows that break the pattern of blocks, before there is any subtotal
ROUNDING = 1e-3  # by this share, a sum of fractions may differ from its written total
# Last rows with these labels are totals even if they do not add up, as in a filtered table.
USUAL_LABELS = ["total", "totals", "grand total", "totale", "sum", "summe", "gesamt"]


def find_totals(columns: Mapping[str, pd.Series], first_word: int | None) -> list[int]:
    """The positions of the subtotals, totals and averages among parsed rows.

    `first_word` is the first row with a word in the first column, if that column holds values.
    """
    numeric = [column for column in columns.values() if column.dtype.kind in "if"]
    numbers = [column.to_numpy() for column in numeric[:: -(len(numeric) // MAX_EXAMINED + 1)]]
    if not numbers:
        return []
    n_rows = end = len(numbers[0])
    earliest = max(2, n_rows - MAX_SUMMARY_ROWS)
    if first_word and first_word >= earliest and _is_summary(numbers, columns, first_word):
        end = first_word
    totals = list(range(end, n_rows))
    rows, numbers = np.arange(end), [values[:end] for values in numbers]
    has_labels = len(numeric) < len(columns) or any(np.isnan(each[-1]) for each in numbers)
    while level := _agreed_totals(numbers, has_labels):  # subtotals first, and then their totals
        totals += rows[level].tolist()
        rows, numbers = np.delete(rows, level), [np.delete(values, level) for values in numbers]
    return sorted(totals)


def labelled_totals(raw: pd.DataFrame, labels: list[str]) -> list[int]:
    """The positions of the last rows that start with one of the labels and go on with values."""
    end = len(raw)
    while labels and end > 2:
        label, *rest = _filled(raw, end - 1) or [""]
        if label.lower().removesuffix(":") not in labels or not rest or any(map(is_word, rest)):
            break
        if any(label in _filled(raw, row) for row in range(max(0, end - TAIL_ROWS), end - 1)):
            break
        end -= 1
    return list(range(end, len(raw)))


def totals_note(raw: pd.DataFrame, places: Places, totals: list[int]) -> str:
    lines = abridged([str(places.lines[row]) for row in totals], limit=5)
    example = shortened(" ".join(_filled(raw, totals[0])), 60)
    return (
        f"Skipped {counted(len(totals), 'row')} of totals in {places.source} ({places.noun} "
        f"{lines}), such as {example!r}. --keep-totals reads them as data."
    )


def _filled(raw: pd.DataFrame, row: int) -> list[str]:
    return [text for cell in raw.iloc[row].dropna() if (text := str(cell).strip())]


def _is_summary(
    numbers: Sequence[np.ndarray], columns: Mapping[str, pd.Series], start: int
) -> bool:
    """Whether the rows from `start` have words for labels, and hold sums or means."""
    labels = next(iter(columns.values()))[start:].dropna()
    if not all(is_word(str(label)) for label in labels):
        return False
    matches, n_filled = 0, 0
    for values in numbers:
        above, below = values[:start][~np.isnan(values[:start])], values[start:]
        if len(above) > 1 and not np.isnan(below).all():
            # A table that was filtered afterwards no longer adds up to its total.
            is_sum = np.isclose(below, above.sum(), rtol=ROUNDING) | (below / 2 >= abs(above).max())
            is_mean = np.abs(below - above.mean()) < 0.01 * above.std()
            matches, n_filled = matches + bool((is_sum | is_mean).any()), n_filled + 1
    return matches > 0 and matches >= n_filled / 2


def _agreed_totals(numbers: Sequence[np.ndarray], has_labels: bool) -> list[int]:
    """The lowest level of totals: those that one column proves, or that most columns share."""
    found: Counter[tuple[int, ...]] = Counter()
    for values in numbers:
        if len(values) < 4 or not (totals := _block_totals(values, has_labels)):
            continue
        addends = np.nan_to_num(np.delete(values, totals))
        n_addends = np.count_nonzero(addends)
        # Values of mixed signs can match a sum by chance.
        has_one_sign = abs(addends.sum()) > np.abs(addends).sum() / 2
        if has_one_sign and n_addends >= max(10, 3 * len(totals)):
            return totals
        if n_addends >= max(3, 1.5 * len(totals)):
            found[tuple(totals)] += 1
    best, n_columns = found.most_common(1)[0] if found else ((), 0)
    return list(best) if n_columns >= max(2, len(numbers) / 2) else []


def _block_totals(values: np.ndarray, has_labels: bool) -> list[int]:
    """The rows that each close a block with its sum, if such blocks make up the column.

    The search runs from the end, so an ordinary column is dismissed within a few rows. A table
    of bare numbers could not mark its subtotals, so only its last row is tried.
    """
    tolerance = ROUNDING if (values[-100:] > np.floor(values[-100:])).any() else 0.0
    above = values[:-1].sum()
    above = np.nansum(values[:-1]) if np.isnan(above) else above
    if values[-1] == 2 * values[-2] and values[-2] == 2 * values[-3] != 0:
        return []  # each term of a doubling series, such as doses, is nearly the sum of the others
    # Whole numbers may have been rounded one by one, as in a table of thousands.
    slack = tolerance * abs(above) or min(np.sqrt(len(values)), 0.01 * abs(above))
    if above and abs(above - values[-1]) <= slack:
        return [len(values) - 1]
    totals: list[int] = []
    n_misfits, row = 0, len(values) - 1
    while has_labels and row > 0 and n_misfits <= MAX_MISFITS + len(totals) / 2:
        size = _block_size(values, row, tolerance)
        if size:
            totals.append(row)
            if len(set(values[totals[:10]])) <= len(totals[:10]) / 2:
                return []  # a cycle, such as 1, 2, 3, 1, 2, 3
        n_misfits += size < 2 or values[row] == 0  # a total of totals, or a group of one row
        row -= size + 1
    return totals[::-1] if row <= 0 and n_misfits <= len(totals) else []


def _block_size(values: np.ndarray, row: int, tolerance: float) -> int:
    """How many rows just above this one add up to it, or 0."""
    total, window = values[row], 64
    if np.isnan(total):
        return 0
    while True:
        block = values[max(0, row - window) : row][::-1]
        sums = np.where(block == block, block, 0).cumsum()
        if window >= row or total == 0 or np.abs(sums).max() > abs(total):
            break
        window *= 8
    gaps = np.abs(sums - total)[::-1]  # reversed, so that zeros at the top join the block
    return len(gaps) - int(gaps.argmin()) if gaps.min() <= tolerance * abs(total) else 0

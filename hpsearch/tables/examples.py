"""For each column, one cell as it is written and as it was read, so that a misreading shows."""

import re
from typing import TypedDict

import pandas as pd

from hpsearch.tables.values.stored import as_text
from hpsearch.wording import shortened

N_ROWS = 200  # among which the example is chosen


class Example(TypedDict):
    written: str
    read: str


def find_example(cells: pd.Series, values: pd.Series) -> Example | None:
    """The cell whose reading says most. None if the column is empty."""
    values = values.dropna().head(N_ROWS)
    if values.empty:
        return None
    pairs = zip(as_text(cells[values.index]).tolist(), values.tolist(), strict=True)
    written, value = max(pairs, key=lambda pair: _interest(*pair))
    return Example(written=shortened(written.strip()), read=shortened(_shown(value)))


def _interest(written: str, value: object) -> tuple[float, ...]:
    """Highest for a cell that could have been read in another way."""
    if isinstance(value, pd.Timestamp):
        return (value.day <= 12 and value.day != value.month,)
    if isinstance(value, pd.Timedelta):
        return (-written.count(":"),)
    if isinstance(value, str):
        return (written.strip() != value,)
    is_ambiguous = re.search(r"\d[.,]\d{3}(?!\d)", written) is not None
    return is_ambiguous, len(re.sub(r"\d", "", written))


def _shown(value: object) -> str:
    """In a form that has one reading only."""
    if isinstance(value, pd.Timestamp):
        has_clock = value.tz or value.hour or value.minute or value.second
        clock = f", {value.time():%H:%M:%S}" if has_clock else ""
        return f"{value.day} {value.month_name()} {value.year}{clock}{' UTC' if value.tz else ''}"
    if isinstance(value, pd.Timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value < pd.Timedelta(0) else ""
        return f"{sign}{minutes // 60:.0f} h {minutes % 60:.0f} min {seconds:g} s"
    return f"{value:.15g}" if isinstance(value, float) else str(value)

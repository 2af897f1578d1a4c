"""CSV that is safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from hpsearch.files import atomic_path

BLOCK_ROWS = 50_000  # as text, a cell takes ten times the memory of its number
FORMULA_START = re.compile(r"\s*[-+=@\uff0b\uff0d\uff1d\uff20]")
# Signs alone, or one signed number, can call nothing and refer to nothing.
HARMLESS = re.compile(r"\s*(?:[-+]+|[=@]|[-+][\d.,]+(?:[eE][-+]?\d+)?%?|-inf)\s*")


def write_csv(frame: pd.DataFrame, file: Path | TextIO) -> None:
    """Write the frame without its index. A path gets the whole file or is left as it was."""
    if isinstance(file, Path):
        with atomic_path(file) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            write_csv(frame, stream)
        return
    names = [_inert(name) for name in frame]
    for start in range(0, max(1, len(frame)), BLOCK_ROWS):
        block = frame.iloc[start : start + BLOCK_ROWS]
        columns = {at: _cells(column) for at, (_, column) in enumerate(block.items())}
        safe = pd.DataFrame(columns, copy=False).set_axis(names, axis=1)
        safe.to_csv(file, index=False, header=start == 0, lineterminator="\n")


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind not in "iufbMm":
        return _inert_column(column)
    if column.dtype == np.float64 and (np.modf(column.dropna())[0] != 0).all():
        # Arrow spells floats ten times as fast. It writes 2.0 as 2, so whole ones stay with pandas.
        texts = pa.array(column).cast(pa.string()).to_numpy(zero_copy_only=False)
        return pd.Series(texts, index=column.index, dtype=object)
    return column


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # a bare return would go unquoted
    return f"'{cell}" if FORMULA_START.match(cell) and not HARMLESS.fullmatch(cell) else cell


def _inert_column(column: pd.Series) -> pd.Series:
    is_text = pd.api.types.infer_dtype(column) == "string"
    if is_text and all(_inert(text) is text for text in column.dropna().unique()):
        return column
    # Series.map would infer a type, and write the 50 of [50, None] as 50.0.
    return pd.Series([_inert(cell) for cell in column.tolist()], index=column.index, dtype=object)

"""CSV that is safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hpsearch.files import atomic_path

BLOCK_ROWS = 50_000  # as text, a cell takes ten times the memory of its number
_PLAIN: dict[str, Any] = {"index": False, "lineterminator": "\n"}
FORMULA_START = re.compile(r"\s*[-+=@\uff0b\uff0d\uff1d\uff20]")
# Signs alone, or one signed number, can call nothing and refer to nothing.
HARMLESS = re.compile(r"\s*(?:[-+]+|[=@]|[-+][\d.,]+(?:[eE][-+]?\d+)?%?|-inf)\s*")


def write_csv(frame: pd.DataFrame, file: Path | TextIO) -> None:
    """Write the frame without its index. A path gets the whole file or is left as it was."""
    if isinstance(file, Path):
        with atomic_path(file) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            write_csv(frame, stream)
        return
    pd.DataFrame(columns=[_inert(name) for name in frame]).to_csv(file, **_PLAIN)
    for start in range(0, len(frame), BLOCK_ROWS):
        columns = [column for _, column in frame.iloc[start : start + BLOCK_ROWS].items()]
        if len(columns) > 1 and all(map(_suits_arrow, columns)):  # no cell needs quotes
            lines = pc.binary_join_element_wise(*map(_spelt, columns), ",", null_handling="replace")
            file.write("\n".join(lines.to_pylist()) + "\n")
        else:
            cells = dict(enumerate(map(_cells, columns)))
            pd.DataFrame(cells, copy=False).to_csv(file, header=False, **_PLAIN)


def _suits_arrow(column: pd.Series) -> bool:
    """Arrow spells numbers ten times as fast. It writes 2.0 as 2, so those stay with pandas."""
    if column.dtype == np.float64:
        return bool((np.modf(column.dropna())[0] != 0).all())
    return column.dtype == np.int64


def _spelt(column: pd.Series) -> pa.Array:
    return pa.array(column).cast(pa.string())


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind not in "iufbMm":
        return _inert_column(column)
    if not _suits_arrow(column):
        return column
    return pd.Series(_spelt(column).to_numpy(zero_copy_only=False), column.index, dtype=object)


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

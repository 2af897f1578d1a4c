"""Columns that come with a type, from a DataFrame or a Parquet file."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

MAX_EXACT_NUMBER = 10**15  # longer whole numbers are text, as in a CSV: a float would lose digits


def with_plain_type(column: pd.Series) -> pd.Series:
    """Arrow's values, or fractions held as objects, with the NumPy type that the reader knows."""
    if column.dtype == object and infer_dtype(column) in ("floating", "mixed-integer-float"):
        return pd.to_numeric(column)
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    values = pa.array(column)
    is_whole = pa.types.is_integer(values.type)
    if pa.types.is_decimal(values.type) or (is_whole and values.null_count):
        floats = values.cast(pa.float64(), safe=False)
        is_exact = (pc.max(pc.abs(floats)).as_py() or 0) < MAX_EXACT_NUMBER
        values = floats if is_exact else values.cast(pa.large_string())
    return values.to_pandas(date_as_object=False).set_axis(column.index).rename(column.name)


def has_long_integers(column: pd.Series) -> bool:
    if column.dtype.kind not in "iu" or not column.count():
        return False
    return max(-int(column.min()), int(column.max())) >= MAX_EXACT_NUMBER


def as_text(column: pd.Series) -> pd.Series:
    """Stored values as a spreadsheet shows them: 7, not 7.0. Missing values stay missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = as_text(column.cat.categories.to_series()).reset_index(drop=True)
        return names.reindex(column.cat.codes).set_axis(column.index)
    if column.dtype == object and infer_dtype(column) in ("bytes", "mixed"):
        column = column.map(_decoded, na_action="ignore")
    text = column.astype(str)
    if column.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    return text.where(column.notna()) if column.hasnans else text


def _decoded(cell: object) -> str:
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)

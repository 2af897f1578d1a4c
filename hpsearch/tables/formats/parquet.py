"""Parquet files, whose columns come typed."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells
from hpsearch.tables.values.recognition import as_text

MAX_EXACT_NUMBER = 1e15  # longer numbers stay text, as in a CSV: a float would lose digits


def read_parquet(data: bytes, path: Path) -> Cells:
    try:
        file = pq.ParquetFile(pa.py_buffer(data))
        _check_size(file.metadata, str(path))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
    kept = [
        at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")
    ]
    table = table.select(kept)
    columns = [_series(column) for column in table.columns]
    return Cells(str(path), table.column_names, columns, range(1, len(table) + 1), "row")


def _check_size(metadata: pq.FileMetaData, source: str) -> None:
    size = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
    limits.check_limit(source, metadata.num_columns, limits.MAX_COLUMNS, "columns")
    limits.check_limit(source, metadata.num_rows * metadata.num_columns, limits.MAX_CELLS, "cells")
    limits.check_limit(source, size, limits.MAX_BYTES, "bytes when unpacked")


def _series(column: pa.ChunkedArray) -> pd.Series:
    is_decimal = pa.types.is_decimal(column.type)
    if is_decimal or (pa.types.is_integer(column.type) and column.null_count):
        floats = column.cast(pa.float64(), safe=False)
        is_exact = (pc.max(pc.abs(floats)).as_py() or 0) < MAX_EXACT_NUMBER
        column = floats if is_exact else column.cast(pa.large_string())
    series = column.to_pandas(date_as_object=False)
    return series if series.dtype.kind in "iufMm" else as_text(series)

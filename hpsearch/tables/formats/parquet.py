"""Parquet files, whose columns come typed."""

import base64
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells
from hpsearch.tables.values.stored import from_arrow


def read_parquet(data: bytes, path: Path) -> Cells:
    try:
        file = pq.ParquetFile(pa.py_buffer(data))
        _check_size(file.metadata, str(path))
        table, categories = file.read(), _declared_categories(file.metadata)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
    kept = [
        at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")
    ]
    table = table.select(kept)
    columns = [from_arrow(pd.Series(pd.arrays.ArrowExtensionArray(each))) for each in table.columns]
    columns = [
        column.astype("category") if name in categories else column
        for name, column in zip(table.column_names, columns, strict=True)
    ]
    lines = range(1, len(table) + 1)
    return Cells(str(path), table.column_names, columns, lines, "row", is_typed=True)


def _declared_categories(metadata: pq.FileMetaData) -> set[str]:
    """Arrow restores only dictionaries of strings. The schema that it saved names the others."""
    saved = (metadata.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved))) if saved else []
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _check_size(metadata: pq.FileMetaData, source: str) -> None:
    size = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
    limits.check_limit(source, metadata.num_columns, limits.MAX_COLUMNS, "columns")
    limits.check_limit(source, metadata.num_rows * metadata.num_columns, limits.MAX_CELLS, "cells")
    limits.check_limit(source, size, limits.MAX_BYTES, "bytes when unpacked")

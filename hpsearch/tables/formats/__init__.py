"""From a file to columns of cells: delimited text, workbooks and Parquet."""

import base64
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Hints
from hpsearch.tables.formats.delimited import read_delimited
from hpsearch.tables.formats.unpacking import OLD_EXCEL, ZIP, unpack
from hpsearch.tables.formats.workbooks import read_workbook


def read_cells(path: Path, hints: Hints) -> Cells:
    """The file's cells. Its format is told by its content, not by its name."""
    data = unpack(path)
    if data.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data, path, hints)
    if hints.options.sheet is not None and not hints.like:
        raise InputError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if data.startswith(b"PAR1") and b"\0" in data[-8:]:
        return _read_parquet(data, path)
    return read_delimited(data, path, hints)


def _read_parquet(data: bytes, path: Path) -> Cells:
    try:
        file = pq.ParquetFile(pa.py_buffer(data))
        _check_size(file.metadata, str(path))
        table, categories = file.read(), _declared_categories(file.metadata)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
    frame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    cells = Cells.of_frame(
        frame.loc[:, [not n.startswith("__index_level_") for n in frame]], str(path)
    )
    cells.columns = [c.astype("category") if c.name in categories else c for c in cells.columns]
    return cells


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

"""From a file to columns of cells: delimited text, workbooks and Parquet."""

import base64
from contextlib import suppress
from os import SEEK_END
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hpsearch.errors import InputError
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Hints, Places
from hpsearch.tables.formats.delimited import read_delimited
from hpsearch.tables.formats.unpacking import OLD_EXCEL, ZIP, unpack
from hpsearch.tables.formats.workbooks import read_workbook
from hpsearch.tables.names import match_names, name_key
from hpsearch.tables.values.stored import with_plain_type


def read_cells(path: Path, hints: Hints) -> Cells:
    """The file's cells. Its format is told by its content, not by its name."""
    data = None if _is_parquet(path) else unpack(path)
    if data is not None and data.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data, path, hints)
    if hints.options.sheet is not None and not hints.like:
        raise InputError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if data is None or _marks_parquet(data):
        return _read_parquet(path if data is None else pa.py_buffer(data), path, hints)
    return read_delimited(data, path, hints)


def _is_parquet(path: Path) -> bool:
    """A pipe can be read only once, so it is left to `unpack`, as is any error."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(4)
                file.seek(-8, SEEK_END)
                return _marks_parquet(start + file.read())
    return False


def _marks_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\0" in data[-8:]


def _read_parquet(source: Path | pa.Buffer, path: Path, hints: Hints) -> Cells:
    """A column at a time, so that the table is in memory only once."""
    try:
        with pq.ParquetFile(source) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            if hints.only is not None and all(match_names(hints.only, names).values()):
                wanted = set(map(name_key, hints.only))
                names = [name for name in names if name_key(name) in wanted]
            limits.check_limit(str(path), len(names), limits.MAX_COLUMNS, "columns")
            limits.check_cells(str(path), file.metadata.num_rows * len(names))
            limits.check_memory(str(path), _unpacked_bytes(file.metadata, set(names)))
            categories, columns = _declared_categories(file.metadata), []
            for name in dict.fromkeys(names):
                table = file.read([name]).to_pandas(
                    types_mapper=pd.ArrowDtype, ignore_metadata=True
                )
                # NumPy's copy goes back to the system once it is dropped, and Arrow's would not.
                columns += [with_plain_type(c).copy() for n, c in table.items() if n == name]
            places = Places(str(path), "row", range(1, file.metadata.num_rows + 1))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
    pa.default_memory_pool().release_unused()
    columns = [c.astype("category") if c.name in categories else c for c in columns]
    return Cells(places, [str(column.name) for column in columns], columns, is_typed=True)


def _declared_categories(metadata: pq.FileMetaData) -> set[str]:
    """Arrow restores only dictionaries of strings. The schema that it saved names the others."""
    saved = (metadata.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved))) if saved else []
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _unpacked_bytes(metadata: pq.FileMetaData, names: set[str]) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(each.total_uncompressed_size for each in chunks if each.path_in_schema in names)

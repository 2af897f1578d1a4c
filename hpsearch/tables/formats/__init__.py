"""From a file to columns of cells: delimited text, workbooks and Parquet."""

from pathlib import Path

from hpsearch.errors import InputError
from hpsearch.tables.formats.cells import Cells, Hints
from hpsearch.tables.formats.delimited import read_delimited
from hpsearch.tables.formats.parquet import read_parquet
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
        return read_parquet(data, path)
    return read_delimited(data, path, hints)

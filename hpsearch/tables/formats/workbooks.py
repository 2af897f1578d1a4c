"""Excel workbooks, old and new."""

import fnmatch
import re
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from hpsearch.errors import InputError, did_you_mean
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Request, gather
from hpsearch.tables.formats.layout import HEAD_ROWS
from hpsearch.tables.formats.records import Record
from hpsearch.tables.formats.unpacking import DAMAGE, ZIP
from hpsearch.tables.names import listed, name_key

DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
FILLED_CELL = re.compile(rb'<c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')


def read_workbook(data: bytes, path: Path, request: Request) -> Cells:
    try:
        if data.startswith(ZIP):
            _check_extents(ZipFile(BytesIO(data)), path)
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        # A test file shares the training file's --sheet, and may have only a sheet of its own.
        is_evident = request.like and len(workbook.sheet_names) == 1
        sheet = _choose_sheet(workbook, None if is_evident else request.options.sheet, path)
    except (CalamineError, *DAMAGE) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error
    others = [name for name in workbook.sheet_names if name != sheet.name]
    source = f"{path}, sheet {sheet.name!r}" if others else str(path)
    cells = _read_sheet(sheet, source, request)
    if others and request.options.sheet is None:
        note = f"Read sheet {sheet.name!r} of {path}. --sheet reads another: {listed(others)}."
        cells.notes.insert(0, note)
    return cells


def _check_extents(archive: ZipFile, path: Path) -> None:
    """Calamine allocates the whole rectangle, so one far-off cell in a tiny file would crash it."""
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(name) as sheet:
            declared = DIMENSION.findall(sheet.read(4096))
        # Formatting alone can stretch the declared range, so a large one proves nothing.
        if not declared or _area(declared) > limits.MAX_SHEET_CELLS:
            area = _area(match.groups() for match in FILLED_CELL.finditer(archive.read(name)))
            limits.check_limit(f"A sheet of {path}", area, limits.MAX_SHEET_CELLS, "cells")


def _area(references: Iterable[tuple[bytes, ...]]) -> int:
    """The cells from A1 to the furthest of the references."""
    last_row, last_letters = 0, (0, b"")
    for letters, row in references:
        last_row, last_letters = max(last_row, int(row)), max(last_letters, (len(letters), letters))
    return last_row * sum((letter - 64) * 26**at for at, letter in enumerate(last_letters[1][::-1]))


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | int | None, path: Path
) -> CalamineSheet:
    """The sheet asked for, or else the first visible one that could hold a table."""
    names = workbook.sheet_names
    if wanted is None:
        visible = [
            s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible
        ]
        sheets = (_load(workbook, name) for name in visible)
        tables = (sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1)
        return next(tables, None) or _load(workbook, (visible or names)[0])
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    name = (by_position | {name_key(name): name for name in names}).get(name_key(wanted))
    if name is None:
        hint = did_you_mean(wanted, names)
        raise InputError(f"{path} has no sheet {wanted!r}, only {listed(names)}.{hint}")
    return _load(workbook, name)


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _read_sheet(sheet: CalamineSheet, source: str, request: Request) -> Cells:
    limits.check_limit(source, sheet.height * sheet.width, limits.MAX_SHEET_CELLS, "cells")
    rows = sheet.to_python()
    top = (sheet.start or (0, 0))[0] + 1
    head = [Record(line, list(map(_text, row))) for line, row in enumerate(rows[:HEAD_ROWS], top)]
    layout = request.layout(head, source)
    records = (Record(line, list(map(_text, row))) for line, row in enumerate(rows, top))
    cells = Cells(source, layout.header, [], [], line_noun="row")
    gather(records, layout, cells, keep_empty=False)
    for at in range(layout.width):
        stored = [rows[line - top][at] for line in cells.lines]
        # Stored fractions have no decimal mark to be in doubt about.
        if all(type(cell) in (int, float) or cell == "" for cell in stored):
            cells.columns[at] = pd.Series(
                [None if cell == "" else cell for cell in stored], dtype=float
            )
    return cells


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

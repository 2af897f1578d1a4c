"""Workbooks: Excel's, old and new, and OpenDocument's."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from functools import partial
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from hpsearch.errors import InputError, did_you_mean
from hpsearch.tables import limits
from hpsearch.tables.formats.cells import Cells, Hints, Places, gather
from hpsearch.tables.formats.layout import HEAD_ROWS, Record
from hpsearch.tables.formats.unpacking import DAMAGE, ZIP
from hpsearch.tables.names import listed, name_key

Stored = int | float | str | bool | time | date | datetime | timedelta  # a cell, from Calamine
Merge = tuple[tuple[int, int], tuple[int, int]]  # first and last cell, as row and column from 0

OPEN_DOCUMENT = b"opendocument"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
FILLED_CELL = re.compile(rb'<c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')


def read_workbook(data: bytes, path: Path, hints: Hints) -> Cells:
    try:
        if data.startswith(ZIP):
            _check_extents(ZipFile(BytesIO(data)), path)
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        # A test file shares the training file's --sheet, and may have only a sheet of its own.
        is_evident = hints.like and len(workbook.sheet_names) == 1
        is_ods = OPEN_DOCUMENT in data[:100]
        load = partial(workbook.get_sheet_by_name, load_merged_cells=not is_ods)
        sheet = _choose_sheet(workbook, load, None if is_evident else hints.options.sheet, path)
        merges = _ods_merges(data, sheet.name) if is_ods else sheet.merged_cell_ranges
    except (CalamineError, ElementTree.ParseError, *DAMAGE) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error
    others = [other for other in workbook.sheet_names if other != sheet.name]
    source = f"{path}, sheet {sheet.name!r}" if others else str(path)
    if hints.like and not hints.like.get("fill_merged", True):
        merges = []
    cells = _read_sheet(sheet, merges, source, hints)
    if others and hints.options.sheet is None:
        hint = cells.places.other_sheets = f" --sheet reads another sheet: {listed(others)}."
        cells.notes.insert(0, f"Read sheet {sheet.name!r} of {path}.{hint}")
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
    workbook: CalamineWorkbook,
    load: Callable[[str], CalamineSheet],
    wanted: str | int | None,
    path: Path,
) -> CalamineSheet:
    """The sheet asked for, or else the first visible one that could hold a table."""
    names = workbook.sheet_names
    if wanted is None:
        visible = [
            s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible
        ]
        tables = (sheet for sheet in map(load, visible) if sheet.height > 1 and sheet.width > 1)
        return next(tables, None) or load((visible or names)[0])
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    name = (by_position | {name_key(name): name for name in names}).get(name_key(wanted))
    if name is None:
        hint = did_you_mean(wanted, names)
        raise InputError(f"{path} has no sheet {wanted!r}, only {listed(names)}.{hint}")
    return load(name)


def _ods_merges(data: bytes, sheet: str) -> list[Merge]:
    """The merged ranges of a sheet in an .ods file, which Calamine does not give."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{TABLE}number-{what}", 1))

    merges: list[Merge] = []
    top, current = 0, None
    with ZipFile(BytesIO(data)).open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{TABLE}table"):
                top, current = 0, element.get(f"{TABLE}name")
            elif (event, element.tag) == ("end", f"{TABLE}table-row"):
                left = 0
                for cell in element if current == sheet else ():
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height * width > 1:
                        merges.append(((top, left), (top + height - 1, left + width - 1)))
                    left += count(cell, "columns-repeated")
                top += count(element, "rows-repeated")
                element.clear()
    return merges


def _read_sheet(sheet: CalamineSheet, merges: list[Merge], source: str, hints: Hints) -> Cells:
    limits.check_limit(source, sheet.height * sheet.width, limits.MAX_SHEET_CELLS, "cells")
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    records = (Record(line, list(map(_text, row))) for line, row in enumerate(rows, top + 1))
    head = list(islice(records, HEAD_ROWS))
    layout = hints.layout(head, source)
    cells = Cells(Places(source, "row"), layout.header)
    gather(chain(head, records), layout, cells, keep_empty=False)
    # Only rows of data are filled in, since a merged title or footnote would look like one.
    data = {int(line) - 1: rows[line - 1 - top] for line in cells.places.lines}
    merged = _unmerge(data, merges, left, layout.width)
    for at in range(layout.width):
        stored = [row[at] for row in data.values()]
        # Stored fractions have no decimal mark to be in doubt about.
        if all(type(cell) in (int, float) or cell == "" for cell in stored):
            cells.columns[at] = pd.Series([None if c == "" else c for c in stored], dtype=float)
        elif at in merged:
            cells.columns[at] = pd.Series(list(map(_text, stored)))
    return cells


def _unmerge(rows: dict[int, list[Stored]], merges: list[Merge], left: int, width: int) -> set[int]:
    """Give a merged range's value to each of its cells. Returns the columns that changed."""
    changed: set[int] = set()
    last = max(rows, default=0)
    for (top, first_column), (bottom, last_column) in merges:
        span = range(first_column - left, min(last_column - left + 1, width))
        if top not in rows or not span or span.start < 0:
            continue
        block = [rows[at] for at in range(top, min(bottom, last) + 1) if at in rows]
        # A heading across the table is not a value of each column.
        if any(cell != "" for at, cell in enumerate(block[0]) if at not in span) or len(span) == 1:
            for row in block:
                row[span.start : span.stop] = [block[0][span.start]] * len(span)
            changed.update(span)
    return changed


def _text(cell: Stored) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

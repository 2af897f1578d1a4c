"""Giving a file's columns their names: its own, or those that a training run knew."""

from collections.abc import Collection, Sequence

import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.formats.cells import Cells
from hpsearch.tables.formats.layout import is_value, is_word
from hpsearch.tables.names import absent_columns, match_names, positional_name, tidy
from hpsearch.tables.options import Formats


def own_names(cells: Cells) -> pd.DataFrame:
    if cells.header is None:
        filled = [at for at, column in enumerate(cells.columns) if not _is_empty(column)] or [0]
        columns = cells.columns[filled[0] : filled[-1] + 1]
        cells.notes.append(
            f"{cells.source} has no header, so its columns are column_1 to column_{len(columns)}. "
            "If a row does hold the names, give --header, or --header-row with its number."
        )
        return pd.DataFrame({positional_name(at): c for at, c in enumerate(columns)}, copy=False)
    if sum(map(is_value, cells.header)) > sum(map(is_word, cells.header)):
        cells.notes.append(
            f"Took a row of mostly numbers as the header of {cells.source}. "
            "If it is data, give --no-header."
        )
    named = _named(cells)
    names = [name for name, _ in named]
    for name, positions in match_names(names, names).items():
        _check_unique(cells, name, positions)
    return pd.DataFrame(dict(named), copy=False)


def trained_names(
    cells: Cells, like: Formats, needed: Collection[str], targets: Collection[str]
) -> pd.DataFrame:
    """The columns under the names of training. Those that it did not know keep their own."""
    known = [column["name"] for column in like["columns"]]
    named = _named(cells)
    names = [name for name, _ in named]
    found = match_names(known, names)
    if cells.header is None or not (like["header"] or any(found.values())):
        return _by_position(cells, known, needed, targets or known[-1:])
    if absent := [name for name in needed if not found.get(name)]:
        spare = [name for name in names if name not in known]
        error = absent_columns(cells.source, absent, spare)
        cells.problems.append(f"{error}{cells.places.other_sheets}")
    for name, positions in found.items():
        if name in needed:
            _check_unique(cells, name, positions)
        if positions:
            names[positions[0]] = name
    columns: dict[str, pd.Series] = {}
    for at, (name, (_, column)) in enumerate(zip(names, named, strict=True)):
        columns[f"{name} ({positional_name(at)})" if name in columns else name] = column
    return pd.DataFrame(columns, copy=False)


def _named(cells: Cells) -> list[tuple[str, pd.Series]]:
    """Name and column, for each column that has a name or a value."""
    names = dict(enumerate(map(tidy, cells.header or ())))
    return [
        (names.get(at) or positional_name(at), column)
        for at, column in enumerate(cells.columns)
        if names.get(at) or not _is_empty(column)
    ]


def _by_position(
    cells: Cells, known: list[str], needed: Collection[str], targets: Collection[str]
) -> pd.DataFrame:
    """Without names, the columns are all those of training, with or without the targets."""
    features = [name for name in known if name not in targets]
    orders = [order for order in (known, features) if set(needed) <= set(order)]
    columns = list(cells.columns)
    while len(columns) > len(known) and (_is_empty(columns[-1]) or _is_empty(columns[0])):
        columns.pop(-1 if _is_empty(columns[-1]) else 0)
    for order in orders:
        if len(order) == len(columns):
            cells.notes.append(f"Took the columns of {cells.source} in the order of training.")
            return pd.DataFrame(dict(zip(order, columns, strict=True)), copy=False)
    counts = " or ".join(str(len(order)) for order in orders)
    raise InputError(
        f"{cells.source} has {len(columns)} columns and no header with the names of training. "
        f"Add that header, or give {counts} columns in the order of training."
    )


def _is_empty(column: pd.Series) -> bool:
    return all(
        (part.isna() | (part.astype(str).str.strip() == "")).all()
        for part in (column.head(10), column)
    )


def _check_unique(cells: Cells, name: str, positions: Sequence[int]) -> None:
    if len(positions) > 1:
        cells.problems.append(
            f"{cells.source}, header: columns {positions[0] + 1} and {positions[1] + 1} are both "
            f"named {name!r}. Rename one, or give --no-header if that row is data."
        )

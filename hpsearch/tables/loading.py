"""A file, in whatever form it was saved, as a DataFrame."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.examples import Example, find_example
from hpsearch.tables.formats import read_cells
from hpsearch.tables.formats.cells import Cells, Hints
from hpsearch.tables.formats.headers import own_names, trained_names
from hpsearch.tables.formats.layout import TAIL_ROWS, is_word
from hpsearch.tables.names import find_column
from hpsearch.tables.options import FRACTIONS, UNSCALED, Formats, Kind, ReadOptions, is_unscaled
from hpsearch.tables.totals import find_totals
from hpsearch.tables.values.parsing import Parser, refusal
from hpsearch.tables.values.stored import as_text, from_arrow
from hpsearch.wording import abridged, counted, shortened

FRAME_NAME = "DataFrame"  # where a file's name would stand
LAST_COLUMN = (-1,)  # as `targets`, when no target is named


@dataclass(frozen=True)
class Places:
    """Where the rows of a table stand in its file."""

    source: str
    noun: str
    lines: Sequence[int] | np.ndarray
    sheet_hint: Callable[[str], str] | None

    def where(self, row: int, column: str) -> str:
        return f"{self.source}, {self.noun} {self.lines[row]}, column {column!r}"


@dataclass(frozen=True)
class Table:
    """A loaded table: its typed columns, and how they were read."""

    frame: pd.DataFrame  # a row for each data row of the file
    notes: list[str]  # what the reader decided, for the user to see
    formats: Formats
    places: Places = field(repr=False)
    cells: pd.DataFrame = field(repr=False)  # before parsing

    def where(self, row: int, column: str) -> str:
        """The file, line and column of a cell, for a message."""
        return self.places.where(row, column)

    def find_column(self, name: str) -> str:
        """The table's own spelling of `name`. If another sheet has it, the error names that."""
        return find_column(self.frame, name, self.places.sheet_hint)

    def written(self, column: str) -> pd.Series:
        """A column's text as the file has it."""
        return as_text(self.cells[self.find_column(column)]).fillna("")

    def examples(self, columns: Iterable[str]) -> dict[str, Example]:
        """For each of these columns that has a value, a cell as written and as read."""
        found = {name: find_example(self.cells[name], self.frame[name]) for name in columns}
        return {name: example for name, example in found.items() if example}


def load_table(
    source: str | PathLike[str] | pd.DataFrame,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    like: Formats | None = None,
    *,
    text: Collection[str] = (),
    needed: Collection[str] | None = None,
    targets: Collection[str | int] = (),
    name: str = FRAME_NAME,
) -> Table:
    """Read delimited text, a workbook, Parquet or a DataFrame. An error lists all its problems.

    Parameters
    ----------
    source : path or DataFrame
    options : ReadOptions
    like : Formats, optional
        The formats of training. Columns then get its names and kinds, and its readings of what
        is ambiguous.
    text : collection of str
        Columns that stay text as written, so that nothing in them is an error.
    needed : collection of str, optional
        With `like`, the columns that must be there. The others stay text, and a row of bare
        delimiters counts as a row.
    targets : collection of str, or LAST_COLUMN
        The columns to predict, which may not hold bounds such as `<1`. With `like`, a file
        without a header may leave them out.
    name : str
        What messages call a DataFrame.
    """
    hints = Hints(options, like, text, keep_empty=needed is not None)
    if isinstance(source, pd.DataFrame):
        columns = [from_arrow(column.reset_index(drop=True)) for _, column in source.items()]
        cells = Cells(name, list(map(str, source)), columns, range(1, len(source) + 1), "row")
        cells.is_typed = True
    else:
        cells = read_cells(Path(source).expanduser(), hints)
    cells.note_unused(options)
    return _parse(cells, hints, needed, targets)


def frame_of_records(data: object) -> pd.DataFrame | None:
    """A dict of columns, one record or a list of records as a DataFrame. None for anything else."""
    if isinstance(data, Mapping):
        is_record = not any(map(pd.api.types.is_list_like, data.values()))
        try:
            return pd.DataFrame([data] if is_record else dict(data))
        except ValueError as error:
            raise InputError(f"The dict's columns make no table: {error}.") from error
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(list(data))
    return None


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a table as the command line does: delimited text, a workbook or Parquet.

    Parameters
    ----------
    path : path
    **options
        `sheet`, `missing`, `delimiter`, `header`, `header_row`, `keep_totals`, `decimal`,
        `date_order`, `clock` and `encoding`, as the flags of those names; and `categorical`, the
        columns that stay text.

    Returns
    -------
    DataFrame
        Columns of numbers, dates, times of day or durations, and text.

    Examples
    --------
    >>> read_table("data/penguins.csv", missing=["unknown"]).shape
    (344, 8)
    """
    missing, text = (_strings(options.pop(name, ())) for name in ("missing", "categorical"))
    table = load_table(path, ReadOptions(missing=missing, **options), text=text)
    if fractions := [form["name"] for form in table.formats["columns"] if "scale" in form]:
        table.frame.attrs[FRACTIONS] = fractions
    return table.frame


def _strings(given: Any) -> tuple[str, ...]:
    return tuple(map(str, [given] if np.isscalar(given) else given))


def _parse(
    cells: Cells,
    hints: Hints,
    needed: Collection[str] | None,
    targets: Collection[str | int],
) -> Table:
    options, like, text = hints.options, hints.like, hints.text
    if not len(cells.lines):
        raise refusal(cells.problems or [f"{cells.source} has no rows of data."])
    if like:
        options = replace(
            options, missing=tuple(dict.fromkeys([*like["missing"], *options.missing]))
        )
        named = [target for target in targets if isinstance(target, str)]
        columns = trained_names(cells, like, needed or (), named)
    else:
        columns = own_names(cells)
    raw = pd.DataFrame(columns, copy=False)
    places = Places(cells.source, cells.line_noun, cells.lines, cells.sheet_hint)
    known = {
        form["name"]: form
        for form in (like["columns"] if like else ())
        if form["name"] not in text and (needed is None or form["name"] in needed)
    }
    unscaled = [name for name in columns if name in known and is_unscaled(known[name])]
    if like:
        text = [name for name in columns if name not in known]
        # A stored number may be 5 or 0.05 for 5%. As text without its sign, it is refused.
        columns |= {name: as_text(columns[name]) for name in unscaled}
    else:
        text, targets = _find_all(raw, text, cells), _find_all(raw, targets, cells)

    def parse(columns: dict[str, pd.Series], places: Places) -> tuple[Parser, dict[str, pd.Series]]:
        kinds: dict[str, Kind] = dict.fromkeys(text, "text")
        named = list(map(str, targets))
        parser = Parser(
            options, places.where, known, kinds, named, cells.delimiter, cells.has_points
        )
        return parser, parser.parse_readable(columns)

    parser, parsed = parse(columns, places)
    total_labels = [] if options.keep_totals else like.get("total_labels") if like else None
    if cells.is_typed and needed is not None and not set(targets) & set(needed):
        totals = []  # the caller lines the predictions up with these rows
    elif total_labels is None:
        totals = find_totals(parsed, parser.first_words.get(next(iter(columns))))
    else:
        totals = _labelled_totals(raw, total_labels)
    if totals:  # their labels and sums may have misled the parser, so it starts again
        cells.notes.append(_totals_note(raw, places, totals))
        raw = raw.drop(index=totals).reset_index(drop=True)
        places = replace(places, lines=np.delete(places.lines, totals))
        columns = {name: c.drop(index=totals).reset_index(drop=True) for name, c in columns.items()}
        parser, parsed = parse(columns, places)
    if problems := cells.problems + parser.problems:
        raise refusal(problems)
    for name in parsed.keys() & {str(target) for target in targets}:
        is_text = cells.is_typed and all(
            isinstance(cell, str) for cell in raw[name].dropna().head(100)
        )
        if known[name].get("is_string") if name in known else is_text:
            parser.formats[name]["is_string"] = True
    frame = pd.DataFrame(parsed, copy=False)
    if unscaled:
        frame.attrs[UNSCALED] = unscaled
    formats: Formats = {
        "header": cells.header is not None,
        "missing": list(options.missing),
        "columns": [parser.formats[name] for name in columns],
    }
    if options.encoding:
        formats["encoding"] = options.encoding
    if total_labels is not None:
        formats["total_labels"] = total_labels
    notes = cells.notes + parser.notes + parser.losses
    return Table(frame, notes, formats, places, raw)


def _labelled_totals(raw: pd.DataFrame, labels: list[str]) -> list[int]:
    """The last rows, as far as each starts with one of the labels and has no other word."""
    end = len(raw)
    while labels and end > 2:
        label, *rest = _filled(raw, end - 1) or [""]
        above = [_filled(raw, row) or [""] for row in range(max(0, end - TAIL_ROWS), end - 1)]
        if label.lower().removesuffix(":") not in labels or any(label in row for row in above):
            break
        if not rest or any(map(is_word, rest)):
            break
        end -= 1
    return list(range(end, len(raw)))


def _filled(raw: pd.DataFrame, row: int) -> list[str]:
    return [text for cell in raw.iloc[row].dropna() if (text := str(cell).strip())]


def _totals_note(raw: pd.DataFrame, places: Places, totals: list[int]) -> str:
    lines = abridged([str(places.lines[row]) for row in totals], limit=5)
    example = shortened(" ".join(_filled(raw, totals[0])), 60)
    return (
        f"Skipped {counted(len(totals), 'row')} of totals in {places.source} ({places.noun} "
        f"{lines}), such as {example!r}. --keep-totals reads them as data."
    )


def _find_all(raw: pd.DataFrame, wanted: Collection[str | int], cells: Cells) -> list[str]:
    """The columns of these names or positions. Those that are absent join the problems."""
    found = []
    for name in wanted:
        try:
            is_position = isinstance(name, int)
            found.append(
                raw.columns[name] if is_position else find_column(raw, str(name), cells.sheet_hint)
            )
        except InputError as error:
            cells.problems.append(str(error))
    return found

"""A file, in whatever form it was saved, as a DataFrame."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.formats import read_cells
from hpsearch.tables.formats.cells import Cells, Hints, Places, own_names, trained_names
from hpsearch.tables.names import find_column
from hpsearch.tables.options import (
    FRACTIONS,
    UNSCALED,
    ColumnFormat,
    Formats,
    Kind,
    ReadOptions,
    as_strings,
    is_unscaled,
)
from hpsearch.tables.totals import USUAL_LABELS, find_totals, labelled_totals, totals_note
from hpsearch.tables.values.dates import MANY_ZONES, NO_ZONE
from hpsearch.tables.values.parsing import Parser, refusal
from hpsearch.tables.values.stored import as_text
from hpsearch.wording import shortened

FRAME_NAME = "DataFrame"  # where a file's name would stand
LAST_COLUMN = (-1,)  # as `targets`, when no target is named

Source: TypeAlias = str | PathLike[str] | pd.DataFrame

EXAMPLE_ROWS = 200  # among which the example is chosen


class Example(TypedDict):
    """A cell as it is written and as it was read, so that a misreading shows."""

    written: str
    read: str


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
        """The table's own spelling of `name`."""
        return find_column(self.frame, name, self.places.other_sheets)

    def written(self, column: str) -> pd.Series:
        """A column's text as the file has it."""
        return as_text(self.cells[self.find_column(column)]).fillna("")

    def examples(self, columns: Iterable[str]) -> dict[str, Example]:
        """For each of these columns that has a value, a cell as written and as read."""
        found = {name: _find_example(self.cells[name], self.frame[name]) for name in columns}
        return {name: example for name, example in found.items() if example}


def load_table(
    source: Source,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    like: Formats | None = None,
    *,
    text: Collection[str] = (),
    needed: Collection[str] | None = None,
    targets: Collection[str | int] = (),
    only: Collection[str] | None = None,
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
    only : collection of str, optional
        All the columns that the caller will look at. A Parquet file's others are not read.
    name : str
        What messages call a DataFrame.
    """
    hints = Hints(options, like, text, keep_empty=needed is not None, only=only)
    if isinstance(source, pd.DataFrame):
        cells = Cells.of_frame(source, name)
    else:
        cells = read_cells(Path(source).expanduser(), hints)
    cells.note_unused(options)
    return _parse(cells, hints, needed, targets)


def as_source(data: Any) -> Source:
    """A path as it is, and anything else as a pandas DataFrame."""
    if isinstance(data, str | PathLike | pd.DataFrame):
        return data
    frame = data.to_pandas() if hasattr(data, "to_pandas") else frame_of_records(data)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, or a pandas or polars DataFrame, "
            "a dict of columns or a list of records."
        )
    return frame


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
    text = as_strings(options.pop("categorical", ()))
    table = load_table(path, ReadOptions.of(options), text=text)
    for form in table.formats["columns"]:
        # So that a model fitted on the frame learns the zone.
        if form.get("zone", NO_ZONE) not in (NO_ZONE, MANY_ZONES):
            table.frame[form["name"]] = table.frame[form["name"]].dt.tz_convert(form["zone"])
    if fractions := [form["name"] for form in table.formats["columns"] if "scale" in form]:
        table.frame.attrs[FRACTIONS] = fractions
    return table.frame


def _parse(
    cells: Cells, hints: Hints, needed: Collection[str] | None, targets: Collection[str | int]
) -> Table:
    options, like, places = hints.options, hints.like, cells.places
    if not len(places.lines):
        raise refusal(cells.problems or [f"{places.source} has no rows of data."])
    known: dict[str, ColumnFormat] = {}
    if like:
        missing = dict.fromkeys([*like["missing"], *options.missing])
        options = replace(options, missing=tuple(missing))
        named = [target for target in targets if isinstance(target, str)]
        raw = trained_names(cells, like, needed or (), named)
        known = {f["name"]: f for f in like["columns"] if needed is None or f["name"] in needed}
        text = [name for name in raw if name not in known]
    else:
        raw = own_names(cells)
        text, named = _find_all(raw, hints.text, cells), _find_all(raw, targets, cells)
    unscaled = [name for name in raw if name in known and is_unscaled(known[name])]
    kinds: dict[str, Kind] = dict.fromkeys(text, "text")

    def parse() -> tuple[Parser, dict[str, pd.Series]]:
        parser = Parser(
            options, places.where, known, kinds, named, cells.delimiter, cells.has_points
        )
        # A stored number may be 5 or 0.05 for 5%. As text without its sign, it is refused.
        columns = dict(raw.items()) | {name: as_text(raw[name]) for name in unscaled}
        return parser, parser.parse_readable(columns)

    parser, parsed = parse()
    # The labels of totals: None finds totals by their values too, and an empty list finds none.
    labels = [] if options.keep_totals else like.get("total_labels") if like else None
    if cells.is_typed and needed is not None and not set(named) & set(needed):
        labels = []  # the caller lines up the predictions with these rows
    first_word = parser.first_words.get(raw.columns[0])
    totals = labelled_totals(raw, USUAL_LABELS if labels is None else labels)
    if labels is None:
        totals = sorted({*totals, *find_totals(parsed, first_word)})
    if totals:
        cells.notes.append(totals_note(raw, places, totals))
        raw = raw.drop(index=totals).reset_index(drop=True)
        places = replace(places, lines=np.delete(places.lines, totals))
        parser, parsed = parse()  # again, since the totals' labels may have misled it
    if problems := cells.problems + parser.problems:
        raise refusal(problems)
    for name in parsed.keys() & named:
        is_string = cells.is_typed and {*map(type, raw[name].dropna().head(100))} == {str}
        if known[name].get("is_string") if name in known else is_string:
            parser.formats[name]["is_string"] = True
    frame = pd.DataFrame(parsed, copy=False)
    if unscaled:
        frame.attrs[UNSCALED] = unscaled
    formats: Formats = {
        "header": cells.header is not None,
        "missing": list(options.missing),
        "columns": [parser.formats[name] for name in raw],
    }
    if options.encoding:
        formats["encoding"] = options.encoding
    if labels is not None:
        formats["total_labels"] = labels
    return Table(frame, cells.notes + parser.notes + parser.losses, formats, places, raw)


def _find_all(raw: pd.DataFrame, wanted: Collection[str | int], cells: Cells) -> list[str]:
    """The columns of these names or positions. Those that are absent join the problems."""
    found, sheets = [], cells.places.other_sheets
    for name in wanted:
        try:
            found.append(
                find_column(raw, name, sheets) if isinstance(name, str) else raw.columns[name]
            )
        except InputError as error:
            cells.problems.append(str(error))
    return found


def _find_example(cells: pd.Series, values: pd.Series) -> Example | None:
    """The cell that is most open to another reading. None if the column is empty."""
    values = values.dropna().head(EXAMPLE_ROWS)
    if values.empty:
        return None
    pairs = zip(as_text(cells[values.index]).tolist(), values.tolist(), strict=True)
    written, value = max(pairs, key=lambda pair: _interest(*pair))
    return Example(written=shortened(written.strip()), read=shortened(_shown(value)))


def _interest(written: str, value: object) -> tuple[float, ...]:
    """Highest for a cell that could have been read in another way."""
    if isinstance(value, pd.Timestamp):
        return (value.day <= 12 and value.day != value.month,)
    if isinstance(value, pd.Timedelta):
        return (-written.count(":"),)
    if isinstance(value, str):
        return (written.strip() != value,)
    is_ambiguous = re.search(r"\d[.,]\d{3}(?!\d)", written) is not None
    return is_ambiguous, len(re.sub(r"\d", "", written))


def _shown(value: object) -> str:
    """In a form that has one reading only."""
    if isinstance(value, pd.Timestamp):
        has_clock = value.tz or value.hour or value.minute or value.second
        clock = f", {value.time():%H:%M:%S}" if has_clock else ""
        return f"{value.day} {value.month_name()} {value.year}{clock}{' UTC' if value.tz else ''}"
    if isinstance(value, pd.Timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value < pd.Timedelta(0) else ""
        return f"{sign}{minutes // 60:.0f} h {minutes % 60:.0f} min {seconds:g} s"
    return f"{value:.15g}" if isinstance(value, float) else str(value)

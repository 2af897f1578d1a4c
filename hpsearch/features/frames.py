"""Finding and parsing a model's columns in whatever DataFrame or array it is given."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.base import Columns, cell_name
from hpsearch.tables.loading import frame_of_records
from hpsearch.tables.names import absent_columns, match_names, positional_name
from hpsearch.tables.options import Formats, ReadOptions, on_trained_scale
from hpsearch.tables.values.numbers import read_one_number
from hpsearch.tables.values.parsing import Parser, in_trained_zone


def count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


class FrameReader:
    """Parses raw columns by the formats of training, and learns the formats that it lacks.

    `missing` has the spellings of a missing value, beside the usual ones.
    """

    def __init__(self, formats: Formats | None, missing: Sequence[str]) -> None:
        self.given = formats or Formats(header=True, missing=[], columns=[])
        self.missing = tuple(missing)
        self.known = {form["name"]: form for form in self.given["columns"]}

    @property
    def formats(self) -> Formats:
        return {**self.given, "columns": list(self.known.values())}

    def parse(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with its text read as numbers and dates, where that is what it holds."""
        columns = select(frame, frame.columns.tolist())
        raw = {name: c for name, c in columns.items() if c.dtype not in ("category", "bool")}
        parsed = {name: c.set_axis(frame.index) for name, c in self._parse(raw, {}).items()}
        return pd.DataFrame(columns | parsed, copy=False)

    def values(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> Columns:
        """The columns that `kinds` names, each read as its kind."""
        columns = select(frame, list(kinds))
        raw = {name: c for name, c in columns.items() if KINDS[kinds[name]].needs_reader(c)}
        for name in kinds.keys() - raw.keys():
            if KINDS[kinds[name]].is_number:
                columns[name] = on_trained_scale(columns[name], self.known.get(name))
            elif columns[name].dtype.kind == "M" and not KINDS[kinds[name]].is_string:
                columns[name] = in_trained_zone(columns[name], self.known.get(name))
        if raw:
            parsed = self._one_row(raw) or self._parse(raw, kinds)
            columns |= {name: c.rename(name) for name, c in parsed.items()}
        return {
            name: KINDS[kind].parse(columns[name], self.missing) for name, kind in kinds.items()
        }

    def _one_row(self, raw: dict[str, pd.Series]) -> dict[str, pd.Series]:
        """For a single row whose numbers are written as in training, which spares the reader."""
        if self.missing or count_rows(raw) != 1:
            return {}
        values = {name: read_one_number(c.iloc[0], self.known.get(name)) for name, c in raw.items()}
        return {} if None in values.values() else {n: pd.Series([v]) for n, v in values.items()}

    def _parse(self, raw: dict[str, pd.Series], kinds: Mapping[str, str]) -> dict[str, pd.Series]:
        known = {
            name: form
            for name, form in self.known.items()
            if form["kind"] != "text" or name not in kinds
        }
        asked = {name: KINDS[kinds[name]].read_as for name in raw if name in kinds}
        parser = Parser(ReadOptions(missing=self.missing), cell_name, known=known, kinds=asked)
        parsed = parser.parse(raw)
        for loss in parser.losses:
            warnings.warn(loss, stacklevel=2)
        self.known |= {
            name: form for name, form in parser.formats.items() if name not in self.known
        }
        return parsed


def as_frame(table: Any, orders: Sequence[Sequence[str]] = ()) -> pd.DataFrame:
    """A DataFrame with string names. Unnamed columns take the first of `orders` that is as long."""
    if (records := frame_of_records(table)) is not None:
        table = records
    elif not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise InputError(f"Give rows and columns, not {np.ndim(table)}-dimensional data.")
        names = getattr(table, "columns", None)
        table = pd.DataFrame({n: table[n] for n in names} if names else table).infer_objects()
    if orders and _has_numerals_for_positions(table, orders[0]):
        table = table.rename(columns=int)
    if table.columns.dtype.kind != "i":
        return table if table.columns.inferred_type == "string" else table.rename(columns=str)
    if orders and set(orders[0]) <= set(map(str, table.columns)):
        return table.rename(columns=str)
    if orders and not table.columns.equals(pd.RangeIndex(table.shape[1])):
        return table.rename(columns=positional_name)
    fitting = [order for order in orders if len(order) == table.shape[1]]
    if orders and not fitting:
        raise InputError(
            f"The data has {table.shape[1]} unnamed columns, and the model was fitted on "
            f"{len(orders[0])}. Give a DataFrame with the names of training."
        )
    return table.set_axis(fitting[0] if fitting else map(positional_name, table.columns), axis=1)


def _has_numerals_for_positions(table: pd.DataFrame, trained: Sequence[str]) -> bool:
    """Whether a frame without names went through a CSV file, which made "0" and "1" of 0 and 1."""
    names = table.columns.tolist()
    are_numerals = all(isinstance(name, str) and name.isdecimal() for name in names)
    return are_numerals and any(positional_name(int(name)) in trained for name in names)


def select(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, pd.Series]:
    """The named columns, whatever their order, letter case and surrounding spaces."""
    present = frame.columns.tolist()
    if frame.columns.is_unique and set(names) <= set(present):
        return {name: frame[name] for name in names}
    # pandas has its own name for a column without one.
    present = [positional_name(at) if n == f"Unnamed: {at}" else n for at, n in enumerate(present)]
    found = match_names(names, present)
    if absent := [name for name in names if not found[name]]:
        raise absent_columns("The data", absent, [name for name in present if name not in names])
    if repeated := [name for name in names if len(found[name]) > 1]:
        raise InputError(f"The data has more than one column {repeated[0]!r}. Rename one.")
    return {name: frame.iloc[:, found[name][0]] for name in names}

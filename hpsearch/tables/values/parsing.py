"""Columns of text become numbers, dates and labels. What is ambiguous is settled or refused."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.names import IDENTIFIER_NAME
from hpsearch.tables.options import ColumnFormat, Kind, ReadOptions
from hpsearch.tables.values import complaints
from hpsearch.tables.values.missing import missing_codes
from hpsearch.tables.values.numbers import plain_numbers, units_clash
from hpsearch.tables.values.recognition import Readings, TextColumn

STORED_KINDS: dict[str, Kind] = {**dict.fromkeys("iuf", "number"), "M": "date", "m": "time"}
TIME_TYPES = {"date": "M8[us]", "time": "m8[us]"}


@dataclass
class Parser:
    """Parses the columns of one table, which are taken to be written in one style."""

    options: ReadOptions
    where: Callable[[int, str], str]
    known: Mapping[str, ColumnFormat] = field(default_factory=dict)
    delimiter: str | None = None
    has_points: bool = False  # the file's first rows speak for decimal points
    formats: dict[str, ColumnFormat] = field(default_factory=dict, init=False)
    notes: list[str] = field(default_factory=list, init=False)

    def parse(self, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        parsed, waiting = {}, {}
        for name, column in columns.items():
            if (ready := self._ready(name, column)) is not None:
                parsed[name] = ready
                continue
            text = TextColumn(column, self.options.missing)
            readings = self._read(name, text)
            if readings.styles and readings.disputed.any():
                waiting[name] = text, readings
            else:
                parsed[name] = self._finish(name, text, readings, readings.proven_style)
        given = {"number": self.options.decimal, "date": self.options.date_order}
        shared = {kind: style or self._proven_style(kind) for kind, style in given.items()}
        for name, (text, readings) in waiting.items():
            style = shared[readings.kind] or self._settle(name, text, readings)
            parsed[name] = self._finish(name, text, readings, style)
        self._remember(shared)
        return {name: parsed[name] for name in columns}

    def _ready(self, name: str, column: pd.Series) -> pd.Series | None:
        """The column if there is nothing to decide: it is stored typed, or is plain numbers."""
        known = self.known.get(name)
        is_plain = not known or (known["kind"] == "number" and known.get("style") != ",")
        if self.has_points and is_plain and not (known and "unit" in known):
            column = plain_numbers(column, self.options.missing)
        kind = STORED_KINDS.get(column.dtype.kind)
        if kind is None or (known and known["kind"] != kind):
            return None
        self.formats[name] = {"name": name, "kind": kind}
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            column = column.dt.tz_convert(None)
        if kind != "number":
            return column.dt.as_unit("us")
        if column.dtype == np.int64 and not self.options.missing:
            return column
        return self._numbers(name, column.to_numpy(np.float64, na_value=np.nan))

    def _numbers(self, name: str, values: np.ndarray) -> pd.Series:
        values = checked_numbers(values, self.options.missing, lambda row: self.where(row, name))
        is_whole = all(
            (part == np.round(part)).all() and (np.abs(part) < 2**53).all()
            for part in (values[:100], values)
        )
        return pd.Series(values.astype(np.int64) if is_whole else values, copy=False)

    def _read(self, name: str, text: TextColumn) -> Readings:
        known = self.known.get(name)
        readings = text.read_as(known["kind"]) if known else text.recognise()
        if readings.styles and readings.unread.any():
            if not known and IDENTIFIER_NAME.fullmatch(name) and text.counts.max() == 1:
                return Readings("text")  # 1041, C1042: it is left out either way
            row, word = text.first_of(readings.unread)
            raise self._error(row, name, complaints.stray(word, readings.kind, name, bool(known)))
        if known and len(text.filled) and units_clash(known.get("unit", ""), readings.unit):
            row, word = text.first_of(~readings.unread)
            raise self._error(row, name, complaints.other_unit(word, known.get("unit", "")))
        if readings.doubt:
            self.notes.append(f"Read {name!r} as text: {readings.doubt}.")
        if readings.has_word_unit and not known:
            self.notes.append(
                f"Read {name!r} as numbers in {readings.unit!r}. If values such as "
                f"{text.filled[0]!r} are labels, give --categorical {name!r}."
            )
        return readings

    def _proven_style(self, kind: str) -> str | None:
        """The one style that other columns show, unless they only repeat what training saw."""
        forms = [form for form in self.formats.values() if form["kind"] == kind and "style" in form]
        styles = {form["style"] for form in forms}
        is_news = any(form["style"] != self._trained_style(form["name"]) for form in forms)
        return styles.pop() if len(styles) == 1 and is_news else None

    def _trained_style(self, name: str) -> str | None:
        return self.known[name].get("style") if name in self.known else None

    def _settle(self, name: str, text: TextColumn, readings: Readings) -> str:
        row, example = text.first_of(readings.disputed)
        style = self._trained_style(name) or self._customary_style(readings.kind, example)
        if style is None:
            raise self._error(row, name, complaints.ambiguous(example, readings.kind))
        return style

    def _customary_style(self, kind: Kind, example: str) -> str | None:
        """The reading that goes without saying. Semicolons suggest a land of decimal commas."""
        if kind == "date":
            return "dmy" if re.match(r"\d+\.", example) else None
        has_point = "." in example and (self.has_points or self.delimiter != ";")
        return "." if has_point or self.delimiter == "," else None

    def _finish(self, name: str, text: TextColumn, read: Readings, style: str | None) -> pd.Series:
        form = self.formats[name] = {"name": name, "kind": read.kind}
        if read.kind == "text":
            return self._labels(name, text)
        if style:
            form["style"] = style
        if read.unit:
            form["unit"] = read.unit
        values = text.spread(read.styles[style or next(iter(read.styles))])
        if read.kind == "number":
            return self._numbers(name, values)
        return pd.Series(values.astype(TIME_TYPES[read.kind]))

    def _labels(self, name: str, text: TextColumn) -> pd.Series:
        if name in self.known:
            return text.labels(self.known[name].get("respelt", {}))
        if respelt := text.variants():
            self.formats[name]["respelt"] = respelt
            pairs = ", ".join(f"{odd!r} as {usual!r}" for odd, usual in list(respelt.items())[:3])
            self.notes.append(f"In {name!r}, read {pairs}. --categorical keeps them apart.")
        return text.labels(respelt)

    def _remember(self, shared: dict[str, str | None]) -> None:
        """Columns that showed no style of their own take the file's, for the files that follow."""
        shared["number"] = shared["number"] or ("." if self.has_points else None)
        for form in self.formats.values():
            if style := shared.get(form["kind"]):
                form.setdefault("style", style)

    def _error(self, row: int, name: str, complaint: str) -> InputError:
        return InputError(f"{self.where(row, name)}: {complaint}")


def checked_numbers(
    values: np.ndarray, missing: tuple[str, ...], where: Callable[[int], str]
) -> np.ndarray:
    """The values with the user's codes for "missing" as NaN. Infinity is refused."""
    if codes := missing_codes(missing):
        values = np.where(np.isin(values, codes), np.nan, values)
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise InputError(f"{where(row)}: {complaints.infinite(str(values[row]))}")
    return values

"""Columns of text become numbers, dates and labels. What is ambiguous is settled or refused."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.gaps import missing_codes
from hpsearch.tables.numbers import INFINITY
from hpsearch.tables.options import ColumnFormat, Kind, ReadOptions
from hpsearch.tables.recognition import Readings, TextColumn

NATIVE_KINDS: dict[str, Kind] = {
    "i": "number",
    "u": "number",
    "f": "number",
    "M": "date",
    "m": "time",
}
NOUNS = {"number": "number", "date": "date", "time": "time of day"}
TIME_TYPES = {"date": "M8[us]", "time": "m8[us]"}
AMBIGUITIES = {
    "number": "could have a decimal mark or a thousands mark. Give --decimal . or --decimal ,",
    "date": "could be day first or month first. Give --date-order dmy or --date-order mdy.",
}


@dataclass
class Parser:
    """Parses the columns of one table, which are taken to be written in one style."""

    options: ReadOptions
    where: Callable[[int, str], str]
    known: Mapping[str, ColumnFormat] = field(default_factory=dict)
    delimiter: str | None = None
    formats: dict[str, ColumnFormat] = field(default_factory=dict, init=False)
    notes: list[str] = field(default_factory=list, init=False)

    def parse(self, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        parsed, waiting = {}, {}
        for name, column in columns.items():
            if kind := self._native_kind(name, column):
                self.formats[name] = {"name": name, "kind": kind}
                parsed[name] = self._native(name, column)
                continue
            text = TextColumn(column, self.options.missing)
            readings = self._read(name, text)
            if readings.styles and readings.disputed.any():
                waiting[name] = text, readings
            else:
                parsed[name] = self._finish(name, text, readings, readings.proven_style)
        proven = {kind: self._proven_style(kind) for kind in AMBIGUITIES}
        for name, (text, readings) in waiting.items():
            style = self._settle(name, text, readings, proven[readings.kind])
            parsed[name] = self._finish(name, text, readings, style)
        for form in self.formats.values():
            if shared := proven.get(form["kind"]):
                form.setdefault("style", shared)
        return {name: parsed[name] for name in columns}

    def _native_kind(self, name: str, column: pd.Series) -> Kind | None:
        kind = NATIVE_KINDS.get(column.dtype.kind)
        return kind if name not in self.known or self.known[name]["kind"] == kind else None

    def _native(self, name: str, column: pd.Series) -> pd.Series:
        if column.dtype.kind == "M" and column.dt.tz is not None:
            return column.dt.tz_convert(None)
        if column.dtype.kind in "Mm" or (column.dtype == np.int64 and not self.options.missing):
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
            row, word = text.first_of(readings.unread)
            raise InputError(f"{self.where(row, name)}: {_stray(word, readings.kind, name, known)}")
        if readings.doubt:
            self.notes.append(f"Read {name!r} as text: {readings.doubt}.")
        if known and len(text.filled) and _units_clash(known.get("unit", ""), readings.unit):
            row, word = text.first_of(~readings.unread)
            unit = repr(known["unit"]) if "unit" in known else "no unit"
            raise InputError(
                f"{self.where(row, name)}: {word!r} is not written as in training, where the "
                f"numbers had {unit}. Write them the same way."
            )
        return readings

    def _proven_style(self, kind: str) -> str | None:
        """The one style that other columns show, unless they only repeat what training saw."""
        shown = {
            n: f["style"] for n, f in self.formats.items() if f["kind"] == kind and "style" in f
        }
        as_known = all(
            n in self.known and self.known[n].get("style") == s for n, s in shown.items()
        )
        styles = set(shown.values())
        return styles.pop() if len(styles) == 1 and not as_known else None

    def _settle(self, name: str, text: TextColumn, readings: Readings, proven: str | None) -> str:
        row, example = text.first_of(readings.disputed)
        given = self.options.decimal if readings.kind == "number" else self.options.date_order
        trained = self.known[name].get("style") if name in self.known else None
        style = given or proven or trained or _customary(readings.kind, example, self.delimiter)
        if style is None:
            raise InputError(f"{self.where(row, name)}: {example!r} {AMBIGUITIES[readings.kind]}")
        return style

    def _finish(self, name: str, text: TextColumn, read: Readings, style: str | None) -> pd.Series:
        form = self.formats[name] = {"name": name, "kind": read.kind}
        if style:
            form["style"] = style
        if read.unit:
            form["unit"] = read.unit
        if read.kind == "text":
            return text.labels()
        values = text.spread(read.styles[style or next(iter(read.styles))])
        if read.kind == "number":
            return self._numbers(name, values)
        return pd.Series(values.astype(TIME_TYPES[read.kind]))


def checked_numbers(
    values: np.ndarray, missing: tuple[str, ...], where: Callable[[int], str]
) -> np.ndarray:
    """The values with the user's codes for "missing" as NaN. Infinity is refused."""
    if codes := missing_codes(missing):
        values = np.where(np.isin(values, codes), np.nan, values)
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise InputError(f"{where(row)}: {_infinity(str(values[row]))}")
    return values


def _customary(kind: Kind, example: str, delimiter: str | None) -> str | None:
    """The reading that goes without saying. Semicolons suggest a land of decimal commas."""
    if kind == "date":
        return "dmy" if re.match(r"\d+\.", example) else None
    return "." if delimiter == "," or ("." in example and delimiter != ";") else None


def _units_clash(trained: str, found: str) -> bool:
    """Whether the scale may differ: 5% is 5 to some and 0.05 to others."""
    return trained != found and ("%" in (trained, found) or bool(trained and found))


def _infinity(word: str) -> str:
    return f"{word!r} is infinite. Correct it, or give --missing={word} to treat it as a gap."


def _stray(word: str, kind: Kind, name: str, known: ColumnFormat | None) -> str:
    if re.fullmatch(INFINITY, word):
        return _infinity(word)
    remedy = f"Correct it, or give --missing {word!r} if it marks a gap"
    if known:
        return f"{word!r} is not a {NOUNS[kind]}, as this column was in training. {remedy}."
    return (
        f"{word!r} is not a {NOUNS[kind]} like the rest of the column. {remedy}, "
        f"or --categorical {name!r} if the column holds labels."
    )

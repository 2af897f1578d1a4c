"""Columns of text become numbers, dates and labels. What is ambiguous is settled or refused."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.names import IDENTIFIER_NAME, listed
from hpsearch.tables.options import ColumnFormat, Kind, ReadOptions
from hpsearch.tables.values.dates import are_compact_dates, are_serial_dates
from hpsearch.tables.values.missing import missing_codes
from hpsearch.tables.values.numbers import INFINITY, plain_numbers, units_clash
from hpsearch.tables.values.recognition import Readings, TextColumn

STORED_KINDS: dict[str, Kind] = {**dict.fromkeys("iuf", "number"), "M": "date", "m": "time"}
TIME_TYPES = {"date": "M8[us]", "time": "m8[us]"}
NOUNS = {"number": "number", "date": "date", "time": "time of day"}
SERIAL_DATE = re.compile(r"[1-7]\d{4}(\.\d+)?")
POSIX_FIRST_YEAR = 1969
MAX_PROBLEMS_SHOWN = 30


@dataclass
class Parser:
    """Parses the columns of one table, which are taken to be written in one style."""

    options: ReadOptions
    where: Callable[[int, str], str]  # names a cell, by its row and column
    known: Mapping[str, ColumnFormat] = field(default_factory=dict)  # from training
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # asked for; "date" covers times too
    targets: Collection[str] = ()
    delimiter: str | None = None
    has_points: bool = False  # the file's first rows speak for decimal points
    problems: list[str] = field(default_factory=list)  # any given are reported with the rest
    formats: dict[str, ColumnFormat] = field(default_factory=dict, init=False)
    notes: list[str] = field(default_factory=list, init=False)

    def parse(self, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """The typed columns. If any cannot be read, one error lists every problem."""
        parsed, ambiguous = {}, {}
        for name, column in columns.items():
            with self._collecting_problems():
                if (typed := self._typed(name, column)) is not None:
                    parsed[name] = typed
                    continue
                text = TextColumn(column, self.options.missing, self._year_first(name))
                readings = self._read(name, text)
                if readings.styles and readings.disputed.any():
                    ambiguous[name] = text, readings
                else:
                    parsed[name] = self._finish(name, text, readings, readings.proven_style)
        given = {"number": self.options.decimal, "date": self.options.date_order}
        shared = {kind: style or self._proven_style(kind) for kind, style in given.items()}
        for name, (text, readings) in ambiguous.items():
            with self._collecting_problems():
                style = shared[readings.kind] or self._settle(name, text, readings)
                parsed[name] = self._finish(name, text, readings, style)
        for name, column in parsed.items():
            with self._collecting_problems():
                parsed[name] = self._dates_among_numbers(name, column)
        if self.problems:
            raise refusal(self.problems)
        self._remember(shared, parsed)
        return {name: parsed[name] for name in columns}

    @contextmanager
    def _collecting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def _expected_kind(self, name: str) -> Kind | None:
        return self.known[name]["kind"] if name in self.known else self.kinds.get(name)

    def _year_first(self, name: str) -> bool | None:
        if self.options.date_order:
            return False
        return self.known[name].get("year_first", False) if name in self.known else None

    def _typed(self, name: str, column: pd.Series) -> pd.Series | None:
        """The column if there is nothing to decide: it is stored typed, or is plain numbers."""
        expected = self._expected_kind(name)
        is_plain = "unit" not in self.known.get(name, {}) and self._trained_style(name) != ","
        if self.has_points and is_plain and expected in (None, "number"):
            column = plain_numbers(column, self.options.missing)
        kind = STORED_KINDS.get(column.dtype.kind)
        if kind is None or expected not in (None, kind):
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
        if scale := self.formats[name].get("scale"):
            values = values / (1 / scale)  # 35 / 100 is 0.35, and 35 * 0.01 is not
        is_whole = all(
            (part == np.round(part)).all() and (np.abs(part) < 2**53).all()
            for part in (values[:100], values)
        )
        return pd.Series(values.astype(np.int64) if is_whole else values, copy=False)

    def _read(self, name: str, text: TextColumn) -> Readings:
        """The column's readings, each of which fits all of its values."""
        known, asked = self.known.get(name), self.kinds.get(name)
        if known:
            readings = text.read_as(known["kind"], known.get("first_year", POSIX_FIRST_YEAR))
        elif asked == "date":
            readings = text.best_reading(("date", "time"))
        else:
            readings = text.read_as(asked) if asked else text.recognise()
        if readings.doubt:
            self.notes.append(f"Read {name!r} as text: {readings.doubt}.")
        if readings.kind == "text":
            return readings
        is_identifier = not (known or asked) and IDENTIFIER_NAME.fullmatch(name)
        if readings.unread.any() and is_identifier and text.counts.max() == 1:
            return Readings("text")  # 1041, C1042: it is left out either way
        if readings.kind == "number":
            self._check_bounds(name, text, readings)
        self._check_words(name, text, readings)
        self._check_unit(name, text, readings)
        return readings

    def _check_words(self, name: str, text: TextColumn, readings: Readings) -> None:
        words = text.filled[readings.unread].tolist()
        if not words:
            return
        word, noun = words[0], NOUNS[readings.kind]
        if re.fullmatch(INFINITY, word):
            problem = _infinite(word)
        elif readings.kind == "date" and SERIAL_DATE.fullmatch(word):
            problem = f"{word!r} looks like a spreadsheet's number for a date. "
            problem += "Format the column as dates."
        elif name in self.targets:
            problem = f"{word!r} is not a {noun} like the rest of the target. "
            problem += f"Correct it, or give --missing {word!r} to set such rows aside."
        elif name in self.known:
            problem = f"{word!r} is not a {noun}, as this column was in training. "
            problem += f"Correct it, or give --missing {word!r} if it marks a missing value."
        else:
            problem = (
                f"{word!r} is not a {noun} like the rest of the column. Correct it, or give "
                f"--missing {word!r} if it marks a missing value, --categorical {name!r} if the "
                f"column holds labels, or --drop {name!r}."
            )
        if len(words) > 1:
            problem += f" The column also has {listed(words[1:])}."
        raise self._error(name, text, word, problem)

    def _check_bounds(self, name: str, text: TextColumn, readings: Readings) -> None:
        bounds = text.filled[text.is_bound & ~readings.unread].tolist()
        undetected = text.not_detected()
        if name in self.targets and (words := bounds + undetected):
            problem = (
                f"the target has bounds, not values: {listed(words, 3)}. Replace each with the "
                "number that the model should learn, such as the bound or half a detection limit. "
                "Leaving those rows out would bias the model."
            )
            self.problems.append(str(self._error(name, text, words[0], problem)))
        if bounds:
            self.notes.append(f"In {name!r}, read each bound as its number: {listed(bounds, 3)}.")
        if undetected:
            self.notes.append(f"In {name!r}, read {listed(undetected)} as a missing value.")

    def _check_unit(self, name: str, text: TextColumn, readings: Readings) -> None:
        if name in self.known:
            trained = self.known[name].get("unit", "")
            if len(text.filled) and units_clash(trained, readings.unit):
                problem = (
                    f"{text.filled[0]!r} is not written as in training, where the numbers had "
                    f"{repr(trained) if trained else 'no unit'}. Write them the same way."
                )
                raise self._error(name, text, text.filled[0], problem)
        elif readings.unit == "%":
            self.notes.append(f"Read the percentages in {name!r} as fractions: 5% is 0.05.")
        elif readings.has_word_unit:
            self.notes.append(
                f"Read {name!r} as numbers in {readings.unit!r}. If values such as "
                f"{text.filled[0]!r} are labels, give --categorical {name!r}."
            )

    def _proven_style(self, kind: str) -> str | None:
        """The one style that other columns show, unless they only repeat what training saw."""
        forms = [form for form in self.formats.values() if form["kind"] == kind and "style" in form]
        styles = {form["style"] for form in forms}
        is_new = any(form["style"] != self._trained_style(form["name"]) for form in forms)
        return styles.pop() if len(styles) == 1 and is_new else None

    def _trained_style(self, name: str) -> str | None:
        return self.known[name].get("style") if name in self.known else None

    def _settle(self, name: str, text: TextColumn, readings: Readings) -> str:
        """The style of training, or the customary one. Semicolons suggest decimal commas."""
        example = text.filled[readings.disputed.argmax()]
        if style := self._trained_style(name):
            return style
        if readings.kind == "date":
            if re.match(r"\d+\.", example):
                return "dmy"
            problem = "could be day first or month first. Give --date-order dmy or mdy."
        else:
            has_point = "." in example and (self.has_points or self.delimiter != ";")
            if has_point or self.delimiter == ",":
                return "."
            problem = "could have a decimal mark or a thousands mark. Give --decimal '.' or ','."
        raise self._error(name, text, example, f"{example!r} {problem}")

    def _finish(self, name: str, text: TextColumn, read: Readings, style: str | None) -> pd.Series:
        form = self.formats[name] = {"name": name, "kind": read.kind}
        known = self.known.get(name)
        if read.kind == "text":
            return self._labels(name, text)
        if style:
            form["style"] = style
        if read.unit:
            form["unit"] = read.unit
        # Workbooks and DataFrames hold a percentage as a fraction.
        if read.unit == "%" and (not known or "scale" in known):
            form["scale"] = 0.01
        if read.kind == "date" and text.year_first:
            form["year_first"] = True
            if not known:
                self.notes.append(
                    f"Read {name!r} as year, month and day. If it is not, give --date-order."
                )
        if (years := read.short_years) and not known:
            form["first_year"] = _century_around(years[0], years[-1])
            self.notes.append(f"Read the two-digit years in {name!r} as {years[0]} to {years[-1]}.")
        values = text.spread(read.styles[style or next(iter(read.styles))])
        if read.kind == "number":
            return self._numbers(name, values)
        return pd.Series(values.astype(TIME_TYPES[read.kind]))

    def _labels(self, name: str, text: TextColumn) -> pd.Series:
        form = self.formats[name]
        if name in self.known:
            form.update(self.known[name])
        elif name in self.kinds:
            form["as_written"] = True
        elif respelt := text.variants():
            form["respelt"] = respelt
            pairs = ", ".join(f"{odd!r} as {usual!r}" for odd, usual in list(respelt.items())[:3])
            self.notes.append(f"In {name!r}, read {pairs}. --categorical keeps them apart.")
        return text.labels(form.get("respelt", {}), form.get("as_written", False))

    def _dates_among_numbers(self, name: str, column: pd.Series) -> pd.Series:
        """The column as dates if it has numbers such as 20240102; else itself."""
        if column.dtype.kind not in "if" or self._expected_kind(name) or name in self.targets:
            return column
        if are_serial_dates(name, column):
            self.notes.append(
                f"Read {name!r} as numbers, though they look like a spreadsheet's numbers for "
                "dates. Format the column as dates to learn from weekdays and seasons."
            )
        if not are_compact_dates(name, column):
            return column
        text = TextColumn(column, ())
        readings = text.read_as("date")
        self._check_words(name, text, readings)
        self.notes.append(f"Read {name!r} as dates: {text.filled[0]} is year, month and day.")
        return self._finish(name, text, readings, None)

    def _remember(self, shared: dict[str, str | None], parsed: Mapping[str, pd.Series]) -> None:
        """Complete the formats for the files that follow, which may be more ambiguous."""
        shared["number"] = shared["number"] or ("." if self.has_points else None)
        for name, form in self.formats.items():
            if style := shared.get(form["kind"]):
                form.setdefault("style", style)
            if form["kind"] == "date" and parsed[name].notna().any():
                first, last = parsed[name].min().year, parsed[name].max().year
                form.setdefault("first_year", _century_around(first, last))

    def _error(self, name: str, text: TextColumn, example: str, problem: str) -> InputError:
        return InputError(f"{self.where(text.first_row(example), name)}: {problem}")


def checked_numbers(
    values: np.ndarray, missing: tuple[str, ...], where: Callable[[int], str]
) -> np.ndarray:
    """The values with the user's codes for "missing" as NaN. Infinity is refused."""
    if codes := missing_codes(missing):
        values = np.where(np.isin(values, codes), np.nan, values)
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise InputError(f"{where(row)}: {_infinite(str(values[row]))}")
    return values


def refusal(problems: list[str]) -> InputError:
    """One error for all of a table's problems."""
    if len(problems) == 1:
        return InputError(problems[0])
    lines = [f"- {problem}" for problem in problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > len(lines):
        lines.append(f"- and {len(problems) - len(lines)} more.")
    return InputError("\n".join([f"The table has {len(problems)} problems:", *lines]))


def _infinite(word: str) -> str:
    return f"{word!r} is infinite. Correct it, or give --missing={word} to treat it as missing."


def _century_around(first: int, last: int) -> int:
    """The first of the hundred years that have these in their middle."""
    return (first + last + 1) // 2 - 50

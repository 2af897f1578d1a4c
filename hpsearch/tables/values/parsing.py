"""Columns of text become numbers, dates and labels. What is odd is noted or refused."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.names import listed
from hpsearch.tables.options import ColumnFormat, Kind, ReadOptions
from hpsearch.tables.values import dates
from hpsearch.tables.values.dates import MANY_ZONES, NO_ZONE
from hpsearch.tables.values.missing import missing_codes
from hpsearch.tables.values.numbers import has_word_unit, plain_numbers
from hpsearch.tables.values.recognition import FEW_VALUES, SHAPES, Readings, Styles, TextColumn
from hpsearch.tables.values.stored import has_long_integers, with_plain_type
from hpsearch.wording import abridged, counted, quoted, shortened

STORED_KINDS: dict[str, Kind] = {**dict.fromkeys("iuf", "number"), "M": "date", "m": "time"}
SERIAL_DATE = re.compile(r"[1-7]\d{4}(\.\d+)?")
# Text of this shape that did not parse is a date that does not exist.
IMPOSSIBLE_DATE = re.compile(f"{SHAPES['date'].pattern}|{dates.COMPACT_DAY}")
UNDECIDED = {
    "number": "could have a decimal mark or a thousands mark. Give --decimal '.' or ','.",
    "date": "could be day first or month first. Give --date-order dmy or mdy.",
}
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
    has_points: bool = False  # the first rows use decimal points
    formats: dict[str, ColumnFormat] = field(default_factory=dict, init=False)
    notes: list[str] = field(default_factory=list, init=False)
    losses: list[str] = field(default_factory=list, init=False)  # notes on words read as missing
    problems: list[str] = field(default_factory=list, init=False)
    first_words: dict[str, int] = field(default_factory=dict, init=False)  # each one's row

    def parse(self, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """The typed columns. If any cannot be read, one error lists every problem."""
        parsed = self.parse_readable(columns)
        if self.problems:
            raise refusal(self.problems)
        return parsed

    def parse_readable(self, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """The columns that can be read. What is wrong with the others goes to `problems`."""
        styles = Styles(self.options, self.known, self.delimiter, self.has_points)
        parsed, written = {}, {}
        for name, column in columns.items():
            with self._collecting_problems():
                column = with_plain_type(column)
                if (typed := self._typed(name, column)) is not None:
                    parsed[name] = self._dates_among_numbers(name, typed, styles)
                    continue
                text = self._as_text(name, column)
                readings = self._read(name, text)
                if self._is_declared(name, column) and readings.kind == "number":
                    self.formats[name] = {"name": name, "kind": "text", "as_written": True}
                    parsed[name] = self._labels(name, text).astype("category")
                elif readings.kind == "text":
                    parsed[name] = self._labels(name, text)
                else:
                    written[name] = text, readings
                    styles.observe(text, readings)
        for name, (text, readings) in written.items():
            with self._collecting_problems():
                values = self._values(name, text, readings, styles)
                parsed[name] = self._dates_among_numbers(name, values, styles)
        self._complete_formats(styles, parsed)
        return {name: parsed[name] for name in columns if name in parsed}

    @contextmanager
    def _collecting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def _expected_kind(self, name: str) -> Kind | None:
        return self.known[name]["kind"] if name in self.known else self.kinds.get(name)

    def _as_text(self, name: str, column: pd.Series) -> TextColumn:
        known = self.known.get(name)
        missing = [*self.options.missing, *(known.get("missing", []) if known else [])]
        year_first = known.get("year_first", False) if known else None
        if self.options.date_order:
            year_first = False
        return TextColumn(name, column, self.where, missing, year_first)

    def _typed(self, name: str, column: pd.Series) -> pd.Series | None:
        """The column if there is nothing to decide: it is stored typed, or is plain numbers."""
        expected, known = self._expected_kind(name), self.known.get(name)
        is_plain = not known or not (known.get("unit") or known.get("style") == ",")
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        if self.has_points and is_plain and not is_declared and expected in (None, "number"):
            column = plain_numbers(column, self.options.missing)
        kind = STORED_KINDS.get(column.dtype.kind)
        if not kind or expected not in (None, kind) or (not expected and has_long_integers(column)):
            return None
        self.formats[name] = {"name": name, "kind": kind}
        if kind == "date":
            self.formats[name]["zone"] = stored_zone(column)
            column = in_trained_zone(column.dt.as_unit("us").rename(name), known)
            return column.dt.tz_convert("UTC") if column.dt.tz else column
        if kind == "time":
            return column.dt.as_unit("us")
        if column.dtype == np.int64 and not self.options.missing:
            return column
        values = column.to_numpy(np.float64, na_value=np.nan)
        if not expected and name not in self.targets and np.isinf(values).any():
            return None  # a word among the numbers, unless it is a code for "missing"
        return self._numbers(name, values)

    def _is_declared(self, name: str, column: pd.Series) -> bool:
        """Whether a new feature is stored as categories, so that its numbers are labels."""
        is_new_feature = not self._expected_kind(name) and name not in self.targets
        return is_new_feature and isinstance(column.dtype, pd.CategoricalDtype)

    def _read(self, name: str, text: TextColumn) -> Readings:
        """The column's readings as its kind."""
        if known := self.known.get(name):
            return text.read_as(known["kind"], known)
        if asked := self.kinds.get(name):
            return text.best_reading() if asked == "date" else text.read_as(asked)
        readings = text.recognise(name in self.targets)
        if readings.doubt:
            self.notes.append(f"Read {name!r} as text: {readings.doubt}.")
        return readings

    def _labels(self, name: str, text: TextColumn) -> pd.Series:
        form = self.formats.setdefault(name, {"name": name, "kind": "text"})
        if name in self.known:
            form.update(self.known[name])
        elif name in self.kinds:
            form["as_written"] = True
        elif respelt := text.variants():
            form["respelt"] = respelt
            pairs = ", ".join(f"{odd!r} as {usual!r}" for odd, usual in list(respelt.items())[:3])
            self.notes.append(f"In {name!r}, read {pairs}. --categorical keeps them apart.")
        return text.labels(form.get("respelt", {}), form.get("as_written", False))

    def _values(self, name: str, text: TextColumn, readings: Readings, styles: Styles) -> pd.Series:
        """The column in its chosen style; or as text, if it has both numbers and words."""
        kind, (style, is_guess) = readings.kind, styles.choose(text, readings)
        values = readings.styles[style or next(iter(readings.styles))]
        is_word = np.isnan(values)
        # A new feature of numbers may hold both styles, since it can then be read as text.
        is_strict = styles.given(kind) or name in self.known or name in self.targets
        if style and (is_strict or kind != "number"):
            styles.check(text, readings, style)
        if is_word.any() and self._words_make_text(name, text, kind, is_word):
            self.formats[name] = {"name": name, "kind": "text"}
            if style and kind == "number":
                self.formats[name]["style"] = style
            return self._labels(name, text)
        if not style and readings.disputed.any():
            example = text.filled[readings.disputed.argmax()]
            raise text.error(example, f"{example!r} {UNDECIDED[kind]}")
        form = self.formats[name] = {**readings.notation, "name": name, "kind": kind}
        if is_word.any() and name not in self.known:
            form["missing"] = text.filled[is_word].head(FEW_VALUES).tolist()
        if style:
            form["style"] = style
            if is_guess:
                self.notes.append(styles.guess_note(text, readings, style))
        if kind == "number":
            return self._amounts(name, text, values)
        if kind == "date":
            return self._dates(name, text, readings, values)
        return pd.Series(text.spread(values).astype("m8[us]"))

    def _words_make_text(
        self, name: str, text: TextColumn, kind: Kind, is_word: np.ndarray
    ) -> bool:
        """Deal with words among values: the column is text (True), they are missing, or refuse.

        Numbers and words are both kept as text, and infinity is a word. Dates would be of no use
        as text, and a trained model has no input for a word, so there the words count as missing.
        """
        words, share = text.filled[is_word].tolist(), text.share(is_word)
        word, expected = shortened(words[0]), self._expected_kind(name)
        row = self.first_words[name] = text.first_row(words[0])
        place = self.where(row, name)
        also = f" The column also has {listed(map(shortened, words[1:]), 5)}." if words[1:] else ""
        shape = IMPOSSIBLE_DATE if kind == "date" else SHAPES[kind]
        are_slips = len(words) <= FEW_VALUES or share <= 0.1
        remedy = f"Correct it, or give --missing {quoted(word)} if it marks a missing value."
        # A few impossible dates, such as 0000-00-00, say nothing. Many suggest another format.
        is_misread = any(map(shape.fullmatch, words)) and (
            kind != "date" or len(words) > FEW_VALUES
        )
        if text.are_infinite(is_word) and (expected or name in self.targets):
            problem = _infinite(word)
        elif not expected and not (are_slips and (kind != "number" or name in self.targets)):
            self.notes.append(
                f"{place}: {word!r} is not a {kind} like the rest, so the column is read as text, "
                f"in which numbers and words both count.{also}"
            )
            return True
        elif kind == "date" and SERIAL_DATE.fullmatch(word):
            problem = f"{word!r} looks like a spreadsheet's number for a date. Format it as a date."
        elif name in self.targets:
            problem = f"{word!r} is not a {kind} like the rest of the target. Correct it, or "
            problem += f"give --missing {quoted(word)} to set such rows aside."
        elif name in self.known and kind == "number" and shape.fullmatch(word):
            unit = self.known[name].get("unit")
            problem = f"{word!r} is not written as in training, where the numbers had "
            problem += f"{repr(unit) if unit else 'no unit'}. Write them the same way."
        elif (expected and share >= 0.5) or is_misread:
            trained = ", as this column was in training" if name in self.known else ""
            problem = f"{word!r} is not a {kind}{trained}. {remedy}"
        else:
            cells = counted(int(text.counts[is_word].sum()), "such cell")
            self.losses.append(f"{place}: {word!r} is not a {kind}. Read {cells} as missing.{also}")
            return False
        raise InputError(f"{place}: {problem}{also}")

    def _amounts(self, name: str, text: TextColumn, values: np.ndarray) -> pd.Series:
        form, known = self.formats[name], self.known.get(name)
        self._check_bounds(name, text, values)
        if known:
            form.update({**known, **form})
        elif form.get("unit") == "%":
            form["scale"] = 0.01  # since workbooks and DataFrames hold a percentage as a fraction
            self.notes.append(f"Read the percentages in {name!r} as fractions: 5% is 0.05.")
        elif has_word_unit(form):
            at = int(text.filled.str.len().argmax()) if "magnitudes" in form else 0
            self.notes.append(
                f"Read {name!r} as numbers: {text.filled[at]!r} is {values[at]:.15g}. If such "
                f"values are labels, give --categorical {quoted(name)}."
            )
        return self._numbers(name, text.spread(values))

    def _numbers(self, name: str, values: np.ndarray) -> pd.Series:
        values = checked_numbers(values, self.options.missing, lambda row: self.where(row, name))
        if scale := self.formats[name].get("scale"):
            values = values / (1 / scale)  # 35 / 100 is 0.35, and 35 * 0.01 is not
        is_whole = all(
            (part == np.round(part)).all() and (np.abs(part) < 2**53).all()
            for part in (values[:100], values)
        )
        return pd.Series(values.astype(np.int64) if is_whole else values, copy=False)

    def _check_bounds(self, name: str, text: TextColumn, values: np.ndarray) -> None:
        bounds = text.filled[text.is_bound & ~np.isnan(values)].tolist()
        undetected = text.not_detected()
        if name in self.targets and (words := bounds + undetected):
            problem = (
                f"the target has bounds, not values: {listed(words, 3)}. Replace each with the "
                "number that the model should learn, such as the bound or half a detection limit. "
                "Leaving those rows out would bias the model."
            )
            raise text.error(words[0], problem)
        if bounds:
            self.notes.append(f"In {name!r}, read each bound as its number: {listed(bounds, 3)}.")
        if undetected:
            self.notes.append(f"In {name!r}, read {listed(undetected)} as a missing value.")

    def _dates(self, name: str, text: TextColumn, read: Readings, clocks: np.ndarray) -> pd.Series:
        form, known = self.formats[name], self.known.get(name)
        if text.year_first:
            form["year_first"] = True
            if not known:
                self.notes.append(
                    f"Read {name!r} as year, month and day. If it is not, give --date-order."
                )
        if (years := read.short_years) and not known:
            form["first_year"] = _century_around(years[0], years[-1])
            self.notes.append(f"Read the two-digit years in {name!r} as {years[0]} to {years[-1]}.")
        written = dates.zone_name(read.offsets)
        assumed = NO_ZONE if written == NO_ZONE else "UTC"  # for a model that stores no zone
        zone = form["zone"] = known.get("zone", assumed) if known else written
        instants, is_local = clocks - read.offsets, np.isnan(read.offsets) & ~np.isnan(clocks)
        is_foreign = ~np.isnan(read.offsets) if zone == NO_ZONE else is_local & (zone == MANY_ZONES)
        if is_foreign.any():
            example = text.filled[is_foreign.argmax()]
            raise text.error(example, f"{example!r} {_zone_problem(zone)}")
        if zone == NO_ZONE:
            return pd.Series(text.spread(clocks).astype("M8[us]"))
        instants[is_local] = dates.in_utc(clocks[is_local], zone if is_local.any() else "UTC")
        if is_local.any():
            self.notes.append(
                f"In {name!r}, read times without a zone as {zone}, the zone of the training rows. "
                "If that is wrong, write their offset."
            )
        return pd.Series(text.spread(instants).astype("M8[us]")).dt.tz_localize("UTC")

    def _dates_among_numbers(self, name: str, column: pd.Series, styles: Styles) -> pd.Series:
        """The column as dates if it has numbers such as 20240102; else itself."""
        if column.dtype.kind not in "if" or self._expected_kind(name) or name in self.targets:
            return column
        if dates.are_serial_dates(name, column):
            self.notes.append(
                f"Read {name!r} as numbers, though they look like a spreadsheet's numbers for "
                "dates. Format the column as dates to learn from weekdays and seasons."
            )
        if not dates.are_compact_dates(name, column):
            return column
        text = TextColumn(name, column, self.where, (), year_first=False)
        self.notes.append(
            f"Read {name!r} as dates: {text.filled[0]} is year, month and day. If they are codes, "
            f"give --categorical {quoted(name)}."
        )
        return self._values(name, text, text.read_as("date"), styles)

    def _complete_formats(self, styles: Styles, parsed: Mapping[str, pd.Series]) -> None:
        """Store the table's styles with each column, since new rows may leave them in doubt."""
        for name, column in parsed.items():
            form = self.formats[name]
            has_points = form["kind"] == "number" and self.has_points
            if style := styles.shared(form["kind"]) or ("." if has_points else None):
                form.setdefault("style", style)
            if form["kind"] == "date" and column.notna().any():
                form.setdefault("first_year", _century_around(column.min().year, column.max().year))


def stored_zone(column: pd.Series) -> str:
    """The zone of a column of datetimes, as `ColumnFormat` stores it."""
    zone = column.dt.tz
    if zone is None:
        return NO_ZONE
    if (offset := zone.utcoffset(None)) is None:  # it changes with the season
        return getattr(zone, "key", None) or getattr(zone, "zone", MANY_ZONES)  # zoneinfo, pytz
    return dates.zone_name(np.array([offset.total_seconds() * dates.SECOND]))


def in_trained_zone(column: pd.Series, form: ColumnFormat | None) -> pd.Series:
    """Datetimes without a zone get that of training. Refuses those that cannot be compared."""
    column = with_plain_type(column)
    zone, has_zone = form.get("zone") if form else None, column.dt.tz is not None
    if zone is None or has_zone == (zone != NO_ZONE) or not column.count():
        return column
    if has_zone or zone == MANY_ZONES:
        raise InputError(f"The column {column.name!r} {_zone_problem(zone)}")
    instants = dates.in_utc(dates.microseconds(column), zone).astype("M8[us]")
    return pd.Series(instants, column.index, name=column.name).dt.tz_localize("UTC")


def _zone_problem(zone: str) -> str:
    if zone == NO_ZONE:
        return "has a time zone, and the training rows had none. Write local times without it."
    return "has no time zone, and the other rows have several. Add its offset, such as +01:00."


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
    bullets = abridged(problems, "\n- ", MAX_PROBLEMS_SHOWN)
    return InputError(f"The table has {len(problems)} problems:\n- {bullets}")


def _infinite(word: str) -> str:
    return f"{word!r} is infinite. Correct it, or give --missing={word} to treat it as missing."


def _century_around(first: int, last: int) -> int:
    """The first of the hundred years that have these in their middle."""
    return (first + last + 1) // 2 - 50

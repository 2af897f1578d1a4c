"""What one column holds, and every way in which it could be read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from hpsearch.tables.names import label_key, tidy
from hpsearch.tables.options import Kind
from hpsearch.tables.values import dates, numbers
from hpsearch.tables.values.missing import (
    MISSING_AMONG_VALUES,
    MISSING_SPELLINGS,
    NOT_DETECTED,
    SPREADSHEET_ERRORS,
)

SAMPLE = 1000
FEW_NUMBERS = 10  # so few, beside a recurring word, are levels: 0, 1, 2, 3+
FEW_SLIPS = 3  # so few words, beside many numbers, are slips or spellings of "missing"
FEW_WORDS = 10  # and so are this few, if most rows are numbers
SHAPES: dict[Kind, re.Pattern[str]] = {
    "number": re.compile(numbers.LOOKS_LIKE_NUMBER),
    "date": re.compile(
        f"{dates.LOOKS_LIKE_DATE}|{dates.YEAR_LAST}|{dates.COMPACT_TIMESTAMP}(?:{dates.ZONE})?"
    ),
    "time": re.compile(dates.CLOCK),
}
VALUE = re.compile("|".join(shape.pattern for shape in SHAPES.values()))


@dataclass
class Readings:
    """A column's distinct texts as values, under each style that reads the most of them."""

    kind: Kind
    styles: dict[str, np.ndarray] = field(default_factory=dict)
    unit: str = ""
    short_years: range | None = None  # the span of the years that have two digits
    doubt: str = ""  # why a column that could pass for values is text

    @property
    def proven_style(self) -> str | None:
        return next(iter(self.styles)) if len(self.styles) == 1 else None

    @property
    def has_word_unit(self) -> bool:
        return self.unit[:1].isalpha() and not re.fullmatch(numbers.CURRENCY, self.unit)

    @property
    def unread(self) -> np.ndarray:
        return np.isnan(next(iter(self.styles.values())))

    @property
    def disputed(self) -> np.ndarray:
        """Which texts have two readings."""
        first, last = (list(self.styles.values())[end] for end in (0, -1))
        return (first != last) & ~(np.isnan(first) & np.isnan(last))


class TextColumn:
    """A column of text. Work is done once for each distinct text.

    `year_first` says whether dates such as 24/01/31 start with their year. None goes by the values.
    """

    def __init__(
        self, column: pd.Series, missing: Sequence[str], year_first: bool | None = False
    ) -> None:
        self.year_first = year_first
        self.codes, distinct = pd.factorize(as_text(column).fillna(""))
        self.texts = _tidied(pd.Series(distinct))
        self.missing = missing
        self.is_missing = self.texts.isin([*MISSING_SPELLINGS, *missing]).to_numpy()
        is_no_value = self.texts.str.lower().isin(MISSING_AMONG_VALUES | NOT_DETECTED).to_numpy()
        self.is_filled = ~(self.is_missing | is_no_value)
        self.filled = self.texts[self.is_filled].reset_index(drop=True)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))[self.is_filled]

    @cached_property
    def is_bound(self) -> np.ndarray:
        """Which filled texts give a bound, as <0.5 does."""
        return self.filled.str.contains(numbers.BOUND).to_numpy(bool)

    def not_detected(self) -> list[str]:
        others = self.texts[~self.is_filled & ~self.is_missing]
        return [text for text in others if text.lower() in NOT_DETECTED]

    def first_row(self, text: str) -> int:
        return int((self.texts == text).to_numpy()[self.codes].argmax())

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each row, from a value for each filled text."""
        by_code = np.full(len(self.texts), np.nan)
        by_code[self.is_filled] = values
        return by_code[self.codes]

    def labels(self, respelt: Mapping[str, str], as_written: bool) -> pd.Series:
        """A label for each row. `as_written` keeps words such as NA, which may name a region."""
        texts = self.texts.replace(dict(respelt)) if respelt else self.texts
        is_missing = (
            self.texts.isin(["", *SPREADSHEET_ERRORS, *self.missing])
            if as_written
            else self.is_missing
        )
        return texts.mask(is_missing).take(self.codes).reset_index(drop=True)

    def variants(self) -> dict[str, str]:
        """Labels that differ from a commoner one only as typists do, each with that one."""
        if len(self.filled) > SAMPLE:
            return {}
        usual: dict[str, str] = {}
        ranked = self.filled.iloc[np.argsort(-self.counts, kind="stable")].tolist()
        spellings = {label: usual.setdefault(label_key(label), label) for label in ranked}
        return {label: spelling for label, spelling in spellings.items() if label != spelling}

    def read_as(self, kind: Kind, first_year: int | None = None) -> Readings:
        readings = Readings(kind)
        if kind == "text":
            return readings
        if kind == "number":
            styles, readings.unit = numbers.read_numbers(self.filled)
        elif kind == "date":
            if self.year_first is None:
                self.year_first = dates.has_year_first(self.filled)
            styles, readings.short_years = dates.read_dates(
                self.filled, first_year, self.year_first
            )
        else:
            styles = {"": dates.read_times(self.filled)}
        unread = {style: self.counts[np.isnan(values)].sum() for style, values in styles.items()}
        readings.styles = {s: styles[s] for s in styles if unread[s] == min(unread.values())}
        return readings

    def best_reading(self, kinds: Iterable[Kind]) -> Readings:
        """The readings as the kind that fits the most rows."""
        options = map(self.read_as, kinds)
        return min(options, key=lambda o: self.counts[o.unread].sum(), default=Readings("text"))

    def recognise(self) -> Readings:
        """The kind that the column is meant to be, even if a few cells are not of it."""
        if self.filled.empty:
            return self.read_as("number" if self.is_missing.all() else "text")
        sample = self.filled.head(SAMPLE).tolist()
        best = self.best_reading(k for k in SHAPES if any(map(SHAPES[k].fullmatch, sample)))
        if best.kind == "text":
            return best
        if self._is_labels(best):
            return Readings("text", doubt=f"values such as {self.filled[0]!r} look like labels")
        if self._is_mostly(best):
            return best
        is_word = best.unread | self.is_bound
        is_close = self.counts[is_word].sum() < self.counts.sum() / 2
        word = self.filled[is_word.argmax()]
        return Readings("text", doubt=f"it mixes {best.kind}s with {word!r}" if is_close else "")

    def _is_labels(self, readings: Readings) -> bool:
        """Whether the numbers are names: 007, 007x, or a few levels such as "2 star"."""
        if readings.kind != "number" or self.counts[readings.unread].sum() > self.counts.sum() / 2:
            return False
        sample = self.filled.head(SAMPLE)
        if readings.has_word_unit:
            is_few = len(self.filled) <= min(2 * FEW_NUMBERS, len(self.codes) / 2)
            return is_few or bool(
                sample.str.fullmatch(rf"(?:{numbers.CODE}) ?{readings.unit}").any()
            )
        return bool(
            sample.str.fullmatch(numbers.CODE).any()
            and self.filled.str.lstrip("-").str.isalnum().all()
        )

    def _is_mostly(self, readings: Readings) -> bool:
        """Whether the texts that are no values are slips among values, and not labels."""
        unread, is_word = readings.unread, readings.unread | self.is_bound
        if self.filled[is_word].str.fullmatch(numbers.INFINITY).all():
            return True
        has_many_values = (~is_word).sum() > FEW_NUMBERS
        if not has_many_values and self.counts[is_word].min() >= max(2, len(self.codes) / 100):
            return False
        share = self.counts[~unread].sum() / self.counts.sum()
        if unread.sum() <= FEW_SLIPS:
            return bool(share > 0.5 or has_many_values)
        # Whole numbers among many different words are codes, as ticket numbers are.
        has_fractions = (next(iter(readings.styles.values())) % 1 > 0).mean() > 0.25
        is_measure = has_many_values and (has_fractions or unread.sum() <= FEW_WORDS)
        return bool(share >= 0.9 or (share > 0.5 and is_measure))


def as_text(column: pd.Series) -> pd.Series:
    """Stored values as a spreadsheet shows them: 7, not 7.0. Missing values stay missing."""
    text = column.astype(str)
    if column.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    return text.where(column.notna()) if column.hasnans else text


def _tidied(texts: pd.Series) -> pd.Series:
    texts = texts.str.strip()
    unusual = texts.str.contains("[^ -~]|  ").to_numpy(bool)
    if unusual.any():
        texts[unusual] = [tidy(text) for text in texts[unusual]]
    return texts

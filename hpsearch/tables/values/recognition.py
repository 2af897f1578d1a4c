"""What one column of text holds, the ways in which it could be read, and the choice among them.

A style is one of the two readings of 1.234, 01/02/2024 or 51:49.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables.names import label_key, tidy
from hpsearch.tables.options import ColumnFormat, Kind, Notation, ReadOptions
from hpsearch.tables.values import dates, numbers
from hpsearch.tables.values.missing import (
    MISSING_AMONG_VALUES,
    MISSING_SPELLINGS,
    NOT_DETECTED,
    SPREADSHEET_ERRORS,
)
from hpsearch.tables.values.numbers import SAMPLE
from hpsearch.tables.values.stored import as_text

FEW_VALUES = 10  # up to so many numbers beside a recurring word are labels: 0, 1, 2, 3+
MAX_CURRENCY_LETTERS = 3  # USD 500 is an amount, and Store 500 a name
FEW_LEVELS = 20  # up to so many numbers with a word for a unit are labels: 1 star, 2 star
TIME_KINDS: tuple[Kind, ...] = ("date", "time")
SHAPES: dict[Kind, re.Pattern[str]] = {
    "date": re.compile(
        f"{dates.LOOKS_LIKE_DATE}|{dates.YEAR_LAST}|{dates.COMPACT_TIMESTAMP}(?:{dates.ZONE})?"
    ),
    "time": re.compile(dates.DURATION),
    "number": re.compile(numbers.LOOKS_LIKE_NUMBER),
}
VALUE = re.compile("|".join(shape.pattern for shape in SHAPES.values()))
# It does not match c767: a whole number that is joined to the letters before it is a code.
MAY_BE_AMOUNT = re.compile(rf"(?:\W*|\D{{1,20}}[ .]|{numbers.CURRENCY})\d|\D{{1,20}}\d+[.,]\d")

FLAGS = {"number": "--decimal", "date": "--date-order", "time": "--clock"}
MEANINGS = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "h:mm": "as hours and minutes",
    "m:ss": "as minutes and seconds",
}
MIN_PROOF = 0.1  # of the ambiguous cells; fewer cells that prove a style may be typing errors

Where = Callable[[int, str], str]  # names a cell for a message, by its row and column


@dataclass
class Readings:
    """A column's distinct texts as values under each style, with NaN where a text is none."""

    kind: Kind
    styles: dict[str, np.ndarray] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)
    offsets: np.ndarray = field(default_factory=lambda: np.empty(0))  # of dates' zones
    short_years: range | None = None  # the span of the years that have two digits
    doubt: str = ""  # why a column that could pass for values is text

    @cached_property
    def unread(self) -> np.ndarray:
        """Which texts are values in no style."""
        return np.logical_and(*map(np.isnan, self.styles.values()))

    @cached_property
    def disputed(self) -> np.ndarray:
        """Which texts are different values in the two styles."""
        first, second = self.styles.values()
        return (first < second) | (first > second)

    def against(self, style: str) -> np.ndarray:
        """Which texts are values in the other style only."""
        return np.isnan(self.styles[style]) & ~self.unread


class TextColumn:
    """A column of text. Work is done once for each distinct text.

    `year_first` says whether dates such as 24/01/31 start with their year. None goes by the values.
    """

    def __init__(
        self,
        name: str,
        column: pd.Series,
        where: Where,
        missing: Sequence[str],
        year_first: bool | None,
    ) -> None:
        self.name, self.where, self.year_first = name, where, year_first
        self.codes, distinct = pd.factorize(as_text(column).fillna(""))
        self.texts = _tidied(pd.Series(distinct))
        self.missing = missing
        self.is_missing = self.texts.isin([*MISSING_SPELLINGS, *missing]).to_numpy()
        is_no_value = self.texts.str.lower().isin(MISSING_AMONG_VALUES | NOT_DETECTED).to_numpy()
        self.is_filled = ~(self.is_missing | is_no_value)
        self.filled = self.texts[self.is_filled].reset_index(drop=True)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows of each filled text."""
        return np.bincount(self.codes, minlength=len(self.texts))[self.is_filled]

    @cached_property
    def is_bound(self) -> np.ndarray:
        """Which filled texts give a bound, as <0.5 does."""
        return self.filled.str.contains(numbers.BOUND).to_numpy(bool)

    def share(self, chosen: np.ndarray) -> float:
        """The share of the filled rows that hold the chosen texts."""
        return float(self.counts[chosen].sum() / max(1, self.counts.sum()))

    def not_detected(self) -> list[str]:
        others = self.texts[~self.is_filled & ~self.is_missing]
        return [text for text in others if text.lower() in NOT_DETECTED]

    def first_row(self, text: str) -> int:
        return int((self.texts == text).to_numpy()[self.codes].argmax())

    def error(self, example: str, problem: str) -> InputError:
        return InputError(f"{self.where(self.first_row(example), self.name)}: {problem}")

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
        """The usual spelling of each label that differs from it only in case or a full stop."""
        if len(self.filled) > SAMPLE:
            return {}
        usual: dict[str, str] = {}
        ranked = self.filled.iloc[np.argsort(-self.counts, kind="stable")].tolist()
        spellings = {label: usual.setdefault(label_key(label), label) for label in ranked}
        return {label: spelling for label, spelling in spellings.items() if label != spelling}

    def read_as(self, kind: Kind, trained: ColumnFormat | None = None) -> Readings:
        if kind == "number":
            return Readings(kind, *numbers.read_numbers(self.filled, trained))
        if kind == "time":
            return Readings(kind, dates.read_times(self.filled))
        if kind == "text":
            return Readings(kind)
        if self.year_first is None:
            self.year_first = dates.has_year_first(self.filled)
        first_year = trained.get("first_year") if trained else None
        read = dates.read_dates(self.filled, first_year, self.year_first)
        return Readings(kind, read.clocks, offsets=read.offsets, short_years=read.short_years)

    def best_reading(self, kinds: Iterable[Kind] = TIME_KINDS) -> Readings:
        """The readings as the kind that fits the most rows."""
        options = map(self.read_as, kinds)
        return min(options, key=lambda each: self.share(each.unread), default=Readings("text"))

    def recognise(self, is_target: bool) -> Readings:
        """The kind that most of the column is, even if some cells are not."""
        if self.filled.empty:
            return self.read_as("number" if self.is_missing.all() else "text")
        sample = self.filled.head(SAMPLE).tolist()
        kinds = [kind for kind in TIME_KINDS if any(map(SHAPES[kind].fullmatch, sample))]
        best = self.best_reading([*kinds, "number"] if self._has_amounts(is_target) else kinds)
        if best.kind == "text":
            return best
        is_word = best.unread | self.is_bound
        if self.share(best.unread) >= 0.5 and (~is_word).sum() <= max(FEW_VALUES, is_word.sum()):
            return Readings("text")
        if best.kind == "number" and self._has_prefixed_codes(best, is_target):
            return Readings("text")
        if best.kind == "number" and self._has_labels(best, is_target):
            return Readings("text", doubt=f"values such as {self.filled[0]!r} look like labels")
        has_few_values = (~is_word).sum() <= FEW_VALUES
        words_recur = is_word.any() and self.counts[is_word].min() >= max(2, len(self.codes) / 100)
        if has_few_values and words_recur and not self.are_infinite(is_word):
            doubt = f"it mixes a few {best.kind}s with {self.filled[is_word.argmax()]!r}"
            return Readings("text", doubt=doubt if self.share(is_word) < 0.5 else "")
        return best

    def are_infinite(self, chosen: np.ndarray) -> bool:
        return bool(self.filled[chosen].str.fullmatch(numbers.INFINITY).all())

    def _has_amounts(self, is_target: bool) -> bool:
        """A quick test, which spares most columns of text the reading of their numbers."""
        sample = self.filled.head(SAMPLE)
        pattern = re.compile(r"\D{0,20}\d") if is_target else MAY_BE_AMOUNT
        if not any(map(pattern.match, sample.tolist())):
            return False
        if len(sample) == len(self.filled):
            return True
        return bool(Readings("number", *numbers.read_numbers(sample)).unread.mean() < 0.75)

    def _has_prefixed_codes(self, readings: Readings, is_target: bool) -> bool:
        """Whether a word before the numbers makes names of them: Store 12, but not Rs 500."""
        first = self.filled[readings.unread.argmin()].lstrip("-+(<>=≤≥ ")
        prefix = re.split(r"\d", first)[0]
        if not prefix.strip(".,") or numbers.is_currency(prefix.rstrip("-−.,' ")):
            return False
        texts = self.filled[~readings.unread].head(SAMPLE)
        if self._has_few_levels() or texts.str.match(r"\D+0\d").any():
            return True
        if texts.str.contains(r"\d[.,]\d").mean() > 0.25:
            return False
        values = np.fmax(*readings.styles.values())
        is_numbering = np.nanmax(values) - np.nanmin(values) < 2 * len(values)
        is_quantity = is_target and 10 * len(values) > len(self.codes)  # too many for classes
        is_abbreviation = prefix[-1] in " ." and len(prefix.strip(" .")) <= MAX_CURRENCY_LETTERS
        return bool(is_numbering or not (is_abbreviation or is_quantity))

    def _has_labels(self, readings: Readings, is_target: bool) -> bool:
        """Whether the numbers are names: 007, 007x, or a few levels such as "2 star"."""
        sample = self.filled.head(SAMPLE)
        if not numbers.has_word_unit(readings.notation):
            is_code = sample.str.fullmatch(numbers.CODE).any()
            return bool(is_code and self.filled.str.lstrip("-").str.isalnum().all())
        if sample.str.match(rf"(?:{numbers.CODE}) ?[^\d., ]").any():
            return True
        has_fractions = sample.str.match(r"-?\d+[.,]\d").any()
        # As a target they stay numbers, and `classify` takes its classes as they are written.
        is_quantity = has_fractions or (is_target and not readings.unread.any())
        return self._has_few_levels() and not is_quantity

    def _has_few_levels(self) -> bool:
        return len(self.filled) <= min(FEW_LEVELS, len(self.codes) / 2)


def _tidied(texts: pd.Series) -> pd.Series:
    texts = texts.str.strip()
    unusual = texts.str.contains("[^ -~]|  ").to_numpy(bool)
    if unusual.any():
        texts[unusual] = [tidy(text) for text in texts[unusual]]
    return texts


@dataclass
class Styles:
    """The styles of one table. Give it every column with `observe`, then `choose` for each."""

    options: ReadOptions
    known: Mapping[str, ColumnFormat]  # from training
    delimiter: str | None
    has_points: bool  # the first rows use decimal points
    proven: dict[Kind, dict[str, str]] = field(default_factory=dict)  # by kind and column

    def observe(self, text: TextColumn, readings: Readings) -> None:
        against = {style: text.share(readings.against(style)) for style in readings.styles}
        if any(against.values()) and text.share(readings.unread) < 0.5:
            style = min(against, key=against.__getitem__)
            self.proven.setdefault(readings.kind, {})[text.name] = style

    def given(self, kind: Kind) -> str | None:
        flags = self.options
        return {"number": flags.decimal, "date": flags.date_order, "time": flags.clock}.get(kind)

    def shared(self, kind: Kind) -> str | None:
        """The table's style: the flag's, or else one that all columns prove and training lacked."""
        proven = self.proven.get(kind, {})
        is_new = any(style != self._trained(name) for name, style in proven.items())
        styles = set(proven.values())
        return self.given(kind) or (styles.pop() if len(styles) == 1 and is_new else None)

    def choose(self, text: TextColumn, readings: Readings) -> tuple[str | None, bool]:
        """The column's style, or None if nothing decides; and whether it is a guess."""
        kind, disputed = readings.kind, text.share(readings.disputed)
        proven = self.proven.get(kind, {}).get(text.name)
        expected = self.given(kind) or self._trained(text.name)
        if proven and expected and proven != expected:
            # Only a column that is mostly in the other style overrules. A few cells are errors.
            if text.share(readings.against(expected)) < disputed:
                return expected, False
            return proven, bool(self.given(kind) or disputed)
        if self.given(kind) or not disputed:
            return proven or self.given(kind), False
        if expected:
            style = proven or self.shared(kind) or expected
            return style, style != expected
        if kind == "time":
            return dates.likely_clock(readings.styles["h:mm"], readings.disputed)
        proof = text.share(np.logical_or(*map(readings.against, readings.styles)))
        if proven and proof >= MIN_PROOF * disputed:
            return proven, False
        if kind == "number" and proof < MIN_PROOF / 3 * disputed:
            for decimal, other in (".,", ",."):
                if numbers.suggests_thousands(text.spread(readings.styles[decimal])):
                    return other, True
        example = text.filled[readings.disputed.argmax()]
        return proven or self.shared(kind) or self._customary(kind, example), True

    def check(self, text: TextColumn, readings: Readings, style: str) -> None:
        """Refuse a value in the other style, such as 01/13/2024 beside 13/01/2024."""
        if (against := readings.against(style)).any():
            word, (other,) = text.filled[against.argmax()], readings.styles.keys() - {style}
            problem = (
                f"{word!r} cannot be read {MEANINGS[style]}, as the column is. Correct it, or "
                f"give {FLAGS[readings.kind]} {other!r} if the whole column is written that way."
            )
            raise text.error(word, problem)

    def guess_note(self, text: TextColumn, readings: Readings, style: str) -> str:
        """Says how an example was read, and names the flag for the other reading."""
        (other,) = readings.styles.keys() - {style}
        name, meaning, flag = text.name, MEANINGS[style], f"{FLAGS[readings.kind]} {other!r}"
        proofs = readings.against(other)
        if text.share(proofs) >= text.share(readings.disputed):
            overruled = flag if self.given(readings.kind) else "training"
            example = text.filled[proofs.argmax()]
            return f"Read {name!r} {meaning}, unlike {overruled}, since it has {example!r}."
        at = readings.disputed.argmax()
        if readings.kind == "number":
            meaning = f"as {readings.styles[style][at]:.15g}"
        return f"In {name!r}, read {text.filled[at]!r} {meaning}. If that is wrong, give {flag}."

    def _customary(self, kind: Kind, example: str) -> str | None:
        """Dates with full stops are day first. Semicolons leave a decimal mark in doubt."""
        if kind == "date":
            return "dmy" if re.match(r"\d+\.", example) else None
        has_point = re.search(r"\d\.\d", example) and (self.has_points or self.delimiter != ";")
        return "." if has_point or self.delimiter == "," else None

    def _trained(self, name: str) -> str | None:
        return self.known[name].get("style") if name in self.known else None

"""What one column holds, and every way in which it could be read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from hpsearch.tables.names import label_key, tidy
from hpsearch.tables.options import Kind
from hpsearch.tables.values.dates import CLOCK, LOOKS_LIKE_DATE, read_dates, read_times
from hpsearch.tables.values.missing import GAPS, VALUE_GAPS
from hpsearch.tables.values.numbers import CODE, CURRENCY, INFINITY, LOOKS_LIKE_NUMBER, read_numbers

SAMPLE = 1000
FEW_NUMBERS = 10  # so few, beside a recurring word, are levels: 0, 1, 2, 3+
FEW_WORDS = 3  # so few, beside many numbers, are slips or spellings of "missing"
SHAPES: dict[Kind, str] = {"number": LOOKS_LIKE_NUMBER, "date": LOOKS_LIKE_DATE, "time": CLOCK}
VALUE = re.compile("|".join(SHAPES.values()))


@dataclass
class Readings:
    """A column's distinct texts as values, under each style that reads the most of them."""

    kind: Kind
    styles: dict[str, np.ndarray] = field(default_factory=dict)
    unit: str = ""
    doubt: str = ""  # why a column that could pass for values is text

    @property
    def proven_style(self) -> str | None:
        return next(iter(self.styles)) if len(self.styles) == 1 else None

    @property
    def has_word_unit(self) -> bool:
        return self.unit[:1].isalpha() and not re.fullmatch(CURRENCY, self.unit)

    @property
    def unread(self) -> np.ndarray:
        return np.isnan(next(iter(self.styles.values())))

    @property
    def disputed(self) -> np.ndarray:
        """Which texts have two readings."""
        first, last = (list(self.styles.values())[end] for end in (0, -1))
        return (first != last) & ~(np.isnan(first) & np.isnan(last))


class TextColumn:
    """A column of text. Work is done once for each distinct text."""

    def __init__(self, column: pd.Series, missing: Sequence[str]) -> None:
        self.codes, distinct = pd.factorize(column.astype("str").fillna(""))
        self.texts = _tidied(pd.Series(distinct))
        self.is_gap = self.texts.isin([*GAPS, *missing]).to_numpy()
        self.is_filled = ~(self.is_gap | self.texts.str.lower().isin(VALUE_GAPS).to_numpy())
        self.filled = self.texts[self.is_filled].reset_index(drop=True)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))[self.is_filled]

    def first_of(self, chosen: np.ndarray) -> tuple[int, str]:
        """The first row that holds one of the chosen filled texts, and that text."""
        code = np.flatnonzero(self.is_filled)[chosen.argmax()]
        return int((self.codes == code).argmax()), self.texts[code]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A value for each row, from a value for each filled text."""
        by_code = np.full(len(self.texts), np.nan)
        by_code[self.is_filled] = values
        return by_code[self.codes]

    def labels(self, respelt: Mapping[str, str]) -> pd.Series:
        texts = self.texts.replace(dict(respelt)) if respelt else self.texts
        return pd.Series(texts.mask(self.is_gap).array.take(self.codes))

    def variants(self) -> dict[str, str]:
        """Labels that differ from a commoner one only as typists do, each with that one."""
        if len(self.filled) > SAMPLE:
            return {}
        usual: dict[str, str] = {}
        ranked = self.filled.iloc[np.argsort(-self.counts, kind="stable")].tolist()
        spellings = {label: usual.setdefault(label_key(label), label) for label in ranked}
        return {label: spelling for label, spelling in spellings.items() if label != spelling}

    def read_as(self, kind: Kind) -> Readings:
        if kind == "text":
            return Readings("text")
        if kind == "time":
            return Readings(kind, {"": read_times(self.filled)})
        styles, unit = (
            read_numbers(self.filled) if kind == "number" else (read_dates(self.filled), "")
        )
        unread = {style: self.counts[np.isnan(values)].sum() for style, values in styles.items()}
        fewest = min(unread.values())
        return Readings(kind, {s: styles[s] for s in styles if unread[s] == fewest}, unit)

    def recognise(self) -> Readings:
        """The kind that the column is meant to be, even if a few cells are not of it."""
        if self.filled.empty:
            return self.read_as("number" if self.is_gap.all() else "text")
        sample = self.filled.head(SAMPLE)
        options = [
            self.read_as(k) for k, shape in SHAPES.items() if sample.str.fullmatch(shape).any()
        ]
        best = min(options, key=lambda option: self.counts[option.unread].sum(), default=None)
        if best is None:
            return Readings("text")
        if self._is_labels(best):
            return Readings("text", doubt=f"values such as {self.filled[0]!r} look like labels")
        if self._is_mostly(best):
            return best
        is_close = self.counts[best.unread].sum() < self.counts.sum() / 2
        word = self.filled[best.unread.argmax()]
        return Readings("text", doubt=f"it mixes {best.kind}s with {word!r}" if is_close else "")

    def _is_labels(self, readings: Readings) -> bool:
        """Whether the numbers are names: 007, 007x, or a few levels such as "2 star"."""
        if readings.kind != "number" or self.counts[readings.unread].sum() > self.counts.sum() / 2:
            return False
        sample = self.filled.head(SAMPLE)
        if readings.has_word_unit:
            is_few = len(self.filled) <= min(2 * FEW_NUMBERS, len(self.codes) / 2)
            return is_few or bool(sample.str.fullmatch(rf"(?:{CODE}) ?{readings.unit}").any())
        return bool(sample.str.fullmatch(CODE).any() and self.filled.str.isalnum().all())

    def _is_mostly(self, readings: Readings) -> bool:
        values, words = self.counts[~readings.unread], self.counts[readings.unread]
        if not len(words) or self.filled[readings.unread].str.fullmatch(INFINITY).all():
            return True
        share = values.sum() / self.counts.sum()
        if len(values) <= FEW_NUMBERS and words.min() >= max(2, len(self.codes) / 100):
            return False
        if len(words) <= FEW_WORDS:
            return bool(share > 0.5 or len(values) > FEW_NUMBERS)
        return bool(share >= 0.9)


def _tidied(texts: pd.Series) -> pd.Series:
    texts = texts.str.strip()
    unusual = texts.str.contains("[^ -~]|  ").to_numpy()
    if unusual.any():
        texts[unusual] = [tidy(text) for text in texts[unusual]]
    return texts

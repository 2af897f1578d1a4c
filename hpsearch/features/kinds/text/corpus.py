"""A column of text as it is parsed: its distinct strings, and each row's position among them."""

import weakref
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd

from hpsearch.features.kinds.categories import (
    MISSING,
    Labels,
)
from hpsearch.features.kinds.tokens import (
    Tokens,
    numbers_in,
    tokenise,
)
from hpsearch.tables.values.missing import missing_codes

SAMPLE_STRINGS = 1_000  # that decide what a column holds
MAX_SHORT = 200  # characters. A longer string is no label, and its numbers are not read


class Corpus:
    """A column's distinct strings, each read once for all folds and candidates."""

    def __init__(self, values: Sequence[Any], missing: Collection[str]) -> None:
        """The last string, which code -1 picks, stands for a missing value."""
        is_long = [isinstance(value, str) and len(value) > MAX_SHORT for value in values]
        short = [MISSING if long else value for value, long in zip(values, is_long, strict=True)]
        labels = Labels.of(pd.Series(short, dtype=object), missing)
        tidied = [labels.texts[code] for code in labels.codes.tolist()]
        self.strings = [v if isinstance(v, str) else t for v, t in zip(values, tidied, strict=True)]
        self.labels = [v if long else t for v, t, long in zip(values, tidied, is_long, strict=True)]
        self.strings.append(MISSING)
        self.labels.append(MISSING)
        self.missing = tuple(missing)
        self._holds_floats = not any(isinstance(value, str) for value in values)
        self._tokens: Tokens | None = None
        self._numbers: dict[str, np.ndarray] = {}
        self._lock = Lock()  # the folds of a search start together, on threads

    @property
    def tokens(self) -> Tokens:
        with self._lock:
            self._tokens = self._tokens or tokenise(self.strings)
            return self._tokens

    def numbers(self, decimal: str) -> np.ndarray:
        if decimal not in self._numbers:
            numbers = numbers_in(self.strings, "." if self._holds_floats else decimal)
            numbers[np.isin(numbers, missing_codes(self.missing))] = np.nan
            self._numbers[decimal] = numbers
        return self._numbers[decimal]


# By the `id` of a categorical column's categories, which all slices of the column share.
_corpora: dict[int, Corpus] = {}


@dataclass(frozen=True)
class Texts(Labels):
    """Labels whose tokens and numbers can be asked for. No code is negative."""

    corpus: Corpus

    @classmethod
    def of(cls, column: pd.Series, missing: Collection[str]) -> Self:
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, distinct = column.array.codes, column.array.categories
        else:
            codes, distinct = pd.factorize(column)
        corpus = _corpora.get(id(distinct))
        if corpus is None or corpus.missing != tuple(missing):
            corpus = _corpora[id(distinct)] = Corpus(distinct.tolist(), missing)
            weakref.finalize(distinct, _corpora.pop, id(distinct), None)
        return cls(corpus.labels, codes.astype(np.intp) % len(corpus.labels), corpus)

    @classmethod
    def from_labels(cls, labels: Labels) -> "Texts":
        if isinstance(labels, Texts):
            return labels
        return cls.of(pd.Series(labels.texts, dtype=object), ())[labels.codes]

    @cached_property
    def counts(self) -> Counter[str]:
        """Of the strings that are short enough to be labels."""
        counts = Labels(self.texts, self.codes).counts
        return Counter({text: n for text, n in counts.items() if len(text) <= MAX_SHORT})

    @cached_property
    def sample(self) -> list[str]:
        """The strings of evenly spaced rows that have one."""
        codes = self.codes[self.is_present]
        return [self.texts[code] for code in codes[:: 1 + len(codes) // SAMPLE_STRINGS]]

    @cached_property
    def is_present(self) -> np.ndarray:
        return np.array([text != MISSING for text in self.texts])[self.codes]

    def numbers(self, decimal: str) -> np.ndarray:
        return self.corpus.numbers(decimal)[self.codes]

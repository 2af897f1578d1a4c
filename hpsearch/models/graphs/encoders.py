"""Fitted encoders as operations of a graph, from raw columns to each one's matrix."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.features import ALL_MISSING_SPELLINGS, KINDS, Encoding, Labels, TableEncoder
from hpsearch.features.kinds.base import Labelling
from hpsearch.models.graphs.text import TracedText
from hpsearch.models.graphs.tracing import EXACT
from hpsearch.tables import label_meaning

UNSEEN = "\uffff"  # not a character, so no training table has this label
WORD = re.compile(r"\S+", re.ASCII)
OTHER_SPACES = "\xa0\u202f\u3000"  # no-break and ideographic, at which the runtimes do not split
MAX_PADDED_DIGITS = 6


class ExactEncoder(TableEncoder):
    """Stands before a bare wrapper, whose `predict` does not round its inputs to float32."""


class RawColumns:
    """A file's inputs, and the matrices that encoders make of them.

    Parameters
    ----------
    kinds : dict
        Each column's kind.
    numbers : Array
        The numbers and dates side by side, in the order of `kinds`. Dates are in seconds.
    strings : dict of Array
        Each of the other columns.
    encoders : list of TableEncoder
        All that will be asked for, so that a column's strings are looked up or split only once.
    """

    def __init__(
        self,
        kinds: Mapping[str, str],
        numbers: Any,
        strings: Mapping[str, Any],
        encoders: Sequence[TableEncoder],
    ) -> None:
        self.places = {name: at for at, name in enumerate(n for n in kinds if n not in strings)}
        self.numbers = numbers
        self.strings = strings
        self.encoders = encoders
        self._labels: dict[str, _LabelNumbers] = {}
        self._texts: dict[str, TracedText] = {}

    def take(self, names: Iterable[str]) -> Any:
        return self.numbers.take([self.places[name] for name in names], axis=1)

    def look_up(self, name: str, encoding: Encoding | Labelling) -> Any:
        if name not in self._labels:
            users = [encoder for encoder in self.encoders if name in encoder.encodings_]
            self._labels[name] = _LabelNumbers(name, self.strings[name], users)
        table = self._labels[name].tables[id(encoding)]
        return self._labels[name].numbers.rows_of(table).reshape(-1, table.shape[1])

    def count_terms(self, name: str, terms: Sequence[str]) -> Any:
        return self._text(name).count_terms(terms)

    def numbers_in(self, name: str, n: int, decimal: str) -> Any:
        return self._text(name).numbers(n, decimal)

    def _text(self, name: str) -> TracedText:
        if name not in self._texts:
            encodings = (each.encodings_[name] for each in self.encoders if name in each.encodings_)
            terms = {term for encoding in encodings for term in encoding.terms}
            self._texts[name] = TracedText(self.strings[name], terms)
        return self._texts[name]

    def encode(self, encoder: TableEncoder) -> Any:
        """What `encoder.transform` gives, rounded to float32 as there."""
        sources = encoder.sources
        starts = {name: sources.index(name) for name in encoder.encodings_}
        arrays, positions = [], []
        for key, kind in KINDS.items():
            own = {name: e for name, e in encoder.encodings_.items() if encoder.kinds_[name] == key}
            for array, places in kind.trace(self, own, encoder.missing_) if own else ():
                arrays.append(array)
                positions += [starts[name] + at for name, at in places]
        matrix: Any = np.concatenate(arrays, axis=1).take(np.argsort(positions), axis=1)
        if last := encoder.label_inputs_:
            numbers = [
                KINDS[encoder.kinds_[name]].trace_labelling(self, name, each, encoder.missing_)
                for name, each in encoder.labellings
            ]
            matrix = np.concatenate([matrix, *last.trace(np.concatenate(numbers, axis=1))], axis=1)
        is_exact = isinstance(encoder, ExactEncoder)
        return matrix if is_exact else matrix.astype(np.float32).astype(float)


class _LabelNumbers:
    """A column of strings, as numbers for the labels that any of the encoders tells apart."""

    def __init__(self, name: str, strings: Any, encoders: Sequence[TableEncoder]) -> None:
        self.encodings = [(e, each.missing_) for each in encoders for e in _label_users(name, each)]
        # By the `id` of an encoding: what its `prepare` gives for each number.
        self.tables: dict[int, np.ndarray] = {}
        self.numbers = _trace_labels(strings, _labels(name, encoders), self._number)

    def _number(self, texts: list[str]) -> list[int]:
        """Give one number to the texts that all encoders treat alike, and fill the tables."""
        parse = cache(lambda missing: Labels.of(pd.Series(texts, dtype=object), missing))
        found = [encoding.prepare(parse(tuple(missing))) for encoding, missing in self.encodings]
        _, firsts, numbers = np.unique(
            np.column_stack(found), axis=0, return_index=True, return_inverse=True
        )
        for (encoding, _), table in zip(self.encodings, found, strict=True):
            self.tables[id(encoding)] = table[firsts].reshape(len(firsts), -1)
        return numbers.ravel().tolist()


def _label_users(name: str, encoder: TableEncoder) -> list[Encoding | Labelling]:
    """The parts of an encoder that look up a column's strings."""
    own = (each for column, each in encoder.labellings if column == name)
    found = [encoder.encodings_[name].label_encoding, *own]
    return [each for each in found if each]


def _labels(name: str, encoders: Sequence[TableEncoder]) -> set[str]:
    labels = set(ALL_MISSING_SPELLINGS)
    for encoder in encoders:
        labels.update(encoder.missing_, *(each.labels for each in _label_users(name, encoder)))
        for form in encoder.formats_["columns"]:
            if form["name"] == name:
                labels.update(form.get("respelt", ()))
    return labels


def _trace_labels(
    strings: Any, labels: Collection[str], identify: Callable[[list[str]], list[int]]
) -> Any:
    """The number that `identify` gives each string, for any spelling of the labels.

    The runtimes can split a string at ASCII white space, lower its ASCII letters and look up each
    word. The other spellings are listed in the file, each with its number.
    """
    spellings = sorted({spelling for label in labels for spelling in _spellings(label)})
    cases = [_in_case(spellings, case) for case in (bytes.lower, bytes.upper, bytes.title)]
    texts = list(dict.fromkeys([UNSEEN, *spellings, *(text for case in cases for text in case)]))
    number = dict(zip(texts, identify(texts), strict=True))
    in_any_case = {
        lower: number[lower]
        for lower, upper, title in zip(*cases, strict=True)
        if number[lower] == number[upper] == number[title] != number[UNSEEN]
    }
    # Case matters in short labels and in spellings of "missing": NA is one, and Na is sodium.
    in_own_case = {
        text: number[text]
        for text, lower in zip(texts, _in_case(texts, bytes.lower), strict=True)
        if number[text] != in_any_case.get(lower, number[UNSEEN])
    }
    loosely = _look_up(strings, in_any_case, lower=True, default=number[UNSEEN])
    exactly = _look_up(strings, in_own_case, lower=False, default=-1)
    return np.where(exactly >= 0, exactly, loosely)


def _in_case(texts: list[str], case: Callable[[bytes], bytes]) -> list[str]:
    """As bytes, only ASCII letters change."""
    return [case(text.encode()).decode() for text in texts]


def _look_up(strings: Any, numbers: Mapping[str, int], lower: bool, default: int) -> Any:
    """Each string's entry in `numbers`, whatever white space lies around its words."""
    numbers = {UNSEEN: default, **numbers}  # no runtime takes an empty table
    phrases = {tuple(WORD.findall(text)): number for text, number in numbers.items()}
    words = sorted({word for phrase in phrases for word in phrase})
    ids = {word: at for at, word in enumerate(words, start=2)}
    n_words = max(map(len, phrases)) + 1  # so that a longer string matches no phrase
    known = np.zeros((len(phrases), n_words), np.int64)
    for row, phrase in zip(known, phrases, strict=True):
        row[: len(phrase)] = [ids[word] for word in phrase]
    # A phrase's key is the sum of its words' numbers, each times a random factor for its place.
    for seed in count():
        largest = EXACT // n_words // (len(ids) + 2)
        factors = np.random.default_rng(seed).integers(1, largest, n_words)
        if len(set(keys := (known @ factors).tolist())) == len(known):
            break
    found = strings.split_words(words, lower)
    places = np.minimum(np.minimum(found, 1).cumsum(axis=1), n_words + 1)
    sums = (found * places.entries_of([0, *factors, 0])).sum(axis=1, keepdims=True)
    return sums.look_up(keys).entries_of([default, *phrases.values()])


def _spellings(label: str) -> set[str]:
    """What may stand for the label, apart from its plain spaces and the case of ASCII letters."""
    texts, meaning = {label}, label_meaning(label)
    if isinstance(meaning, float):
        shortest = str(meaning).removesuffix(".0")
        texts |= {str(meaning), f"{meaning:.2f}", shortest.replace(".", ",")}
        texts |= {shortest.zfill(width) for width in range(MAX_PADDED_DIGITS + 1)}
        if meaning in (0, 1):
            texts.add(str(bool(meaning)))
    else:
        texts |= {meaning, f"{label.removesuffix('.')}.", label.removesuffix(".")}
        texts |= {text.replace(*marks) for text in texts for marks in ("'’", "’'")}
    if not label.isascii():
        cases = str, str.lower, str.upper, str.title, str.capitalize
        texts = {case(text) for text in texts for case in cases}
        texts |= {unicodedata.normalize("NFD", text) for text in texts}
    for space in OTHER_SPACES:
        texts |= {label + space, label.replace(" ", space)}
    return texts

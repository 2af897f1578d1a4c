"""Fitted encoders as operations of a graph, from raw columns to each one's matrix."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.features import ALL_MISSING_SPELLINGS, KINDS, Encoding, Labels, TableEncoder
from hpsearch.models.graphs.labels import trace_labels
from hpsearch.models.graphs.text import TracedText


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

    def look_up(self, name: str, encoding: Encoding) -> Any:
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
        starts = {name: span.start for name, span in encoder.schema_.columns.items()}
        arrays, positions = [], []
        for key, kind in KINDS.items():
            own = {name: e for name, e in encoder.encodings_.items() if encoder.kinds_[name] == key}
            for array, places in kind.trace(self, own, encoder.missing_) if own else ():
                arrays.append(array)
                positions += [starts[name] + at for name, at in places]
        matrix: Any = np.concatenate(arrays, axis=1).take(np.argsort(positions), axis=1)
        is_exact = isinstance(encoder, ExactEncoder)
        return matrix if is_exact else matrix.astype(np.float32).astype(float)


class _LabelNumbers:
    """A column of strings, as numbers for the labels that any of the encoders tells apart."""

    def __init__(self, name: str, strings: Any, encoders: Sequence[TableEncoder]) -> None:
        found = ((each.encodings_[name].label_encoding, each.missing_) for each in encoders)
        self.encodings = [(encoding, missing) for encoding, missing in found if encoding]
        # By the `id` of an encoding: what its `prepare` gives for each number.
        self.tables: dict[int, np.ndarray] = {}
        self.numbers = trace_labels(strings, _labels(name, encoders), self._number)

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


def _labels(name: str, encoders: Sequence[TableEncoder]) -> set[str]:
    labels = set(ALL_MISSING_SPELLINGS)
    for encoder in encoders:
        labels.update(encoder.encodings_[name].labels, encoder.missing_)
        for form in encoder.formats_["columns"]:
            if form["name"] == name:
                labels.update(form.get("respelt", ()))
    return labels

"""Fitted encoders as operations of a graph, from raw columns to each one's matrix."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.export.labels import trace_labels
from hpsearch.features import (
    ALL_MISSING_SPELLINGS,
    DateEncoding,
    Labels,
    NumberEncoding,
    OneHotEncoding,
    OrdinalEncoding,
    TableEncoder,
    TargetEncoding,
    calendar_wave,
    prepare,
    scale_softly,
)
from hpsearch.tables import missing_codes

MICROSECONDS = 1e6  # in a second


class RawColumns:
    """A file's inputs, and the matrices that encoders make of them.

    Parameters
    ----------
    kinds : dict
        Each column's kind.
    numbers : Array
        The numbers and dates side by side, in the order of `kinds`. Dates are in seconds.
    labels : dict of Array
        Each category's strings.
    encoders : list of TableEncoder
        All that will be asked for, so that a column's strings are looked up only once.
    """

    def __init__(
        self,
        kinds: Mapping[str, str],
        numbers: Any,
        labels: Mapping[str, Any],
        encoders: Sequence[TableEncoder],
    ) -> None:
        self.kinds = {name: kind for name, kind in kinds.items() if kind != "category"}
        self.numbers = numbers
        self.categories = {
            name: _Category(name, strings, users)
            for name, strings in labels.items()
            if (users := [encoder for encoder in encoders if name in encoder.encodings_])
        }

    def take(self, names: Iterable[str]) -> Any:
        places = {name: at for at, name in enumerate(self.kinds)}
        return self.numbers.take([places[name] for name in names], axis=1)

    def encode(self, encoder: TableEncoder) -> Any:
        """What `encoder.transform` gives, rounded to float32 as there."""
        encodings = encoder.encodings_
        starts = {name: span.start for name, span in encoder.schema_.columns.items()}
        parts: list[tuple[Any, Sequence[int]]] = []  # with their columns' places in the matrix
        if numeric := {name: each for name, each in encodings.items() if name in self.kinds}:
            values = self._parsed(list(numeric), missing_codes(encoder.missing_))
            parts += _encode_numbers(values, numeric.values(), [starts[name] for name in numeric])
        for name, encoding in encodings.items():
            if name in self.categories:
                places = range(starts[name], starts[name] + encoding.width)
                parts.append((self.categories[name].encode(encoder), places))
        arrays, places_by_part = zip(*parts, strict=True)
        order = np.argsort([place for each in places_by_part for place in each])
        matrix: Any = np.concatenate(arrays, axis=1).take(order, axis=1)
        return matrix.astype(np.float32).astype(float)

    def _parsed(self, names: list[str], codes: list[float]) -> Any:
        """Dates in microseconds, and numbers with NaN for the user's codes of a missing value."""
        values = self.take(names)
        is_date = np.array([self.kinds[name] == "date" for name in names])
        for code in codes:
            values = np.where(values == np.where(is_date, np.nan, code), np.nan, values)
        if is_date.any():  # a condition cannot be a constant, so each term zeroes the other's
            values = np.rint(values * (MICROSECONDS * is_date)) + values * ~is_date
        return values


def _encode_numbers(
    values: Any, encodings: Iterable[Any], starts: Sequence[int]
) -> Iterator[tuple[Any, Sequence[int]]]:
    """One array for each kind of input, so that a wide table takes no more operations."""
    scaled, flags, bins, waves, fills = [], [], [], [], []
    for column, (encoding, at) in enumerate(zip(encodings, starts, strict=True)):
        number: NumberEncoding = encoding.trend if isinstance(encoding, DateEncoding) else encoding
        fills.append(number.fill)
        scaled.append((at, column, number.centre, number.spread, number.softness))
        if number.flag_missing:
            flags.append((at + 1, column))
        bounds = zip(pairwise(number.knots), number.bin_means, strict=True)
        for place, ((low, high), mean) in enumerate(bounds, at + 1 + number.flag_missing):
            bins.append((place, column, low, high - low, mean))
        if isinstance(encoding, DateEncoding):
            for place, wave in enumerate(encoding.waves, at + number.width):
                waves.append((place, column, *wave))

    filled = np.where(np.isnan(values), fills, values)
    for terms, source, formula in (
        (scaled, filled, scale_softly),
        (flags, values, lambda x: np.isnan(x).astype(float)),
        (bins, filled, lambda x, low, width, mean: ((x - low) / width).clip(0, 1) - mean),
        (waves, values, lambda x, *wave: np.where(np.isnan(x), 0, calendar_wave(x, *wave))),
    ):
        if terms:
            places, columns, *constants = zip(*terms, strict=True)
            yield formula(source.take(columns, axis=1), *constants), places


class _Category:
    """A column of strings, as numbers for the labels that any of the encoders tells apart."""

    def __init__(self, name: str, strings: Any, encoders: Sequence[TableEncoder]) -> None:
        self.name = name
        self.encoders = encoders
        # For each number, its position among an encoder's levels, and any means.
        self.tables: dict[TableEncoder, np.ndarray] = {}
        self.numbers = trace_labels(strings, _labels(name, encoders), self._number)

    def _number(self, texts: list[str]) -> list[int]:
        """Give one number to the texts that all encoders treat alike, and fill the tables."""
        parse = cache(lambda missing: Labels.of(pd.Series(texts, dtype=object), missing))
        found = [prepare(parse(tuple(e.missing_)), e.encodings_[self.name]) for e in self.encoders]
        _, firsts, numbers = np.unique(
            np.column_stack(found), axis=0, return_index=True, return_inverse=True
        )
        for encoder, table in zip(self.encoders, found, strict=True):
            self.tables[encoder] = table[firsts].reshape(len(firsts), -1)
        return numbers.ravel().tolist()

    def encode(self, encoder: TableEncoder) -> Any:
        encoding, table = encoder.encodings_[self.name], self.tables[encoder]
        common = encoding.common if isinstance(encoding, TargetEncoding) else encoding
        found = self.numbers.rows_of(table).reshape(-1, table.shape[1])
        if isinstance(common, OrdinalEncoding):
            return found
        one_hot = (found.take([0], axis=1) == np.arange(common.width)).astype(float)
        if common is encoding:
            return one_hot
        return np.concatenate([one_hot, found.take(np.arange(1, table.shape[1]), axis=1)], axis=1)


def _labels(name: str, encoders: Sequence[TableEncoder]) -> set[str]:
    labels = set(ALL_MISSING_SPELLINGS)
    for encoder in encoders:
        encoding = encoder.encodings_[name]
        if isinstance(encoding, TargetEncoding):
            labels.update(encoding.common.levels, encoding.known.levels)
        elif isinstance(encoding, OneHotEncoding):
            labels.update(encoding.levels)
        labels.update(encoder.missing_)
        for form in encoder.formats_["columns"]:
            if form["name"] == name:
                labels.update(form.get("respelt", ()))
    return labels

"""All of a table's columns as one matrix: how many inputs each may have, and writing them."""

from functools import partial
from typing import Any

import numpy as np

from hpsearch.features.categories import FEW_LEVELS, CategoryCoding, Labels
from hpsearch.features.date_coding import DateCoding
from hpsearch.features.mean_coding import MeanCoding
from hpsearch.features.numbers import NumberCoding
from hpsearch.features.targets import Supervision
from hpsearch.tables import limits

MAX_LEVELS = 100
# Ramps, and levels past the commonest, get only the room that a table leaves.
ROOM_WIDTH = 2_000
ROOM_CELLS = 40_000_000
BLOCK_CELLS = 250_000  # encoded at a time, so that temporaries stay in the cache

Coding = NumberCoding | CategoryCoding | MeanCoding | DateCoding


def fit_codings(
    values: dict[str, Any],
    kinds: dict[str, str],
    n_rows: int,
    supervision: Supervision | None,
    scaling: str,
    bins: int,
) -> dict[str, Coding]:
    labelled = [name for name, kind in kinds.items() if kind == "category"]
    room = min(ROOM_WIDTH, ROOM_CELLS // n_rows)
    most = min(MAX_LEVELS, max(FEW_LEVELS, 2 * room // max(1, len(labelled))))
    categories = {name: _fit_category(values[name], most, supervision) for name in labelled}
    room -= sum(len(coding.suffixes) for coding in categories.values())
    bins = max(0, min(bins, room // max(1, len(kinds) - len(labelled)) - 1))
    fit = {"number": partial(NumberCoding.fit, scaling=scaling), "date": DateCoding.fit}
    return {
        name: categories.get(name) or fit[kind](values[name], bins=bins)  # type: ignore[operator]
        for name, kind in kinds.items()
    }


def _fit_category(labels: Labels, most: int, supervision: Supervision | None) -> Coding:
    common = CategoryCoding.fit(labels, most)
    overflows = len(common.levels) == most and common.has_other
    return MeanCoding.fit(labels, common, supervision) if overflows and supervision else common


def encode(
    values: dict[str, Any], codings: dict[str, Coding], supervision: Supervision | None = None
) -> np.ndarray:
    """`supervision` marks the rows as those that the codings were fitted on."""
    columns = [
        _ready_to_write(values[name], coding, supervision) for name, coding in codings.items()
    ]
    edges = np.cumsum([0, *(len(coding.suffixes) for coding in codings.values())]).tolist()
    n_rows, width = len(columns[0]), edges[-1]
    limits.check_limit("The encoded table", width, limits.MAX_ENCODED_WIDTH, "columns")
    limits.check_limit("The encoded table", n_rows * width, limits.MAX_ENCODED_CELLS, "cells")
    matrix = np.empty((n_rows, width), np.float32)
    step = max(1000, BLOCK_CELLS // width)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        block = np.empty(matrix[rows].shape[::-1], np.float32)
        for at, (coding, column) in enumerate(zip(codings.values(), columns, strict=True)):
            coding.write(column[rows], block[edges[at] : edges[at + 1]])
        matrix[rows] = block.T
    return matrix


def _ready_to_write(column: Any, coding: Coding, supervision: Supervision | None) -> np.ndarray:
    if isinstance(coding, MeanCoding):
        return coding.look_up(column, supervision)
    return coding.positions(column) if isinstance(coding, CategoryCoding) else column

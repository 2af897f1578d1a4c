"""All of a table's columns as one matrix: how many inputs each may have, and writing them."""

from collections.abc import Iterator

import numpy as np

from hpsearch.features.kinds.categories import (
    FEW_LEVELS,
    Labels,
    OneHotEncoding,
    OrdinalEncoding,
    TargetEncoding,
)
from hpsearch.features.frames import Columns, count_rows
from hpsearch.features.kinds.numbers import DateEncoding, NumberEncoding
from hpsearch.features.targets import Targets
from hpsearch.tables import check_limit, limits

MAX_LEVELS = 100
MAX_EMBEDDED_LABELS = 1_000
MIN_EMBEDDED_ROWS = 100  # a rarer label's mean target predicts better than its embedding
MAX_MEANS_BESIDE_EMBEDDING = 5
# Bins, and levels past the commonest, get only the room that a table leaves.
ROOM_WIDTH = 2_000
ROOM_CELLS = 40_000_000
BLOCK_CELLS = 250_000  # encoded at a time, so that temporaries stay in the cache
MIN_BLOCK_ROWS = 1_000

Encoding = NumberEncoding | DateEncoding | OneHotEncoding | TargetEncoding


def fit_encodings(
    columns: Columns,
    kinds: dict[str, str],
    targets: Targets | None,
    scaling: str,
    bins: int,
    max_one_hot: int | None = None,
) -> dict[str, Encoding]:
    """An encoding for each column that `kinds` names."""
    categories = [name for name, kind in kinds.items() if kind == "category"]
    room = min(ROOM_WIDTH, ROOM_CELLS // count_rows(columns))
    max_levels = min(MAX_LEVELS, max(FEW_LEVELS, 2 * room // max(1, len(categories))))
    encodings = {
        name: _fit_category(columns[name], max_levels, max_one_hot, targets) for name in categories
    }
    room -= total_width(encodings)
    bins = max(0, min(bins, room // max(1, len(kinds) - len(categories)) - 1))
    for name, kind in kinds.items():
        if kind == "number":
            encodings[name] = NumberEncoding.fit(columns[name], scaling, bins)
        elif kind == "date":
            encodings[name] = DateEncoding.fit(columns[name], bins)
    return {name: encodings[name] for name in kinds}


def _fit_category(
    labels: Labels, max_levels: int, max_one_hot: int | None, targets: Targets | None
) -> Encoding:
    common: OneHotEncoding
    if max_one_hot is not None and len(labels.counts) > max_one_hot:
        common = OrdinalEncoding.fit(
            labels, MAX_EMBEDDED_LABELS, MIN_EMBEDDED_ROWS if targets else 2
        )
        n_means = MAX_MEANS_BESIDE_EMBEDDING if common.has_other else 0
    else:
        common = OneHotEncoding.fit(labels, max_levels)
        overflows = len(common.levels) == max_levels and common.has_other
        n_means = max_levels // 5 if overflows else 0  # fewer where room is short
    return TargetEncoding.fit(labels, common, targets, n_means) if n_means and targets else common


def total_width(encodings: dict[str, Encoding]) -> int:
    return sum(encoding.width for encoding in encodings.values())


def encode(
    columns: Columns, encodings: dict[str, Encoding], targets: Targets | None = None
) -> np.ndarray:
    """The whole matrix. `targets` marks the rows as those that the encodings were fitted on."""
    n_rows, width = count_rows(columns), total_width(encodings)
    check_limit("The encoded table", width, limits.MAX_ENCODED_WIDTH, "columns")
    check_limit("The encoded table", n_rows * width, limits.MAX_ENCODED_CELLS, "cells")
    matrix = np.empty((n_rows, width), np.float32)
    for rows, block in encode_blocks(columns, encodings, targets):
        matrix[rows] = block
    return matrix


def encode_blocks(
    columns: Columns, encodings: dict[str, Encoding], targets: Targets | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """The matrix in blocks of rows, each with its place. No rows give one empty block."""
    prepared = [prepare(columns[name], encoding, targets) for name, encoding in encodings.items()]
    n_rows, width = count_rows(columns), total_width(encodings)
    step = max(MIN_BLOCK_ROWS, BLOCK_CELLS // width)
    for start in range(0, max(n_rows, 1), step):
        rows = slice(start, min(start + step, n_rows))
        block, at = np.empty((width, rows.stop - start), np.float32), 0
        for encoding, column in zip(encodings.values(), prepared, strict=True):
            encoding.write(column[rows], block[at : at + encoding.width])
            at += encoding.width
        yield rows, block.T


def prepare(
    column: Labels | np.ndarray, encoding: Encoding, targets: Targets | None = None
) -> np.ndarray:
    """What the encoding's `write` takes. Labels are looked up once, not in every block."""
    if isinstance(column, np.ndarray):
        return column
    if isinstance(encoding, TargetEncoding):
        return encoding.look_up(column, targets)
    assert isinstance(encoding, OneHotEncoding)
    return encoding.positions(column)

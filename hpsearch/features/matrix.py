"""All of a table's columns as one matrix: how many inputs each may have, and writing them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from hpsearch.features.frames import count_rows
from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.base import Columns, Encoding, FitOptions
from hpsearch.features.labelled import LabelInputs
from hpsearch.features.targets import Targets
from hpsearch.tables import limits
from hpsearch.tables.limits import check_limit

# Large tables get fewer bins and one-hot levels, to keep the matrix near these sizes.
ROOM_WIDTH = 2_000
ROOM_CELLS = 40_000_000
BLOCK_CELLS = 250_000  # encoded at a time, so that temporaries stay in the cache
MIN_BLOCK_ROWS = 1_000


def fit_encodings(
    columns: Columns, kinds: Mapping[str, str], options: FitOptions
) -> dict[str, Encoding]:
    """Fit the columns that `kinds` names. The numbers share the width that the strings leave."""
    encodings: dict[str, Encoding] = {}

    def fit(names: list[str], options: FitOptions) -> None:
        for kind in dict.fromkeys(kinds[name] for name in names):
            own = {name: columns[name] for name in names if kinds[name] == kind}
            others = {name: each for name, each in kinds.items() if each != kind}
            inputs = partial(_plain_inputs, columns, others)
            encodings.update(KINDS[kind].fit(own, replace(options, other_inputs=inputs)))

    strings = [name for name, kind in kinds.items() if KINDS[kind].is_string]
    numeric = [name for name, kind in kinds.items() if not KINDS[kind].is_string]
    room = min(ROOM_WIDTH, ROOM_CELLS // count_rows(columns))
    # Each string column may take twice an equal share, since most have few labels and take less.
    fit(strings, replace(options, room=2 * room // max(1, len(strings))))
    share = (room - total_width(encodings)) // max(1, len(numeric))
    fit(numeric, replace(options, bins=max(0, min(options.bins, share - 1)), room=share))
    return {name: encodings[name] for name in kinds if name in encodings}


def _plain_inputs(columns: Columns, kinds: Mapping[str, str]) -> np.ndarray | None:
    """With a few bins, so that a linear model of these inputs can follow curves."""
    if not kinds:
        return None
    options = FitOptions(targets=None, bins=min(8, 100 // len(kinds)))
    return encode(columns, fit_encodings(columns, kinds, options))


def total_width(encodings: dict[str, Encoding], label_inputs: LabelInputs | None = None) -> int:
    return sum(each.width for each in (*encodings.values(), label_inputs) if each)


def encode(
    columns: Columns,
    encodings: dict[str, Encoding],
    targets: Targets | None = None,
    label_inputs: LabelInputs | None = None,
) -> np.ndarray:
    """The whole matrix. `targets` marks the rows as those that the encodings were fitted on."""
    n_rows, width = count_rows(columns), total_width(encodings, label_inputs)
    check_limit("The encoded table", width, limits.MAX_ENCODED_WIDTH, "columns")
    check_limit("The encoded table", n_rows * width, limits.MAX_ENCODED_CELLS, "cells")
    matrix = np.empty((n_rows, width), np.float32)
    for rows, block in encode_blocks(columns, encodings, targets, label_inputs):
        matrix[rows] = block
    return matrix


def encode_blocks(
    columns: Columns,
    encodings: dict[str, Encoding],
    targets: Targets | None = None,
    label_inputs: LabelInputs | None = None,
) -> Iterator[tuple[slice, np.ndarray]]:
    """The matrix in blocks of rows, each with its place. No rows give one empty block."""
    prepared = [encoding.prepare(columns[name], targets) for name, encoding in encodings.items()]
    last = label_inputs.numbers(columns) if label_inputs else np.empty(0)
    if label_inputs and targets:  # cross-fitting needs all rows at once
        last = label_inputs.inputs(last, targets)
    n_rows, width = count_rows(columns), total_width(encodings, label_inputs)
    step = max(MIN_BLOCK_ROWS, BLOCK_CELLS // width)
    for start in range(0, max(n_rows, 1), step):
        rows = slice(start, min(start + step, n_rows))
        block, at = np.empty((width, rows.stop - start), np.float32), 0
        for encoding, column in zip(encodings.values(), prepared, strict=True):
            encoding.write(column[rows], block[at : at + encoding.width])
            at += encoding.width
        if label_inputs:
            block[at:] = (last[rows] if targets else label_inputs.inputs(last[rows])).T
        yield rows, block.T

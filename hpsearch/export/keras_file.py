"""Writing networks, with the encoding of their numbers, as one file that plain Keras loads."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import keras
import numpy as np
from keras import ops

from hpsearch.features import NumberEncoding, TableEncoder
from hpsearch.files import atomic_path

Member = tuple[float, TableEncoder, keras.Model]
UNBOUNDED = 1e30


def export_model(members: Sequence[Member], columns: Sequence[str] | None, path: Path) -> None:
    """Save the weighted average of the members' networks, in stock layers only.

    The model takes the raw `columns`, all of numbers, as float64 with NaN for a missing value.
    Without `columns`, it takes the members' encoded matrices side by side.
    Keras's `predict` rounds arrays to float32 first; `predict_on_batch` and a plain call do not.
    """
    weights, encoders, networks = zip(*members, strict=True)
    table, inputs = _from_columns(columns, encoders) if columns else _from_matrices(encoders)
    shares = np.array(weights) / sum(weights)
    outputs = [
        keras.layers.Rescaling(float(share))(_uncompiled(network, f"network_{at + 1}")(inputs[at]))
        for at, (share, network) in enumerate(zip(shares, networks, strict=True))
    ]
    average = keras.layers.Add()(outputs) if len(outputs) > 1 else outputs[0]
    with atomic_path(path) as draft:
        keras.Model(table, average).save(draft)


def _uncompiled(network: keras.Model, name: str) -> keras.Model:
    """The same layers under a name of their own, without the optimizer."""
    return keras.Model(network.inputs[0], network.outputs[0], name=name)


def _from_matrices(encoders: Sequence[TableEncoder]) -> tuple[Any, list[Any]]:
    edges = np.cumsum([len(encoder.schema_) for encoder in encoders]).tolist()
    table = keras.Input((edges[-1],), name="encoded")
    return table, ops.split(table, edges[:-1], axis=1) if len(encoders) > 1 else [table]


def _from_columns(
    columns: Sequence[str], encoders: Sequence[TableEncoder]
) -> tuple[Any, list[Any]]:
    # In float32, a column near 1e9 would lose its digits before its centre is taken off.
    table = keras.Input((len(columns),), dtype="float64", name="columns")
    encoded = {encoder: _encode(table, columns, encoder) for encoder in dict.fromkeys(encoders)}
    return table, [encoded[encoder] for encoder in encoders]


def _encode(table: Any, columns: Sequence[str], encoder: TableEncoder) -> Any:
    """All inputs at once: each is one column, shifted, stretched and then bounded in some way."""
    encodings = cast(dict[str, NumberEncoding], encoder.encodings_)
    terms = [row for encoding in encodings.values() for row in _terms(encoding)]
    shift, stretch, if_missing, softness, low, high = np.array(terms).T
    sources = [columns.index(feature.column) for feature in encoder.schema_.features]
    values = ops.take(table, sources, axis=1)
    linear = ops.multiply(ops.subtract(values, shift), stretch)
    linear = ops.where(ops.isnan(values), if_missing, linear)
    smooth = ops.divide(linear, ops.sqrt(ops.add(ops.square(ops.multiply(linear, softness)), 1)))
    return ops.cast(ops.minimum(ops.maximum(smooth, low), high), "float32")


def _terms(column: NumberEncoding) -> Iterator[tuple[float, ...]]:
    """For each input: shift, stretch, the result if missing, softness of clipping, and bounds."""
    filled = (column.fill - column.centre) / column.spread
    softness = 1 / column.clip if column.clip else 0
    yield column.centre, 1 / column.spread, filled, softness, -UNBOUNDED, UNBOUNDED
    if column.flag_missing:
        yield 0, 0, 1, 0, 0, 1
    for (start, end), mean in zip(pairwise(column.knots), column.bin_means, strict=True):
        zero = start + mean * (end - start)
        yield zero, 1 / (end - start), (column.fill - zero) / (end - start), 0, -mean, 1 - mean

"""Writing networks, with their input scaling, as one file that plain Keras loads."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from hpsearch.description import ColumnScaling, InputScaling
from hpsearch.errors import InputError
from hpsearch.files import atomic_path

Member = tuple[float, InputScaling | None, keras.Model]
UNBOUNDED = 1e30


def export_model(members: Sequence[Member], path: Path) -> None:
    """Save the weighted average of the members' networks, in stock layers only.

    Where every member has a scaling, the model takes the raw columns of the first one's `names`,
    as float64 with NaN for gaps. Otherwise it takes the members' encoded matrices side by side.
    Keras's `predict` rounds arrays to float32 first; `predict_on_batch` and a plain call do not.
    """
    if path.suffix != ".keras":
        raise InputError(f"Keras loads only files that end in .keras, and {path} does not.")
    weights, scalings, networks = zip(*members, strict=True)
    table, inputs = _from_matrices(networks) if None in scalings else _from_columns(scalings)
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


def _from_matrices(networks: Sequence[keras.Model]) -> tuple[Any, list[Any]]:
    edges = np.cumsum([network.input_shape[-1] for network in networks]).tolist()
    table = keras.Input((edges[-1],), name="encoded")
    return table, ops.split(table, edges[:-1], axis=1) if len(networks) > 1 else [table]


def _from_columns(scalings: Sequence[InputScaling]) -> tuple[Any, list[Any]]:
    names = scalings[0].names
    # In float32, a column near 1e9 would lose its digits before its centre is taken off.
    table = keras.Input((len(names),), dtype="float64", name="columns")
    return table, [_scaled(table, names, scaling) for scaling in scalings]


def _scaled(table: Any, names: Sequence[str], scaling: InputScaling) -> Any:
    """All inputs at once: each is one column, shifted, stretched and then bounded in some way."""
    rows = [
        (names.index(name), *terms)
        for name, column in zip(scaling.names, scaling.columns, strict=True)
        if column
        for terms in _terms(column)
    ]
    sources, shift, stretch, at_gap, softness, low, high = np.array(rows).T
    values = ops.take(table, sources.astype(int).tolist(), axis=1)
    linear = ops.multiply(ops.subtract(values, shift), stretch)
    linear = ops.where(ops.isnan(values), at_gap, linear)
    smooth = ops.divide(linear, ops.sqrt(ops.add(ops.square(ops.multiply(linear, softness)), 1)))
    return ops.cast(ops.minimum(ops.maximum(smooth, low), high), "float32")


def _terms(column: ColumnScaling) -> Iterator[tuple[float, ...]]:
    """For each input: shift, stretch, the result for a gap, softness of clipping, and bounds."""
    filled = (column.fill - column.centre) / column.spread
    softness = 1 / column.clip if column.clip else 0
    yield column.centre, 1 / column.spread, filled, softness, -UNBOUNDED, UNBOUNDED
    if column.flag_gaps:
        yield 0, 0, 1, 0, 0, 1
    for (start, end), mean in zip(pairwise(column.knots), column.ramp_means, strict=True):
        zero = start + mean * (end - start)
        yield zero, 1 / (end - start), (column.fill - zero) / (end - start), 0, -mean, 1 - mean

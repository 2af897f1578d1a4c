"""A fitted network as operations of a graph."""

from functools import singledispatch
from math import isqrt
from typing import Any

import numpy as np

from hpsearch.description import (
    Activation,
    Bins,
    Cosine,
    Dense,
    Layer,
    Lookup,
    Network,
    PiecewiseLinear,
)
from hpsearch.description.layers import Weights
from hpsearch.models.graphs.tracing import Untraceable

BEYOND_ANY_EDGE = float(np.finfo(np.float32).max)


def trace_network(network: Network, weights: Weights, x: Any) -> Any:
    values = [x]
    for node, arrays in network.with_weights([np.asarray(array, float) for array in weights]):
        try:
            values.append(trace_layer(node.layer, arrays, *(values[at] for at in node.sources)))
        except Untraceable as error:
            name = type(node.layer).__name__
            raise Untraceable(f"a {name} layer, which uses {error}") from error
    return values[-1]


@singledispatch
def trace_layer(layer: Layer, weights: Weights, *inputs: Any) -> Any:
    """A layer's own NumPy pass will do, unless it needs more than a traced `Array` offers."""
    return layer(weights, *inputs)


@trace_layer.register
def _dense(layer: Dense, weights: Weights, x: Any) -> Any:
    return x.dense(*weights)


@trace_layer.register
def _activation(layer: Activation, weights: Weights, x: Any) -> Any:
    if layer.name != "softmax":
        return layer(weights, x)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@trace_layer.register
def _bins(layer: Bins, weights: Weights, x: Any) -> Any:
    """Neither format has `searchsorted`, and comparing a value with every edge is slow.

    So the edges are cut into blocks. A value is compared with each block's first edge, and then
    with the edges of the one block that it falls in.
    """
    n_columns, counts = len(layer.edges), np.array([len(edges) - 1 for edges in layer.edges])
    size = isqrt(counts.max() - 1) + 1  # of a block, and the most blocks in a column
    lows = np.full((n_columns, size * size), BEYOND_ANY_EDGE)
    for column, edges in enumerate(layer.edges):
        lows[column, : counts[column]] = edges[:-1]
    blocks = lows.reshape(n_columns, size, size)
    is_used = blocks[..., 0] < BEYOND_ANY_EDGE

    x = x.clip([edges[0] for edges in layer.edges], [edges[-1] for edges in layer.edges])
    values = x.reshape(-1, n_columns, 1)
    block = (values >= blocks[..., 0]).astype(float).sum(axis=2) - 1
    in_block = (block + _starts(is_used.sum(axis=1))).rows_of(blocks[is_used])
    bins = block * size + (values >= in_block).astype(float).sum(axis=2) - 1
    table, rows = np.concatenate(layer.edges)[:, None], bins + _starts(counts + 1)
    low, high = (each.rows_of(table).reshape(-1, n_columns) for each in (rows, rows + 1))
    return bins + (x - low) / (high - low)


@trace_layer.register
def _piecewise_linear(layer: PiecewiseLinear, weights: Weights, positions: Any) -> Any:
    """Interpolate in a table of the functions' values at the edges."""
    counts = np.array(layer.counts)
    edges = np.arange(counts.max() + 1.0)[:, None]
    at_edges = layer(weights, np.minimum(edges, counts)).reshape(len(edges), len(counts), -1)
    table = at_edges.transpose(1, 0, 2)[(edges <= counts).T].astype(np.float32)

    bins = np.minimum(np.floor(positions), counts - 1)
    rows = bins + _starts(counts + 1)
    low, high = rows.rows_of(table), (rows + 1).rows_of(table)
    values = low + (high - low) * (positions - bins).reshape(-1, len(counts), 1)
    return values.reshape(-1, layer.width())


@trace_layer.register
def _cosine(layer: Cosine, weights: Weights, x: Any) -> Any:
    frequency, phase, amplitude = weights
    by_column = x.reshape(-1, len(frequency), 1).transpose(1, 0, 2)
    angles = by_column * (2 * np.pi * frequency[:, None]) + 2 * np.pi * phase[:, None]
    values = angles.in_float32("cos") @ amplitude
    return values.transpose(1, 0, 2).reshape(-1, layer.width(len(frequency)))


@trace_layer.register
def _lookup(layer: Lookup, weights: Weights, labels: Any) -> Any:
    rows = np.floor(labels.clip(0, np.array(layer.counts) - 1)) + layer.starts
    return rows.rows_of(weights[0]).reshape(-1, layer.width())


def _starts(counts: np.ndarray) -> np.ndarray:
    return counts.cumsum() - counts

"""One batch's way through the layers, and back."""

from typing import Any

import numpy as np

from hpsearch.description import LAYERS
from hpsearch.engine.kernels import (  # noqa: F401  # each of these modules registers its layers
    activations,
    dense,
    embeddings,
    inlined,
    kernel,
    merges,
    normalization,
)
from hpsearch.engine.kernels.layers import BACKWARD, FORWARD, delta_in, flat
from hpsearch.engine.kernels.machine import as_matrix
from hpsearch.engine.kernels.matrices import add, transpose
from hpsearch.engine.program import NOWHERE, Kind
from hpsearch.engine.workspace import Memory, Record


def _switch(layers: list[Any]) -> tuple[Any, Any]:
    """The two kernels of any of these layers, as one chain of `if`s over a record's kind.

    A layer that has no kernels fails here, on import.
    """
    layer_type, *others = layers
    kind, forward, backward = (
        Kind[layer_type.__name__.upper()],
        FORWARD[layer_type],
        BACKWARD[layer_type],
    )
    if not others:
        return forward, backward
    other_forward, other_backward = _switch(others)

    def any_forward(layer: Record, memory: Memory, n: int, training: bool) -> None:
        if layer.kind == kind:
            forward(layer, memory, n, training)
        else:
            other_forward(layer, memory, n, training)

    def any_backward(layer: Record, memory: Memory, n: int) -> float:
        return (
            backward(layer, memory, n) if layer.kind == kind else other_backward(layer, memory, n)
        )

    return inlined(any_forward), inlined(any_backward)


_forward, _backward = _switch([layer for layer in LAYERS.values() if not layer.is_fixed])


@kernel
def gather(
    table: np.ndarray, picked: np.ndarray, first_column: int, out: np.ndarray, scratch: np.ndarray
) -> None:
    """Some columns of the picked rows, transposed into `out`."""
    width, n = out.shape
    by_row = as_matrix(scratch, 0, n, width)
    for row in range(n):
        source = as_matrix(table, picked[row] * table.shape[1] + first_column, 1, width)
        for column in range(width):
            by_row[row, column] = source[0, column]
    transpose(by_row, out)


@inlined
def forward(layers: np.ndarray, memory: Memory, n: int, training: bool) -> None:
    for layer in layers:
        _forward(layer, memory, n, training)


@inlined
def backward(layers: np.ndarray, memory: Memory, n: int) -> float:
    """From the loss's gradient in the first row of the deltas, update every layer.

    Returns the layers' penalties.
    """
    penalty = 0.0
    for at in range(memory.settings.logits_layer, -1, -1):
        layer = layers[at]
        penalty += _backward(layer, memory, n)
        _add_delta(memory, layer.input_delta, layer.input_total, layer.n_inputs, n)
        _add_delta(memory, layer.second_delta, layer.second_total, layer.n_second, n)
    return penalty


@inlined
def _add_delta(memory: Memory, part: int, total: int, width: int, n: int) -> None:
    if total != NOWHERE:
        add(flat(delta_in(memory, part, width, n)), flat(delta_in(memory, total, width, n)))

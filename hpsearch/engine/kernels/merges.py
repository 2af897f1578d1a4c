"""Layers with two inputs."""

import numpy as np

from hpsearch.description import Add, Concatenate, Mix
from hpsearch.engine.kernels import inlined, kernel, summing_kernel
from hpsearch.engine.kernels.functions import ZERO
from hpsearch.engine.kernels.layers import (
    backward_of,
    delta_in,
    flat,
    forward_of,
    inputs_of,
    outputs_of,
    weights_of,
)
from hpsearch.engine.kernels.machine import as_matrix, as_vector
from hpsearch.engine.kernels.matrices import add, copy
from hpsearch.engine.kernels.optimizers import update
from hpsearch.engine.workspace import Memory, Record


@forward_of(Add)
@kernel
def _add(layer: Record, memory: Memory, n: int, training: bool) -> None:
    y = flat(outputs_of(layer, memory, n))
    copy(flat(inputs_of(layer, memory, n)), y)
    add(flat(_second_inputs_of(layer, memory, n)), y)


@backward_of(Add)
@kernel
def _through_add(layer: Record, memory: Memory, n: int) -> float:
    delta, first, second = _deltas_of(layer, memory, n)
    copy(flat(delta), flat(first))
    copy(flat(delta), flat(second))
    return 0.0


@forward_of(Concatenate)
@kernel
def _concatenate(layer: Record, memory: Memory, n: int, training: bool) -> None:
    first, second = inputs_of(layer, memory, n), _second_inputs_of(layer, memory, n)
    y = outputs_of(layer, memory, n)
    copy(flat(first), as_vector(y, 0, first.size))
    copy(flat(second), as_vector(y, first.size, second.size))


@backward_of(Concatenate)
@kernel
def _through_concatenate(layer: Record, memory: Memory, n: int) -> float:
    delta, first, second = _deltas_of(layer, memory, n)
    if layer.propagates:
        copy(as_vector(delta, 0, first.size), flat(first))
    copy(as_vector(delta, first.size, second.size), flat(second))
    return 0.0


@forward_of(Mix)
@kernel
def _mix(layer: Record, memory: Memory, n: int, training: bool) -> None:
    first, second = inputs_of(layer, memory, n), _second_inputs_of(layer, memory, n)
    y = outputs_of(layer, memory, n)
    for unit, share in enumerate(weights_of(layer, memory)):
        for row in range(n):
            y[unit, row] = first[unit, row] + share * (second[unit, row] - first[unit, row])


@backward_of(Mix)
@summing_kernel
def _through_mix(layer: Record, memory: Memory, n: int) -> float:
    first, second = inputs_of(layer, memory, n), _second_inputs_of(layer, memory, n)
    delta, first_delta, second_delta = _deltas_of(layer, memory, n)
    for unit, share in enumerate(weights_of(layer, memory)):
        total = ZERO
        for row in range(n):
            total += delta[unit, row] * (second[unit, row] - first[unit, row])
        for row in range(n):
            slope = delta[unit, row]
            first_delta[unit, row], second_delta[unit, row] = slope - share * slope, share * slope
        memory.gradient[unit] = total
    update(layer, memory, 0, layer.n_weights)
    return 0.0


@inlined
def _second_inputs_of(layer: Record, memory: Memory, n: int) -> np.ndarray:
    return as_matrix(memory.activations, layer.second_at, layer.n_second, n)


@kernel
def _deltas_of(layer: Record, memory: Memory, n: int) -> tuple[np.ndarray, ...]:
    """The gradients at the outputs, at the first input and at the second."""
    return (
        delta_in(memory, layer.delta, layer.n_outputs, n),
        delta_in(memory, layer.input_delta, layer.n_inputs, n),
        delta_in(memory, layer.second_delta, layer.n_second, n),
    )

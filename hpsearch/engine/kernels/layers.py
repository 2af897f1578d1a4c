"""What the kernels of all layers share: their signature, their registry, and views of their data.

A layer has two kernels, each taking `(layer, memory, n)` for a batch of `n` rows:

- the forward one writes the layer's outputs, and also takes `training`;
- the backward one writes the gradient at its inputs, updates its weights, and returns its penalty.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hpsearch.description import Layer
from hpsearch.engine.kernels import inlined
from hpsearch.engine.kernels.machine import as_matrix, as_vector
from hpsearch.engine.workspace import Memory, Record

Kernel = TypeVar("Kernel")

FORWARD: dict[type[Layer], Any] = {}
BACKWARD: dict[type[Layer], Any] = {}


def forward_of(layer: type[Layer]) -> Callable[[Kernel], Kernel]:
    return lambda function: FORWARD.setdefault(layer, function)


def backward_of(layer: type[Layer]) -> Callable[[Kernel], Kernel]:
    return lambda function: BACKWARD.setdefault(layer, function)


@inlined
def inputs_of(layer: Record, memory: Memory, n: int) -> np.ndarray:
    return as_matrix(memory.activations, layer.inputs_at, layer.n_inputs, n)


@inlined
def outputs_of(layer: Record, memory: Memory, n: int) -> np.ndarray:
    return as_matrix(memory.activations, layer.outputs_at, layer.n_outputs, n)


@inlined
def weights_of(layer: Record, memory: Memory) -> np.ndarray:
    return as_vector(memory.weights, layer.weights_at, layer.n_weights)


@inlined
def delta_in(memory: Memory, row: int, width: int, n: int) -> np.ndarray:
    """The gradient that a row of the deltas holds."""
    return as_matrix(memory.deltas, row * memory.deltas.shape[1], width, n)


@inlined
def flat(matrix: np.ndarray) -> np.ndarray:
    return as_vector(matrix, 0, matrix.size)

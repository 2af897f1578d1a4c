"""The Dense layer. Its bias follows its kernel in memory, so a row of ones under the inputs
makes the two one matrix."""

import numpy as np
from numpy import float32

from hpsearch.description import Dense
from hpsearch.engine.kernels import inlined, kernel, summing_kernel
from hpsearch.engine.kernels.functions import ONE, TWO, ZERO
from hpsearch.engine.kernels.layers import backward_of, delta_in, forward_of, outputs_of
from hpsearch.engine.kernels.machine import as_matrix, as_vector
from hpsearch.engine.kernels.matrices import multiply, transpose
from hpsearch.engine.kernels.optimizers import update
from hpsearch.engine.workspace import GRADIENT_ROWS, Memory, Record


@forward_of(Dense)
@kernel
def _dense(layer: Record, memory: Memory, n: int, training: bool) -> None:
    height = layer.n_inputs + layer.use_bias
    inputs = as_matrix(memory.activations, layer.inputs_at, height, n)
    if layer.use_bias:
        for row in range(n):
            inputs[layer.n_inputs, row] = ONE
    matrix = as_matrix(memory.weights, layer.weights_at, height, layer.n_outputs)
    multiply(matrix.T, inputs, outputs_of(layer, memory, n))


@backward_of(Dense)
@kernel
def _through_dense(layer: Record, memory: Memory, n: int) -> float:
    width, height = layer.n_outputs, layer.n_inputs + layer.use_bias
    delta = delta_in(memory, layer.delta, width, n)
    if layer.propagates:
        matrix = as_matrix(memory.weights, layer.weights_at, layer.n_inputs, width)
        multiply(matrix, delta, delta_in(memory, layer.input_delta, layer.n_inputs, n))
    delta_by_row, penalty = as_matrix(memory.scratch, 0, n, width), 0.0
    transpose(delta, delta_by_row)
    for top in range(0, height, GRADIENT_ROWS):
        n_rows = min(GRADIENT_ROWS, height - top)
        inputs = as_matrix(memory.activations, layer.inputs_at + top * n, n_rows, n)
        multiply(inputs, delta_by_row, as_matrix(memory.gradient, 0, n_rows, width))
        if layer.l1 or layer.l2:
            n_penalized = min(n_rows, layer.n_inputs - top) * width  # not the bias
            weights = as_vector(memory.weights, layer.weights_at + top * width, n_penalized)
            penalty += _penalize(layer.l1, layer.l2, weights, memory.gradient)
        if (layer.bias_l1 or layer.bias_l2) and top + n_rows > layer.n_inputs:
            gradient = as_vector(memory.gradient, (n_rows - 1) * width, width)
            bias = _bias_of(layer, memory.weights)
            penalty += _penalize(layer.bias_l1, layer.bias_l2, bias, gradient)
        update(layer, memory, top * width, n_rows * width)
    return penalty


@kernel
def dense_penalty(layer: Record, weights: np.ndarray) -> float:
    penalty = 0.0
    if layer.l1 or layer.l2:
        matrix = as_vector(weights, layer.weights_at, layer.n_inputs * layer.n_outputs)
        penalty += _penalty(layer.l1, layer.l2, matrix)
    if layer.bias_l1 or layer.bias_l2:
        penalty += _penalty(layer.bias_l1, layer.bias_l2, _bias_of(layer, weights))
    return penalty


@inlined
def _bias_of(layer: Record, weights: np.ndarray) -> np.ndarray:
    return as_vector(weights, layer.weights_at + layer.n_inputs * layer.n_outputs, layer.n_outputs)


@summing_kernel
def _penalty(l1: float32, l2: float32, w: np.ndarray) -> float:
    penalty = 0.0
    for i in range(len(w)):
        penalty += l1 * abs(w[i]) + l2 * w[i] * w[i]
    return penalty


@summing_kernel
def _penalize(l1: float32, l2: float32, w: np.ndarray, gradient: np.ndarray) -> float32:
    """Add the penalty's gradient, and return the penalty, in one pass over the weights."""
    penalty = ZERO
    for i in range(len(w)):
        pull = l1 if w[i] > ZERO else -l1 if w[i] < ZERO else ZERO
        penalty += (pull + l2 * w[i]) * w[i]
        gradient[i] += pull + TWO * l2 * w[i]
    return penalty

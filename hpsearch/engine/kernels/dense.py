"""The Dense layer. Its bias follows its kernel in memory, so a row of ones under the inputs
makes the two one matrix."""

import numpy as np
from numpy import float32

from hpsearch.engine.kernels import kernel, summing_kernel
from hpsearch.engine.kernels.functions import ONE, TWO, ZERO
from hpsearch.engine.kernels.matrices import as_matrix, multiply, transpose
from hpsearch.engine.kernels.optimizers import update
from hpsearch.engine.workspace import GRADIENT_ROWS, Record, Workspace


@kernel
def dense_forward(layer: Record, weights: np.ndarray, activations: np.ndarray, n: int) -> None:
    height = layer.n_inputs + layer.use_bias
    inputs = as_matrix(activations, layer.inputs_at, height, n)
    if layer.use_bias:
        for row in range(n):
            inputs[layer.n_inputs, row] = ONE
    matrix = as_matrix(weights, layer.weights_at, height, layer.n_outputs)
    multiply(matrix.T, inputs, as_matrix(activations, layer.outputs_at, layer.n_outputs, n))


@kernel
def dense_backward(layer: Record, weights: np.ndarray, delta: np.ndarray, out: np.ndarray) -> None:
    """The gradient at the inputs, from `delta` at the outputs."""
    matrix = as_matrix(weights, layer.weights_at, layer.n_inputs, layer.n_outputs)
    multiply(matrix, delta, as_matrix(out, 0, layer.n_inputs, delta.shape[1]))


@kernel
def dense_update(layer: Record, work: Workspace, delta: np.ndarray) -> float:
    """One step of the optimizer on this layer. Returns its penalty from before the step."""
    width, n = delta.shape
    height = layer.n_inputs + layer.use_bias
    inputs = as_matrix(work.activations, layer.inputs_at, height, n)
    delta_by_row = as_matrix(work.transposed, 0, n, width)
    transpose(delta, delta_by_row)
    gradient = as_matrix(work.gradient, 0, GRADIENT_ROWS, width)
    weights, means, squares, penalty = work.weights, work.slots[0], work.slots[1], 0.0
    for top in range(0, height, GRADIENT_ROWS):
        bottom = min(top + GRADIENT_ROWS, height)
        multiply(inputs[top:bottom], delta_by_row, gradient[: bottom - top])
        start, stop = layer.weights_at + top * width, layer.weights_at + bottom * width
        if layer.l1 or layer.l2:
            bias_at = layer.weights_at + layer.n_inputs * width
            penalty += _penalise(layer, weights[start : min(stop, bias_at)], work.gradient)
        w, m, v = weights[start:stop], means[start:stop], squares[start:stop]
        update(work.settings, work.state, w, work.gradient, m, v)
    return penalty


@summing_kernel
def dense_penalty(layer: Record, weights: np.ndarray) -> float:
    w = weights[layer.weights_at : layer.weights_at + layer.n_inputs * layer.n_outputs]
    l1, l2, penalty = layer.l1, layer.l2, 0.0
    for i in range(len(w)):
        penalty += l1 * abs(w[i]) + l2 * w[i] * w[i]
    return penalty


@summing_kernel
def _penalise(layer: Record, w: np.ndarray, gradient: np.ndarray) -> float32:
    """Add the penalty's gradient, and return the penalty, in one pass over the weights."""
    l1, l2, penalty = layer.l1, layer.l2, ZERO
    for i in range(len(w)):
        pull = l1 if w[i] > ZERO else -l1 if w[i] < ZERO else ZERO
        penalty += (pull + l2 * w[i]) * w[i]
        gradient[i] += pull + TWO * l2 * w[i]
    return penalty

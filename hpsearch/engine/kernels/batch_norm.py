"""Batch normalisation. As in Keras, the biased variance also feeds the moving average."""

import numpy as np
from numpy import float32

from hpsearch.engine.kernels import summing_kernel
from hpsearch.engine.kernels.functions import ONE, ZERO
from hpsearch.engine.kernels.matrices import as_matrix
from hpsearch.engine.kernels.optimizers import update
from hpsearch.engine.workspace import Record, Workspace

GAMMA, BETA, MOVING_MEAN, MOVING_VARIANCE = range(4)


@summing_kernel
def batch_norm_forward(index: int, work: Workspace, n: int, training: bool) -> None:
    layer = work.layers[index]
    x = as_matrix(work.activations, layer.inputs_at, layer.n_inputs, n)
    y = as_matrix(work.activations, layer.outputs_at, layer.n_inputs, n)
    weights = as_matrix(work.weights, layer.weights_at, 4, layer.n_inputs)
    moments, gain = work.moments[index], ONE - layer.momentum
    for unit in range(layer.n_inputs):
        mean, variance = weights[MOVING_MEAN, unit], weights[MOVING_VARIANCE, unit]
        if training:
            mean, variance = _mean_and_variance(x, unit)
            weights[MOVING_MEAN, unit] += gain * (mean - weights[MOVING_MEAN, unit])
            weights[MOVING_VARIANCE, unit] += gain * (variance - weights[MOVING_VARIANCE, unit])
        inverse_spread = ONE / np.sqrt(variance + layer.epsilon)
        moments[0, unit], moments[1, unit] = mean, inverse_spread
        scale, shift = weights[GAMMA, unit] * inverse_spread, weights[BETA, unit]
        for row in range(n):
            y[unit, row] = (x[unit, row] - mean) * scale + shift


@summing_kernel
def batch_norm_backward(index: int, work: Workspace, delta: np.ndarray) -> None:
    """Turn `delta` into the gradient at the inputs, and update gamma and beta."""
    layer: Record = work.layers[index]
    width, n = delta.shape
    x = as_matrix(work.activations, layer.inputs_at, width, n)
    gradient, moments = as_matrix(work.gradient, 0, 2, width), work.moments[index]
    start, stop = layer.weights_at, layer.weights_at + 2 * width
    trainable = work.weights[start:stop]
    for unit in range(width):
        mean, inverse_spread = moments[0, unit], moments[1, unit]
        total = along_x = ZERO
        for row in range(n):
            total += delta[unit, row]
            along_x += delta[unit, row] * (x[unit, row] - mean)
        gradient[GAMMA, unit], gradient[BETA, unit] = along_x * inverse_spread, total
        scale = trainable[unit] * inverse_spread
        level, tilt = total / float32(n), along_x * inverse_spread * inverse_spread / float32(n)
        for row in range(n):
            delta[unit, row] = scale * (delta[unit, row] - level - tilt * (x[unit, row] - mean))
    m, v = work.slots[0][start:stop], work.slots[1][start:stop]
    update(work.settings, work.state, trainable, work.gradient, m, v)


@summing_kernel
def _mean_and_variance(x: np.ndarray, unit: int) -> tuple[float32, float32]:
    """In two passes: the mean of squares less the squared mean would cancel in float32."""
    n, total, squares = x.shape[1], ZERO, ZERO
    for row in range(n):
        total += x[unit, row]
    mean = total / float32(n)
    for row in range(n):
        squares += (x[unit, row] - mean) * (x[unit, row] - mean)
    return mean, squares / float32(n)

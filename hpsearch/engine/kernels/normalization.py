"""Layers that rescale their inputs: batch and layer normalization, and the learned input scale."""

import numpy as np
from numpy import float32

from hpsearch.description import BatchNorm, LayerNorm, Scale
from hpsearch.engine.kernels import kernel, summing_kernel
from hpsearch.engine.kernels.functions import ONE, ZERO
from hpsearch.engine.kernels.layers import (
    backward_of,
    delta_in,
    forward_of,
    inputs_of,
    outputs_of,
    weights_of,
)
from hpsearch.engine.kernels.machine import as_matrix, as_vector
from hpsearch.engine.kernels.matrices import clear
from hpsearch.engine.kernels.optimizers import update
from hpsearch.engine.workspace import Memory, Record

GAMMA, BETA, MOVING_MEAN, MOVING_VARIANCE = range(4)


@forward_of(BatchNorm)
@summing_kernel
def _batch_norm(layer: Record, memory: Memory, n: int, training: bool) -> None:
    """As in Keras, the biased variance also feeds the moving average."""
    x, y = inputs_of(layer, memory, n), outputs_of(layer, memory, n)
    weights = as_matrix(memory.weights, layer.weights_at, 4, layer.n_inputs)
    moments, gain = _moments_of(layer, memory), ONE - layer.momentum
    for unit in range(layer.n_inputs):
        mean, variance = weights[MOVING_MEAN, unit], weights[MOVING_VARIANCE, unit]
        if training:
            mean, variance = _mean_and_variance(x, unit)
            weights[MOVING_MEAN, unit] += gain * (mean - weights[MOVING_MEAN, unit])
            weights[MOVING_VARIANCE, unit] += gain * (variance - weights[MOVING_VARIANCE, unit])
        inverse_std = ONE / np.sqrt(variance + layer.epsilon)
        moments[0, unit], moments[1, unit] = mean, inverse_std
        scale, shift = weights[GAMMA, unit] * inverse_std, weights[BETA, unit]
        for row in range(n):
            y[unit, row] = (x[unit, row] - mean) * scale + shift


@backward_of(BatchNorm)
@summing_kernel
def _through_batch_norm(layer: Record, memory: Memory, n: int) -> float:
    width, x, gamma = layer.n_inputs, inputs_of(layer, memory, n), weights_of(layer, memory)
    delta, out = (
        delta_in(memory, layer.delta, width, n),
        delta_in(memory, layer.input_delta, width, n),
    )
    gradient, moments = as_matrix(memory.gradient, 0, 2, width), _moments_of(layer, memory)
    for unit in range(width):
        mean, inverse_std = moments[0, unit], moments[1, unit]
        total = along_x = ZERO
        for row in range(n):
            total += delta[unit, row]
            along_x += delta[unit, row] * (x[unit, row] - mean)
        gradient[GAMMA, unit], gradient[BETA, unit] = along_x * inverse_std, total
        scale = gamma[unit] * inverse_std
        level, tilt = total / float32(n), along_x * inverse_std * inverse_std / float32(n)
        for row in range(n):
            out[unit, row] = scale * (delta[unit, row] - level - tilt * (x[unit, row] - mean))
    update(layer, memory, 0, 2 * width)
    return 0.0


@kernel
def _moments_of(layer: Record, memory: Memory) -> np.ndarray:
    """The batch's mean and 1 / std. They borrow the slots that the moving statistics never use."""
    return as_matrix(
        memory.slots, layer.weights_at + MOVING_MEAN * layer.n_inputs, 2, layer.n_inputs
    )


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


@forward_of(LayerNorm)
@kernel
def _layer_norm(layer: Record, memory: Memory, n: int, training: bool) -> None:
    y, weights = outputs_of(layer, memory, n), weights_of(layer, memory)
    _standardize_rows(layer, inputs_of(layer, memory, n), y, memory.scratch)
    for unit in range(layer.n_inputs):
        gamma, beta = weights[unit], weights[layer.n_inputs + unit]
        for row in range(n):
            y[unit, row] = gamma * y[unit, row] + beta


@backward_of(LayerNorm)
@summing_kernel
def _through_layer_norm(layer: Record, memory: Memory, n: int) -> float:
    width, gamma = layer.n_inputs, weights_of(layer, memory)
    delta = delta_in(memory, layer.delta, width, n)
    out = delta_in(memory, layer.input_delta, width, n)  # at first, the standardized inputs
    inverse_std = _standardize_rows(layer, inputs_of(layer, memory, n), out, memory.scratch)
    level, tilt = as_vector(memory.scratch, 2 * n, n), as_vector(memory.scratch, 3 * n, n)
    clear(as_vector(memory.scratch, 2 * n, 2 * n))
    for unit in range(width):
        total = along_x = ZERO
        share = gamma[unit] / float32(width)
        for row in range(n):
            slope, tilted = delta[unit, row], delta[unit, row] * out[unit, row]
            total, along_x = total + slope, along_x + tilted
            level[row] += share * slope
            tilt[row] += share * tilted
        memory.gradient[unit], memory.gradient[width + unit] = along_x, total
    for unit in range(width):
        for row in range(n):
            centred = gamma[unit] * delta[unit, row] - level[row] - tilt[row] * out[unit, row]
            out[unit, row] = inverse_std[row] * centred
    update(layer, memory, 0, 2 * width)
    return 0.0


@kernel
def _standardize_rows(
    layer: Record, x: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    """Over the units, for each row of the batch. Returns each row's 1 / std, in `scratch`."""
    width, n = x.shape
    total, spread = as_vector(scratch, 0, n), as_vector(scratch, n, n)
    clear(as_vector(scratch, 0, 2 * n))
    for unit in range(width):
        for row in range(n):
            total[row] += x[unit, row]
    for unit in range(width):
        for row in range(n):
            out[unit, row] = centred = x[unit, row] - total[row] / float32(width)
            spread[row] += centred * centred
    for row in range(n):
        spread[row] = ONE / np.sqrt(spread[row] / float32(width) + layer.epsilon)
    for unit in range(width):
        for row in range(n):
            out[unit, row] *= spread[row]
    return spread


@forward_of(Scale)
@kernel
def _scale(layer: Record, memory: Memory, n: int, training: bool) -> None:
    x, y = inputs_of(layer, memory, n), outputs_of(layer, memory, n)
    for unit, factor in enumerate(weights_of(layer, memory)):
        for row in range(n):
            y[unit, row] = factor * x[unit, row]


@backward_of(Scale)
@summing_kernel
def _through_scale(layer: Record, memory: Memory, n: int) -> float:
    width, x = layer.n_inputs, inputs_of(layer, memory, n)
    delta, out = (
        delta_in(memory, layer.delta, width, n),
        delta_in(memory, layer.input_delta, width, n),
    )
    for unit, factor in enumerate(weights_of(layer, memory)):
        total = ZERO
        for row in range(n):
            total += delta[unit, row] * x[unit, row]
            out[unit, row] = factor * delta[unit, row]
        memory.gradient[unit] = total
    update(layer, memory, 0, width)
    return 0.0

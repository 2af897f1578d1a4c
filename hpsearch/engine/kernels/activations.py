"""Activations and dropout: the layers without weights."""

import numpy as np
from numpy import float32

from hpsearch.description import Activation, Dropout
from hpsearch.description.activations import SELU_ALPHA, SELU_SCALE
from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.functions import (
    HALF,
    ONE,
    ZERO,
    exp,
    expm1,
    normal_cdf,
    normal_density,
    random_bits,
    sigmoid,
    softplus,
    tanh,
    tanh_of_softplus,
)
from hpsearch.engine.kernels.layers import (
    backward_of,
    delta_in,
    flat,
    forward_of,
    inputs_of,
    outputs_of,
)
from hpsearch.engine.kernels.machine import as_vector
from hpsearch.engine.kernels.matrices import copy
from hpsearch.engine.program import Function
from hpsearch.engine.workspace import Memory, Record

_SELU_SCALE, _SELU_FLOOR = float32(SELU_SCALE), float32(SELU_SCALE * SELU_ALPHA)
_SIXTH = float32(1 / 6)


@forward_of(Activation)
@kernel
def _activate(layer: Record, memory: Memory, n_rows: int, training: bool) -> None:
    inputs, outputs = inputs_of(layer, memory, n_rows), outputs_of(layer, memory, n_rows)
    x, y, n, function, slope = flat(inputs), flat(outputs), inputs.size, layer.function, layer.slope
    if function == Function.RELU:
        for i in range(n):
            y[i] = ZERO if x[i] < ZERO else x[i]
    elif function == Function.LEAKY_RELU:
        for i in range(n):
            y[i] = x[i] if x[i] > ZERO else slope * x[i]
    elif function == Function.ELU:
        for i in range(n):
            y[i] = x[i] if x[i] > ZERO else expm1(x[i])
    elif function == Function.SELU:
        for i in range(n):
            y[i] = _SELU_SCALE * x[i] if x[i] > ZERO else _SELU_FLOOR * expm1(x[i])
    elif function == Function.GELU:
        for i in range(n):
            y[i] = x[i] * normal_cdf(x[i])
    elif function == Function.SILU:
        for i in range(n):
            y[i] = x[i] * sigmoid(x[i])
    elif function == Function.TANH:
        for i in range(n):
            y[i] = tanh(x[i])
    elif function == Function.SIGMOID:
        for i in range(n):
            y[i] = sigmoid(x[i])
    elif function == Function.SOFTPLUS:
        for i in range(n):
            y[i] = softplus(x[i])
    elif function == Function.SOFTSIGN:
        for i in range(n):
            y[i] = x[i] / (ONE + abs(x[i]))
    elif function == Function.HARD_SIGMOID:
        for i in range(n):
            line = _SIXTH * x[i] + HALF
            y[i] = ZERO if line < ZERO else ONE if line > ONE else line
    elif function == Function.MISH:
        for i in range(n):
            y[i] = x[i] * tanh_of_softplus(x[i])
    elif function == Function.EXPONENTIAL:
        for i in range(n):
            y[i] = exp(x[i])
    elif function == Function.LINEAR:
        copy(x, y)
    elif function == Function.SOFTMAX:
        _softmax(inputs, outputs, memory.scratch)
    else:
        raise NotImplementedError("The engine has no kernel for this activation.")


@backward_of(Activation)
@kernel
def _through_activation(layer: Record, memory: Memory, n_rows: int) -> float:
    x, y = flat(inputs_of(layer, memory, n_rows)), flat(outputs_of(layer, memory, n_rows))
    delta = flat(delta_in(memory, layer.delta, layer.n_outputs, n_rows))
    out = flat(delta_in(memory, layer.input_delta, layer.n_inputs, n_rows))
    n, function, slope = len(x), layer.function, layer.slope
    if function == Function.RELU:
        for i in range(n):
            out[i] = delta[i] * (ONE if y[i] > ZERO else ZERO)
    elif function == Function.LEAKY_RELU:
        for i in range(n):
            out[i] = delta[i] * (ONE if x[i] > ZERO else slope)
    elif function == Function.ELU:
        for i in range(n):
            out[i] = delta[i] * (ONE if y[i] > ZERO else y[i] + ONE)
    elif function == Function.SELU:
        for i in range(n):
            out[i] = delta[i] * (y[i] + _SELU_FLOOR if y[i] < ZERO else _SELU_SCALE)
    elif function == Function.GELU:
        for i in range(n):
            out[i] = delta[i] * (normal_cdf(x[i]) + x[i] * normal_density(x[i]))
    elif function == Function.SILU:
        for i in range(n):
            out[i] = delta[i] * (y[i] + sigmoid(x[i]) * (ONE - y[i]))
    elif function == Function.TANH:
        for i in range(n):
            out[i] = delta[i] * (ONE - y[i] * y[i])
    elif function == Function.SIGMOID:
        for i in range(n):
            out[i] = delta[i] * (y[i] * (ONE - y[i]))
    elif function == Function.SOFTPLUS:
        for i in range(n):
            out[i] = delta[i] * sigmoid(x[i])
    elif function == Function.SOFTSIGN:
        for i in range(n):
            out[i] = delta[i] / ((ONE + abs(x[i])) * (ONE + abs(x[i])))
    elif function == Function.HARD_SIGMOID:
        for i in range(n):
            out[i] = delta[i] * (_SIXTH if abs(x[i]) < float32(3) else ZERO)
    elif function == Function.MISH:
        for i in range(n):
            gate = tanh_of_softplus(x[i])
            out[i] = delta[i] * (gate + x[i] * sigmoid(x[i]) * (ONE - gate * gate))
    elif function == Function.EXPONENTIAL:
        for i in range(n):
            out[i] = delta[i] * y[i]
    elif function == Function.LINEAR:
        copy(delta, out)
    else:  # softmax's derivative is part of the cross-entropy's
        raise NotImplementedError("The engine has no derivative for this activation.")
    return 0.0


@kernel
def _softmax(x: np.ndarray, y: np.ndarray, scratch: np.ndarray) -> None:
    normalizers = log_sum_exp(x, scratch)
    for unit in range(len(x)):
        for row in range(x.shape[1]):
            y[unit, row] = exp(x[unit, row] - normalizers[row])


@kernel
def log_sum_exp(logits: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    """Over the units, for each row of the batch. The result is a view of `scratch`."""
    width, n = logits.shape
    largest, total = as_vector(scratch, 0, n), as_vector(scratch, n, n)
    for row in range(n):
        largest[row], total[row] = logits[0, row], ZERO
    for unit in range(1, width):
        for row in range(n):
            largest[row] = logits[unit, row] if logits[unit, row] > largest[row] else largest[row]
    for unit in range(width):
        for row in range(n):
            total[row] += exp(logits[unit, row] - largest[row])
    for row in range(n):
        largest[row] += np.log(total[row])
    return largest


@forward_of(Dropout)
@kernel
def _dropout(layer: Record, memory: Memory, n: int, training: bool) -> None:
    x, y = flat(inputs_of(layer, memory, n)), flat(outputs_of(layer, memory, n))
    if training:
        _drop_with_mask_of(layer, memory, x, y)
    else:
        copy(x, y)


@backward_of(Dropout)
@kernel
def _through_dropout(layer: Record, memory: Memory, n: int) -> float:
    delta = flat(delta_in(memory, layer.delta, layer.n_outputs, n))
    out = flat(delta_in(memory, layer.input_delta, layer.n_inputs, n))
    _drop_with_mask_of(layer, memory, delta, out)
    return 0.0


@kernel
def _drop_with_mask_of(layer: Record, memory: Memory, x: np.ndarray, y: np.ndarray) -> None:
    """A layer's mask follows from the step, so the backward pass needs none stored."""
    key = random_bits(random_bits(memory.settings.seed, memory.state.step), layer.number - 1)
    drop(layer.rate * memory.state.regularization, key, x, y)


@kernel
def drop(rate: float32, key: int, x: np.ndarray, y: np.ndarray) -> None:
    threshold, scale = np.uint32(rate * 2.0**32), ONE / (ONE - rate)
    for i in range(len(x)):
        y[i] = x[i] * (ZERO if random_bits(key, i) < threshold else scale)

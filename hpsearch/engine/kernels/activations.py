"""Activations and dropout: the layers without weights."""

import numpy as np
from numpy import float32

from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.functions import (
    ONE,
    ZERO,
    exp,
    expm1,
    normal_cdf,
    normal_density,
    random_bits,
    sigmoid,
    tanh,
)
from hpsearch.engine.program import SELU_ALPHA, SELU_SCALE, Kind

_SELU_SCALE, _SELU_FLOOR = float32(SELU_SCALE), float32(SELU_SCALE * SELU_ALPHA)


@kernel
def activate(kind: int, slope: float32, x: np.ndarray, y: np.ndarray) -> None:
    n = len(x)
    if kind == Kind.RELU:
        for i in range(n):
            y[i] = ZERO if x[i] < ZERO else x[i]
    elif kind == Kind.LEAKY_RELU:
        for i in range(n):
            y[i] = x[i] if x[i] > ZERO else slope * x[i]
    elif kind == Kind.ELU:
        for i in range(n):
            y[i] = x[i] if x[i] > ZERO else expm1(x[i])
    elif kind == Kind.SELU:
        for i in range(n):
            y[i] = _SELU_SCALE * x[i] if x[i] > ZERO else _SELU_FLOOR * expm1(x[i])
    elif kind == Kind.GELU:
        for i in range(n):
            y[i] = x[i] * normal_cdf(x[i])
    elif kind == Kind.SILU:
        for i in range(n):
            y[i] = x[i] * sigmoid(x[i])
    elif kind == Kind.TANH:
        for i in range(n):
            y[i] = tanh(x[i])
    elif kind == Kind.SIGMOID:
        for i in range(n):
            y[i] = sigmoid(x[i])
    else:
        for i in range(n):
            y[i] = x[i]


@kernel
def scale_by_derivative(
    kind: int, slope: float32, x: np.ndarray, y: np.ndarray, delta: np.ndarray
) -> None:
    """The chain rule through `y = activation(x)`, in place."""
    n = len(x)
    if kind == Kind.RELU:
        for i in range(n):
            delta[i] *= ONE if y[i] > ZERO else ZERO
    elif kind == Kind.LEAKY_RELU:
        for i in range(n):
            delta[i] *= ONE if x[i] > ZERO else slope
    elif kind == Kind.ELU:
        for i in range(n):
            delta[i] *= ONE if y[i] > ZERO else y[i] + ONE
    elif kind == Kind.SELU:
        for i in range(n):
            delta[i] *= y[i] + _SELU_FLOOR if y[i] < ZERO else _SELU_SCALE
    elif kind == Kind.GELU:
        for i in range(n):
            delta[i] *= normal_cdf(x[i]) + x[i] * normal_density(x[i])
    elif kind == Kind.SILU:
        for i in range(n):
            delta[i] *= y[i] + sigmoid(x[i]) * (ONE - y[i])
    elif kind == Kind.TANH:
        for i in range(n):
            delta[i] *= ONE - y[i] * y[i]
    elif kind == Kind.SIGMOID:
        for i in range(n):
            delta[i] *= y[i] * (ONE - y[i])


@kernel
def softmax(x: np.ndarray, y: np.ndarray) -> None:
    """Over each column. Its derivative is part of the cross-entropy's."""
    for row in range(x.shape[1]):
        normaliser = log_sum_exp(x, row)
        for unit in range(len(x)):
            y[unit, row] = exp(x[unit, row] - normaliser)


@kernel
def log_sum_exp(logits: np.ndarray, row: int) -> float32:
    largest = logits[0, row]
    for unit in range(1, len(logits)):
        largest = max(largest, logits[unit, row])
    total = ZERO
    for unit in range(len(logits)):
        total += exp(logits[unit, row] - largest)
    return largest + np.log(total)


@kernel
def drop(rate: float32, key: int, x: np.ndarray, y: np.ndarray) -> None:
    """Dropout. The same key gives the same mask, so the backward pass needs none stored."""
    threshold, scale = np.uint32(rate * 2.0**32), ONE / (ONE - rate)
    for i in range(len(x)):
        y[i] = x[i] * (ZERO if random_bits(key, i) < threshold else scale)

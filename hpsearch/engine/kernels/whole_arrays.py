"""Clipping, SOAP's rotations and norm constraints. They need whole arrays, so they end a step."""

import numpy as np
from numpy import float32

from hpsearch.description.metrics import KERAS_EPSILON
from hpsearch.engine.kernels import kernel, summing_kernel
from hpsearch.engine.kernels.machine import as_matrix, as_vector
from hpsearch.engine.kernels.matrices import clear
from hpsearch.engine.kernels.optimizers import held_gradient, move
from hpsearch.engine.kernels.soap import move_rotated
from hpsearch.engine.workspace import Memory

_EPSILON = float32(KERAS_EPSILON)


@kernel
def finish_step(arrays: np.ndarray, layers: np.ndarray, memory: Memory) -> None:
    """Make the updates that were held back, and then apply the constraints."""
    settings, shared = memory.settings, 1.0
    if settings.global_clipnorm:
        shared = _shrinking(held_gradient(memory, 0, len(memory.weights)), settings.global_clipnorm)
    limit = float32(settings.clipvalue if settings.clipvalue else np.inf)
    for array in arrays:
        size = array.n_rows * array.n_columns
        if settings.holds_gradients:
            gradient = held_gradient(memory, array.start, size)
            scale = float32(
                _shrinking(gradient, settings.clipnorm) if settings.clipnorm else shared
            )
            if scale != 1 or settings.clipvalue:
                _clip(gradient, scale, limit)
            if array.row_side or array.column_side:
                move_rotated(layers[array.layer], array, memory, gradient)
            else:
                move(layers[array.layer], memory, array.start, gradient)
        if array.max_norm:
            weights = as_matrix(memory.weights, array.start, array.n_rows, array.n_columns)
            _limit_columns(weights, array.max_norm, as_vector(memory.scratch, 0, array.n_columns))


@kernel
def _clip(gradient: np.ndarray, scale: float32, limit: float32) -> None:
    for i in range(len(gradient)):
        scaled = scale * gradient[i]
        gradient[i] = -limit if scaled < -limit else limit if scaled > limit else scaled


@summing_kernel
def _shrinking(gradient: np.ndarray, max_norm: float) -> float:
    squares = 0.0
    for i in range(len(gradient)):
        squares += gradient[i] * gradient[i]
    return max_norm / max(np.sqrt(squares), max_norm)


@kernel
def _limit_columns(weights: np.ndarray, max_norm: float32, factors: np.ndarray) -> None:
    clear(factors)
    for row in range(len(weights)):
        for column in range(len(factors)):
            factors[column] += weights[row, column] * weights[row, column]
    for column in range(len(factors)):
        norm = np.sqrt(factors[column])
        factors[column] = min(norm, max_norm) / (_EPSILON + norm)
    for row in range(len(weights)):
        for column in range(len(factors)):
            weights[row, column] *= factors[column]

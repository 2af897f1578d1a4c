"""SOAP's update of a kernel. A basis is held with a vector in each row."""

import numpy as np
from numpy import float32

from hpsearch.description.soap import (
    COVARIANCE_DECAY,
    DAMPING,
    MIN_VARIANCE,
    RELATIVE_EPSILON,
    STEPS_PER_BASIS,
    STEPS_PER_COVARIANCE,
)
from hpsearch.engine.kernels import inlined, kernel
from hpsearch.engine.kernels.functions import ONE, ZERO
from hpsearch.engine.kernels.layers import flat
from hpsearch.engine.kernels.machine import as_matrix, as_vector
from hpsearch.engine.kernels.matrices import combine, copy, dot, multiply, transpose
from hpsearch.engine.kernels.optimizers import slots_of
from hpsearch.engine.workspace import Memory, Record


@kernel
def move_rotated(layer: Record, array: Record, memory: Memory, gradient: np.ndarray) -> None:
    """Move a kernel against its gradient, which is overwritten."""
    height, width, size, state = array.n_rows, array.n_columns, len(gradient), memory.state
    g, other = as_matrix(gradient, 0, height, width), as_matrix(memory.scratch, 0, height, width)
    row_covariance, row_basis = _squares(memory, array.squares_at, array.row_side)
    columns_at = array.squares_at + row_basis.size
    column_covariance, column_basis = _squares(memory, columns_at, array.column_side)

    is_early = state.step < STEPS_PER_BASIS and state.step & (state.step - 1) == 0
    if is_early or state.step % STEPS_PER_COVARIANCE == 0:
        turned = as_matrix(other, 0, width, height)
        transpose(g, turned)
        turns = is_early or state.step % STEPS_PER_BASIS == 0
        spare = as_vector(memory.scratch, size, len(memory.scratch) - size)
        _follow(g, turned, row_covariance, row_basis, spare, turns)
        _follow(turned, g, column_covariance, column_basis, spare, turns)

    transposed_basis = as_matrix(memory.scratch, size, len(column_basis), len(column_basis))
    transpose(column_basis, transposed_basis)
    _rotate(row_basis, g, transposed_basis, other)
    _adam_direction(memory, array.start, gradient)
    transposed_basis = as_matrix(memory.scratch, size, len(row_basis), len(row_basis))
    transpose(row_basis, transposed_basis)
    _rotate(transposed_basis, g, column_basis, other)

    kept = ONE - state.decay * layer.decay_factor
    weights = as_vector(memory.weights, array.start, size)
    combine(-state.step_size * layer.rate_factor, gradient, kept, weights)


@inlined
def _squares(memory: Memory, start: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    covariance, basis = slots_of(memory, start, side * side)
    return as_matrix(covariance, 0, side, side), as_matrix(basis, 0, side, side)


@kernel
def _rotate(left: np.ndarray, g: np.ndarray, right: np.ndarray, other: np.ndarray) -> None:
    """`g[:] = left @ g @ right`, where an empty basis stands for the identity."""
    if len(left):
        multiply(left, g, other)
    else:
        copy(flat(g), flat(other))
    if len(right):
        multiply(other, right, g)
    else:
        copy(flat(other), flat(g))


@kernel
def _adam_direction(memory: Memory, start: int, g: np.ndarray) -> None:
    settings, n = memory.settings, len(g)
    m, v = slots_of(memory, start, n)
    m_gain, v_gain = float32(1 - settings.beta_1), float32(1 - settings.beta_2)
    epsilon = float32(settings.epsilon + RELATIVE_EPSILON * np.sqrt(dot(g, g) / n))
    for i in range(n):
        m[i] = mean = m[i] + m_gain * (g[i] - m[i])
        v[i] = square = v[i] + v_gain * (g[i] * g[i] - v[i])
        g[i] = mean / (np.sqrt(square) + epsilon)


@kernel
def _follow(
    g: np.ndarray,
    transposed: np.ndarray,
    covariance: np.ndarray,
    basis: np.ndarray,
    spare: np.ndarray,
    turns: bool,
) -> None:
    """Add the gradient to one side's covariance, and maybe take a step of power iteration."""
    side = len(basis)
    if not side:
        return
    product = as_matrix(spare, 0, side, side)
    multiply(g, transposed, product)
    combine(ONE, flat(product), float32(COVARIANCE_DECAY), flat(covariance))
    if turns:
        trace = 0.0
        for at in range(side):
            trace += covariance[at, at]
        multiply(basis, covariance, product)
        scale = float32(1 / (trace / side + MIN_VARIANCE))
        combine(scale, flat(product), float32(DAMPING), flat(basis))
        _orthonormalize(basis)


@kernel
def _orthonormalize(basis: np.ndarray) -> None:
    """Gram and Schmidt's process, in the order that keeps rounding errors small."""
    side = len(basis)
    for done in range(side):
        unit = as_vector(basis, done * side, side)
        combine(ZERO, unit, ONE / np.sqrt(dot(unit, unit)), unit)
        for later in range(done + 1, side):
            vector = as_vector(basis, later * side, side)
            combine(-dot(unit, vector), unit, ONE, vector)

"""Embeddings of columns. A number's three values are written out, to stay in registers."""

import numpy as np
from numpy import float32

from hpsearch.description import Cosine, Lookup, PiecewiseLinear
from hpsearch.description.embeddings import NUMBER_EMBEDDING_SIZE as SIZE
from hpsearch.engine.kernels import kernel, summing_kernel
from hpsearch.engine.kernels.functions import ONE, ZERO, cosine_and_sine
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
from hpsearch.engine.kernels.matrices import clear
from hpsearch.engine.kernels.optimizers import update
from hpsearch.engine.workspace import Memory, Record

_TURN = float32(2 * np.pi)


@forward_of(PiecewiseLinear)
@kernel
def _piecewise_linear(layer: Record, memory: Memory, n: int, training: bool) -> None:
    positions, outputs, start = inputs_of(layer, memory, n), outputs_of(layer, memory, n), 0
    for column in range(layer.n_inputs):
        count = memory.counts[layer.counts_at + column]
        rises = as_matrix(weights_of(layer, memory), start * SIZE, count, SIZE)
        levels = as_matrix(memory.scratch, 0, count, SIZE)
        a = b = c = ZERO
        for at in range(count):
            levels[at, 0], levels[at, 1], levels[at, 2] = a, b, c
            a, b, c = a + rises[at, 0], b + rises[at, 1], c + rises[at, 2]
        a, b, c = levels[count // 2, 0], levels[count // 2, 1], levels[count // 2, 2]
        y, gain = as_matrix(outputs, column * SIZE * n, SIZE, n), ONE / np.sqrt(float32(count))
        for row in range(n):
            at, part = _place(positions[column, row], count)
            y[0, row] = gain * (levels[at, 0] + part * rises[at, 0] - a)
            y[1, row] = gain * (levels[at, 1] + part * rises[at, 1] - b)
            y[2, row] = gain * (levels[at, 2] + part * rises[at, 2] - c)
        start += count


@backward_of(PiecewiseLinear)
@kernel
def _through_piecewise_linear(layer: Record, memory: Memory, n: int) -> float:
    """A row pulls on its own bin's rise in part, and in full on those of the bins below."""
    positions, start = inputs_of(layer, memory, n), 0
    deltas = delta_in(memory, layer.delta, layer.n_outputs, n)
    clear(as_vector(memory.gradient, 0, layer.n_weights))
    for column in range(layer.n_inputs):
        count = memory.counts[layer.counts_at + column]
        delta = as_matrix(deltas, column * SIZE * n, SIZE, n)
        gradient = as_matrix(memory.gradient, start * SIZE, count, SIZE)
        by_bin = as_matrix(memory.scratch, 0, count, SIZE)
        clear(flat(by_bin))
        total_a = total_b = total_c = ZERO
        for row in range(n):
            at, part = _place(positions[column, row], count)
            a, b, c = delta[0, row], delta[1, row], delta[2, row]
            _add_to_row(gradient, at, part * a, part * b, part * c)
            _add_to_row(by_bin, at, a, b, c)
            total_a, total_b, total_c = total_a + a, total_b + b, total_c + c
        # Each function is measured from the start of the middle bin, which all rows pull back.
        _add_to_row(by_bin, np.uint32(count // 2), -total_a, -total_b, -total_c)
        gain = ONE / np.sqrt(float32(count))
        a = b = c = ZERO
        for step in range(count):
            at = np.uint32(count - 1 - step)
            gradient[at, 0] = gain * (gradient[at, 0] + a)
            gradient[at, 1] = gain * (gradient[at, 1] + b)
            gradient[at, 2] = gain * (gradient[at, 2] + c)
            a, b, c = a + by_bin[at, 0], b + by_bin[at, 1], c + by_bin[at, 2]
        start += count
    update(layer, memory, 0, layer.n_weights)
    return 0.0


@forward_of(Cosine)
@kernel
def _cosine(layer: Record, memory: Memory, n: int, training: bool) -> None:
    x, outputs = inputs_of(layer, memory, n), outputs_of(layer, memory, n)
    frequencies, phases, amplitudes = _wave_weights(layer, weights_of(layer, memory))
    clear(flat(outputs))
    for column in range(layer.n_inputs):
        y = as_matrix(outputs, column * SIZE * n, SIZE, n)
        for wave in range(column * layer.n_waves, (column + 1) * layer.n_waves):
            frequency, phase = frequencies[wave], phases[wave]
            a, b, c = amplitudes[wave, 0], amplitudes[wave, 1], amplitudes[wave, 2]
            for row in range(n):
                cosine, _ = cosine_and_sine(frequency * x[column, row] + phase)
                y[0, row] += a * cosine
                y[1, row] += b * cosine
                y[2, row] += c * cosine


@backward_of(Cosine)
@summing_kernel
def _through_cosine(layer: Record, memory: Memory, n: int) -> float:
    x, deltas = inputs_of(layer, memory, n), delta_in(memory, layer.delta, layer.n_outputs, n)
    frequencies, phases, amplitudes = _wave_weights(layer, weights_of(layer, memory))
    of_frequencies, of_phases, of_amplitudes = _wave_weights(layer, memory.gradient)
    for column in range(layer.n_inputs):
        delta = as_matrix(deltas, column * SIZE * n, SIZE, n)
        for wave in range(column * layer.n_waves, (column + 1) * layer.n_waves):
            frequency, phase = frequencies[wave], phases[wave]
            a, b, c = amplitudes[wave, 0], amplitudes[wave, 1], amplitudes[wave, 2]
            of_frequency = of_phase = of_a = of_b = of_c = ZERO
            for row in range(n):
                cosine, sine = cosine_and_sine(frequency * x[column, row] + phase)
                of_angle = sine * (a * delta[0, row] + b * delta[1, row] + c * delta[2, row])
                of_frequency += of_angle * x[column, row]
                of_phase += of_angle
                of_a += cosine * delta[0, row]
                of_b += cosine * delta[1, row]
                of_c += cosine * delta[2, row]
            of_frequencies[wave], of_phases[wave] = -_TURN * of_frequency, -_TURN * of_phase
            of_amplitudes[wave, 0], of_amplitudes[wave, 1], of_amplitudes[wave, 2] = (
                of_a,
                of_b,
                of_c,
            )
    update(layer, memory, 0, layer.n_weights)
    return 0.0


@forward_of(Lookup)
@kernel
def _lookup(layer: Record, memory: Memory, n: int, training: bool) -> None:
    labels, y, start = inputs_of(layer, memory, n), outputs_of(layer, memory, n), 0
    for column in range(layer.n_inputs):
        count = memory.counts[layer.counts_at + column]
        table = as_matrix(weights_of(layer, memory), start * layer.size, count, layer.size)
        for unit in range(layer.size):
            for row in range(n):
                at, _ = _place(labels[column, row], count)
                y[column * layer.size + unit, row] = table[at, unit]
        start += count


@backward_of(Lookup)
@kernel
def _through_lookup(layer: Record, memory: Memory, n: int) -> float:
    labels, start = inputs_of(layer, memory, n), 0
    delta = delta_in(memory, layer.delta, layer.n_outputs, n)
    clear(as_vector(memory.gradient, 0, layer.n_weights))
    for column in range(layer.n_inputs):
        count = memory.counts[layer.counts_at + column]
        gradient = as_matrix(memory.gradient, start * layer.size, count, layer.size)
        for unit in range(layer.size):
            for row in range(n):
                at, _ = _place(labels[column, row], count)
                gradient[at, unit] += delta[column * layer.size + unit, row]
        start += count
    update(layer, memory, 0, layer.n_weights)
    return 0.0


@kernel
def _place(position: float32, count: int) -> tuple[np.uint32, float32]:
    """A row of a table, never past its ends, and how far beyond that row the position is."""
    last = float32(count - 1)
    whole = np.floor(position) if position > ZERO else ZERO
    whole = whole if whole < last else last
    return np.uint32(whole), position - whole  # an unsigned index needs no check for wrapping


@kernel
def _add_to_row(table: np.ndarray, at: np.uint32, a: float32, b: float32, c: float32) -> None:
    table[at, 0] += a
    table[at, 1] += b
    table[at, 2] += c


@kernel
def _wave_weights(layer: Record, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    n_waves = layer.n_inputs * layer.n_waves
    frequencies, phases = as_vector(weights, 0, n_waves), as_vector(weights, n_waves, n_waves)
    return frequencies, phases, as_matrix(weights, 2 * n_waves, n_waves, SIZE)

"""Epochs, history and early stopping. All state is in the workspace, so the loop can pause."""

from typing import Any

import numpy as np
from numba import njit

from hpsearch.engine.kernels import inlined, kernel
from hpsearch.engine.kernels.dense import dense_penalty
from hpsearch.engine.kernels.functions import random_bits
from hpsearch.engine.kernels.layers import delta_in, outputs_of
from hpsearch.engine.kernels.losses import add_metrics, loss_and_delta
from hpsearch.engine.kernels.machine import as_matrix, as_vector, borrow, change_float_mode
from hpsearch.engine.kernels.matrices import copy, transpose
from hpsearch.engine.kernels.optimizers import begin_step, update_average
from hpsearch.engine.kernels.passes import backward, forward, gather
from hpsearch.engine.kernels.whole_arrays import finish_step
from hpsearch.engine.program import TRAINING, VALIDATION, Measure
from hpsearch.engine.workspace import Workspace

# L2 drives unused weights into denormals, which are many times slower on some processors.
_DENORMALS_ARE_ZERO = 0x8040

_LOSS, _DATA_LOSS = Measure.LOSS.value, Measure.DATA_LOSS.value
_MSE, _RMSE = Measure.MSE.value, Measure.RMSE.value


def make_loop(source_digest: str, cache: bool) -> Any:
    """The entry from Python. Numba's cache misses a change to a callee in another file, but it is
    keyed by what a function closes over: here, a digest of all the engine's files."""

    @njit(cache=cache, nogil=True, error_model="numpy")
    def loop(work: Workspace, n_batches: int) -> None:
        _ = source_digest
        _run_batches(borrow(work), n_batches)

    return loop


@inlined
def _run_batches(work: Workspace, n_batches: int) -> None:
    """An epoch is its training batches, then its validation batches."""
    settings, state = work.memory.settings, work.memory.state
    n_training = -(-len(work.order) // settings.batch_size)
    n_validation = -(-len(work.validation_order) // settings.batch_size)
    float_mode = change_float_mode(-1, _DENORMALS_ARE_ZERO)
    for _ in range(n_batches):
        if state.batch == 0 and settings.shuffle:
            _shuffle(work.order, random_bits(~settings.seed, state.step))
        training = state.batch < n_training
        _run_batch(work, state.batch if training else state.batch - n_training, training)
        state.batch += 1
        if state.batch == n_training + n_validation and not state.diverged:
            _end_epoch(work)
        if state.epoch == state.last_epoch or state.stopped_early or state.diverged:
            break
    change_float_mode(0, float_mode)


@kernel
def _shuffle(order: np.ndarray, key: int) -> None:
    """Fisher and Yates's shuffle, inside out: the result does not depend on the last order."""
    for i in range(len(order)):
        j = (np.int64(random_bits(key, i)) * (i + 1)) >> 32
        order[i] = order[j]
        order[j] = i


@inlined
def _run_batch(work: Workspace, batch: int, training: bool) -> None:
    memory, settings, state = work.memory, work.memory.settings, work.memory.state
    rows = work.training if training else work.validation
    order = work.order if training else work.validation_order
    first, width = batch * settings.batch_size, rows.y.shape[1]
    n = min(settings.batch_size, len(order) - first)
    picked = as_vector(order, first, n)
    if training:
        begin_step(settings, state, work.rates)
    for load in work.loads:
        inputs = as_matrix(memory.activations, load.outputs_at, load.width, n)
        gather(rows.X, picked, load.first_column, inputs, memory.scratch)
    forward(work.layers, memory, n, training)
    outputs = outputs_of(work.layers[-1], memory, n)
    if len(work.outputs):
        place = first if training else len(work.order) + first
        transpose(outputs, as_matrix(work.outputs, place * width, n, width))
    if len(work.order):  # or else the caller only wants the outputs
        targets, weights = (
            as_matrix(work.targets, 0, width, n),
            as_vector(work.targets, width * n, n),
        )
        gather(rows.y, picked, 0, targets, memory.scratch)
        for row in range(n):
            weights[row] = rows.weight[picked[row]]
        sums = work.history[state.epoch, TRAINING if training else VALIDATION]
        add_metrics(settings.measures, outputs, targets, sums, memory.scratch)
        logits = outputs_of(work.layers[settings.logits_layer], memory, n)
        delta = delta_in(memory, 0, width, n)
        loss = loss_and_delta(settings, logits, targets, weights, delta, memory.scratch)
        sums[_DATA_LOSS] += loss
        sums[_LOSS] += loss
        state.diverged = not np.isfinite(np.float32(loss / n))  # in Keras, it is a float32
        if training:
            sums[_LOSS] += n * backward(work.layers, memory, n)
            if len(work.arrays):
                finish_step(work.arrays, work.layers, memory)
            update_average(memory, work.average_weights)


@kernel
def _end_epoch(work: Workspace) -> None:
    settings, state = work.memory.settings, work.memory.state
    measures = work.history[state.epoch]
    _average(measures[TRAINING], len(work.order))
    if len(work.validation_order):
        _average(measures[VALIDATION], len(work.validation_order))
        for layer in work.layers:
            measures[VALIDATION, _LOSS] += dense_penalty(layer, work.memory.weights)
    if settings.stops_early and state.epoch >= settings.start_from_epoch:
        _stop_early(work, measures[settings.monitored_side, settings.monitored_measure])
    state.epoch += 1
    state.batch = 0


@kernel
def _average(sums: np.ndarray, n_rows: int) -> None:
    for measure in range(len(sums)):
        sums[measure] /= n_rows
    sums[_RMSE] = np.sqrt(sums[_MSE])


@kernel
def _stop_early(work: Workspace, measured: float) -> None:
    """The rules of Keras's `EarlyStopping`."""
    settings, state = work.memory.settings, work.memory.state
    value = settings.monitored_sign * measured
    state.wait += 1
    if value + settings.min_delta < state.best:
        state.best, state.best_epoch = value, state.epoch
        copy(work.memory.weights, work.best_weights)
        if value + settings.min_delta < settings.baseline:
            state.wait = 0
    elif state.wait >= settings.patience and state.epoch > 0:
        state.stopped_early = True

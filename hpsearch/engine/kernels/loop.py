"""Epochs, history and early stopping. All state is in the workspace, so the loop can pause."""

from typing import Any

import numpy as np
from numba import njit

from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.dense import dense_penalty
from hpsearch.engine.kernels.functions import random_bits
from hpsearch.engine.kernels.losses import add_metrics, loss_and_delta
from hpsearch.engine.kernels.machine import borrow, change_float_mode
from hpsearch.engine.kernels.matrices import as_matrix, copy
from hpsearch.engine.kernels.optimizers import begin_step
from hpsearch.engine.kernels.passes import backward, forward, load_batch
from hpsearch.engine.program import TRAINING, VALIDATION, Measure
from hpsearch.engine.workspace import Workspace

# L2 drives unused weights into denormals, which are many times slower on some processors.
_DENORMALS_ARE_ZERO = 0x8040

_LOSS, _DATA_LOSS = Measure.LOSS.value, Measure.DATA_LOSS.value
_MSE, _RMSE = Measure.MSE.value, Measure.RMSE.value


def cached_loop(source_digest: str) -> Any:
    """The entry from Python. Numba's cache misses a change to a callee in another file, but it is
    keyed by what a function closes over: here, a digest of all the engine's files."""

    @njit(cache=True, nogil=True)
    def loop(work: Workspace, n_batches: int) -> None:
        _ = source_digest
        _run_batches(borrow(work), n_batches)

    return loop


@kernel
def _run_batches(work: Workspace, n_batches: int) -> None:
    """An epoch is its training batches, then its validation batches."""
    settings, state = work.settings, work.state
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
        if state.epoch == settings.epochs or state.stopped_early or state.diverged:
            break
    change_float_mode(0, float_mode)


@kernel
def _shuffle(order: np.ndarray, key: int) -> None:
    """Fisher and Yates's shuffle, inside out: the result does not depend on the last order."""
    for i in range(len(order)):
        j = (np.int64(random_bits(key, i)) * (i + 1)) >> 32
        order[i] = order[j]
        order[j] = i


@kernel
def _run_batch(work: Workspace, batch: int, training: bool) -> None:
    settings, state = work.settings, work.state
    rows = work.training if training else work.validation
    order = work.order if training else work.validation_order
    sums = work.history[state.epoch, TRAINING if training else VALIDATION]
    picked = order[batch * settings.batch_size : (batch + 1) * settings.batch_size]
    n, width = len(picked), rows.y.shape[1]
    if training:
        begin_step(settings, state)
    load_batch(work, rows.X, picked)
    forward(work, n, training)
    outputs = as_matrix(work.activations, work.layers[-1].outputs_at, width, n)
    logits = as_matrix(work.activations, work.layers[settings.logits_layer].outputs_at, width, n)
    add_metrics(outputs, rows.y, picked, sums)
    loss = loss_and_delta(settings, logits, rows, picked, as_matrix(work.deltas[0], 0, width, n))
    sums[_DATA_LOSS] += loss
    sums[_LOSS] += loss + n * backward(work, n) if training else loss
    state.diverged = not np.isfinite(np.float32(loss / n))  # Keras's loss overflows as a float32


@kernel
def _end_epoch(work: Workspace) -> None:
    measures = work.history[work.state.epoch]
    _average(measures[TRAINING], len(work.order))
    if len(work.validation_order):
        _average(measures[VALIDATION], len(work.validation_order))
        for layer in work.layers:
            if layer.l1 or layer.l2:
                measures[VALIDATION, _LOSS] += dense_penalty(layer, work.weights)
    if work.settings.stops_early and work.state.epoch >= work.settings.start_from_epoch:
        _watch(work, measures[work.settings.watched_side, work.settings.watched_measure])
    work.state.epoch += 1
    work.state.batch = 0


@kernel
def _average(sums: np.ndarray, n_rows: int) -> None:
    for measure in range(len(sums)):
        sums[measure] /= n_rows
    sums[_RMSE] = np.sqrt(sums[_MSE])


@kernel
def _watch(work: Workspace, measured: float) -> None:
    """The rules of Keras's `EarlyStopping`."""
    settings, state = work.settings, work.state
    value = settings.watched_sign * measured
    state.wait += 1
    if value + settings.min_delta < state.best:
        state.best, state.best_epoch = value, state.epoch
        copy(work.weights, work.best_weights)
        if value + settings.min_delta < settings.baseline:
            state.wait = 0
    elif state.wait >= settings.patience and state.epoch > 0:
        state.stopped_early = True

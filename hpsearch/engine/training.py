"""Running the compiled loop, and reading the result out of its workspace."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import EPOCH_METRICS, Network, Training
from hpsearch.description.layers import Weights
from hpsearch.engine.compiling import compiled_loop
from hpsearch.engine.program import TRAINING, history_columns
from hpsearch.engine.workspace import OptimizerState, Rows, Workspace, allocate, flattened
from hpsearch.errors import Diverged

# Weights × rows between returns to Python: some tens of milliseconds. That is soon enough for
# Ctrl-C, and seldom enough that threads do not queue for the GIL.
WORK_BETWEEN_PAUSES = 1_000_000_000
_FIXED_WORK_OF_A_BATCH = 50_000
PREDICTION_BATCH_SIZE = 128


Snapshots = dict[float, tuple[list[np.ndarray], int]]  # the weights and epochs of each `stop_at`


class Trained(NamedTuple):
    weights: list[np.ndarray]
    history: dict[str, list[float]]
    optimizer_state: OptimizerState
    kept_epoch: int  # counted from 0
    stopped_early: bool
    snapshots: Snapshots


class Observer(Protocol):
    """What Keras's callbacks do between epochs."""

    def before_epoch(self, epoch: int) -> float | None:
        """The epoch's learning rate, or None to leave it as it is."""

    def after_epoch(
        self, epoch: int, logs: dict[str, float], weights: Weights, state: OptimizerState
    ) -> bool:
        """Whether to stop. What it adds to `logs` goes into the history."""


def train(
    network: Network,
    training: Training,
    weights: Weights,
    rows: Rows,
    validation: Rows | None = None,
    optimizer_state: OptimizerState | None = None,
    snapshots: Sequence[float] = (),
    observer: Observer | None = None,
) -> Trained:
    """What `keras.Model.fit` would do from these weights. The arguments are left unchanged."""
    work = allocate(network, training, weights, rows, validation, optimizer_state)
    state, kept = work.memory.state, {}
    pauses = bool(observer or len(work.rates) or len(work.outputs))
    history: dict[str, list[float]] = {}
    for share in sorted({*snapshots, training.stop_at}):
        last_epoch = training.epochs_until(min(share, training.stop_at))
        while pauses and state["epoch"] < last_epoch and not state["stopped_early"]:
            for key, value in _run_epoch(work, network, observer).items():
                history.setdefault(key, []).append(value)
        _run_until(work, last_epoch)
        kept_weights, kept_epoch = _result(work, training)
        kept[share] = _as_keras_arrays(kept_weights.copy(), network), int(state["epoch"])
    return Trained(
        kept[training.stop_at][0],
        history if pauses else _summed(work, network, slice(state["epoch"])),
        OptimizerState(int(state["step"]), work.memory.slots),
        kept_epoch,
        bool(state["stopped_early"]),
        {share: kept[share] for share in snapshots},
    )


def outputs(network: Network, weight_sets: Sequence[Weights], X: np.ndarray) -> list[np.ndarray]:
    """`Network.predict` for several sets of weights: in float32, and several times as fast."""
    rows = Rows(X, np.zeros((len(X), network.widths[-1]), np.float32), np.ones(len(X)))
    no_rows = Rows(*(array[:0] for array in rows))
    training = Training(len(weight_sets), PREDICTION_BATCH_SIZE)
    work, results = allocate(network, training, weight_sets[0], no_rows, rows), []
    for epoch, weights in enumerate(weight_sets, start=1):
        work.memory.weights[:] = flattened(weights)
        _run_until(work, epoch)
        results.append(work.outputs.astype(np.float64))
    return results


def _run_epoch(work: Workspace, network: Network, observer: Observer | None) -> dict[str, float]:
    """One epoch, with all that happens in Python around it. Returns its entries of the history."""
    memory, state = work.memory, work.memory.state
    epoch = int(state["epoch"])
    if observer and (rate := observer.before_epoch(epoch)) is not None:
        memory.settings["learning_rate"] = rate
    if schedule := network.optimizer.schedule:
        work.rates[:] = schedule(state["step"] + np.arange(len(work.rates)))
    _run_until(work, epoch + 1)
    logs = _summed(work, network, epoch) | _measured(work, network)
    if observer:
        weights = _as_keras_arrays(memory.weights, network)
        optimizer_state = OptimizerState(int(state["step"]), memory.slots)
        state["stopped_early"] |= observer.after_epoch(epoch, logs, weights, optimizer_state)
    return logs


def _summed(work: Workspace, network: Network, epochs: int | slice) -> dict[str, Any]:
    """The loss and the metrics that the loop keeps."""
    return {
        key: work.history[epochs, side, measure].tolist()
        for key, (side, measure) in history_columns(network).items()
        if side == TRAINING or len(work.validation_order)
    }


def _measured(work: Workspace, network: Network) -> dict[str, float]:
    """The other metrics, from the last epoch's outputs."""
    if not len(work.outputs):
        return {}
    sides = {"": (work.training.y[work.order], work.outputs[: len(work.order)])}
    if len(work.validation_order):
        sides["val_"] = work.validation.y, work.outputs[len(work.order) :]
    return {
        prefix + metric.key: metric(*side)
        for prefix, side in sides.items()
        for metric in network.metrics
        if metric.name in EPOCH_METRICS
    }


def _run_until(work: Workspace, last_epoch: int) -> None:
    loop, memory, state = compiled_loop(), work.memory, work.memory.state
    # A small batch costs as much as one that fills the vectors.
    batch_work = memory.weights.size * max(int(memory.settings["batch_size"]), 32)
    n_batches = 1 + WORK_BETWEEN_PAUSES // (batch_work + _FIXED_WORK_OF_A_BATCH)
    state["last_epoch"] = last_epoch
    while not (state["epoch"] == last_epoch or state["stopped_early"] or state["diverged"]):
        raise_if_cancelled()
        loop(work, n_batches)
    # The last update comes after the last loss, so the weights can be the only sign.
    if state["diverged"] or not np.isfinite(memory.weights).all():
        raise Diverged(
            f"Training diverged in epoch {min(state['epoch'] + 1, last_epoch)}: the loss is not "
            "finite. Lower the learning rate, or scale the inputs and the target."
        )


def _result(work: Workspace, training: Training) -> tuple[np.ndarray, int]:
    """The weights to keep if training ended here, and their epoch."""
    state = work.memory.state
    if training.stopping and training.stopping.restore_best_weights and state["best_epoch"] >= 0:
        return work.best_weights, int(state["best_epoch"])
    weights = work.average_weights if training.weight_averaging else work.memory.weights
    return weights, int(state["epoch"]) - 1


def _as_keras_arrays(flat: np.ndarray, network: Network) -> list[np.ndarray]:
    arrays, start = [], 0
    for shape in network.weight_shapes:
        arrays.append(flat[start : start + prod(shape)].reshape(shape))
        start += prod(shape)
    return arrays

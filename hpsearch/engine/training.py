"""Running the compiled loop, and reading the result out of its workspace."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import Network, Training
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


def train(
    network: Network,
    training: Training,
    weights: Weights,
    rows: Rows,
    validation: Rows | None = None,
    optimizer_state: OptimizerState | None = None,
    snapshots: Sequence[float] = (),
) -> Trained:
    """What `keras.Model.fit` would do from these weights. The arguments are left unchanged."""
    work = allocate(network, training, weights, rows, validation, optimizer_state)
    state, kept = work.memory.state, {}
    for share in sorted({*snapshots, training.stop_at}):
        _run_until(work, training.epochs_until(min(share, training.stop_at)))
        kept_weights, kept_epoch = _result(work, training)
        kept[share] = _as_keras_arrays(kept_weights.copy(), network), int(state["epoch"])
    history = {
        key: work.history[: state["epoch"], side, measure].tolist()
        for key, (side, measure) in history_columns(network).items()
        if side == TRAINING or validation is not None
    }
    return Trained(
        kept[training.stop_at][0],
        history,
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
        results.append(work.validation.y.astype(np.float64))
    return results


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

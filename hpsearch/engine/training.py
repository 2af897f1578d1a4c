"""Running the compiled loop to its end, and reading the result out of its workspace."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import Network, Training
from hpsearch.engine.compiling import compiled_loop
from hpsearch.engine.program import TRAINING, history_columns
from hpsearch.engine.workspace import OptimizerState, Rows, Workspace, allocate
from hpsearch.errors import Diverged

# Weights × rows between returns to Python: some tens of milliseconds. That is soon enough for
# Ctrl-C, and seldom enough that threads do not queue for the GIL.
WORK_BETWEEN_PAUSES = 1_000_000_000
_FIXED_WORK_OF_A_BATCH = 50_000


class Trained(NamedTuple):
    weights: list[np.ndarray]
    history: dict[str, list[float]]
    optimizer_state: OptimizerState
    kept_epoch: int  # counted from 0
    stopped_early: bool


def train(
    network: Network,
    training: Training,
    weights: Sequence[np.ndarray],
    rows: Rows,
    validation: Rows | None = None,
    optimizer_state: OptimizerState | None = None,
) -> Trained:
    """What `keras.Model.fit` would do from these weights. The arguments are left unchanged."""
    work = allocate(network, training, weights, rows, validation, optimizer_state)
    _run(work)
    state = work.state
    restores = training.stopping is not None and training.stopping.restore_best_weights
    if restores and state["best_epoch"] >= 0:
        kept_weights, kept_epoch = work.best_weights, state["best_epoch"]
    else:
        kept_weights, kept_epoch = work.weights, state["epoch"] - 1
    history = {
        key: work.history[: state["epoch"], side, measure].tolist()
        for key, (side, measure) in history_columns(network).items()
        if side == TRAINING or validation is not None
    }
    return Trained(
        _as_keras_arrays(kept_weights, network),
        history,
        OptimizerState(int(state["step"]), work.slots),
        int(kept_epoch),
        bool(state["stopped_early"]),
    )


def _run(work: Workspace) -> None:
    loop, state, epochs = compiled_loop(), work.state, work.settings["epochs"]
    # A small batch costs as much as one that fills the vectors.
    batch_work = work.weights.size * max(int(work.settings["batch_size"]), 32)
    n_batches = 1 + WORK_BETWEEN_PAUSES // (batch_work + _FIXED_WORK_OF_A_BATCH)
    while not (state["epoch"] == epochs or state["stopped_early"] or state["diverged"]):
        raise_if_cancelled()
        loop(work, n_batches)
    # The last update comes after the last loss, so the weights can be the only sign.
    if state["diverged"] or not np.isfinite(work.weights).all():
        raise Diverged(
            f"Training diverged in epoch {min(state['epoch'] + 1, epochs)}: the loss is not "
            "finite. Lower the learning rate, or scale the inputs and the target."
        )


def _as_keras_arrays(flat: np.ndarray, network: Network) -> list[np.ndarray]:
    shapes = [shape for shapes in network.weight_shapes for shape in shapes]
    pieces = np.split(flat, np.cumsum([prod(shape) for shape in shapes[:-1]], dtype=int))
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

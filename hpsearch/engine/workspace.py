"""Everything that the loop reads or writes, allocated before it starts."""

from dataclasses import replace
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np

from hpsearch.description import EPOCH_METRICS, Dense, Loss, Network, Optimizer, Training
from hpsearch.description.layers import Weights
from hpsearch.engine.program import (
    FLOATS_PER_LINE,
    Measure,
    Program,
    encode_settings,
    record_type,
    unsupported,
)

# Weights are updated a few rows at a time, so that their gradient never leaves the first cache.
GRADIENT_ROWS = 12

STATE = record_type(
    ints="epoch last_epoch batch step first_step wait best_epoch stopped_early diverged",
    float64s="best momentum_product",
    float32s="step_size gradient_share correction decay regularization",
)

Record = Any  # inside a kernel, a NumPy record's fields are attributes


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # one column per output
    weight: np.ndarray


class OptimizerState(NamedTuple):
    step: int
    # Two values for each weight, such as Adam's moments. SOAP's covariances and bases follow.
    slots: np.ndarray


class Memory(NamedTuple):
    """What a layer's kernels work on. A batch is a matrix of units × rows, so that a vector spans
    rows of the batch."""

    settings: Record
    state: Record
    counts: np.ndarray  # of each embedded column's bins or labels
    weights: np.ndarray  # Keras's arrays, flat and end to end
    slots: np.ndarray
    activations: np.ndarray  # the batch's inputs, then each layer's outputs
    deltas: np.ndarray  # each row is the loss's gradient at some layer's outputs
    gradient: np.ndarray  # of the weights that are being updated
    scratch: np.ndarray


class Workspace(NamedTuple):
    memory: Memory
    loads: np.ndarray
    layers: np.ndarray
    arrays: np.ndarray
    training: Rows
    validation: Rows
    order: np.ndarray  # of this epoch's training rows
    validation_order: np.ndarray
    targets: np.ndarray  # of the batch, and then its sample weights
    rates: np.ndarray  # of this epoch's steps, if the optimizer has a schedule
    outputs: np.ndarray  # of this epoch's training rows in their order, then of the validation rows
    best_weights: np.ndarray
    average_weights: np.ndarray
    history: np.ndarray  # epoch × (training, validation) × Measure


def allocate(
    network: Network,
    training: Training,
    weights: Weights,
    rows: Rows,
    validation: Rows | None = None,
    optimizer_state: OptimizerState | None = None,
) -> Workspace:
    """Without training rows, the loop only predicts."""
    if validation is None:
        validation = Rows(*(array[:0] for array in rows))
    _check(network, weights, rows, validation)
    batch_size = min(training.batch_size, len(rows.X) or len(validation.X))
    training = replace(training, batch_size=batch_size)
    program = Program(network, batch_size)
    flat_weights = flattened(weights)
    fresh = _fresh_optimizer_state(program)
    step, slots = optimizer_state or fresh
    if np.shape(slots) != fresh.slots.shape:
        raise ValueError("The optimizer's state is that of another network.")
    # A Dense layer is updated in strips, and any other at once.
    whole = max(0 if isinstance(node.layer, Dense) else node.n_weights for node in program.nodes)
    held = len(flat_weights) if program.holds_gradients else 0
    rotating = max(map(_room_to_rotate, program.arrays), default=0)
    steps_per_epoch = ceil(len(rows.X) / batch_size)
    keeps_outputs = not len(rows.X) or any(each.name in EPOCH_METRICS for each in network.metrics)
    n_kept = len(rows.X) + len(validation.X) if keeps_outputs else 0
    memory = Memory(
        settings=encode_settings(program, training, steps_per_epoch),
        state=_starting_state(network.optimizer, step, training.epochs),
        counts=np.array(program.counts, np.int64),
        weights=flat_weights,
        slots=np.array(slots, np.float32, order="C"),
        activations=_aligned(program.n_activations),
        deltas=_aligned(program.n_deltas * program.delta_size).reshape(program.n_deltas, -1),
        gradient=_aligned(max(program.widest * GRADIENT_ROWS, whole) + held),
        scratch=_aligned(max(program.delta_size, 4 * batch_size, whole, rotating)),
    )
    return Workspace(
        memory=memory,
        loads=program.loads,
        layers=program.layers,
        arrays=program.arrays,
        training=_as_float32(rows._replace(X=program.inputs(rows.X))),
        validation=_as_float32(validation._replace(X=program.inputs(validation.X))),
        order=np.arange(len(rows.X)),
        validation_order=np.arange(len(validation.X)),
        targets=_aligned((network.widths[-1] + 1) * batch_size),
        rates=np.zeros(steps_per_epoch if network.optimizer.schedule else 0),
        outputs=np.zeros((n_kept, network.widths[-1]), np.float32),
        best_weights=np.empty_like(flat_weights),
        average_weights=flat_weights.copy() if training.weight_averaging else flat_weights[:0],
        history=np.zeros((training.epochs, 2, len(Measure))),
    )


def flattened(weights: Weights) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in weights], dtype=np.float32)


def smallest_workspace() -> Workspace:
    """Has the types of every workspace, which is all that the compiler needs."""
    network = Network(1, (Dense(1, use_bias=False),), Optimizer(), Loss("mse"))
    one = np.ones((1, 1))
    return allocate(network, Training(epochs=1, batch_size=1), [one], Rows(one, one, one[0]))


def _check(network: Network, weights: Weights, *row_sets: Rows) -> None:
    """The kernels check no bounds, so nothing of the wrong shape may reach them."""
    if reason := unsupported(network):
        raise ValueError(f"The engine cannot run this network: {reason}.")
    expected, given = network.weight_shapes, [np.shape(array) for array in weights]
    for rows in row_sets:
        n_rows = len(rows.X)
        expected += [(n_rows, network.n_inputs), (n_rows, network.widths[-1]), (n_rows,)]
        given += [array.shape for array in rows]
    if given != expected:
        raise ValueError(f"The network needs arrays of shapes {expected}, not {given}.")


def _room_to_rotate(array: np.void) -> int:
    side = max(array["row_side"], array["column_side"])
    return int(array["n_rows"] * array["n_columns"] + side**2) if side else 0


def _fresh_optimizer_state(program: Program) -> OptimizerState:
    network = program.network
    sides = [side for array in program.arrays for side in (array["row_side"], array["column_side"])]
    identities = (np.eye(side).ravel() for side in sides)
    slots = np.zeros((2, network.n_weights + sum(side**2 for side in sides)), np.float32)
    slots[1, network.n_weights :] = np.concatenate([[], *identities])
    if network.optimizer.rule == "adagrad":
        slots[1] = network.optimizer.initial_accumulator_value
    return OptimizerState(0, slots)


def _starting_state(optimizer: Optimizer, step: int, epochs: int) -> np.void:
    state: np.void = np.zeros(1, STATE)[0]
    state["step"] = state["first_step"] = step
    state["best"], state["best_epoch"], state["last_epoch"] = inf, -1, epochs
    if optimizer.rule == "nadam":
        state["momentum_product"] = optimizer.momentum_product(step)
    return state


def _as_float32(rows: Rows) -> Rows:
    # Numba would compile the whole loop again for a strided or read-only array.
    return Rows(*(np.require(array, np.float32, ["C", "W", "A", "E"]) for array in rows))


def _aligned(size: int) -> np.ndarray:
    padded = np.zeros(size + FLOATS_PER_LINE, np.float32)
    start = -(padded.ctypes.data // padded.itemsize) % FLOATS_PER_LINE
    return padded[start : start + size]

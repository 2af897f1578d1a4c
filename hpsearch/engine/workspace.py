"""Everything that the loop reads or writes, allocated before it starts."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np

from hpsearch.description import Dense, Loss, Network, Optimizer, Training
from hpsearch.engine.program import (
    FLOATS_PER_LINE,
    Measure,
    activations_size,
    encode_layers,
    encode_settings,
    record_type,
)

# Weights are updated a few rows at a time, so that their gradient never leaves the first cache.
GRADIENT_ROWS = 12

STATE = record_type(
    ints="epoch batch step first_step wait best_epoch stopped_early diverged",
    float64s="best momentum_product",
    float32s="step_size gradient_share correction decay",
)

Record = Any  # inside a kernel, a NumPy record's fields are attributes


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # a column for each output
    weight: np.ndarray


class OptimizerState(NamedTuple):
    step: int
    slots: np.ndarray  # two values for each weight, such as Adam's moments


class Workspace(NamedTuple):
    """A batch is held as a matrix of units × rows, so that a vector spans rows of the batch."""

    layers: np.ndarray
    settings: Record
    state: Record
    training: Rows
    validation: Rows
    order: np.ndarray  # of this epoch's training rows
    validation_order: np.ndarray
    weights: np.ndarray  # Keras's arrays, flat and end to end
    best_weights: np.ndarray
    slots: np.ndarray
    activations: np.ndarray  # the batch's inputs, then each layer's outputs
    deltas: np.ndarray  # the loss's gradient at the outputs and at the inputs of one layer
    transposed: np.ndarray
    gradient: np.ndarray
    moments: np.ndarray  # by layer, the batch's mean and 1 / spread for batch norm
    history: np.ndarray  # epoch × (training, validation) × Measure


def allocate(
    network: Network,
    training: Training,
    weights: Sequence[np.ndarray],
    rows: Rows,
    validation: Rows | None = None,
    optimizer_state: OptimizerState | None = None,
) -> Workspace:
    if validation is None:
        validation = Rows(*(array[:0] for array in rows))
    _check_shapes(network, weights, rows, validation)
    batch_size = min(training.batch_size, len(rows.X))
    training = replace(training, batch_size=batch_size)
    widest = max(network.widths)
    flat_weights = np.concatenate([np.ravel(array) for array in weights], dtype=np.float32)
    step, slots = optimizer_state or _fresh_optimizer_state(network)
    return Workspace(
        layers=encode_layers(network, batch_size),
        settings=encode_settings(network, training, ceil(len(rows.X) / batch_size)),
        state=_starting_state(network.optimizer, step),
        training=_as_float32(rows),
        validation=_as_float32(validation),
        order=np.arange(len(rows.X)),
        validation_order=np.arange(len(validation.X)),
        weights=flat_weights,
        best_weights=np.empty_like(flat_weights),
        slots=np.array(slots, np.float32, order="C"),
        activations=_aligned(sum(activations_size(width, batch_size) for width in network.widths)),
        deltas=_aligned(2 * activations_size(widest, batch_size)).reshape(2, -1),
        transposed=_aligned(widest * batch_size),
        gradient=_aligned(widest * GRADIENT_ROWS),
        moments=np.zeros((len(network.layers), 2, widest), np.float32),
        history=np.zeros((training.epochs, 2, len(Measure))),
    )


def smallest_workspace() -> Workspace:
    """Has the types of every workspace, which is all that the compiler needs."""
    network = Network(1, (Dense(1, use_bias=False),), Optimizer(), Loss("mse"))
    one = np.ones((1, 1))
    return allocate(network, Training(epochs=1, batch_size=1), [one], Rows(one, one, one[0]))


def _check_shapes(network: Network, weights: Sequence[np.ndarray], *row_sets: Rows) -> None:
    """The kernels check no bounds, so nothing of the wrong shape may reach them."""
    expected = [shape for shapes in network.weight_shapes for shape in shapes]
    given = [np.shape(array) for array in weights]
    for rows in row_sets:
        n_rows = len(rows.X)
        expected += [(n_rows, network.n_inputs), (n_rows, network.widths[-1]), (n_rows,)]
        given += [array.shape for array in rows]
    if given != expected:
        raise ValueError(f"The network needs arrays of shapes {expected}, not {given}.")


def _fresh_optimizer_state(network: Network) -> OptimizerState:
    slots = np.zeros((2, network.n_weights), np.float32)
    if network.optimizer.rule == "adagrad":
        slots[1] = network.optimizer.initial_accumulator_value
    return OptimizerState(0, slots)


def _starting_state(optimizer: Optimizer, step: int) -> np.void:
    state: np.void = np.zeros(1, STATE)[0]
    state["step"] = state["first_step"] = step
    state["best"], state["best_epoch"] = inf, -1
    if optimizer.rule == "nadam":
        momenta = optimizer.beta_1 * (1 - 0.5 * 0.96 ** np.arange(1, step + 1))
        state["momentum_product"] = momenta.prod()
    return state


def _as_float32(rows: Rows) -> Rows:
    # Numba would compile the whole loop again for a strided or read-only array.
    return Rows(*(np.require(array, np.float32, ["C", "W", "A", "E"]) for array in rows))


def _aligned(size: int) -> np.ndarray:
    padded = np.zeros(size + FLOATS_PER_LINE, np.float32)
    start = -(padded.ctypes.data // padded.itemsize) % FLOATS_PER_LINE
    return padded[start : start + size]

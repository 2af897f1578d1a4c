"""Training a compiled model on Keras."""

from collections.abc import Sequence
from contextlib import ExitStack
from math import ceil
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import Callback

from hpsearch.description import Network, Training
from hpsearch.engine import Rows, Snapshots
from hpsearch.keras_side.fit.callbacks import as_new, kept_epoch
from hpsearch.keras_side.fit.graph_loop import fit_in_graphs, suits_graph_loop
from hpsearch.keras_side.fit.own_callbacks import (
    AdjustSteps,
    AverageWeights,
    RelayStop,
    ShowModel,
    TakeSnapshots,
    own_callbacks,
)
from hpsearch.keras_side.running import as_input, seeded


class KerasResult(NamedTuple):
    history: dict[str, list[float]]
    optimizer_state: dict[str, Any] | None
    kept_epoch: int
    stopped_early: bool
    snapshots: Snapshots


def train(
    model: keras.Model,
    network: Network | None,
    training: Training,
    rows: Rows,
    validation: Rows | None = None,
    optimizer_state: dict[str, Any] | None = None,
    callbacks: Sequence[Callback] = (),
    shown: keras.Model | None = None,
    snapshots: Sequence[float] = (),
    **fit_arguments: Any,
) -> KerasResult:
    """Train the model in place. `optimizer_state` is that of the fit that this one continues.

    `network` describes the model, if anything does.
    The callbacks see the model `shown`, which shares its weights, if that is given.
    """
    identity = _identify(model.optimizer)
    if optimizer_state:
        _resume(model, optimizer_state, identity)
        _draw_new_masks(model, training.seed)
    steps_per_epoch = fit_arguments.get("steps_per_epoch") or ceil(
        len(rows.X) / training.batch_size
    )
    own = own_callbacks(network, training, steps_per_epoch)
    snapshot_taker = TakeSnapshots(training, snapshots, own)
    first_epoch = fit_arguments.get("initial_epoch", 0)
    fit_arguments["epochs"] = first_epoch + training.epochs_until(training.stop_at)
    if shown is None or shown is model:
        in_order = [*own, snapshot_taker, *callbacks]
    else:
        show = ShowModel(shown, callbacks, training.batch_size)
        in_order = [*own, snapshot_taker, show, *callbacks, RelayStop(shown)]
    if any(isinstance(each, AdjustSteps | AverageWeights) for each in own):  # they see each step
        model.steps_per_execution = 1

    with ExitStack() as stack:
        stack.enter_context(seeded(training.seed))
        for callback in callbacks:
            stack.enter_context(as_new(callback, continuing=optimizer_state is not None))
        _fit(model, training, rows, validation, in_order, fit_arguments)
    model.train_function = model.test_function = None  # their graphs take much memory

    epochs = model.history.epoch
    return KerasResult(
        {key: np.asarray(values, float).tolist() for key, values in model.history.history.items()},
        identity | {"variables": [variable.numpy() for variable in model.optimizer.variables]},
        kept_epoch([*own, *callbacks], epochs[-1]) - epochs[0],
        bool(model.stop_training),
        snapshot_taker.taken,
    )


def _fit(
    model: keras.Model,
    training: Training,
    rows: Rows,
    validation: Rows | None,
    callbacks: list[Callback],
    arguments: dict[str, Any],
) -> None:
    if suits_graph_loop(model, arguments):
        held = None if validation is None else _arrays(validation)
        fit_in_graphs(model, training, _arrays(rows), held, callbacks, **arguments)
        return
    if type(model).fit is not keras.Model.fit:  # which may read the arrays, as SciKeras gives them
        x, y, weight = (*_arrays(rows), None)[:3]
        if validation is not None:
            arguments = arguments | {"validation_data": tuple(_arrays(validation))}
        arguments = arguments | {"batch_size": training.batch_size, "shuffle": training.shuffle}
        model.fit(x=x, y=y, sample_weight=weight, callbacks=callbacks, **arguments)
        return
    if validation is not None:
        arguments = arguments | {"validation_data": _batches(validation, training.batch_size, None)}
    batches = _batches(rows, training.batch_size, training.seed if training.shuffle else None)
    model.fit(batches, callbacks=callbacks, shuffle=False, **arguments)


def _arrays(rows: Rows) -> list[np.ndarray]:
    floatx = keras.config.floatx()
    arrays = [as_input(rows.X), rows.y.astype(floatx)]
    if (rows.weight != 1).any():  # a custom `train_step` may expect only two
        arrays.append(rows.weight.astype(floatx))
    return arrays


def _batches(rows: Rows, size: int, seed: int | None) -> Any:
    """A `Dataset`. Given arrays, Keras would repeat one shuffled order in every epoch."""
    tensors = tuple(map(tf.constant, _arrays(rows)))
    order = tf.data.Dataset.range(len(rows.X))
    if seed is not None:
        order = order.shuffle(len(rows.X), seed=seed)
    # Tensors that a mapped function captured would be copied into its graph.
    together = tf.data.Dataset.zip(
        order.batch(size), tf.data.Dataset.from_tensors(tensors).repeat()
    )
    return together.map(_pick)


@tf.autograph.experimental.do_not_convert
def _pick(positions: Any, tensors: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(tf.gather(tensor, positions) for tensor in tensors)


def _identify(optimizer: keras.Optimizer) -> dict[str, Any]:
    rate = optimizer.learning_rate
    first_rate = float(rate) if isinstance(rate, keras.Variable) else None
    return {"keras_class": type(optimizer).__name__, "first_rate": first_rate}


def _resume(model: keras.Model, state: dict[str, Any], identity: dict[str, Any]) -> None:
    """Carry on from an optimizer of the same kind. A rate that a callback lowered stays low,
    unless the user has given a new one."""
    optimizer = model.optimizer
    if state.get("keras_class") != identity["keras_class"]:
        return
    if not optimizer.built:
        optimizer.build(model.trainable_variables)
    if [tuple(each.shape) for each in optimizer.variables] == [
        np.shape(each) for each in state["variables"]
    ]:
        optimizer.set_weights([np.asarray(each) for each in state["variables"]])
        if identity["first_rate"] not in (None, state["first_rate"]):
            optimizer.learning_rate = identity["first_rate"]


def _draw_new_masks(model: keras.Model, seed: int) -> None:
    """A model that is built again for a warm start would repeat the first fit's dropout masks."""
    for variable in model.non_trainable_variables:
        if variable.name == "seed_generator_state":  # a seed and a counter
            state = variable.numpy()
            variable.assign(np.array([state[0] ^ seed, state[1]], state.dtype))

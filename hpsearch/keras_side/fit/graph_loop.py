"""Keras's `fit` without its iterators, which cost a small table more than its training steps.

The model's own `train_step` and `test_step` run in a graph that takes many batches at a call.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import ceil
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import Callback

from hpsearch.description import Training
from hpsearch.keras_side import private
from hpsearch.keras_side.fit.own_callbacks import CosineRate, RelayStop, Watchdog

Logs = dict[str, Any]

# Weights × rows between returns to Python, so that Ctrl-C and a time budget are soon heeded.
WORK_PER_CALL = 2_000_000_000
MAX_STEPS_PER_CALL = 500
_REPLACED = ("fit", "evaluate", "make_train_function", "make_test_function")
_TRAIN_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_TEST_HOOKS = ("on_test_batch_begin", "on_test_batch_end")
_MAY_SKIP_BATCHES = (Watchdog, RelayStop, CosineRate, keras.callbacks.ProgbarLogger)


def suits_graph_loop(model: keras.Model, fit_arguments: dict[str, Any]) -> bool:
    """Whether `fit_in_graphs` would do all that the model's own `fit` does."""
    return (
        keras.config.backend() == "tensorflow"
        and fit_arguments.keys() <= {"epochs", "verbose", "initial_epoch", "validation_freq"}
        and not (model.run_eagerly or tf.config.functions_run_eagerly())
        and not tf.distribute.has_strategy()
        and private.suits_own_loop(model)
        and not any(_overrides(model, keras.Model, name) for name in _REPLACED)
    )


def fit_in_graphs(
    model: keras.Model,
    training: Training,
    arrays: Sequence[np.ndarray],
    validation_arrays: Sequence[np.ndarray] | None,
    callbacks: list[Callback],
    epochs: int,
    verbose: Any = 0,
    initial_epoch: int = 0,
    validation_freq: int | list[int] = 1,
) -> None:
    """Train in place, up to the epoch `epochs`. The arrays are inputs, targets and any weights."""
    train, test = _passes(model, training.batch_size, arrays, validation_arrays, callbacks)
    hooks = keras.callbacks.CallbackList(
        callbacks,
        add_history=True,
        add_progbar=verbose != 0,
        model=model,
        verbose=verbose,
        epochs=epochs,
        steps=train.n_batches,
    )
    rng = np.random.default_rng(training.seed)
    model.stop_training, model.train_function, logs = False, None, None
    hooks.on_train_begin()
    for epoch in range(private.restored_epoch(model) or initial_epoch, epochs):
        model.reset_metrics()
        hooks.on_epoch_begin(epoch)
        if model.train_function is not None:  # a callback has asked for a new graph
            model.train_function = None
            train, test = _passes(model, training.batch_size, arrays, validation_arrays, callbacks)
        order = rng.permutation(train.n_rows) if training.shuffle else None
        logs = _train_epoch(model, train, order, hooks)
        if test is not None and _is_due(epoch + 1, validation_freq):
            logs |= {f"val_{key}": value for key, value in _validate(model, test, hooks).items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    model.optimizer.finalize_variable_values(model.trainable_weights)
    hooks.on_train_end(logs)


class _Pass:
    """One of the model's steps over some rows, batch by batch. Its first run traces the graph."""

    def __init__(
        self,
        model: keras.Model,
        step_name: str,
        arrays: Sequence[np.ndarray],
        batch_size: int,
        steps_per_call: int,
        before_step: Callable[[], None] | None = None,
    ) -> None:
        self.n_rows = len(arrays[0])
        self.n_batches = ceil(self.n_rows / batch_size)
        self._model = model
        self._step_name = step_name
        self._is_stock = not _overrides(model, keras.Model, step_name)
        self._tensors = tuple(map(tf.constant, arrays))
        self._batch_size = min(batch_size, self.n_rows)
        self._steps_per_call = steps_per_call
        self._before_step = before_step

    def calls(self, order: np.ndarray | None) -> Iterator[tuple[int, int, Callable[[], Logs]]]:
        """The first and last batch of each call of the graph, and that call."""
        order, size = np.arange(self.n_rows) if order is None else order, self._batch_size
        for first in range(0, self.n_batches, self._steps_per_call):
            end = min(first + self._steps_per_call, self.n_batches)
            yield first, end - 1, partial(self._run, order[first * size : end * size])

    def totals(self, last_logs: Logs) -> Logs:
        """The whole pass's figures. A custom step may log only its own batch's, as in Keras."""
        if not self._is_stock:
            results = self._model.get_metrics_result()
            if results.keys() == last_logs.keys():
                return dict(results)
        return last_logs

    def _run(self, positions: np.ndarray) -> Logs:
        logs = self._graph(self._tensors, tf.constant(positions, tf.int64))
        return tf.nest.map_structure(_plain, logs)

    @cached_property
    def _graph(self) -> Callable[..., Logs]:
        size, model = self._batch_size, self._model
        if self._is_stock:
            # A step that has to make the optimizer's and the metrics' variables is traced twice.
            private.build_for_batch(model, tuple(tensor[:size] for tensor in self._tensors))
        rows = size if self.n_rows % size == 0 else None
        batch = tuple(tf.TensorSpec((rows, *each.shape[1:]), each.dtype) for each in self._tensors)
        own_step = getattr(model, self._step_name)
        step = tf.function(own_step, autograph=False, jit_compile=model.jit_compile)
        traced = step.get_concrete_function(batch)

        def run(tensors: tuple[Any, ...], positions: Any) -> Logs:
            def take_step(start: Any, _: Logs) -> tuple[Any, Logs]:
                if self._before_step:
                    self._before_step()
                taken = tf.ensure_shape(positions[start : start + size], [rows])
                return start + size, traced(tuple(tf.gather(each, taken) for each in tensors))

            logged = traced.structured_outputs
            blank = tf.nest.map_structure(lambda each: tf.zeros((), each.dtype), logged)
            any_shapes = tf.nest.map_structure(lambda _: tf.TensorShape(None), blank)
            _, logs = tf.while_loop(
                lambda start, _: start < tf.size(positions),
                take_step,
                (0, blank),
                shape_invariants=(tf.TensorShape(()), any_shapes),
                parallel_iterations=1,
            )
            return logs

        whole = tuple(map(tf.TensorSpec.from_tensor, self._tensors))
        graph = tf.function(run, autograph=False)
        return graph.get_concrete_function(whole, tf.TensorSpec([None], tf.int64))


def _passes(
    model: keras.Model,
    batch_size: int,
    arrays: Sequence[np.ndarray],
    validation_arrays: Sequence[np.ndarray] | None,
    callbacks: list[Callback],
) -> tuple[_Pass, _Pass | None]:
    work = batch_size * max(1, model.count_params())
    many = min(max(1, WORK_PER_CALL // work), MAX_STEPS_PER_CALL)
    each_batch = _sees_batches(callbacks, _TRAIN_HOOKS)
    rate = next((each for each in callbacks if isinstance(each, CosineRate)), None)
    before_step = rate.move_into_graph() if rate and not each_batch else None
    steps = model.steps_per_execution if each_batch else many
    train = _Pass(model, "train_step", arrays, batch_size, steps, before_step)
    if validation_arrays is None:
        return train, None
    steps = model.steps_per_execution if _sees_batches(callbacks, _TEST_HOOKS) else many
    return train, _Pass(model, "test_step", validation_arrays, batch_size, steps)


def _train_epoch(
    model: keras.Model, train: _Pass, order: np.ndarray | None, hooks: Callback
) -> Logs:
    for first, last, run in train.calls(order):
        hooks.on_train_batch_begin(first)
        logs = run()
        hooks.on_train_batch_end(last, logs)
        if model.stop_training:
            break
    return train.totals(logs)


def _validate(model: keras.Model, test: _Pass, hooks: Callback) -> Logs:
    model.stop_evaluating = False
    hooks.on_test_begin()
    model.reset_metrics()
    for first, last, run in test.calls(None):
        hooks.on_test_batch_begin(first)
        logs = run()
        hooks.on_test_batch_end(last, logs)
        if model.stop_evaluating:
            break
    logs = _flat(test.totals(logs))
    hooks.on_test_end(logs)
    return logs


def _sees_batches(callbacks: list[Callback], hooks: tuple[str, ...]) -> bool:
    return any(
        _overrides(callback, Callback, hook)
        for callback in callbacks
        if type(callback) not in _MAY_SKIP_BATCHES
        and not (
            type(callback) is keras.callbacks.ModelCheckpoint and callback.save_freq == "epoch"
        )
        for hook in hooks
    )


def _overrides(instance: Any, base: type, method: str) -> bool:
    return getattr(getattr(instance, method), "__func__", None) is not getattr(base, method)


def _is_due(epoch: int, frequency: int | list[int]) -> bool:
    return epoch in frequency if isinstance(frequency, list) else epoch % frequency == 0


def _plain(tensor: Any) -> Any:
    value = tensor.numpy()
    return float(value) if np.ndim(value) == 0 and not isinstance(value, bytes) else tensor


def _flat(logs: Logs) -> Logs:
    """A metric may give a dict of figures, which Keras logs under their own keys."""
    flat: Logs = {}
    for key, value in logs.items():
        flat |= _flat(value) if isinstance(value, dict) else {key: value}
    return flat

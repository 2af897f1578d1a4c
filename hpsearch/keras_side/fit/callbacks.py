"""The user's callbacks: reading them into a description, and keeping fits apart."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from math import ceil
from numbers import Number
from typing import Any, NamedTuple

import keras
from keras.callbacks import Callback

from hpsearch.description import METRICS, EarlyStopping, Network, Training
from hpsearch.keras_side.reading.allow_list import KerasOnly, check_unpatched
from hpsearch.keras_side.running import ONE_THREAD_AT_A_TIME

# A callback's attributes before and after its last fit. They are kept on the callback itself,
# so that its clones and pickles can forget that fit too.
_AROUND_LAST_FIT = "_hpsearch_around_last_fit"

SET_RATE = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)
# These touch only the logs, the learning rate, `stop_training`, and the weights at the end.
_BETWEEN_EPOCHS = (
    *SET_RATE,
    keras.callbacks.EarlyStopping,
    keras.callbacks.ModelCheckpoint,
    keras.callbacks.CSVLogger,
)


class CompiledPlan(NamedTuple):
    """How the compiled engine follows a fit's callbacks."""

    training: Training  # with a rule for early stopping, if the loop can follow it by itself
    runs_callbacks: bool = False  # whether the objects must be called between epochs
    needs_keras: str | None = None  # why the engine cannot follow them


def stops_early(callbacks: Sequence[Callback]) -> bool:
    return any(isinstance(callback, keras.callbacks.EarlyStopping) for callback in callbacks)


def blind_callbacks(callbacks: Sequence[Callback], measured: Container[str]) -> list[Callback]:
    """Those that watch a figure which is not measured, and so never act."""
    watching = (keras.callbacks.EarlyStopping, keras.callbacks.ReduceLROnPlateau)
    return [
        each
        for each in callbacks
        if isinstance(each, watching) or getattr(each, "save_best_only", False)
        if getattr(each, "monitor", "loss") not in measured
    ]


def may_set_rate(model: keras.Model | None, callbacks: Sequence[Callback]) -> bool:
    """Whether a schedule of ours could override the user's."""
    scheduled = model is not None and not isinstance(model.optimizer.learning_rate, keras.Variable)
    return scheduled or any(type(each) is not keras.callbacks.EarlyStopping for each in callbacks)


def read_callbacks(
    callbacks: Sequence[Callback], network: Network, training: Training, validates: bool
) -> CompiledPlan:
    try:
        for callback in callbacks:
            _check(callback, training)
    except KerasOnly as reason:
        return CompiledPlan(training, needs_keras=str(reason))
    measures = {"loss": "loss"} | {metric.key: metric.name for metric in network.metrics}
    if validates:
        measures |= {f"val_{key}": name for key, name in measures.items()}
    active = [each for each in callbacks if not _does_nothing(each, measures)]
    if not active:
        return CompiledPlan(training)
    first, *others = active
    if type(first) is keras.callbacks.EarlyStopping and not (others or training.stopping):
        measure = measures.get(first.monitor)
        if measure in ("loss", *METRICS):
            stopping = _read_stopping(first, measure == "accuracy")
            return CompiledPlan(replace(training, stopping=stopping))
    return CompiledPlan(training, runs_callbacks=True)


def _check(callback: Callback, training: Training) -> None:
    kind = type(callback)
    if kind not in (*_BETWEEN_EPOCHS, keras.callbacks.TerminateOnNaN):
        raise KerasOnly(f"there is the callback {kind.__name__}")
    check_unpatched(kind.__name__, callback)
    if kind is keras.callbacks.ModelCheckpoint and callback.save_freq != "epoch":
        raise KerasOnly(f"ModelCheckpoint has save_freq={callback.save_freq}")
    if kind in SET_RATE and training.schedule != "constant":
        raise KerasOnly(f"both {kind.__name__} and lr_schedule set the learning rate")


def _does_nothing(callback: Callback, measures: dict[str, str]) -> bool:
    if type(callback) is keras.callbacks.TerminateOnNaN:
        return True  # `Diverged` is raised before it could act
    if type(callback) is not keras.callbacks.EarlyStopping or callback.monitor in measures:
        return False
    # Keras raises an error if it cannot tell which way is better.
    return callback.mode != "auto" or callback.monitor.removeprefix("val_") in measures


def _read_stopping(callback: Callback, is_accuracy: bool) -> EarlyStopping:
    return EarlyStopping(
        patience=ceil(min(callback.patience, 2**31)),
        min_delta=abs(float(callback.min_delta)),
        monitor=callback.monitor,
        maximize=is_accuracy if callback.mode == "auto" else callback.mode == "max",
        restore_best_weights=bool(callback.restore_best_weights),
        baseline=None if callback.baseline is None else float(callback.baseline),
        start_from_epoch=ceil(callback.start_from_epoch),
    )


def report_to(
    callbacks: Sequence[Callback],
    stopping: EarlyStopping | None,
    history: dict[str, list[float]],
    stopped: bool,
) -> None:
    """Leave in each `EarlyStopping` that was not called what people read from it after a fit."""
    for callback in callbacks:
        if type(callback) is not keras.callbacks.EarlyStopping:
            continue
        with as_new(callback, continuing=False):
            callback.on_train_begin()
            if stopping and callback.monitor in history:
                _replay(callback, stopping, history[callback.monitor], stopped)


def _replay(
    callback: Callback, stopping: EarlyStopping, values: list[float], stopped: bool
) -> None:
    sign = -1 if stopping.maximize else 1
    callback.stopped_epoch = len(values) - 1 if stopped else 0
    for epoch in range(stopping.start_from_epoch, len(values)):
        if callback.best is None or sign * (callback.best - values[epoch]) > stopping.min_delta:
            callback.best, callback.best_epoch = values[epoch], epoch


@contextmanager
def as_new(callback: Callback, continuing: bool) -> Iterator[None]:
    """Undo what the last fit did to the callback, unless this fit continues that one.

    A copy would forget as well, but users read their own object when the fit is over.
    """
    with ONE_THREAD_AT_A_TIME:
        if continuing and _AROUND_LAST_FIT in vars(callback):
            before, _ = vars(callback).pop(_AROUND_LAST_FIT)
        else:
            callback.__dict__ = attributes_as_new(callback)
            before = {
                name: copy(value) if isinstance(value, list | dict | set) else value
                for name, value in vars(callback).items()
            }
        try:
            yield
        finally:
            callback.set_model(None)
            vars(callback)[_AROUND_LAST_FIT] = before, dict(vars(callback))


def attributes_as_new(callback: Callback) -> dict[str, Any]:
    """Its attributes as they were before its last fit, but for those that the user set since."""
    attributes = dict(vars(callback))
    before, after = attributes.pop(_AROUND_LAST_FIT, ({}, {}))
    set_since = {
        name: value
        for name, value in attributes.items()
        if name not in after or not _is_same(value, after[name])
    }
    return before | set_since


def _is_same(one: Any, other: Any) -> bool:
    """A pickle keeps the identity of everything but numbers."""
    return one is other or (isinstance(one, Number) and repr(one) == repr(other))

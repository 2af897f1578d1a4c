"""The user's callbacks: reading them into a description, and keeping fits apart."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from math import ceil
from numbers import Number
from typing import Any

import keras
from keras.callbacks import Callback

from hpsearch.description import EarlyStopping, Network, Training
from hpsearch.keras_side.allow_list import Unsupported, check_unpatched
from hpsearch.keras_side.running import ONE_THREAD_AT_A_TIME

# A callback's attributes before and after its last fit. They are kept on the callback itself,
# so that its clones and pickles can forget that fit too.
_AROUND_LAST_FIT = "_hpsearch_around_last_fit"


def stops_early(callbacks: Sequence[Callback]) -> bool:
    return any(isinstance(callback, keras.callbacks.EarlyStopping) for callback in callbacks)


def may_set_rate(model: keras.Model | None, callbacks: Sequence[Callback]) -> bool:
    """Whether a schedule of ours could override the user's."""
    scheduled = model is not None and not isinstance(model.optimizer.learning_rate, keras.Variable)
    return scheduled or any(type(each) is not keras.callbacks.EarlyStopping for each in callbacks)


def read_callbacks(
    callbacks: Sequence[Callback], network: Network, training: Training, validates: bool
) -> tuple[Training, str | None]:
    """The training with the callbacks' rules in it; or as it was, with the reason."""
    try:
        for callback in callbacks:
            stopping = _read_stopping(callback, network, validates)
            if training.stopping is not None:
                raise Unsupported("there is more than one rule for early stopping")
            training = replace(training, stopping=stopping)
    except Unsupported as reason:
        return training, str(reason)
    return training, None


def _read_stopping(callback: Callback, network: Network, validates: bool) -> EarlyStopping:
    if type(callback) is not keras.callbacks.EarlyStopping:
        raise Unsupported(f"there is the callback {type(callback).__name__}")
    check_unpatched("EarlyStopping", callback)
    measures = {"loss": "loss"} | {metric.key: metric.name for metric in network.metrics}
    if validates:
        measures |= {f"val_{key}": name for key, name in measures.items()}
    if callback.monitor not in measures:
        raise Unsupported(f"EarlyStopping watches {callback.monitor!r}, which is not measured")
    is_accuracy = measures[callback.monitor] == "accuracy"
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
    callback: Callback, stopping: EarlyStopping, history: dict[str, list[float]], stopped: bool
) -> None:
    """Leave in an `EarlyStopping` what people read from it after a fit."""
    sign, values = -1 if stopping.maximize else 1, history[stopping.monitor]
    with as_new(callback, continuing=False):
        callback.on_train_begin()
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

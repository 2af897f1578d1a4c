"""The user's callbacks: following them on the compiled engine, and keeping fits apart."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from math import ceil
from numbers import Number
from typing import Any, NamedTuple

import keras
import numpy as np
from keras.callbacks import Callback

from hpsearch.description import METRICS, EarlyStopping, Network, Training
from hpsearch.description.layers import Weights
from hpsearch.engine import OptimizerState, Trained
from hpsearch.keras_side.reading.allow_list import KerasOnly, check_unpatched
from hpsearch.keras_side.running import ONE_THREAD_AT_A_TIME, build_metrics, has_plain_rate

# A callback's attributes before and after its last fit. They are kept on the callback itself,
# so that its clones and pickles can forget that fit too.
_AROUND_LAST_FIT = "_hpsearch_around_last_fit"

_SET_RATE = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)
# These touch only the logs, the learning rate, `stop_training`, and the weights at the end.
_BETWEEN_EPOCHS = (
    *_SET_RATE,
    keras.callbacks.EarlyStopping,
    keras.callbacks.ModelCheckpoint,
    keras.callbacks.CSVLogger,
)
# The names of the optimizer's variables that the engine keeps in its two slots.
_SLOTS: dict[str, tuple[str | None, str | None]] = {
    **dict.fromkeys(("adam", "soap", "nadam"), ("momentum", "velocity")),
    "sgd": ("momentum", None),
    "adamax": ("momentum", "norm"),
    "rmsprop": (None, "velocity"),
    "adagrad": (None, "accumulator"),
    "adadelta": ("accumulated_delta_var", "accumulated_grad"),
}


class CompiledPlan(NamedTuple):
    """How the compiled engine follows a fit's callbacks."""

    training: Training  # with a rule for early stopping, if the loop can follow it by itself
    runs_callbacks: bool = False  # whether the objects must be called between epochs
    needs_keras: str | None = None  # why the engine cannot follow them


def stops_early(callbacks: Sequence[Callback]) -> bool:
    return any(isinstance(callback, keras.callbacks.EarlyStopping) for callback in callbacks)


def kept_epoch(callbacks: Sequence[Callback], last: int) -> int:
    """The epoch whose weights remain: that of the last callback to restore any."""
    kept = [each.best_epoch for each in _restoring(callbacks) if each.best_weights is not None]
    return int(kept[-1]) if kept else last


def _restoring(callbacks: Sequence[Callback]) -> list[Callback]:
    stopping = (each for each in callbacks if isinstance(each, keras.callbacks.EarlyStopping))
    return [each for each in stopping if each.restore_best_weights]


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
    scheduled = model is not None and not has_plain_rate(model)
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
    if kind in _SET_RATE and training.schedule != "constant":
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


class BetweenEpochs:
    """The engine's `Observer`. It copies into a Keras model only what the callbacks will read."""

    def __init__(
        self,
        callbacks: Sequence[Callback],
        model: keras.Model,
        network: Network,
        in_user_units: Callable[[keras.Model], keras.Model],
        first_epoch: int,
    ) -> None:
        self.callbacks, self.model, self.optimizer = callbacks, model, network.optimizer
        self.first_epoch, self.n_outputs = first_epoch, network.widths[-1]
        self.saves = any(isinstance(each, keras.callbacks.ModelCheckpoint) for each in callbacks)
        self.restores = bool(_restoring(callbacks))
        self.shown = in_user_units(model) if self.saves else model
        self.sets_rate = any(type(each) in _SET_RATE for each in callbacks)

    @contextmanager
    def training(self, continuing: bool) -> Iterator[None]:
        if not self.optimizer.schedule:
            self.model.optimizer.learning_rate = self.optimizer.learning_rate
        shown = self.shown
        shown.optimizer, shown.stop_training = self.model.optimizer, False
        build_metrics(shown, 1, self.n_outputs)
        with ExitStack() as stack:
            for callback in self.callbacks:
                stack.enter_context(as_new(callback, continuing))
                callback.set_model(shown)
                callback.on_train_begin()
            yield

    @property
    def rate(self) -> float | None:
        """The learning rate, if a callback may have changed it."""
        is_set = self.sets_rate and not self.optimizer.schedule
        return float(self.model.optimizer.learning_rate) if is_set else None

    def before_epoch(self, epoch: int) -> float | None:
        for callback in self.callbacks:
            callback.on_epoch_begin(self.first_epoch + epoch, {})
        return self.rate

    def after_epoch(
        self, epoch: int, logs: dict[str, float], weights: Weights, state: OptimizerState
    ) -> bool:
        if self.saves or self.restores:
            self.model.set_weights(weights)
        if self.saves or self.optimizer.schedule:
            self.model.optimizer.iterations.assign(state.step)
        if self.saves:
            self._set_slots(state)
        for callback in self.callbacks:
            callback.on_epoch_end(self.first_epoch + epoch, logs)
        return bool(self.shown.stop_training)

    def finish(self, trained: Trained) -> Trained:
        """The result, once the callbacks have restored what they want to."""
        self.model.set_weights(trained.weights)
        for callback in self.callbacks:
            callback.on_train_end()
        kept = kept_epoch(self.callbacks, self.first_epoch + trained.kept_epoch) - self.first_epoch
        return trained._replace(weights=self.model.get_weights(), kept_epoch=kept)

    def _set_slots(self, state: OptimizerState) -> None:
        """A checkpoint holds the optimizer's variables, so that training can go on from it."""
        optimizer, weights = self.model.optimizer, self.model.weights
        if not optimizer.built:
            optimizer.build(self.model.trainable_variables)
        ends = np.cumsum([np.prod(each.shape, dtype=int) for each in weights])
        for name, values in zip(_SLOTS[self.optimizer.rule], state.slots, strict=True):
            parts = zip(weights, np.split(values[: ends[-1]], ends[:-1]), strict=True)
            trained = (part for weight, part in parts if weight.trainable)
            for variable in optimizer.variables:
                if name and variable.name.endswith(f"_{name}"):
                    variable.assign(next(trained).reshape(variable.shape))
        for name, values in zip(("covariance", "basis"), state.slots[:, ends[-1] :], strict=True):
            for square in (each for each in optimizer.variables if each.name.endswith(f"_{name}")):
                own, values = np.split(values, [np.prod(square.shape)])  # SOAP's
                square.assign(own.reshape(square.shape))
        for variable in optimizer.variables:  # Nadam's has no name of its own
            if variable.ndim == 0 and variable.name not in ("iteration", "learning_rate"):
                variable.assign(self.optimizer.momentum_product(state.step))

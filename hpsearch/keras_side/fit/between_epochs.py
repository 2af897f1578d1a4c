"""Keras's own callback objects, run between the epochs of the compiled engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import keras
import numpy as np
from keras.callbacks import Callback, EarlyStopping, ModelCheckpoint

from hpsearch.description import Network
from hpsearch.description.layers import Weights
from hpsearch.engine import OptimizerState, Trained
from hpsearch.keras_side.fit.callbacks import SET_RATE, as_new
from hpsearch.keras_side.running import build_metrics

# The names of the optimizer's variables that the engine keeps in its two slots.
SLOTS: dict[str, tuple[str | None, str | None]] = {
    **dict.fromkeys(("adam", "soap", "nadam"), ("momentum", "velocity")),
    "sgd": ("momentum", None),
    "adamax": ("momentum", "norm"),
    "rmsprop": (None, "velocity"),
    "adagrad": (None, "accumulator"),
    "adadelta": ("accumulated_delta_var", "accumulated_grad"),
}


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
        self.saves = any(isinstance(each, ModelCheckpoint) for each in callbacks)
        self.restoring = [
            each
            for each in callbacks
            if isinstance(each, EarlyStopping) and each.restore_best_weights
        ]
        self.shown = in_user_units(model) if self.saves else model
        self.sets_rate = any(type(each) in SET_RATE for each in callbacks)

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
        if self.saves or self.restoring:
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
        kept = [each.best_epoch for each in self.restoring if each.best_weights is not None]
        kept_epoch = kept[-1] - self.first_epoch if kept else trained.kept_epoch
        return trained._replace(weights=self.model.get_weights(), kept_epoch=kept_epoch)

    def _set_slots(self, state: OptimizerState) -> None:
        """A checkpoint holds the optimizer's variables, so that training can go on from it."""
        optimizer, weights = self.model.optimizer, self.model.weights
        if not optimizer.built:
            optimizer.build(self.model.trainable_variables)
        ends = np.cumsum([np.prod(each.shape, dtype=int) for each in weights])
        for name, values in zip(SLOTS[self.optimizer.rule], state.slots, strict=True):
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

"""The callbacks that hpsearch adds to a fit on Keras."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isfinite, pi
from typing import Any

import keras
import tensorflow as tf
from keras.callbacks import Callback

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import EarlyStopping, Training
from hpsearch.errors import Diverged, InputError
from hpsearch.keras_side.running import build_metrics


class Watchdog(Callback):
    """Ends a fit that has diverged or has been cancelled."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        raise_if_cancelled()
        if not isfinite(logs.get("loss", 0)):
            raise self._diverged()

    def on_train_end(self, logs: Any = None) -> None:
        # The last update comes after the last loss, so the weights can be the only sign.
        if not all(
            keras.ops.all(keras.ops.isfinite(each)) for each in self.model.trainable_weights
        ):
            raise self._diverged()

    def _diverged(self) -> Diverged:
        return Diverged(
            f"Training diverged in epoch {self.epoch + 1}: the loss is not finite. "
            "Lower the learning rate, or scale the inputs and the target."
        )


class StopOnDataLoss(keras.callbacks.EarlyStopping):
    """Stops on the validation loss without the L1 and L2 penalties."""

    def __init__(self, stopping: EarlyStopping) -> None:
        super().__init__(
            mode="min",
            patience=stopping.patience,
            min_delta=stopping.min_delta,
            restore_best_weights=stopping.restore_best_weights,
        )

    def get_monitor_value(self, logs: Any) -> float | None:
        if "val_loss" not in logs:  # an epoch that validation_freq skips
            return None
        penalised = (each for each in self.model.trainable_weights if each.regularizer)
        return float(logs["val_loss"]) - sum(float(each.regularizer(each)) for each in penalised)


class CosineRate(Callback):
    """Keras's `CosineDecay` over this fit's batches, for an optimizer that has a plain rate."""

    def __init__(self, training: Training, batches_per_epoch: int) -> None:
        super().__init__()
        self.n_steps = training.epochs * batches_per_epoch
        self.n_rising = int(training.warmup * self.n_steps)
        self.step = tf.Variable(0, trainable=False, dtype=tf.float64)
        self.is_in_graph = False

    def on_train_begin(self, logs: Any = None) -> None:
        rate = self.model.optimizer.learning_rate
        if not isinstance(rate, keras.Variable):
            raise InputError(
                "lr_schedule='cosine' would replace the optimizer's own schedule. Keep one."
            )
        self.peak = float(rate)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if not self.is_in_graph:
            self._set_rate(self.model.steps_per_execution)

    def move_into_graph(self) -> Callable[[], None]:
        """Returns what a graph must do before each step, in place of this callback."""
        self.is_in_graph = True
        return partial(self._set_rate, 1)

    def _set_rate(self, n_steps: int) -> None:
        step = self.step.read_value()
        falling = (1 + tf.cos(pi * (step - self.n_rising) / (self.n_steps - self.n_rising))) / 2
        share = tf.where(step < self.n_rising, step / max(1, self.n_rising), falling)
        rate = self.model.optimizer.learning_rate
        value = tf.cast(self.peak * share, rate.dtype)
        rate.assign(value if self.is_in_graph else value.numpy())  # the backend may be another
        self.step.assign_add(n_steps)

    def on_train_end(self, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.peak


class ShowModel(Callback):
    """Gives the user's callbacks the model in the user's units, in place of the one in training."""

    def __init__(self, shown: keras.Model, callbacks: Sequence[Callback], batch_size: int) -> None:
        super().__init__()
        self.shown, self.callbacks = shown, callbacks
        self.batch_shape = batch_size, (*shown.output_shape, 1)[1]

    def on_train_begin(self, logs: Any = None) -> None:
        shown = self.shown
        shown.optimizer, shown.history = self.model.optimizer, self.model.history
        shown.stop_training = False
        build_metrics(shown, *self.batch_shape)
        for callback in self.callbacks:
            callback.set_model(shown)


class RelayStop(Callback):
    """Stops training when a callback before this one asks the shown model to stop."""

    def __init__(self, shown: keras.Model) -> None:
        super().__init__()
        self.shown = shown

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.stop_training |= bool(self.shown.stop_training)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.stop_training |= bool(self.shown.stop_training)

"""The parts of a `Training` that Keras lacks, as callbacks that hpsearch adds to a fit.

They leave the model itself stock, so that plain Keras loads it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import cos, isfinite, pi
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import Callback

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import EarlyStopping, Network, Training
from hpsearch.description.layers import Trainable
from hpsearch.engine import Snapshots
from hpsearch.errors import Diverged, InputError
from hpsearch.keras_side.running import build_metrics, has_plain_rate, layers_of_type

Factors = list[tuple[float, float]]  # of the learning rate and the weight decay, for each array


def own_callbacks(
    network: Network | None, training: Training, steps_per_epoch: int
) -> list[Callback]:
    callbacks: list[Callback] = [Watchdog()]
    if training.schedule == "cosine":
        callbacks.append(CosineRate(training, steps_per_epoch))
    if training.stopping is not None:
        callbacks.append(StopOnDataLoss(training.stopping))
    factors = [
        (node.layer.rate_factor, node.layer.decay_factor)
        if isinstance(node.layer, Trainable)
        else (1, 1)
        for node in (network.nodes if network else ())
        for _ in node.weight_shapes
    ]
    if set(factors) - {(1, 1)} or training.regularization_schedule != "constant":
        callbacks.append(AdjustSteps(factors, training, steps_per_epoch))
    if training.weight_averaging:
        callbacks.append(AverageWeights(training.averaged_steps(steps_per_epoch)))
    return callbacks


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
        if not has_plain_rate(self.model):
            raise InputError(
                "lr_schedule='cosine' would replace the optimizer's own schedule. Keep one."
            )
        self.peak = float(self.model.optimizer.learning_rate)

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


class AdjustSteps(Callback):
    """Applies each layer's factors to the optimizer's step, and schedules dropout and decay."""

    def __init__(self, factors: Factors, training: Training, steps_per_epoch: int) -> None:
        super().__init__()
        self.factors, self.schedule = factors, training.regularization_schedule
        self.step, self.n_steps = 0, training.epochs * steps_per_epoch
        self.strength = keras.Variable(1.0, trainable=False)

    def on_train_begin(self, logs: Any = None) -> None:
        weights = self.model.weights
        pairs = zip(weights, self.factors or [(1, 1)] * len(weights), strict=True)
        self.adjusted = [(variable, *factors) for variable, factors in pairs if variable.trainable]
        self.dropouts = layers_of_type(keras.layers.Dropout, self.model)
        for layer in self.dropouts:  # a layer's own rate would be traced as a constant
            layer.call = partial(self._drop, layer)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.schedule == "flat_cosine":
            self.strength.assign((1 + cos(pi * max(0, 2 * self.step / self.n_steps - 1))) / 2)
        elif self.schedule != "constant":
            raise NotImplementedError(f"There is no schedule {self.schedule!r} on Keras.")
        optimizer = self.model.optimizer
        self.decay = float(optimizer.learning_rate) * (optimizer.weight_decay or 0)
        self.before = [variable.numpy().astype(float) for variable, _, _ in self.adjusted]
        self.step += 1

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        decay = self.decay * float(self.strength)
        for (variable, rate_factor, decay_factor), before in zip(
            self.adjusted, self.before, strict=True
        ):
            step = variable.numpy() - before * (1 - self.decay)
            variable.assign(before * (1 - decay * decay_factor) + rate_factor * step)

    def on_train_end(self, logs: Any = None) -> None:
        for layer in self.dropouts:
            del layer.call

    def _drop(self, layer: keras.Layer, inputs: Any, training: bool = False) -> Any:
        if not (training and layer.rate):
            return inputs
        rate = self.strength * layer.rate
        draws = keras.random.uniform(keras.ops.shape(inputs), seed=layer.seed_generator)
        return keras.ops.where(draws < rate, 0.0, inputs / (1 - rate))


class AverageWeights(Callback):
    """Ends training with a moving average of the weights."""

    def __init__(self, averaged_steps: float) -> None:
        super().__init__()
        self.step, self.averaged_steps = 0, averaged_steps

    def on_train_begin(self, logs: Any = None) -> None:
        self.average: list[np.ndarray] = self.model.get_weights()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step += 1
        gain = 1 / min(self.step, self.averaged_steps)
        pairs = zip(self.average, self.model.get_weights(), strict=True)
        self.average = [average + gain * (now - average) for average, now in pairs]

    def on_train_end(self, logs: Any = None) -> None:
        self.model.set_weights(self.average)


class TakeSnapshots(Callback):
    """Keeps the weights that each `stop_at` would have given."""

    def __init__(
        self,
        training: Training,
        shares: Sequence[float],
        others: Sequence[Callback],
    ) -> None:
        super().__init__()
        self.epochs = {
            share: training.epochs_until(min(share, training.stop_at)) for share in shares
        }
        self.averager = next((each for each in others if isinstance(each, AverageWeights)), None)
        self.taken: Snapshots = {}
        self.epochs_done = 0

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epochs_done += 1
        if due := [share for share, epochs in self.epochs.items() if epochs == self.epochs_done]:
            weights = self.averager.average if self.averager else self.model.get_weights()
            self.taken |= dict.fromkeys(due, (weights, self.epochs_done))

    def on_train_end(self, logs: Any = None) -> None:
        last = self.model.get_weights(), self.epochs_done  # if a callback ended training early
        self.taken = {share: self.taken.get(share, last) for share in self.epochs}

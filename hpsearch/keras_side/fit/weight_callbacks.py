"""The parts of a `Training` that Keras's optimizers and layers lack, as callbacks around a step.

They leave the model itself stock, so that plain Keras loads it.
"""

from collections.abc import Sequence
from functools import partial
from math import cos, pi
from typing import Any

import keras
import numpy as np
from keras.callbacks import Callback

from hpsearch.description import Network, Training
from hpsearch.description.layers import Trainable
from hpsearch.engine import Snapshots
from hpsearch.keras_side.reading.wiring import layers_of_type

Factors = list[tuple[float, float]]  # of the learning rate and the weight decay, for each array


def weight_callbacks(
    network: Network | None, training: Training, steps_per_epoch: int
) -> list[Callback]:
    factors = [
        (node.layer.rate_factor, node.layer.decay_factor)
        if isinstance(node.layer, Trainable)
        else (1, 1)
        for node in (network.nodes if network else ())
        for _ in node.weight_shapes
    ]
    callbacks: list[Callback] = []
    if set(factors) - {(1, 1)} or training.regularization_schedule != "constant":
        callbacks.append(AdjustSteps(factors, training, steps_per_epoch))
    if training.weight_averaging:
        callbacks.append(AverageWeights(training.averaged_steps(steps_per_epoch)))
    return callbacks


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
        gain, pairs = (
            1 / min(self.step, self.averaged_steps),
            zip(self.average, self.model.get_weights(), strict=True),
        )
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

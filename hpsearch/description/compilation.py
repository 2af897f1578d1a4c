"""What Keras's `compile` adds to a network: an optimizer and a loss. Defaults are Keras's."""

from dataclasses import dataclass

import numpy as np

from hpsearch.description.schedules import RateSchedule

CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")  # Keras allows one at a time
# The settings that each update rule reads, beside `learning_rate`, `weight_decay` and CLIPPING.
UPDATE_RULES = {
    "sgd": ("momentum", "nesterov"),
    "adam": ("beta_1", "beta_2", "epsilon"),
    "soap": ("beta_1", "beta_2", "epsilon"),
    "nadam": ("beta_1", "beta_2", "epsilon"),
    "adamax": ("beta_1", "beta_2", "epsilon"),
    "rmsprop": ("rho", "epsilon"),
    "adagrad": ("initial_accumulator_value", "epsilon"),
    "adadelta": ("rho", "epsilon"),
}
LOSSES = ("binary_crossentropy", "categorical_crossentropy", "mse", "mae", "huber", "poisson")
# The activation that turns each cross-entropy's logits into probabilities.
LINKS = {"binary_crossentropy": "sigmoid", "categorical_crossentropy": "softmax"}


@dataclass(frozen=True)
class Optimizer:
    """An update rule and its settings. AdamW is `adam` with a weight decay, as in Keras."""

    rule: str = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7
    rho: float = 0.9  # Keras's Adadelta has 0.95
    momentum: float = 0.0
    nesterov: bool = False
    initial_accumulator_value: float = 0.1
    clipnorm: float = 0.0  # of each array's gradient; 0 is no limit
    clipvalue: float = 0.0
    global_clipnorm: float = 0.0
    schedule: RateSchedule | None = None  # in place of `learning_rate`

    def momentum_product(self, steps: int) -> float:
        """Nadam's product of the momenta of all steps so far."""
        return float(np.prod(self.beta_1 * (1 - 0.5 * 0.96 ** np.arange(1, steps + 1))))


@dataclass(frozen=True)
class Loss:
    """A cross-entropy takes the last layer's input if that is its sigmoid or softmax, and
    otherwise takes the network's output as logits."""

    name: str
    label_smoothing: float = 0.0
    delta: float = 1.0  # of huber

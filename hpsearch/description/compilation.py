"""What Keras's `compile` adds to a network: optimizer, loss and metrics. Defaults are Keras's."""

from dataclasses import dataclass

# The settings that each update rule reads, beside `learning_rate` and `weight_decay`.
UPDATE_RULES = {
    "sgd": ("momentum", "nesterov"),
    "adam": ("beta_1", "beta_2", "epsilon"),
    "nadam": ("beta_1", "beta_2", "epsilon"),
    "adamax": ("beta_1", "beta_2", "epsilon"),
    "rmsprop": ("rho", "epsilon"),
    "adagrad": ("initial_accumulator_value", "epsilon"),
    "adadelta": ("rho", "epsilon"),
}
LOSSES = ("binary_crossentropy", "categorical_crossentropy", "mse", "mae", "huber", "poisson")
METRICS = ("accuracy", "mae", "mse", "rmse")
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


@dataclass(frozen=True)
class Loss:
    """A cross-entropy takes the last layer's input if that is its sigmoid or softmax, and
    otherwise takes the network's output as logits."""

    name: str
    label_smoothing: float = 0.0
    delta: float = 1.0  # of huber


@dataclass(frozen=True)
class Metric:
    name: str  # one of METRICS
    key: str  # what Keras calls it in the history

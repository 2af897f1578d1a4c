"""A network as a flat list of layers, with what Keras's `compile` adds. Defaults are Keras's."""

from dataclasses import asdict, dataclass
from math import prod
from typing import Any

# Softmax is known too, but only as the last layer.
ACTIVATIONS = ("relu", "elu", "leaky_relu", "selu", "gelu", "silu", "tanh", "sigmoid", "linear")
INITIALIZERS = (
    "glorot_uniform",
    "glorot_normal",
    "he_uniform",
    "he_normal",
    "lecun_uniform",
    "lecun_normal",
    "normal",
    "uniform",
)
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
LOSSES = ("binary_crossentropy", "categorical_crossentropy", "mse", "mae", "huber")
METRICS = ("accuracy", "mae", "mse", "rmse")


@dataclass(frozen=True)
class Dense:
    units: int
    initializer: str = "glorot_uniform"
    l1: float = 0.0
    l2: float = 0.0
    use_bias: bool = True


@dataclass(frozen=True)
class Activation:
    name: str
    slope: float = 0.2  # of leaky_relu


@dataclass(frozen=True)
class BatchNorm:
    momentum: float = 0.99
    epsilon: float = 1e-3


@dataclass(frozen=True)
class Dropout:
    rate: float


Layer = Dense | Activation | BatchNorm | Dropout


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


@dataclass(frozen=True)
class Network:
    n_inputs: int
    layers: tuple[Layer, ...]
    optimizer: Optimizer
    loss: Loss
    metrics: tuple[Metric, ...] = ()

    @property
    def widths(self) -> list[int]:
        """The width of the input, then of each layer's output."""
        widths = [self.n_inputs]
        for layer in self.layers:
            widths.append(layer.units if isinstance(layer, Dense) else widths[-1])
        return widths

    @property
    def weight_shapes(self) -> list[list[tuple[int, ...]]]:
        """For each layer, the shapes of its arrays, in the order of Keras's `get_weights()`."""
        return [_shapes(*pair) for pair in zip(self.layers, self.widths, strict=False)]

    @property
    def n_weights(self) -> int:
        return sum(prod(shape) for shapes in self.weight_shapes for shape in shapes)

    def to_plain(self) -> dict[str, Any]:
        layers = [{"kind": type(layer).__name__, **asdict(layer)} for layer in self.layers]
        return {**asdict(self), "layers": layers}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Network":
        return cls(
            plain["n_inputs"],
            tuple(_layer_from_plain(**layer) for layer in plain["layers"]),
            Optimizer(**plain["optimizer"]),
            Loss(**plain["loss"]),
            tuple(Metric(**metric) for metric in plain["metrics"]),
        )


def _shapes(layer: Layer, n_inputs: int) -> list[tuple[int, ...]]:
    match layer:
        case Dense(units=units, use_bias=True):
            return [(n_inputs, units), (units,)]
        case Dense(units=units):
            return [(n_inputs, units)]
        case BatchNorm():
            return [(n_inputs,)] * 4  # gamma, beta, moving mean, moving variance
    return []


def _layer_from_plain(kind: str, **fields: Any) -> Layer:
    kinds = {"Dense": Dense, "Activation": Activation, "BatchNorm": BatchNorm, "Dropout": Dropout}
    layer: Layer = kinds[kind](**fields)
    return layer

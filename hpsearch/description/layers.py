"""Layers. Each states its width, its weights and its forward pass in NumPy, as Keras does them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from hpsearch.description.activations import FUNCTIONS
from hpsearch.description.initializers import draw_kernel
from hpsearch.description.metrics import KERAS_EPSILON

Shape = tuple[int, ...]
Weights = Sequence[np.ndarray]

LAYERS: dict[str, type["Layer"]] = {}  # every kind of layer, by the name that it is stored under


class Layer(ABC):
    """A layer without its weights. By default it has none, and keeps the width of its input."""

    # A fixed layer learns nothing and reads only the data, so the engine computes it once per fit.
    is_fixed: ClassVar[bool] = False
    # An embedding passes no gradient back, so it must read the data or a fixed layer.
    is_embedding: ClassVar[bool] = False
    n_sources: ClassVar[int] = 1

    def __init_subclass__(cls, abstract: bool = False) -> None:
        if not abstract:
            LAYERS[cls.__name__] = cls

    def width(self, *input_widths: int) -> int:
        return input_widths[0]

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        """In the order of Keras's `get_weights()`."""
        return []

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [np.zeros(shape) for shape in self.weight_shapes(n_inputs)]

    @abstractmethod
    def __call__(self, weights: Weights, x: np.ndarray, /) -> np.ndarray:
        """The outputs at prediction time, with one row per row of the input."""

    def bound(self, weights: Weights) -> Callable[..., np.ndarray]:
        """The forward pass with these weights. A layer may do here what does not depend on rows."""
        return partial(self, weights)


@dataclass(frozen=True)
class Trainable(Layer, abstract=True):
    """A layer with weights. Its factors multiply the optimizer's learning rate and weight decay."""

    _: KW_ONLY
    rate_factor: float = 1.0
    decay_factor: float = 1.0

    def trained_shapes(self, n_inputs: int) -> list[Shape]:
        """Those of its first arrays, which the optimizer moves."""
        return self.weight_shapes(n_inputs)


class Merge(Layer, abstract=True):
    """A layer that joins two others."""

    n_sources = 2

    @abstractmethod
    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Dense(Trainable):
    units: int
    initializer: str = "glorot_uniform"
    l1: float = 0.0
    l2: float = 0.0
    use_bias: bool = True
    bias_l1: float = 0.0
    bias_l2: float = 0.0
    max_norm: float = 0.0  # of each unit's incoming weights; 0 is no limit
    bias_max_norm: float = 0.0

    def width(self, *input_widths: int) -> int:
        return self.units

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        kernel = (n_inputs, self.units)
        return [kernel, (self.units,)] if self.use_bias else [kernel]

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        kernel = draw_kernel(self.initializer, n_inputs, self.units, rng)
        return [kernel, np.zeros(self.units)] if self.use_bias else [kernel]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        product = x @ weights[0]
        return np.add(product, weights[1], out=product) if self.use_bias else product


@dataclass(frozen=True)
class Activation(Layer):
    name: str
    slope: float = 0.2  # of leaky_relu

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return FUNCTIONS[self.name](x, self.slope)


@dataclass(frozen=True)
class BatchNorm(Trainable):
    momentum: float = 0.99
    epsilon: float = 1e-3

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [(n_inputs,)] * 4  # gamma, beta, moving mean, moving variance

    def trained_shapes(self, n_inputs: int) -> list[Shape]:
        return self.weight_shapes(n_inputs)[:2]

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [np.full(n_inputs, value) for value in (1, 0, 0, 1)]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        gamma, beta, mean, variance = weights
        return (x - mean) * (gamma / np.sqrt(variance + self.epsilon)) + beta


@dataclass(frozen=True)
class LayerNorm(Trainable):
    epsilon: float = 1e-3

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [(n_inputs,)] * 2  # gamma, beta

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [np.ones(n_inputs), np.zeros(n_inputs)]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        mean, variance = x.mean(axis=1, keepdims=True), x.var(axis=1, keepdims=True)
        return (x - mean) / np.sqrt(variance + self.epsilon) * weights[0] + weights[1]


@dataclass(frozen=True)
class Normalization(Layer):
    """Standardizes by constants: one pair for each column, or one for all.

    An adapted layer also lists them, and a count, as weights. As in Keras, it does not read those.
    """

    is_fixed = True
    mean: tuple[float, ...] | float
    variance: tuple[float, ...] | float
    is_adapted: bool = False

    @property
    def deviation(self) -> np.ndarray:
        return np.maximum(np.sqrt(self.variance), KERAS_EPSILON)

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [np.shape(self.mean), np.shape(self.variance), ()] if self.is_adapted else []

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [np.array(each) for each in (self.mean, self.variance, 0) if self.is_adapted]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return (x - np.array(self.mean)) / self.deviation


@dataclass(frozen=True)
class Dropout(Layer):
    rate: float

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x


@dataclass(frozen=True)
class Scale(Trainable):
    """A learned factor for each input. Under weight decay, a useless input fades out."""

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [(n_inputs,)]

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [np.ones(n_inputs)]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x * weights[0]


@dataclass(frozen=True)
class Add(Merge):
    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] + inputs[1]


@dataclass(frozen=True)
class Concatenate(Merge):
    def width(self, *input_widths: int) -> int:
        return sum(input_widths)

    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(inputs, axis=1)


@dataclass(frozen=True)
class Mix(Merge, Trainable):
    """The first input, moved a learned share of the way to the second, unit by unit.

    Between an activation and that activation's input, it is a parametric activation: with ReLU, it
    is Keras's `PReLU`.
    """

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [(n_inputs,)]

    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
        first, second = inputs
        return first + weights[0] * (second - first)

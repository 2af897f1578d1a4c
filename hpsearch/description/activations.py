"""The activation functions, in NumPy."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, ndtr, softmax

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805

# Each takes the values, and the slope that only leaky ReLU reads.
FUNCTIONS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "relu": lambda x, _: np.maximum(x, 0),
    "elu": lambda x, _: _elu(x, 1),
    "leaky_relu": lambda x, slope: np.maximum(x, 0) + slope * np.minimum(x, 0),
    "selu": lambda x, _: SELU_SCALE * _elu(x, SELU_ALPHA),
    "gelu": lambda x, _: x * ndtr(x),
    "silu": lambda x, _: x * expit(x),
    "tanh": lambda x, _: np.tanh(x),
    "sigmoid": lambda x, _: expit(x),
    "softplus": lambda x, _: np.logaddexp(x, 0),
    "softsign": lambda x, _: x / (1 + abs(x)),
    "hard_sigmoid": lambda x, _: np.clip(x / 6 + 0.5, 0, 1),
    "mish": lambda x, _: x * np.tanh(np.logaddexp(x, 0)),
    "exponential": lambda x, _: np.exp(x),
    "linear": lambda x, _: x,
    "softmax": lambda x, _: softmax(x, axis=1),
}
ACTIVATIONS = tuple(name for name in FUNCTIONS if name != "softmax")  # those of a hidden layer


def _elu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))

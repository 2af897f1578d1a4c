"""Predictions from trained weights, in NumPy, so that a saved model needs no compiler."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.special import expit, ndtr, softmax

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import Activation, BatchNorm, Dense, Layer
from hpsearch.engine.program import SELU_ALPHA, SELU_SCALE

ROWS_AT_ONCE = 1024

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "selu": lambda x: SELU_SCALE * (np.maximum(x, 0) + SELU_ALPHA * np.expm1(np.minimum(x, 0))),
    "gelu": lambda x: x * ndtr(x),
    "silu": lambda x: x * expit(x),
    "tanh": np.tanh,
    "sigmoid": expit,
    "softmax": lambda x: softmax(x, axis=1),
}


def predict(layers: Sequence[Layer], weights: Sequence[np.ndarray], X: np.ndarray) -> np.ndarray:
    """The network's output. Float64 keeps a row's answer the same whatever rows come with it."""
    weights = [np.asarray(array, np.float64) for array in weights]
    outputs = []
    for start in range(0, max(len(X), 1), ROWS_AT_ONCE):
        raise_if_cancelled()
        values = np.asarray(X[start : start + ROWS_AT_ONCE], np.float64)
        remaining = iter(weights)
        for layer in layers:
            values = _apply(layer, remaining, values)
        outputs.append(values)
    return np.concatenate(outputs)


def _apply(layer: Layer, weights: Iterator[np.ndarray], x: np.ndarray) -> np.ndarray:
    match layer:
        case Dense():
            product = x @ next(weights)
            return np.add(product, next(weights), out=product) if layer.use_bias else product
        case Activation(name="leaky_relu"):
            return np.maximum(x, 0) + layer.slope * np.minimum(x, 0)
        case Activation():
            return _ACTIVATIONS[layer.name](x)
        case BatchNorm():
            gamma, beta, mean, variance = (next(weights) for _ in range(4))
            return (x - mean) * (gamma / np.sqrt(variance + layer.epsilon)) + beta
    return x

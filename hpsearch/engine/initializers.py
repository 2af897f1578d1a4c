"""Starting weights, drawn from the same distributions as Keras's."""

import numpy as np

from hpsearch.description import BatchNorm, Dense, Network

# The standard deviation of a unit normal that is cut at two sigma.
_CUT_NORMAL_SPREAD = 0.87962566103423978


def initial_weights(network: Network, seed: int) -> list[np.ndarray]:
    """Arrays in the order of Keras's `get_weights()`."""
    rng = np.random.default_rng(seed)
    weights = []
    for layer, n_inputs in zip(network.layers, network.widths, strict=False):
        if isinstance(layer, Dense):
            weights.append(_kernel(layer.initializer, n_inputs, layer.units, rng))
            if layer.use_bias:
                weights.append(np.zeros(layer.units))
        elif isinstance(layer, BatchNorm):
            weights += [np.full(n_inputs, value) for value in (1, 0, 0, 1)]
    return [array.astype(np.float32) for array in weights]


def _kernel(initializer: str, fan_in: int, fan_out: int, rng: np.random.Generator) -> np.ndarray:
    shape = (fan_in, fan_out)
    if initializer == "normal":
        return rng.normal(0, 0.05, shape)
    if initializer == "uniform":
        return rng.uniform(-0.05, 0.05, shape)
    family, distribution = initializer.split("_")
    variance = {"glorot": 2 / (fan_in + fan_out), "he": 2 / fan_in, "lecun": 1 / fan_in}[family]
    if distribution == "uniform":
        return rng.uniform(-1, 1, shape) * np.sqrt(3 * variance)
    return _cut_normal(fan_in * fan_out, rng).reshape(shape) * np.sqrt(variance)


def _cut_normal(size: int, rng: np.random.Generator) -> np.ndarray:
    draws = rng.standard_normal(size)
    outside = np.flatnonzero(np.abs(draws) > 2)
    while outside.size:
        draws[outside] = rng.standard_normal(outside.size)
        outside = outside[np.abs(draws[outside]) > 2]
    return draws / _CUT_NORMAL_SPREAD

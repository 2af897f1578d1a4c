"""A Dense layer's starting kernel, drawn from the same distributions as Keras's."""

import numpy as np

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

# The standard deviation of a unit normal that is truncated at two sigma.
_TRUNCATED_NORMAL_STD = 0.87962566103423978


def draw_kernel(
    initializer: str, fan_in: int, fan_out: int, rng: np.random.Generator
) -> np.ndarray:
    shape = (fan_in, fan_out)
    if initializer == "normal":
        return rng.normal(0, 0.05, shape)
    if initializer == "uniform":
        return rng.uniform(-0.05, 0.05, shape)
    family, distribution = initializer.split("_")
    variance = {"glorot": 2 / (fan_in + fan_out), "he": 2 / fan_in, "lecun": 1 / fan_in}[family]
    if distribution == "uniform":
        return rng.uniform(-1, 1, shape) * np.sqrt(3 * variance)
    return _truncated_normal(fan_in * fan_out, rng).reshape(shape) * np.sqrt(variance)


def _truncated_normal(size: int, rng: np.random.Generator) -> np.ndarray:
    draws = rng.standard_normal(size)
    outside = np.flatnonzero(np.abs(draws) > 2)
    while outside.size:
        draws[outside] = rng.standard_normal(outside.size)
        outside = outside[np.abs(draws[outside]) > 2]
    return draws / _TRUNCATED_NORMAL_STD

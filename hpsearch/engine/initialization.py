"""A network's starting weights: drawn at random, and optionally fitted to the data's scale."""

import numpy as np

from hpsearch.description import Dense, Network
from hpsearch.description.layers import Weights
from hpsearch.engine.workspace import Rows

SAMPLE_ROWS = 512
ROWS_PER_BIAS = 5
OUTPUT_STD = 0.1
MIN_SHARE = 1e-4  # of a class that the rows lack


def initial_weights(network: Network, seed: int) -> list[np.ndarray]:
    """Arrays in the order of Keras's `get_weights()`."""
    rng = np.random.default_rng(seed)
    return [
        array.astype(np.float32)
        for node in network.nodes
        for array in node.layer.initial_weights(node.n_inputs, rng)
    ]


def standardized_weights(
    network: Network, weights: Weights, rows: Rows, seed: int
) -> list[np.ndarray]:
    """Data-dependent initialization, as in RealMLP (Holzmüller et al., 2024).

    Each hidden unit's input gets a standard deviation of 1, and is zero at a mixture of a few rows,
    so that its activation bends inside the data. The output starts near the best constant.
    """
    rng = np.random.default_rng(seed)
    values = [np.asarray(rows.X[rng.permutation(len(rows.X))[:SAMPLE_ROWS]], np.float32)]
    result, output_layer = [], max(n.number for n in network.nodes if isinstance(n.layer, Dense))
    for node, arrays in network.with_weights(weights):
        inputs = [values[source] for source in node.sources]
        if isinstance(node.layer, Dense) and node.layer.use_bias:
            sums = inputs[0] @ arrays[0]
            std = np.where(np.ptp(sums, axis=0) > 1e-6, sums.std(axis=0), 1)
            if node.number == output_layer:
                gain = OUTPUT_STD / std
                bias = _best_constant(network, rows) - gain * sums.mean(axis=0)
            else:
                gain = 1 / std
                bias = -gain * _mixtures(sums, rng)
            arrays = [(arrays[0] * gain).astype(np.float32), bias.astype(np.float32)]
        result += arrays
        values.append(node.layer(arrays, *inputs).astype(np.float32, copy=False))
    return result


def _mixtures(sums: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each unit, a random weighted mean of its values in a few rows."""
    n_rows, n_units = sums.shape
    drawn = sums[rng.integers(n_rows, size=(ROWS_PER_BIAS, n_units)), np.arange(n_units)]
    return (drawn * rng.dirichlet(np.ones(ROWS_PER_BIAS), n_units).T).sum(axis=0)


def _best_constant(network: Network, rows: Rows) -> np.ndarray:
    mean = np.average(rows.y, axis=0, weights=rows.weight)
    share = mean.clip(MIN_SHARE, 1 - MIN_SHARE)
    if network.loss.name == "binary_crossentropy":
        return np.log(share / (1 - share))
    if network.loss.name == "categorical_crossentropy":
        return np.log(share) - np.log(share).mean()
    return np.log(mean.clip(MIN_SHARE)) if network.loss.name == "poisson" else mean

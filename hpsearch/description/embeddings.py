"""Layers that give each column of a table a few learned values, and those that prepare for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpsearch.description.layers import Layer, Shape, Trainable, Weights

COMBINATION_LIMIT = 2.5
INITIAL_RISE = 0.5  # the spread of a piecewise-linear embedding's starting weights
NUMBER_EMBEDDING_SIZE = 3  # a constant, so that the engine can keep the values in registers


@dataclass(frozen=True)
class Select(Layer):
    """Some of the input's columns."""

    is_fixed = True
    columns: tuple[int, ...]

    def width(self, *input_widths: int) -> int:
        return len(self.columns)

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x.take(self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Combinations(Layer):
    """The input, followed by fixed weighted sums of some of its columns, each clipped smoothly."""

    is_fixed = True
    columns: tuple[int, ...]
    kernel: np.ndarray  # a row for each of those columns
    bias: np.ndarray

    def width(self, *input_widths: int) -> int:
        return input_widths[0] + len(self.bias)

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        sums = x.take(self.columns, axis=1) @ self.kernel.astype(np.float64) + self.bias
        return np.concatenate([x, COMBINATION_LIMIT * np.tanh(sums / COMBINATION_LIMIT)], axis=1)


@dataclass(frozen=True, eq=False)
class Bins(Layer):
    """Each value's position among its column's bins: 2.5 is half-way through the third."""

    is_fixed = True
    edges: tuple[np.ndarray, ...]  # for each column, rising

    @cached_property
    def _knots(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(edges, np.arange(len(edges), dtype=np.float64)) for edges in self.edges]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        by_column = zip(x.T, self._knots, strict=True)
        return np.array([np.interp(values, *knots) for values, knots in by_column]).T


@dataclass(frozen=True)
class TableEmbedding(Trainable, abstract=True):
    """An embedding whose weights are one table, in which each column owns `counts[column]` rows."""

    is_embedding = True
    counts: tuple[int, ...]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each column's first row in the table."""
        return np.cumsum([0, *self.counts[:-1]])


@dataclass(frozen=True)
class PiecewiseLinear(TableEmbedding):
    """Learned functions of each number that are linear within its `Bins` (Gorishniy et al., 2022).

    A weight is a function's rise over one bin, times the root of the number of bins. Each function
    is zero at the start of the middle bin. A running sum makes a row's cost the same for any number
    of bins.
    """

    def width(self, *input_widths: int) -> int:
        return NUMBER_EMBEDDING_SIZE * len(self.counts)

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [(sum(self.counts), NUMBER_EMBEDDING_SIZE)]

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [rng.normal(0, INITIAL_RISE, shape) for shape in self.weight_shapes(n_inputs)]

    def __call__(self, weights: Weights, positions: np.ndarray) -> np.ndarray:
        return self.bound(weights)(positions)

    def bound(self, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
        counts = np.array(self.counts)
        rises = weights[0] / np.repeat(np.sqrt(counts), counts)[:, None]
        levels = rises.cumsum(axis=0) - rises
        levels -= np.repeat(levels[self.starts + counts // 2], counts, axis=0)
        last_bins, width = counts - 1, self.width()

        def embed(positions: np.ndarray) -> np.ndarray:
            bins = np.minimum(positions.astype(np.intp), last_bins)
            rows = bins + self.starts
            values = rises.take(rows, axis=0)
            values *= (positions - bins)[..., None]
            values += levels.take(rows, axis=0)
            return values.reshape(len(positions), width)

        return embed


@dataclass(frozen=True)
class Cosine(Trainable):
    """Learned sums of cosine waves of each number, as in RealMLP (Holzmüller et al., 2024)."""

    is_embedding = True
    n_waves: int = 16
    frequency_scale: float = 0.2  # the standard deviation of the starting frequencies

    def width(self, *input_widths: int) -> int:
        return NUMBER_EMBEDDING_SIZE * input_widths[0]

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        waves = (n_inputs, self.n_waves)
        return [waves, waves, (*waves, NUMBER_EMBEDDING_SIZE)]  # frequency, phase, amplitude

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        frequency, phase, amplitude = self.weight_shapes(n_inputs)
        return [
            rng.normal(0, self.frequency_scale, frequency),
            rng.uniform(-0.5, 0.5, phase),  # in turns
            rng.uniform(-1, 1, amplitude) / np.sqrt(self.n_waves),
        ]

    def __call__(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        frequency, phase, amplitude = weights
        angles = (2 * np.pi * frequency)[..., None] * x.T[:, None] + (2 * np.pi * phase)[..., None]
        waves = np.cos(angles, dtype=np.float32)  # NumPy vectorises it in float32 only
        values = amplitude.transpose(0, 2, 1) @ waves.astype(amplitude.dtype, copy=False)
        return values.reshape(self.width(x.shape[1]), len(x)).T


@dataclass(frozen=True)
class Lookup(TableEmbedding):
    """Learned values for each label of a category, whose column holds the labels' numbers."""

    size: int

    def width(self, *input_widths: int) -> int:
        return self.size * len(self.counts)

    def weight_shapes(self, n_inputs: int) -> list[Shape]:
        return [(sum(self.counts), self.size)]

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[np.ndarray]:
        return [rng.uniform(-0.05, 0.05, shape) for shape in self.weight_shapes(n_inputs)]

    def __call__(self, weights: Weights, labels: np.ndarray) -> np.ndarray:
        rows = labels.clip(0, np.array(self.counts) - 1).astype(np.intp) + self.starts
        return weights[0].take(rows, axis=0).reshape(len(labels), self.width())


def bin_edges(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Quantiles in which a repeated value counts as the root of its rows.

    Plain ones would spend nearly all bins on the zero of a column that is mostly zero.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    mass = np.sqrt(counts).cumsum()
    return distinct[np.unique(mass.searchsorted(np.linspace(0, mass[-1], n_bins + 1)))]

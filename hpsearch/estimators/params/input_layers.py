"""The layers between `DNN`'s inputs and its first Dense layer."""

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import ndtri

from hpsearch.description import (
    INPUT,
    Bins,
    Combinations,
    Concatenate,
    Cosine,
    Dropout,
    Graph,
    Lookup,
    Network,
    PiecewiseLinear,
    Scale,
    Select,
)
from hpsearch.description.embeddings import bin_edges
from hpsearch.estimators.params.dnn_params import EMBEDDINGS, DNNParams

PIECEWISE_LINEAR_RATE = 8.0
SCALE_DECAY_PER_RATE = 0.4
EDGE_SAMPLE_ROWS = 20_000
# Combinations are rounded to this, or a bin edge could separate values that differ by rounding.
COMBINATION_EDGE_STEP = 2.0**-7
COMBINATION_SAMPLE_ROWS, MAX_COMBINED_COLUMNS = 4_000, 500
MIN_CORRELATION = 0.3
MIN_SPREAD = 5e-4  # of the columns' own. Below it, a combination is mostly rounding error.


class InputStatistics(NamedTuple):
    """What the input layers take from the training rows."""

    edges: dict[int, np.ndarray]  # of the bins of each column that is embedded as a number
    combinations: Combinations | None = None  # their columns are numbered after the inputs


def add_input_layers(graph: Graph, dnn: DNNParams, statistics: InputStatistics | None) -> int:
    """Add them to an empty graph, and return the node that has their output.

    Each column keeps its own value beside its embedding, unless it holds a category's labels.
    Without `statistics`, all numbers are embedded, and are taken to be standard normal.
    """
    categories, kinds = dnn.categories or {}, EMBEDDINGS[dnn.embedding]
    edges, combinations = statistics or _of_standard_normals(dnn)
    columns = graph.add(combinations, INPUT) if combinations else INPUT
    numbers = tuple(at for at in range(graph.widths[columns]) if at not in categories)

    branches = []
    if numbers:
        branches.append(graph.add(Select(numbers), columns) if categories else columns)
    if kinds and edges:
        embedded = graph.add(Select(tuple(edges)), columns)
        if PiecewiseLinear in kinds:
            counts = tuple(len(each) - 1 for each in edges.values())
            graph.add(Bins(tuple(edges.values())), embedded)
            branches.append(graph.add(PiecewiseLinear(counts, rate_factor=PIECEWISE_LINEAR_RATE)))
        if Cosine in kinds:
            waves = Cosine(frequency_scale=dnn.frequency_scale, decay_factor=0.0)
            branches.append(graph.add(waves, embedded))
    if categories:
        graph.add(Select(tuple(categories)), INPUT)
        branches.append(graph.add(Lookup(tuple(categories.values()), dnn.category_size)))
    node = graph.merge(Concatenate(), *branches)
    if rate := dnn.input_scale_rate:
        node = graph.add(Scale(rate_factor=rate, decay_factor=SCALE_DECAY_PER_RATE * rate), node)
    if dnn.input_dropout_rate:
        node = graph.add(Dropout(dnn.input_dropout_rate), node)
    return node


def _of_standard_normals(dnn: DNNParams) -> InputStatistics:
    levels = (np.arange(dnn.embedding_bins + 1) + 0.5) / (dnn.embedding_bins + 1)
    numbers = (at for at in range(dnn.input_dim) if at not in (dnn.categories or ()))
    return InputStatistics(dict.fromkeys(numbers, ndtri(levels)))


def statistics_in(X: np.ndarray, dnn: DNNParams) -> InputStatistics:
    """The statistics of the columns that have more than two values, and hold no labels."""
    X = _sampled_rows(X, EDGE_SAMPLE_ROWS)
    edges = _edges_in(X, dnn.embedding_bins, skipped=dnn.categories or ())
    combinations = combinations_in(X, list(edges), dnn.differences, dnn.principal_components)
    if combinations:
        steps = np.rint(combinations([], X)[:, X.shape[1] :] / COMBINATION_EDGE_STEP)
        of_combinations = _edges_in(steps * COMBINATION_EDGE_STEP, dnn.embedding_bins)
        edges |= {X.shape[1] + at: each for at, each in of_combinations.items()}
    return InputStatistics(edges, combinations)


def _edges_in(X: np.ndarray, n_bins: int, skipped: Container[int] = ()) -> dict[int, np.ndarray]:
    # In float32, so that no two edges are one number to Keras.
    ordered = np.sort(np.array(X.T, np.float32, order="C"), axis=1)
    n_steps = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    return {
        column: bin_edges(ordered[column], n_bins).astype(float)
        for column in np.flatnonzero(n_steps > 1).tolist()
        if column not in skipped
    }


def statistics_of(network: Network) -> InputStatistics:
    """The statistics that a fitted `DNN` holds in its layers, for a warm start."""
    first = network.layers[0]
    return InputStatistics(_edges_of(network), first if isinstance(first, Combinations) else None)


def _edges_of(network: Network) -> dict[int, np.ndarray]:
    for node in network.nodes:
        if isinstance(node.layer, Bins | Cosine):
            select = network.layers[node.sources[0] - 1]
            assert isinstance(select, Select)
            if isinstance(node.layer, Bins):
                return dict(zip(select.columns, node.layer.edges, strict=True))
            return dict.fromkeys(select.columns, np.arange(2.0))
    return {}


def _sampled_rows(X: np.ndarray, limit: int) -> np.ndarray:
    return X[np.random.default_rng(0).integers(len(X), size=limit)] if len(X) > limit else X


def combinations_in(
    X: np.ndarray, columns: list[int], n_differences: int, n_components: int
) -> Combinations | None:
    """Differences and principal components of these columns, scaled by their quartiles.

    Gradient descent is slow to find the small difference between two correlated columns, such as
    a trip's start and end. As an input of its own, it has full size and an embedding.
    """
    columns = columns[:MAX_COMBINED_COLUMNS]
    if len(columns) < 2 or not (n_differences or n_components):
        return None
    values = _sampled_rows(X, COMBINATION_SAMPLE_ROWS)[:, columns].astype(np.float64)
    covariance = np.cov(values.T)
    directions = [*_differences(covariance, n_differences), *_components(covariance, n_components)]
    if not directions:
        return None
    kernel = np.column_stack(directions)
    combined = values @ kernel
    lower, median, upper = np.quantile(combined, [0.25, 0.5, 0.75], axis=0)
    least = MIN_SPREAD * np.sqrt(covariance.diagonal() @ kernel**2)
    spread = np.where(upper - lower > least, upper - lower, combined.std(axis=0))
    if not (kept := spread > least).any():
        return None
    kernel, bias = kernel[:, kept] / spread[kept], -median[kept] / spread[kept]
    return Combinations(tuple(columns), kernel.astype(np.float32), bias.astype(np.float32))


def _differences(covariance: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The closest pairs of a spanning tree, so that no difference is a sum of others."""
    deviation = np.sqrt(covariance.diagonal()).clip(np.finfo(np.float32).tiny)
    correlation = covariance / np.outer(deviation, deviation)
    pairs = zip(*minimum_spanning_tree(2 - abs(correlation)).nonzero(), strict=True)
    for first, second in sorted(pairs, key=lambda pair: -abs(correlation[pair]))[:count]:
        if abs(correlation[first, second]) >= MIN_CORRELATION:
            direction = np.zeros(len(covariance))
            direction[[first, second]] = 1, -np.sign(correlation[first, second])
            yield direction


def _components(covariance: np.ndarray, count: int) -> np.ndarray:
    """The principal components, from the largest on."""
    return np.linalg.eigh(covariance)[1].T[::-1][:count] if count else covariance[:0]

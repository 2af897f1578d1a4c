"""The layers between `DNN`'s inputs and its first Dense layer."""

from collections.abc import Container
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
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
from hpsearch.estimators.params.combinations import combinations_in, sampled_rows

if TYPE_CHECKING:
    from hpsearch.estimators.params.dnn import DNNParams

# The embeddings of numbers that each value of `embedding` stands for.
EMBEDDINGS: dict[str | None, tuple[type, ...]] = {
    None: (),
    "piecewise_linear": (PiecewiseLinear,),
    "cosine": (Cosine,),
    "both": (PiecewiseLinear, Cosine),
}
PIECEWISE_LINEAR_RATE = 8.0
SCALE_DECAY_PER_RATE = 0.4
EDGE_SAMPLE_ROWS = 20_000
# Equal differences can vary in their last bits. A bin between two of them would learn from that.
COMBINATION_EDGE_STEP = 2.0**-7


class InputStatistics(NamedTuple):
    """What the input layers take from the training rows."""

    edges: dict[int, np.ndarray]  # of the bins of each column that is embedded as a number
    combinations: Combinations | None = None  # their columns are numbered after the inputs


def add_input_layers(graph: Graph, dnn: "DNNParams", statistics: InputStatistics | None) -> int:
    """Add them to an empty graph, and return the node that has their output.

    Each column keeps its own value beside its embedding, unless it holds a category's labels.
    Without `statistics`, all numbers are embedded, and are taken to be standard normal.
    """
    categories, kinds = dnn.categories or {}, EMBEDDINGS[dnn.embedding]
    edges, combinations = statistics or _of_standard_normals(dnn)
    columns = graph.add(combinations, INPUT) if combinations else INPUT
    numbers = tuple(at for at in range(graph.widths[columns]) if at not in categories)

    parts = []
    if numbers:
        parts.append(graph.add(Select(numbers), columns) if categories else columns)
    if kinds and edges:
        embedded = graph.add(Select(tuple(edges)), columns)
        if PiecewiseLinear in kinds:
            counts = tuple(len(each) - 1 for each in edges.values())
            graph.add(Bins(tuple(edges.values())), embedded)
            parts.append(graph.add(PiecewiseLinear(counts, rate_factor=PIECEWISE_LINEAR_RATE)))
        if Cosine in kinds:
            waves = Cosine(frequency_scale=dnn.frequency_scale, decay_factor=0.0)
            parts.append(graph.add(waves, embedded))
    if categories:
        graph.add(Select(tuple(categories)), INPUT)
        parts.append(graph.add(Lookup(tuple(categories.values()), dnn.category_size)))
    node = graph.merge(Concatenate(), *parts)
    if rate := dnn.input_scale_rate:
        node = graph.add(Scale(rate_factor=rate, decay_factor=SCALE_DECAY_PER_RATE * rate), node)
    if dnn.input_dropout_rate:
        node = graph.add(Dropout(dnn.input_dropout_rate), node)
    return node


def _of_standard_normals(dnn: "DNNParams") -> InputStatistics:
    levels = (np.arange(dnn.embedding_bins + 1) + 0.5) / (dnn.embedding_bins + 1)
    numbers = (at for at in range(dnn.input_dim) if at not in (dnn.categories or ()))
    return InputStatistics(dict.fromkeys(numbers, ndtri(levels)))


def statistics_in(X: np.ndarray, dnn: "DNNParams") -> InputStatistics:
    """Of the columns that have more than two values, and hold no labels."""
    X = sampled_rows(X, EDGE_SAMPLE_ROWS)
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
    """Those that a fitted `DNN` was described with, as far as it uses them."""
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

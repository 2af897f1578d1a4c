"""The layers between `DNN`'s inputs and its first Dense layer: embeddings, a scale and dropout."""

from collections.abc import Container
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from hpsearch.description import (
    INPUT,
    Bins,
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

Edges = dict[int, np.ndarray]  # of the bins of each column that is embedded as a number


def add_input_layers(graph: Graph, dnn: "DNNParams", edges: Edges | None) -> int:
    """Add them to an empty graph, and return the node that has their output.

    Each column keeps its own value beside its embedding, unless it holds a category's labels.
    Without `edges`, all numbers are embedded, and are taken to be standard normal.
    """
    categories, kinds = dnn.categories or {}, EMBEDDINGS[dnn.embedding]
    numbers = tuple(column for column in range(dnn.input_dim) if column not in categories)
    if kinds and edges is None:
        levels = (np.arange(dnn.embedding_bins + 1) + 0.5) / (dnn.embedding_bins + 1)
        edges = dict.fromkeys(numbers, ndtri(levels))

    parts = []
    if numbers:
        parts.append(graph.add(Select(numbers), INPUT) if categories else INPUT)
    if kinds and edges:
        embedded = graph.add(Select(tuple(edges)), INPUT)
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


def edges_in(X: np.ndarray, n_bins: int, categories: Container[int]) -> Edges:
    """The quantiles of each column that has more than two values, and holds no labels."""
    if len(X) > EDGE_SAMPLE_ROWS:
        X = X[np.random.default_rng(0).integers(len(X), size=EDGE_SAMPLE_ROWS)]
    # In float32, so that no two edges are one number to Keras.
    ordered = np.sort(np.array(X.T, np.float32, order="C"), axis=1)
    n_steps = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    return {
        column: bin_edges(ordered[column], n_bins).astype(float)
        for column in np.flatnonzero(n_steps > 1).tolist()
        if column not in categories
    }


def edges_of(network: Network) -> Edges:
    """Those that a fitted `DNN` was described with, as far as it uses them."""
    for node in network.nodes:
        if isinstance(node.layer, Bins | Cosine):
            select = network.layers[node.sources[0] - 1]
            assert isinstance(select, Select)
            if isinstance(node.layer, Bins):
                return dict(zip(select.columns, node.layer.edges, strict=True))
            return dict.fromkeys(select.columns, np.arange(2.0))
    return {}

"""Every kind of layer against Keras: its NumPy pass, and 30 steps of training on the engine."""

import keras
import numpy as np
import pytest

from hpsearch import engine, keras_side
from hpsearch.description import (
    ACTIVATIONS,
    INPUT,
    LAYERS,
    Activation,
    Add,
    BatchNorm,
    Bins,
    Combinations,
    Concatenate,
    Cosine,
    Dense,
    Dropout,
    Graph,
    LayerNorm,
    Lookup,
    Loss,
    Mix,
    Network,
    Normalization,
    Optimizer,
    PiecewiseLinear,
    Scale,
    Select,
    Training,
)

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(57, 2)), RNG.integers(-1, 5, size=(57, 2))])
ROWS = engine.Rows(X, X[:, :1] * X[:, 1:2] + X[:, 2:3] % 2, RNG.uniform(0.5, 1.5, 57))
EDGES = np.array([-1.0, -0.2, 0.1, 0.5, 1.5]), np.array([0.0, 1.0])


def activations(graph):
    bounded = graph.add(Activation("tanh"))
    ends = [graph.add(Activation(name), graph.add(Dense(2), bounded)) for name in ACTIVATIONS]
    graph.merge(Concatenate(), *ends)


def branches(graph):
    first = graph.add(Dense(4, l2=0.01))
    squashed = graph.add(Activation("tanh"))
    mixed = graph.add(Mix(), squashed, first)
    normalized = graph.add(BatchNorm(0.9), graph.add(Dropout(0.0), mixed))
    summed = graph.merge(Add(), normalized, INPUT, first, first)
    graph.merge(Concatenate(), INPUT, summed, squashed)


def embeddings(graph):
    combined = graph.add(Combinations((0, 2), np.float32([[2], [-1]]), np.float32([0.5])))
    numbers = graph.add(Select((0, 4)), combined)
    linear = graph.add(PiecewiseLinear((4, 1), rate_factor=3), graph.add(Bins(EDGES), numbers))
    waves = graph.add(Cosine(5, 1.0, decay_factor=0), numbers)
    labels = graph.add(Lookup((3, 5), size=2), graph.add(Select((2, 3)), INPUT))
    graph.merge(Concatenate(), numbers, linear, waves, labels)
    graph.add(Scale(rate_factor=4, decay_factor=6))


def normalized(graph):
    graph.add(Normalization((0.0, 1.0, 2.0, 2.0), (1.0, 0.5, 4.0, 3.0), is_adapted=True))
    graph.add(Normalization(0.25, 2.0))
    graph.add(Dense(13))
    graph.add(LayerNorm(0.01))
    graph.add(Dense(3, l1=0.01, bias_l1=0.01, bias_l2=0.5))


CASES = [activations, branches, embeddings, normalized]


def network_of(case):
    graph = Graph(4)
    case(graph)
    graph.add(Dense(1))
    optimizer = Optimizer("adam", 0.01, weight_decay=0.2, epsilon=1e-3)
    return Network(4, graph.layers, optimizer, Loss("mse"), (), graph.sources)


def test_every_kind_of_layer_has_a_case():
    assert {type(each) for case in CASES for each in network_of(case).layers} == {*LAYERS.values()}


@pytest.mark.parametrize("case", CASES)
def test_the_engine_trains_as_keras_does(case, tmp_path):
    network = network_of(case)
    start = engine.initial_weights(network, 0)
    training = Training(5, 10, False, "cosine", 0.1, None, 0, "flat_cosine", weight_averaging=0.2)
    model = keras_side.build_model(network, start)
    np.testing.assert_equal(model.get_weights(), start)

    theirs = keras_side.train(model, network, training, ROWS, snapshots=[0.4])
    ours = engine.train(network, training, start, ROWS, snapshots=[0.4])

    np.testing.assert_allclose(ours.history["loss"], theirs.history["loss"], atol=1e-4)
    for arrays, expected in (
        (ours.weights, model.get_weights()),
        (ours.snapshots[0.4][0], theirs.snapshots[0.4][0]),
    ):
        for array, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_allclose(array, wanted, atol=1e-4)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    stored = Network.from_plain(network.to_plain())
    np.testing.assert_allclose(stored.predict(ours.weights, 2 * X), loaded(2 * X), atol=1e-4)


@pytest.mark.parametrize("train", ["compiled", "keras"])
def test_scheduled_dropout_falls_along_a_cosine(train):
    # The output is the mean of 10 ones. Dropped at the rate r, its variance is r / (1 - r) / 10.
    layers = (Dropout(0.5), Dense(1, use_bias=False))
    network = Network(10, layers, Optimizer("sgd", 0.0), Loss("mse"))
    rows = engine.Rows(np.ones((10_000, 10)), np.ones((10_000, 1)), np.ones(10_000))
    start, training = (
        [np.full((10, 1), 0.1)],
        Training(4, 10_000, regularization_schedule="flat_cosine"),
    )
    if train == "compiled":
        history = engine.train(network, training, start, rows).history
    else:
        history = keras_side.train(
            keras_side.build_model(network, start), network, training, rows
        ).history
    np.testing.assert_allclose(history["loss"], [0.1, 0.1, 0.1, 0.1 / 3], rtol=0.06)

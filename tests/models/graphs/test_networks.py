"""Every kind of layer and activation, in both formats, against its NumPy pass."""

from dataclasses import dataclass

import keras
import numpy as np
import onnx
import pytest

from hpsearch.description import (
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
    Layer,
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
)
from hpsearch.description.activations import FUNCTIONS
from hpsearch.export.onnx_file import OnnxTracer
from hpsearch.models.graphs.keras_model import apply_network, in_float64
from hpsearch.models.graphs.networks import trace_network
from hpsearch.models.graphs.tracing import Untraceable
from tests.export.runtimes import run

RNG = np.random.default_rng(0)
NARROW = 1 + np.arange(5) * 2.0**-23  # neighbours in float32
EDGES = np.sort(RNG.normal(size=257)), np.array([-1.0, *NARROW, 2.0]), np.array([0.0, 1.0])
X = np.column_stack(
    [
        [*EDGES[0][::16], *RNG.normal(size=43) * 3],
        [-800, 800, *NARROW, *RNG.uniform(NARROW[0], NARROW[-1], 53)],
        RNG.integers(-1, 7, size=(60, 2)),
    ]
)


def activations(graph):
    numbers = graph.add(Select((0, 2)), INPUT)
    graph.merge(Concatenate(), *(graph.add(Activation(name), numbers) for name in FUNCTIONS))


def extremes(graph):
    names = [name for name in FUNCTIONS if name != "exponential"]
    graph.merge(Concatenate(), *(graph.add(Activation(name, 0.3), INPUT) for name in names))


def branches(graph):
    first = graph.add(Dense(4))
    mixed = graph.add(Mix(), graph.add(Activation("tanh")), first)
    normalized = graph.add(BatchNorm(), graph.add(Dropout(0.5), mixed))
    graph.add(Scale(), graph.merge(Add(), normalized, INPUT, first))
    graph.add(LayerNorm())
    graph.add(Normalization((1.0, 2.0, 3.0, 4.0), (4.0, 3.0, 2.0, 1.0), is_adapted=True))
    graph.add(Normalization(0.5, 2.0))
    graph.add(Dense(2, use_bias=False))


def embeddings(graph):
    numbers = graph.add(Select((0, 1, 2)), INPUT)
    linear = graph.add(PiecewiseLinear((256, 6, 1)), graph.add(Bins(EDGES), numbers))
    combined = graph.add(Combinations((0, 3), np.float32([[2], [-1]]), np.float32([0.5])), INPUT)
    waves = graph.add(Cosine(5), graph.add(Select((0, 3, 4)), combined))
    labels = graph.add(Lookup((3, 5), size=2), graph.add(Select((2, 3)), INPUT))
    graph.merge(Concatenate(), linear, waves, labels)


CASES = [activations, extremes, branches, embeddings]


def network_of(case):
    graph = Graph(4)
    case(graph)
    return Network(4, graph.layers, Optimizer("adam", 0.01), Loss("mse"), (), graph.sources)


def write_onnx(network, weights, path):
    graph = OnnxTracer(["x"])
    outputs = trace_network(network, weights, graph.input("x", float, 4))
    graph.output("y", outputs.value, float, network.widths[-1])
    graph.save(path, {})
    onnx.checker.check_model(path, full_check=True)


def write_keras(network, weights, path):
    with in_float64():
        x = keras.Input((4,))
        keras.Model(x, apply_network(network, weights, x)).save(path)


WRITERS = {"model.onnx": write_onnx, "model.keras": write_keras}


def test_every_kind_of_layer_has_a_case():
    tried = {type(layer) for case in CASES for layer in network_of(case).layers}
    assert tried == set(LAYERS.values())


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("case", CASES)
def test_the_file_gives_what_numpy_gives(case, name, tmp_path):
    network, rng = network_of(case), np.random.default_rng(1)
    weights = [np.float32(rng.uniform(0.1, 1, shape)) for shape in network.weight_shapes]
    WRITERS[name](network, weights, tmp_path / name)
    [outputs] = run(tmp_path / name, {"x": X})
    np.testing.assert_allclose(outputs, network.predict(weights, X), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "named"),
    [(np.cumsum, "cumsum"), (np.cbrt, "cbrt"), (lambda x: x.std(), "std"), (np.asarray, "NumPy")],
)
def test_a_layer_that_cannot_be_traced_is_named(function, named, tmp_path):
    @dataclass(frozen=True)
    class Novel(Layer, abstract=True):
        def __call__(self, weights, x):
            return function(x)

    with pytest.raises(Untraceable, match=f"a Novel layer, which uses .*{named}"):
        write_onnx(network_of(lambda graph: graph.add(Novel())), [], tmp_path / "model.onnx")

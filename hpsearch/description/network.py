"""A network as a graph of layers."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description.compilation import LINKS, Loss, Optimizer
from hpsearch.description.layers import LAYERS, Activation, Layer, Shape, Weights
from hpsearch.description.metrics import TrainingMetric
from hpsearch.description.schedules import RateSchedule

INPUT = 0  # the number of the network's input; its layers are numbered from 1
BLOCK_ROWS = 1024  # predicted at a time, so that a layer's values stay in the cache


class Node(NamedTuple):
    """A layer in its place in a network."""

    number: int
    layer: Layer
    sources: tuple[int, ...]  # the numbers of the nodes that it reads
    n_inputs: int  # the width of its first source
    width: int
    weight_shapes: list[Shape]

    @property
    def n_weights(self) -> int:
        return sum(map(prod, self.weight_shapes))


@dataclass(frozen=True)
class Network:
    """Layers, each after those that it reads. The last one's output is the network's.

    Its weights are a flat list of arrays, layer by layer, as from Keras's `get_weights()`.
    """

    n_inputs: int
    layers: tuple[Layer, ...]
    optimizer: Optimizer
    loss: Loss
    metrics: tuple[TrainingMetric, ...] = ()
    sources: tuple[tuple[int, ...], ...] | None = None  # of each layer; None for a chain

    @cached_property
    def nodes(self) -> list[Node]:
        chain = ((number,) for number in range(len(self.layers)))
        nodes, widths = [], [self.n_inputs]
        for layer, sources in zip(self.layers, self.sources or chain, strict=True):
            if len(sources) != layer.n_sources:
                raise ValueError(f"{layer} reads {layer.n_sources} nodes, not {sources}.")
            inputs = [widths[source] for source in sources]
            width, shapes = layer.width(*inputs), layer.weight_shapes(inputs[0])
            nodes.append(Node(len(widths), layer, sources, inputs[0], width, shapes))
            widths.append(width)
        return nodes

    @property
    def is_chain(self) -> bool:
        return all(node.sources == (node.number - 1,) for node in self.nodes)

    @property
    def widths(self) -> list[int]:
        """The width of the input, then of each layer's output."""
        return [self.n_inputs, *(node.width for node in self.nodes)]

    @property
    def weight_shapes(self) -> list[Shape]:
        return [shape for node in self.nodes for shape in node.weight_shapes]

    @property
    def n_weights(self) -> int:
        return sum(node.n_weights for node in self.nodes)

    @property
    def logits(self) -> int:
        """The node that the loss reads: a cross-entropy skips its own last activation."""
        last = self.nodes[-1]
        is_link = isinstance(last.layer, Activation) and last.layer.name == LINKS.get(
            self.loss.name
        )
        return last.sources[0] if is_link else last.number

    def with_weights(self, weights: Weights) -> Iterator[tuple[Node, list[np.ndarray]]]:
        """Each node, with its own arrays."""
        remaining = iter(weights)
        return ((node, list(islice(remaining, len(node.weight_shapes)))) for node in self.nodes)

    def predict(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        return self.predictor(weights)(X)

    def predictor(self, weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
        """From rows to the network's output. In float64, no row's answer depends on other rows."""
        exact = [np.array(array, np.float64) for array in weights]
        steps = [(node.layer.bound(own), node.sources) for node, own in self.with_weights(exact)]

        last_uses = {source: at for at, (_, sources) in enumerate(steps) for source in sources}

        def predict(X: np.ndarray) -> np.ndarray:
            outputs = []
            for start in range(0, max(len(X), 1), BLOCK_ROWS):
                raise_if_cancelled()
                values = {INPUT: np.asarray(X[start : start + BLOCK_ROWS], np.float64)}
                for at, (forward, sources) in enumerate(steps):
                    values[at + 1] = forward(*map(values.__getitem__, sources))
                    for source in sources:  # memory that is used again is faster than new
                        if last_uses[source] == at:
                            values.pop(source, None)
                outputs.append(values[len(steps)])
            return np.concatenate(outputs)

        return predict

    def to_plain(self) -> dict[str, Any]:
        return {
            "n_inputs": self.n_inputs,
            "layers": [{"kind": type(each).__name__, **settings_of(each)} for each in self.layers],
            "optimizer": asdict(self.optimizer),
            "loss": asdict(self.loss),
            "metrics": [asdict(metric) for metric in self.metrics],
            "sources": self.sources,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Network":
        parts: dict[str, Any] = {
            "layers": tuple(_layer_from_plain(**layer) for layer in plain["layers"]),
            "optimizer": _optimizer_from_plain(**plain["optimizer"]),
            "loss": Loss(**plain["loss"]),
            "metrics": tuple(TrainingMetric(**metric) for metric in plain["metrics"]),
        }
        return cls(**plain | parts)


class Graph:
    """Collects the layers of a `Network`, and their sources, one by one."""

    def __init__(self, n_inputs: int) -> None:
        self.layers: tuple[Layer, ...] = ()
        self.sources: tuple[tuple[int, ...], ...] = ()
        self.widths = [n_inputs]

    @property
    def last(self) -> int:
        return len(self.layers)

    def add(self, layer: Layer, *sources: int) -> int:
        """The number of the new node. By default it reads the last one."""
        sources = sources or (self.last,)
        self.widths.append(layer.width(*(self.widths[source] for source in sources)))
        self.sources += (sources,)
        self.layers += (layer,)
        return self.last

    def merge(self, layer: Layer, *sources: int) -> int:
        """Join any number of nodes, two at a time."""
        merged, *others = sources
        for other in others:
            merged = self.add(layer, merged, other)
        return merged


def settings_of(layer: Any) -> dict[str, Any]:
    """A layer's fields. Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(layer, field.name) for field in fields(layer)}


def _layer_from_plain(kind: str, **settings: Any) -> Layer:
    return LAYERS[kind](**settings)


def _optimizer_from_plain(schedule: dict[str, Any] | None = None, **settings: Any) -> Optimizer:
    return Optimizer(schedule=RateSchedule(**schedule) if schedule else None, **settings)

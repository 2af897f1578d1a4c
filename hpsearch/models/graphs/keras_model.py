"""A table model as a Keras model of stock layers, which plain Keras loads and can train further.

    columns → preprocessing → embeddings → hidden_1 → … → output → target_units

What is fixed is traced from its NumPy code, and gathered in frozen blocks. It all runs in float64,
as `predict` does.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from hpsearch import keras_side  # first, so that TensorFlow starts quietly

# isort: split
import keras
import numpy as np
from keras import KerasTensor, layers, ops

from hpsearch.description import INPUT, Dense, Network, Node
from hpsearch.description.embeddings import TableEmbedding
from hpsearch.description.layers import Weights
from hpsearch.errors import InputError
from hpsearch.estimators.fit.fitted import FittedNetwork
from hpsearch.features import KINDS
from hpsearch.models.graphs.members import (
    check_members,
    columns_beyond_float32,
    gives_one_probability,
    restore_midnights,
    takes_matrix,
    trace_average,
    trace_matrices,
    trace_outputs,
)
from hpsearch.models.graphs.networks import trace_layer, trace_network
from hpsearch.models.graphs.tracing import Array, Tracer, Untraceable, array_key, narrowest
from hpsearch.models.predictor import Predictor
from hpsearch.process import shared

# Layers are named after their classes, but for these.
LAYER_NAMES = {"dense": "hidden", "lookup": "label_embedding", "mix": "parametric_activation"}


def keras_model(model: Predictor) -> keras.Model:
    """An uncompiled model, from raw columns to probabilities or predictions."""
    check_members(model)
    fitted = [member.network.fitted_ for _, member in model.weighted_members]
    # Copied beforehand, since layers that a user wrote keep their own precision.
    own = {
        at: _copy_of_own_network(each, f"network_{at + 1}")
        for at, each in enumerate(fitted)
        if each.network is None
    }
    with in_float64():
        inputs = _inputs(model)
        columns = list(inputs.values())
        *matrices, is_refused = _frozen("preprocessing", partial(_preprocess, model), columns)
        tensors = [own[at](x) if at in own else x for at, x in enumerate(matrices)]
        if len(fitted) > 1:
            name, finish = "ensemble", _trace_ensemble
        else:
            if network := fitted[0].network:
                tensors = [apply_network(network, fitted[0].current_weights(), tensors[0])]
            name = "target_units" if fitted[0].targets.kind == "numbers" else "probabilities"
            finish = _postprocess
        [result] = _frozen(name, partial(finish, model), [*tensors, is_refused])
        _name_inputs(inputs, result)
        with warnings.catch_warnings():
            # It warns of a column whose name has a "/".
            warnings.filterwarnings("ignore", "When providing `inputs` as a dict")
            return keras.Model(columns[0] if takes_matrix(model) else inputs, result, name="model")


@shared
@contextmanager
def in_float64() -> Iterator[None]:
    floatx, policy = keras.config.floatx(), keras.config.dtype_policy()
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    try:
        yield
    finally:
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(policy)


# Before and after the networks.


def _inputs(model: Predictor) -> dict[str, KerasTensor]:
    if takes_matrix(model):
        return {"columns": keras.Input((len(model.needed_columns),))}
    pairs = columns_beyond_float32(model)
    return {
        name: keras.Input(
            (2 if name in pairs else 1,), dtype="string" if KINDS[kind].is_string else "float64"
        )
        for name, kind in model.needed_columns.items()
    }


def _preprocess(model: Predictor, *inputs: Array) -> Sequence[Array | None]:
    if takes_matrix(model):
        return trace_matrices(model, inputs, {})
    numbers, strings = [], {}
    for (name, kind), x in zip(model.needed_columns.items(), inputs, strict=True):
        if KINDS[kind].is_string:
            strings[name] = x
        elif x.value.shape[1] == 2:
            numbers.append(x.sum(axis=1, keepdims=True))
        else:
            numbers.append(restore_midnights(x) if KINDS[kind].is_time else x)
    return trace_matrices(model, numbers, strings)


def _trace_ensemble(model: Predictor, *inputs: Any) -> list[Array]:
    """Traced networks share their bins, and are quicker to save and load than named layers.

    A network that only Keras can run comes as its outputs, and any other as its matrix.
    """
    *arrays, is_refused = inputs
    for at, (_, member) in enumerate(model.weighted_members):
        if (fitted := member.network.fitted_).network:
            arrays[at] = trace_network(fitted.network, fitted.current_weights(), arrays[at])
    return _postprocess(model, *arrays, is_refused)


def _postprocess(model: Predictor, *inputs: Any) -> list[Array]:
    *outputs, is_refused = inputs
    if not gives_one_probability(model):
        return [trace_average(model, outputs, is_refused)]
    if len(outputs) == 1 and outputs[0].value.shape[1] == 1 and is_refused is None:
        [(_, member)] = model.weighted_members
        return [trace_outputs(member.network.fitted_, outputs[0])]  # its one output is the result
    return [trace_average(model, outputs, is_refused).take([1], axis=1)]


def _name_inputs(inputs: Mapping[str, KerasTensor], outputs: KerasTensor) -> None:
    """Name each input after its column. A layer of the same name, such as `output`, is renamed."""
    columns = {id(tensor): name for name, tensor in inputs.items() if name and "/" not in name}
    for operation in keras.Function(inputs, outputs).operations:
        if isinstance(operation, layers.InputLayer) and id(operation.output) in columns:
            operation.name = operation.output.name = columns[id(operation.output)]
        else:
            while operation.name in inputs:
                operation.name += "_"


# The networks.


def apply_network(network: Network, weights: Weights, x: KerasTensor) -> KerasTensor:
    """New layers with these weights. Those before the first Dense one become `embeddings`."""
    steps = list(zip(network.nodes, _named_layers(network, weights), strict=True))

    def run(steps: Sequence[tuple[Node, Callable[..., Any]]], first: int, x: KerasTensor) -> Any:
        tensors = {first: x}
        for node, layer in steps:
            x = tensors[node.number] = layer(*(tensors[source] for source in node.sources))
        return x

    if n := _count_embedding_nodes(network):
        x = _nested("embeddings", partial(run, steps[:n], INPUT), x)
    return run(steps[n:], n, x)


def _count_embedding_nodes(network: Network) -> int:
    """How many nodes come before the first Dense one, if they embed and have a single output."""
    n = next((at for at, layer in enumerate(network.layers) if isinstance(layer, Dense)), 0)
    embeds = any(layer.is_embedding for layer in network.layers[:n])
    return n if embeds and all(min(node.sources) >= n for node in network.nodes[n:]) else 0


def _named_layers(network: Network, weights: Weights) -> Iterator[Callable[..., KerasTensor]]:
    """For each node, a function from the tensors that it reads to its own."""
    dense = [node.number for node in network.nodes if isinstance(node.layer, Dense)]
    counts: Counter[str] = Counter()
    stock = keras_side.keras_layers(network)
    for (node, layer), (_, arrays) in zip(stock, network.with_weights(weights), strict=True):
        if layer is None:  # an activation that the Dense layer before it applies
            yield lambda x: x
            continue
        kind = _snake_case(type(node.layer).__name__)
        kind = LAYER_NAMES.get(kind, kind)
        is_general = not (node.layer.is_fixed or node.layer.is_embedding or kind == "hidden")
        if is_general and not counts["hidden"]:
            kind = f"input_{kind}"  # so that dropout_1 is the one after hidden_1
        counts[kind] += 1
        name = f"{kind}_{counts[kind]}"
        if node.layer.is_fixed or isinstance(node.layer, TableEmbedding):
            # Traced, these look rows up in a table. Their stock forms multiply by all of it.
            yield partial(_apply_traced, name, node, arrays)
        else:
            layer.name = "output" if node.number in dense[-1:] else name
            yield partial(_apply_stock, layer, arrays)


def _snake_case(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")


def _apply_traced(name: str, node: Node, weights: Weights, x: KerasTensor) -> KerasTensor:
    exact = [np.asarray(array, float) for array in weights]

    def trace(x: KerasTensor) -> KerasTensor:
        return trace_layer(
            node.layer, exact, Array(KerasTracer(is_trained=not node.layer.is_fixed), x)
        ).value

    return _nested(name, trace, x, trainable=not node.layer.is_fixed)


def _apply_stock(layer: keras.Layer, weights: Weights, *inputs: KerasTensor) -> KerasTensor:
    outputs = layer(list(inputs) if len(inputs) > 1 else inputs[0])
    layer.set_weights(weights)
    return outputs


def _copy_of_own_network(fitted: FittedNetwork, name: str) -> keras.Model:
    """A user's model that only Keras can run. Training the copy leaves the original as it is."""
    network = fitted.bare_model()
    remedy = "Use it from its joblib file."
    if [len(each.shape) for each in getattr(network, "inputs", ())] != [2]:
        raise InputError(
            f"Only a Sequential or functional model that takes one matrix can be exported. {remedy}"
        )
    for method in ("predict", "predict_step", "call"):
        if not getattr(type(network), method).__module__.startswith("keras."):
            raise InputError(
                f"{type(network).__name__} has a {method} of its own, which no file can hold. "
                + remedy
            )
    copy = keras_side.copy_model(network)
    uncompiled = keras.Model(copy.inputs[0], copy.outputs[0], name=name)
    lambdas = [each.name for each in keras_side.layers_of_type(layers.Lambda, uncompiled)]
    definitions = {each.__name__ for each in keras_side.custom_objects(uncompiled).values()}
    if names := lambdas or sorted(definitions):
        raise InputError(
            f"This model runs code of your own ({', '.join(names)}), which plain Keras would not "
            "load. Use it from its joblib file, or build it of stock layers and keras.ops only."
        )
    return uncompiled


# Blocks: small models that are one line of `summary()`.


def _nested(
    name: str, function: Callable[[Any], Any], x: KerasTensor, trainable: bool = True
) -> KerasTensor:
    inputs = _input_like(x)
    block = keras.Model(inputs, function(inputs), name=name)
    if not trainable:
        block.trainable = False
    return block(x)


def _frozen(
    name: str, trace: Callable[..., Sequence[Array | None]], tensors: Sequence[KerasTensor | None]
) -> list[Any]:
    """What `trace` makes of the tensors, as a frozen block. None passes through, in and out."""
    tracer = KerasTracer()
    # Members that share an encoder have the same matrix, which a block takes or gives only once.
    given = {id(x): x for x in tensors if x is not None}
    inputs = {key: Array(tracer, _input_like(x)) for key, x in given.items()}
    results = trace(*(inputs.get(id(x)) for x in tensors))
    known = {id(inputs[key]): x for key, x in given.items()}
    if new := {id(x): x.value for x in results if x is not None and id(x) not in known}:
        block = keras.Model([x.value for x in inputs.values()], [*new.values()], name=name)
        block.trainable = False
        known |= zip(new, keras.tree.flatten(block([*given.values()])), strict=True)
    return [known.get(id(x)) for x in results]


def _input_like(x: KerasTensor) -> KerasTensor:
    return keras.Input(x.shape[1:], dtype="string" if x.dtype == "string" else "float64")


class KerasTracer(Tracer):
    """Its values are Keras's symbolic tensors.

    A constant goes into the file's JSON, so any that may be large is made a layer's weight.
    """

    def __init__(self, is_trained: bool = False) -> None:
        super().__init__()
        self._is_trained = is_trained  # an optimizer's clipping needs all weights in one type
        self._embeddings: dict[Hashable, keras.Layer] = {}

    def write(self, operation: str, *operands: Any, **settings: Any) -> KerasTensor:
        function = getattr(self, operation, None) or getattr(ops, operation, None)
        if function is None:
            raise Untraceable(operation)
        return function(*operands, **settings)

    def astype(self, x: KerasTensor, dtype: str) -> KerasTensor:
        return ops.cast(x, dtype)

    def concatenate(self, *parts: KerasTensor, axis: int) -> KerasTensor:
        return ops.concatenate(list(parts), axis=axis)

    def reshape(self, x: KerasTensor, shape: tuple[int, ...]) -> KerasTensor:
        return ops.reshape(x, shape)

    def rint(self, x: KerasTensor) -> KerasTensor:
        return ops.round(x)

    def take(self, x: KerasTensor, indices: np.ndarray, axis: int) -> KerasTensor:
        return ops.take(x, indices.astype(np.int32), axis=axis)

    def dense(self, x: KerasTensor, kernel: np.ndarray, bias: np.ndarray | None) -> KerasTensor:
        layer = layers.Dense(
            kernel.shape[1], use_bias=bias is not None, kernel_initializer="zeros", dtype="float64"
        )
        return _apply_stock(layer, [kernel] if bias is None else [kernel, bias], x)

    def rows_of(self, rows: KerasTensor, table: np.ndarray) -> KerasTensor:
        if (key := array_key(table)) not in self._embeddings:
            stored = table.astype(float) if self._is_trained else narrowest(table)
            self._embeddings[key] = layers.Embedding(
                *table.shape,
                embeddings_initializer="zeros",
                weights=stored,
                dtype=stored.dtype.name,
            )
        return ops.cast(self._embeddings[key](rows), "float64")

    def look_up(self, x: KerasTensor, keys: tuple[int, ...]) -> KerasTensor:
        layer = layers.IntegerLookup(vocabulary=list(keys))
        return ops.cast(layer(ops.cast(x, "int64")), "float64")

    def split_words(self, strings: KerasTensor, words: tuple[str, ...], lower: bool) -> KerasTensor:
        layer = layers.TextVectorization(
            standardize="lower" if lower else None, vocabulary=list(words)
        )
        return ops.cast(layer(strings), "float64")

    def split_characters(self, strings: KerasTensor, alphabet: str, limit: int) -> KerasTensor:
        layer = layers.TextVectorization(
            standardize=None, split="character", vocabulary=list(alphabet)
        )
        # One more column, since a batch of empty strings would have none.
        return ops.pad(ops.cast(layer(strings)[:, :limit], "float64"), ((0, 0), (0, 1)))

    def shift(self, x: KerasTensor, places: int) -> KerasTensor:
        if places > 0:
            return ops.pad(x, ((0, 0), (places, 0)))[:, :-places]
        return ops.pad(x, ((0, 0), (0, -places)))[:, -places:]

    def sort(self, x: KerasTensor) -> KerasTensor:
        return ops.sort(x, axis=1)

    def take_in_rows(self, x: KerasTensor, positions: KerasTensor) -> KerasTensor:
        return ops.take_along_axis(x, ops.cast(positions, "int32"), axis=1)

    def count(self, x: KerasTensor, n: int) -> KerasTensor:
        layer = layers.CategoryEncoding(n + 1, output_mode="count", dtype="float32")
        return ops.cast(layer(ops.cast(x, "int32"))[:, 1:], "float64")

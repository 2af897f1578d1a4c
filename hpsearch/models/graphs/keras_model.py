"""Writing a model as a file of stock Keras layers and operations, which plain Keras loads."""

import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from hpsearch.errors import InputError
from hpsearch.export.usage import (
    SECONDS_PER_DAY,
    columns_beyond_float32,
    date_columns,
    gives_one_probability,
    takes_matrix,
)
from hpsearch.features import KINDS
from hpsearch.models.graphs.members import Exportable
from hpsearch.models.graphs.tracing import Array, Graph, Unsupported, array_key, narrowest


def write_keras(model: Exportable, path: Path) -> None:
    graph = KerasGraph()
    if takes_matrix(model):
        inputs = keras.Input((len(model.kinds),), dtype="float64", name="columns")
        outputs = model.trace(Array(graph, inputs), {})
    else:
        pairs, dates = columns_beyond_float32(model), date_columns(model)
        inputs, columns = {}, {}
        for name, kind in model.kinds.items():
            dtype = "string" if KINDS[kind].is_string else "float64"
            inputs[name] = keras.Input((2 if name in pairs else 1,), dtype=dtype)
            columns[name] = Array(graph, inputs[name])
            if name in pairs:  # a layer adds them, since it checks that there are two
                columns[name] = columns[name].dense(np.ones((2, 1)))
            elif name in dates:
                columns[name] = _restored_midnights(columns[name])
        outputs = model.trace_columns(columns)
    if gives_one_probability(model):
        outputs = outputs.take([1], axis=1)
    if not takes_matrix(model):
        _name_after_columns(inputs, outputs.value)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "When providing `inputs` as a dict")  # a name with "/"
        keras.Model(inputs, outputs.value).save(path)


def _restored_midnights(seconds: Any) -> Any:
    """Undo `predict`'s rounding to float32, which holds a midnight only from 1902 to 2038."""
    midnight = np.rint(seconds / SECONDS_PER_DAY) * SECONDS_PER_DAY
    return np.where(midnight.astype(np.float32).astype(float) == seconds, midnight, seconds)


def _name_after_columns(inputs: dict[str, Any], outputs: Any) -> None:
    """Keras wants each input named as its key, and no two names alike: `floor` may be a column."""
    columns = {id(tensor): name for name, tensor in inputs.items() if name and "/" not in name}
    for operation in keras.Function(inputs, outputs).operations:
        if isinstance(operation, layers.InputLayer) and id(operation.output) in columns:
            operation.name = operation.output.name = columns[id(operation.output)]
        else:
            while operation.name in inputs:
                operation.name += "_"


class KerasGraph(Graph):
    """Its values are Keras's symbolic tensors. Constants go into the file's JSON, so those that
    may be large are the weights of layers."""

    def __init__(self) -> None:
        super().__init__()
        self._embeddings: dict[Hashable, keras.Layer] = {}

    def write(self, operation: str, *operands: Any, **settings: Any) -> Any:
        function = getattr(self, operation, None) or getattr(ops, operation, None)
        if function is None:
            raise Unsupported(operation)
        return function(*operands, **settings)

    def astype(self, x: Any, dtype: str) -> Any:
        return ops.cast(x, dtype)

    def concatenate(self, *parts: Any, axis: int) -> Any:
        return ops.concatenate(list(parts), axis=axis) if len(parts) > 1 else parts[0]

    def reshape(self, x: Any, shape: tuple[int, ...]) -> Any:
        return ops.reshape(x, shape)

    def rint(self, x: Any) -> Any:
        return ops.round(x)

    def take(self, x: Any, indices: np.ndarray, axis: int) -> Any:
        return ops.take(x, indices.astype(np.int32), axis=axis)

    def dense(self, x: Any, kernel: np.ndarray, bias: np.ndarray | None) -> Any:
        layer = layers.Dense(
            kernel.shape[1], use_bias=bias is not None, kernel_initializer="zeros", dtype="float64"
        )
        outputs = layer(x)
        layer.set_weights([kernel] if bias is None else [kernel, bias])
        return outputs

    def rows_of(self, rows: Any, table: np.ndarray) -> Any:
        if (key := array_key(table)) not in self._embeddings:
            stored = narrowest(table)
            self._embeddings[key] = layers.Embedding(
                *table.shape,
                embeddings_initializer="zeros",
                weights=stored,
                dtype=stored.dtype.name,
            )
        return ops.cast(self._embeddings[key](rows), "float64")

    def look_up(self, x: Any, keys: tuple[int, ...]) -> Any:
        return ops.cast(
            layers.IntegerLookup(vocabulary=list(keys))(ops.cast(x, "int64")), "float64"
        )

    def look_up_words(self, strings: Any, words: tuple[str, ...], n_words: int, lower: bool) -> Any:
        layer = layers.TextVectorization(
            standardize="lower" if lower else None,
            output_sequence_length=n_words,
            vocabulary=list(words),
        )
        return ops.cast(layer(strings), "float64")

    def keras_model(self, x: Any, wrapper: Any, reason: str) -> Any:
        """The wrapper's own model, under a name of its own and without the optimizer."""
        network, name = wrapper.to_keras(), f"network_{keras.backend.get_uid('network')}"
        if [len(each.shape) for each in getattr(network, "inputs", ())] != [2]:
            raise InputError(
                "Only a Sequential or functional model that takes one matrix can be exported. "
                "Save this wrapper's model_ with Keras instead."
            )
        uncompiled = keras.Model(network.inputs[0], network.outputs[0], name=name)
        return ops.cast(uncompiled(ops.cast(x, network.inputs[0].dtype)), "float64")

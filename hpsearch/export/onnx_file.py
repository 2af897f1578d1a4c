"""Writing a model as an ONNX file. It needs no TensorFlow."""

import json
from collections.abc import Collection, Hashable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from hpsearch.errors import InputError
from hpsearch.estimators.fit.fitted import FittedNetwork
from hpsearch.export.usage import example_outputs, metadata, onnx_inputs
from hpsearch.features import KINDS
from hpsearch.models import Predictor
from hpsearch.models.graphs.members import trace_average, trace_matrices
from hpsearch.models.graphs.networks import trace_network
from hpsearch.models.graphs.tracing import Array, Tracer, Untraceable, array_key, narrowest

OPSETS = {"": 20, "ai.onnx.ml": 2, "com.microsoft": 1}  # the last only for text columns
IR_VERSION = 9  # that of those operator sets; the package's default is too new for most runtimes
ROWS = "rows"
BREAKS = "\t\n\v\f\r"  # the ASCII white space that StringSplit does not split at by itself

OPERATORS = {
    "absolute": "Abs",
    "add": "Add",
    "concatenate": "Concat",
    "cos": "Cos",
    "divide": "Div",
    "equal": "Equal",
    "erf": "Erf",
    "exp": "Exp",
    "floor": "Floor",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "isnan": "IsNaN",
    "less": "Less",
    "log": "Log",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "rint": "Round",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
    "where": "Where",
}
REDUCTIONS = {"max": "ReduceMax", "mean": "ReduceMean", "sum": "ReduceSum"}


def write_onnx(model: Predictor, path: Path) -> None:
    names = onnx_inputs(model)
    tracer = OnnxTracer(names.values())
    numbers, strings = [], {}
    for column, kind in model.needed_columns.items():
        if KINDS[kind].is_string:
            strings[column] = tracer.input(names[column], object)
        else:
            numbers.append(tracer.input(names[column], float))
    *matrices, is_refused = trace_matrices(model, numbers, strings)
    outputs = [
        _trace_network(member.network.fitted_, matrix)
        for (_, member), matrix in zip(model.weighted_members, matrices, strict=True)
    ]
    results: dict[str, Any] = model.task.named_outputs(trace_average(model, outputs, is_refused))
    for name, example in example_outputs(model).items():
        dtype = _typed(example.ravel().tolist()).dtype
        tracer.output(name, results[name].value, dtype, *example.shape[1:])
    tracer.save(path, {key: json.dumps(value) for key, value in metadata(model).items()})


def _trace_network(fitted: FittedNetwork, x: Array) -> Array:
    try:
        if fitted.network is None:
            raise Untraceable("layers that only Keras can run")
        return trace_network(fitted.network, fitted.current_weights(), x)
    except Untraceable as reason:
        raise InputError(
            f"This model cannot be written as ONNX: it has {reason}. Give --out a name that ends "
            "in .keras."
        ) from reason


class OnnxTracer(Tracer):
    """Its values are the names of tensors."""

    def __init__(self, input_names: Collection[str]) -> None:
        super().__init__()
        taken = set(input_names)
        self._names = (name for number in count() if (name := f"_{number}") not in taken)
        self._proto = helper.make_graph([], "hpsearch", [], [])
        self._constants: dict[Hashable, str] = {}

    def input(self, name: str, dtype: DTypeLike, width: int = 1) -> Array:
        self._proto.input.append(helper.make_tensor_value_info(name, _type(dtype), [ROWS, width]))
        return Array(self, name)

    def output(self, name: str, value: str, dtype: DTypeLike, *shape: int) -> None:
        self._proto.node.append(helper.make_node("Identity", [value], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, _type(dtype), [ROWS, *shape]))

    def save(self, path: Path, properties: dict[str, str]) -> None:
        domains = sorted({node.domain for node in self._proto.node})
        opsets = [helper.make_opsetid(domain, OPSETS[domain]) for domain in domains]
        model = helper.make_model(
            self._proto, opset_imports=opsets, ir_version=IR_VERSION, producer_name="hpsearch"
        )
        helper.set_model_props(model, properties)
        path.write_bytes(model.SerializeToString())

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self._proto.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _first_of_two(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """The first result of an operator that has two."""
        name = self.node(operator, *inputs, **attributes)
        self._proto.node[-1].output.append(next(self._names))
        return name

    def constant(self, array: np.ndarray) -> str:
        if (key := array_key(array)) not in self._constants:
            self._constants[key] = next(self._names)
            self._proto.initializer.append(numpy_helper.from_array(array, self._constants[key]))
        return self._constants[key]

    def _integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def _float64(self, array: np.ndarray) -> str:
        """A constant that may be stored in half the space. A runtime widens it once, at loading."""
        if (key := (array_key(array), "widened")) not in self._constants:
            stored = narrowest(array)
            name = self.constant(stored)
            self._constants[key] = name if stored.dtype == float else self.astype(name, "float64")
        return self._constants[key]

    def write(self, operation: str, *operands: Any, **settings: Any) -> str:
        names = [x if isinstance(x, str) else self._float64(x) for x in operands]
        if operation in OPERATORS:
            return self.node(OPERATORS[operation], *names, **settings)
        if operation in REDUCTIONS:
            axis, keepdims = self._integers(settings["axis"]), int(settings["keepdims"])
            return self.node(REDUCTIONS[operation], *names, axis, keepdims=keepdims)
        if not hasattr(self, operation):
            raise Untraceable(operation)
        return getattr(self, operation)(*names, **settings)

    def astype(self, x: str, dtype: str) -> str:
        return self.node("Cast", x, to=_type(dtype))

    def take(self, x: str, indices: np.ndarray, axis: int) -> str:
        return self.node("Gather", x, self.constant(indices), axis=axis)

    def reshape(self, x: str, shape: tuple[int, ...]) -> str:
        return self.node("Reshape", x, self._integers(*shape))

    def transpose(self, x: str, axes: tuple[int, ...]) -> str:
        return self.node("Transpose", x, perm=axes)

    def argmax(self, x: str, axis: int) -> str:
        return self.node("ArgMax", x, axis=axis, keepdims=0)

    def cumsum(self, x: str, axis: int) -> str:
        return self.node("CumSum", x, self.constant(np.array(axis, np.int64)))

    def pick(self, positions: str, values: tuple[object, ...]) -> str:
        return self.node("Gather", self.constant(_typed(values)), self.astype(positions, "int64"))

    def dense(self, x: str, kernel: np.ndarray, bias: np.ndarray | None) -> str:
        weights = [kernel] if bias is None else [kernel, bias]
        return self.node("Gemm", x, *map(self._float64, weights))

    def rows_of(self, rows: str, table: np.ndarray) -> str:
        return self.node("Gather", self._float64(table), self.astype(rows, "int64"))

    def look_up(self, x: str, keys: tuple[int, ...]) -> str:
        positions = self.node(
            "LabelEncoder",
            self.astype(x, "int64"),
            domain="ai.onnx.ml",
            keys_int64s=keys,
            values_int64s=range(1, len(keys) + 1),
            default_int64=0,
        )
        return self.astype(positions, "float64")

    def split_words(self, strings: str, words: tuple[str, ...], lower: bool) -> str:
        texts = self._with_extra_row(strings)
        if lower:  # in the one locale that every machine has
            texts = self.node("StringNormalizer", texts, case_change_action="LOWER", locale="C")
        for delimiter in BREAKS:  # each adds an axis
            texts = self._first_of_two("StringSplit", texts, delimiter=delimiter)
        texts = self.node("Flatten", self._first_of_two("StringSplit", texts), axis=1)
        return self._slice(self._positions(texts, words), 0, -1, axis=0)

    def split_characters(self, strings: str, alphabet: str, limit: int) -> str:
        characters = self.node(
            "Tokenizer",  # no standard operator splits a string into characters
            self._with_extra_row(strings),
            domain="com.microsoft",
            separators=[""],
            pad_value="",
            mark=0,
            mincharnum=1,
        )
        positions = self._positions(self._slice(characters, 0, limit), tuple(alphabet))
        return self._pad(self._slice(positions, 0, -1, axis=0), 0, 1)

    def _with_extra_row(self, strings: str) -> str:
        """The string operators fail on no rows, and give no columns for only empty strings."""
        extra_row = self.constant(np.array(["x"], object))
        return self.node("Concat", self.reshape(strings, (-1,)), extra_row, axis=0)

    def _positions(self, texts: str, known: tuple[str, ...]) -> str:
        positions = self.node(
            "LabelEncoder",
            texts,
            domain="ai.onnx.ml",
            keys_strings=("", *known),
            values_int64s=(0, *range(2, len(known) + 2)),
            default_int64=1,
        )
        return self.astype(positions, "float64")

    def _slice(self, x: str, start: int, end: int, axis: int = 1) -> str:
        return self.node("Slice", x, *map(self._integers, (start, end, axis)))

    def _pad(self, x: str, left: int, right: int) -> str:
        return self.node("Pad", x, self._integers(0, left, 0, right))

    def shift(self, x: str, places: int) -> str:
        if places > 0:
            return self._slice(self._pad(x, places, 0), 0, -places)
        return self._slice(self._pad(x, 0, -places), -places, np.iinfo(np.int64).max)

    def sort(self, x: str) -> str:
        return self._first_of_two("TopK", x, self.node("Shape", x, start=1), axis=1, largest=0)

    def take_in_rows(self, x: str, positions: str) -> str:
        return self.node("GatherElements", x, self.astype(positions, "int64"), axis=1)

    def count(self, x: str, n: int) -> str:
        shape = self.node("Concat", self.node("Shape", x, end=1), self._integers(n + 1), axis=0)
        zeros = self.node("Expand", self.constant(np.zeros(1)), shape)
        ones = self.node("Expand", self.constant(np.ones(1)), self.node("Shape", x))
        positions = self.astype(x, "int64")
        counts = self.node("ScatterElements", zeros, positions, ones, axis=1, reduction="add")
        return self._slice(counts, 1, n + 1)


def _typed(values: Collection[object]) -> np.ndarray:
    """The values as booleans or numbers if they all are, and otherwise as strings."""
    array = np.array(values)
    return array if array.dtype.kind in "bif" else array.astype(str).astype(object)


def _type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

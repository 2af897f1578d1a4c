"""Writing a model as an ONNX file, of standard operators only. It needs no TensorFlow."""

import json
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from onnx import helper, numpy_helper

from hpsearch.errors import InputError
from hpsearch.export.usage import metadata, onnx_inputs
from hpsearch.features import KINDS
from hpsearch.models.graphs.members import Exportable
from hpsearch.models.graphs.tracing import Array, Graph, Unsupported, array_key, narrowest

OPSETS = {"": 20, "ai.onnx.ml": 2}
IR_VERSION = 9  # that of those operator sets; the package's default is too new for most runtimes
ROWS = "rows"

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


def write_onnx(model: Exportable, path: Path) -> None:
    names = onnx_inputs(model)
    graph = OnnxGraph(names.values())
    inputs = {
        column: graph.input(names[column], object if KINDS[kind].is_string else float)
        for column, kind in model.kinds.items()
    }
    outputs = model.trace_columns(inputs).value
    if model.classes is None:
        graph.output("prediction", outputs, float, model.n_outputs)
    else:
        _add_label(graph, model, outputs)
        graph.output("probabilities", outputs, float, model.n_outputs)
    graph.save(path, {key: json.dumps(value) for key, value in metadata(model).items()})


def _add_label(graph: "OnnxGraph", model: Exportable, probabilities: str) -> None:
    if model.target_kind == "multilabel":
        is_predicted = graph.write("greater", probabilities, np.array([0.5]))
        graph.output("label", graph.astype(is_predicted, "int64"), np.int64, model.n_outputs)
        return
    if model.threshold is None or model.positive is None:
        position = graph.node("ArgMax", probabilities, axis=1, keepdims=0)
    else:
        positive = graph.take(probabilities, np.array(model.positive), axis=1)
        is_positive = graph.write("greater_equal", positive, np.array([model.threshold], float))
        positions = (graph.constant(np.array([at])) for at in (model.positive, 1 - model.positive))
        position = graph.node("Where", is_positive, *positions)
    classes = np.array(np.asarray(model.classes).tolist())
    if classes.dtype.kind not in "bif":
        classes = classes.astype(str).astype(object)
    graph.output("label", graph.node("Gather", graph.constant(classes), position), classes.dtype)


class OnnxGraph(Graph):
    """Its values are the names of tensors."""

    def __init__(self, input_names: Collection[str]) -> None:
        super().__init__()
        taken = set(input_names)
        self._names = (name for number in count() if (name := f"_{number}") not in taken)
        self._proto = helper.make_graph([], "hpsearch", [], [])
        self._constants: dict[Any, str] = {}

    def input(self, name: str, dtype: Any, width: int = 1) -> Array:
        self._proto.input.append(helper.make_tensor_value_info(name, _type(dtype), [ROWS, width]))
        return Array(self, name)

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        self._proto.node.append(helper.make_node("Identity", [value], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, _type(dtype), [ROWS, *shape]))

    def save(self, path: Path, properties: dict[str, str]) -> None:
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(
            self._proto, opset_imports=opsets, ir_version=IR_VERSION, producer_name="hpsearch"
        )
        helper.set_model_props(model, properties)
        path.write_bytes(model.SerializeToString())

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self._proto.node.append(helper.make_node(operator, inputs, [name], **attributes))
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
        if not hasattr(self, operation):
            raise Unsupported(operation)
        return getattr(self, operation)(*names, **settings)

    def astype(self, x: str, dtype: str) -> str:
        return self.node("Cast", x, to=_type(dtype))

    def take(self, x: str, indices: np.ndarray, axis: int) -> str:
        return self.node("Gather", x, self.constant(indices), axis=axis)

    def reshape(self, x: str, shape: tuple[int, ...]) -> str:
        return self.node("Reshape", x, self._integers(*shape))

    def transpose(self, x: str, axes: tuple[int, ...]) -> str:
        return self.node("Transpose", x, perm=axes)

    def sum(self, x: str, axis: int, keepdims: bool) -> str:
        return self.node("ReduceSum", x, self._integers(axis), keepdims=int(keepdims))

    def mean(self, x: str, axis: int, keepdims: bool) -> str:
        return self.node("ReduceMean", x, self._integers(axis), keepdims=int(keepdims))

    def max(self, x: str, axis: int, keepdims: bool) -> str:
        return self.node("ReduceMax", x, self._integers(axis), keepdims=int(keepdims))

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

    def look_up_words(self, strings: str, words: tuple[str, ...], n_words: int, lower: bool) -> str:
        # One more row, since StringNormalizer refuses to take none.
        extra_row = self.constant(np.array([words[0]], object))
        texts = self.node("Concat", self.reshape(strings, (-1,)), extra_row, axis=0)
        if lower:  # Every machine has this locale.
            texts = self.node("StringNormalizer", texts, case_change_action="LOWER", locale="C")
        split, n_found = next(self._names), next(self._names)
        self._proto.node.append(helper.make_node("StringSplit", [texts], [split, n_found]))
        positions = self.node(
            "LabelEncoder",
            split,
            domain="ai.onnx.ml",
            keys_strings=("", *words),
            values_int64s=(0, *range(2, len(words) + 2)),
            default_int64=1,
        )
        padded = self.node("Pad", positions, self._integers(0, 0, 0, n_words))
        wanted = self.node("Slice", padded, self._integers(0, 0), self._integers(-1, n_words))
        return self.astype(wanted, "float64")

    def keras_model(self, x: str, wrapper: Any, reason: str) -> NoReturn:
        raise InputError(
            f"This model cannot be written as ONNX: it has {reason}. Give --out a name that ends "
            "in .keras."
        )


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

"""From a Keras model's layers to a description's, by allow-list."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from hpsearch.description import (
    ACTIVATIONS,
    INPUT,
    Activation,
    Add,
    BatchNorm,
    Concatenate,
    Dense,
    Dropout,
    Graph,
    Layer,
    Mix,
)
from hpsearch.keras_side.allow_list import Unsupported, check_config, check_unpatched

_PROBE = keras.Input((1,), name="probe")
_FUNCTIONAL = type(keras.Model(_PROBE, layers.Identity(name="probed")(_PROBE), name="probe"))
_MERGES = {layers.Add: Add(), layers.Concatenate: Concatenate()}
_ACTIVATION_NAMES = {
    **{keras.activations.get(name): name for name in (*ACTIVATIONS, "softmax")},
    tf.nn.relu: "relu",
    tf.nn.tanh: "tanh",
}
# For each layer type: the settings that are read or cannot matter, and those fixed at one value.
# Initializers cannot matter, since training starts from the model's own weights.
_ALLOWED: dict[type, tuple[set[str], dict[str, Any]]] = {
    layers.Dense: (
        {
            "units",
            "activation",
            "use_bias",
            "kernel_regularizer",
            "kernel_initializer",
            "bias_initializer",
        },
        {},
    ),
    layers.BatchNormalization: (
        {"momentum", "epsilon", "renorm_momentum"}
        | {f"{name}_initializer" for name in ("beta", "gamma", "moving_mean", "moving_variance")},
        {"axis": -1, "center": True, "scale": True},
    ),
    layers.Dropout: ({"rate"}, {}),
    layers.Activation: ({"activation"}, {}),
    layers.ReLU: ({"negative_slope"}, {"threshold": 0}),
    layers.LeakyReLU: ({"negative_slope"}, {}),
    layers.ELU: (set(), {"alpha": 1}),
    layers.Softmax: (set(), {"axis": -1}),
    layers.PReLU: ({"alpha_initializer"}, {}),
    layers.Add: (set(), {}),
    layers.Concatenate: (set(), {"axis": -1}),
}


def read_layers(model: keras.Model) -> Graph:
    if type(model) not in (keras.Sequential, _FUNCTIONAL):
        raise Unsupported(f"the model is of the subclass {type(model).__name__}")
    check_unpatched("the model", model)
    _check_plain("the model", model)
    stack = [layer for layer in model.layers if type(layer) is not layers.InputLayer]
    for layer in stack:
        _check_layer(layer)
    input_name, sources = _read_wiring(model, stack)
    if len(model.weights) != sum(len(layer.weights) for layer in stack):
        raise Unsupported("the model has weights that are shared, or that belong to no layer")
    graph, nodes = Graph(model.inputs[0].shape[1]), {input_name: INPUT}
    for layer in stack:
        nodes[layer.name] = _add_layer(graph, layer, [nodes[name] for name in sources[layer.name]])
    return graph


def _read_wiring(model: keras.Model, stack: list[keras.Layer]) -> tuple[str, dict[str, list[str]]]:
    """The input's name, and the names that each layer reads. Each must be called once, on rows."""
    (inputs,), (outputs,) = model.inputs, model.outputs
    if len(inputs.shape) != 2 or inputs.dtype != "float32" or inputs.sparse:
        raise Unsupported(
            f"the input is not rows of dense float32, but {inputs.dtype} {inputs.shape}"
        )
    # A Sequential's own config hides a layer that it holds twice.
    first, *entries = keras.Model(inputs, outputs).get_config()["layers"]
    if any(len(entry["inbound_nodes"]) != 1 for entry in entries):
        raise Unsupported("a layer is shared: it is called more than once")
    if [entry["name"] for entry in entries] != [layer.name for layer in stack]:
        raise Unsupported("the model has operations that are not layers")
    sources = {}
    for entry, layer in zip(entries, stack, strict=True):
        (call,), subject = entry["inbound_nodes"], f"the call of a {entry['class_name']} layer"
        check_config(subject, call["kwargs"], (), {"training": None})
        tensors = call["args"][0] if type(layer) in _MERGES else call["args"]
        is_listed = isinstance(tensors, list) or type(layer) not in _MERGES
        if len(call["args"]) != 1 or not is_listed or any(map(_is_not_a_tensor, tensors)):
            raise Unsupported(f"{subject} has arguments other than layers' outputs")
        if type(layer) is layers.Add and len({each["config"]["shape"][-1] for each in tensors}) > 1:
            raise Unsupported("an Add layer broadcasts its inputs")
        sources[layer.name] = [tensor["config"]["keras_history"][0] for tensor in tensors]
    return first["name"], sources


def _is_not_a_tensor(argument: Any) -> bool:
    return not isinstance(argument, dict) or argument.get("class_name") != "__keras_tensor__"


def _check_layer(layer: keras.Layer) -> None:
    kind = type(layer)
    if kind not in _ALLOWED:
        custom = "" if kind.__module__.startswith("keras.") else "custom "
        raise Unsupported(f"the model has a {custom}{kind.__name__} layer")
    subject = f"a {kind.__name__} layer"
    check_unpatched(subject, layer)
    _check_plain(subject, layer)
    function = getattr(layer, "activation", keras.activations.linear)
    if isinstance(function, keras.Layer) and not function.weights:
        _check_layer(function)
    elif function not in _ACTIVATION_NAMES:
        name = getattr(function, "__name__", type(function).__name__)
        raise Unsupported(f"a layer has the activation {name}")
    free, fixed = _ALLOWED[kind]
    check_config(subject, layer.get_config(), {"name", "trainable", "dtype", *free}, fixed)
    _check_variables(subject, layer)


def _add_layer(graph: Graph, layer: keras.Layer, sources: list[int]) -> int:
    """Add a checked layer, with its activation. Returns the node that has its output."""
    kind, node = type(layer), sources[0]
    if kind in _MERGES:
        node = graph.merge(_MERGES[kind], *sources)
    elif kind is layers.PReLU:
        node = graph.add(Mix(), graph.add(Activation("relu"), node), node)
    elif kind is not layers.Activation:
        node = graph.add(_describe(layer), node)
    function = getattr(layer, "activation", keras.activations.linear)
    if isinstance(function, keras.Layer):
        return _add_layer(graph, function, [node])
    name = _ACTIVATION_NAMES[function]
    return node if name == "linear" else graph.add(Activation(name), node)


def _describe(layer: keras.Layer) -> Layer:
    match layer:
        case layers.Dense():
            penalties = _penalties(layer.kernel.regularizer)
            return Dense(int(layer.units), use_bias=bool(layer.use_bias), **penalties)
        case layers.BatchNormalization():
            return BatchNorm(float(layer.momentum), float(layer.epsilon))
        case layers.Dropout():
            return Dropout(float(layer.rate))
        case layers.ReLU() | layers.LeakyReLU():
            slope = float(layer.negative_slope)
            return Activation("leaky_relu", slope) if slope else Activation("relu")
        case layers.ELU() | layers.Softmax():
            return Activation(type(layer).__name__.lower())
    raise NotImplementedError(f"{type(layer).__name__} is allowed, but cannot be described.")


def _check_plain(subject: str, layer: keras.Layer) -> None:
    if not layer.trainable:
        raise Unsupported(f"{subject} is frozen (trainable=False)")
    if layer.dtype_policy.name != "float32":
        raise Unsupported(f"{subject} has dtype={layer.dtype_policy.name!r}")
    if layer.activity_regularizer is not None:
        raise Unsupported(f"{subject} has an activity_regularizer")


def _check_variables(subject: str, layer: keras.Layer) -> None:
    """Keras obeys the variables, which may have been changed since the layer made them."""
    n_usual = {
        layers.Dense: 1 + getattr(layer, "use_bias", 0),
        layers.BatchNormalization: 4,
        layers.PReLU: 1,
    }
    if len(layer.weights) != n_usual.get(type(layer), 0):
        raise Unsupported(f"{subject} has extra weights")
    for variable in layer.weights:
        if variable.trainable == variable.name.startswith("moving_"):
            raise Unsupported(
                f"the {variable.name} of {subject} has trainable={variable.trainable}"
            )
        if variable.constraint or (variable.regularizer and variable.name != "kernel"):
            raise Unsupported(f"the {variable.name} of {subject} has a constraint or a regularizer")


def _penalties(regularizer: Any) -> dict[str, Any]:
    stock = (keras.regularizers.L1, keras.regularizers.L2, keras.regularizers.L1L2)
    if regularizer is None:
        return {}
    if type(regularizer) not in stock:
        raise Unsupported(f"a Dense layer has the kernel_regularizer {type(regularizer).__name__}")
    return {name: float(strength) for name, strength in regularizer.get_config().items()}

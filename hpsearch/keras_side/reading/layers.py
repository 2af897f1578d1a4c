"""From a Keras model's layers, and the way that it calls them, to a description's."""

from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from hpsearch.description import (
    ACTIVATIONS,
    INPUT,
    LINKS,
    Activation,
    Add,
    BatchNorm,
    Concatenate,
    Dense,
    Dropout,
    Graph,
    Layer,
    LayerNorm,
    Mix,
    Normalization,
)
from hpsearch.keras_side.reading.allow_list import KerasOnly, check_config, check_unpatched
from hpsearch.keras_side.running import layers_of_type

_MERGES = {layers.Add: Add(), layers.Concatenate: Concatenate()}
_ACTIVATION_NAMES = {
    **{keras.activations.get(name): name for name in (*ACTIVATIONS, "softmax")},
    tf.nn.relu: "relu",
    tf.nn.tanh: "tanh",
    tf.nn.elu: "elu",
    tf.nn.selu: "selu",
    tf.nn.softplus: "softplus",
}
# For each layer type: the settings that are read or cannot matter, and those fixed at one value.
# Initializers cannot matter, since training starts from the model's own weights.
_ALLOWED: dict[type, tuple[set[str], dict[str, Any]]] = {
    layers.Dense: (
        {"units", "activation", "use_bias"}
        | {
            f"{array}_{part}"
            for array in ("kernel", "bias")
            for part in ("initializer", "regularizer", "constraint")
        },
        {},
    ),
    layers.BatchNormalization: (
        {"momentum", "epsilon", "renorm_momentum"}
        | {f"{name}_initializer" for name in ("beta", "gamma", "moving_mean", "moving_variance")},
        {"center": True, "scale": True},
    ),
    layers.LayerNormalization: (
        {"epsilon", "beta_initializer", "gamma_initializer"},
        {"center": True, "scale": True},
    ),
    layers.Normalization: ({"mean", "variance"}, {}),
    layers.Flatten: ({"data_format"}, {}),
    layers.Identity: (set(), {}),
    layers.Dropout: ({"rate"}, {}),
    layers.Activation: ({"activation"}, {}),
    layers.ReLU: ({"negative_slope"}, {"threshold": 0}),
    layers.LeakyReLU: ({"negative_slope"}, {}),
    layers.ELU: (set(), {"alpha": 1}),
    layers.Softmax: (set(), {}),
    layers.PReLU: ({"alpha_initializer"}, {}),
    layers.Add: (set(), {}),
    layers.Concatenate: (set(), {}),
}
_PROBE = keras.Input((1,), name="probe")
_FUNCTIONAL = type(keras.Model(_PROBE, layers.Identity(name="probed")(_PROBE), name="probe"))
_STOCK_MODELS = (keras.Sequential, _FUNCTIONAL)
# What a subclass may replace. Anything else could change how it trains.
_REPLACEABLE = {"__init__", "build", "call", "get_config", "from_config", "summary"}
_LAYERS_WITH_MODES = (layers.Dropout, layers.BatchNormalization)


class Wiring(NamedTuple):
    n_inputs: int
    stack: list[keras.Layer]  # each after those that it reads
    sources: list[list[int]]  # of each layer: 0 is the input, and the layers are numbered from 1


def read_layers(model: keras.Model) -> Graph:
    wiring = _checked_wiring(model)
    graph = Graph(wiring.n_inputs)
    _add_stack(graph, wiring, INPUT)
    if [tuple(each.shape) for each in model.weights] != _weight_shapes(graph):
        raise KerasOnly("the model has weights that are shared, or that belong to no layer")
    return graph


def _checked_wiring(model: keras.Model) -> Wiring:
    check_unpatched("the model", model)
    _check_plain("the model", model)
    for layer in model.layers:
        if type(layer) not in (layers.InputLayer, *_STOCK_MODELS):
            _check_layer(layer)
    return _read_wiring(model)


def _add_stack(graph: Graph, wiring: Wiring, source: int) -> int:
    """Add a model's layers, and those of the models within it. Returns the node of its output."""
    nodes = [source]
    for layer, numbers in zip(wiring.stack, wiring.sources, strict=True):
        sources = [nodes[number] for number in numbers]
        if isinstance(layer, keras.Model):
            nodes.append(_add_stack(graph, _checked_wiring(layer), sources[0]))
        else:
            nodes.append(_add_layer(graph, layer, sources))
    return nodes[-1]


def _weight_shapes(graph: Graph) -> list[tuple[int, ...]]:
    return [
        shape
        for layer, sources in zip(graph.layers, graph.sources, strict=True)
        for shape in layer.weight_shapes(graph.widths[sources[0]])
    ]


def _check_layer(layer: keras.Layer) -> None:
    kind = type(layer)
    if kind not in _ALLOWED:
        custom = "" if kind.__module__.startswith("keras.") else "custom "
        raise KerasOnly(f"the model has a {custom}{kind.__name__} layer")
    subject = f"a {kind.__name__} layer"
    check_unpatched(subject, layer)
    _check_plain(subject, layer)
    function = getattr(layer, "activation", keras.activations.linear)
    if isinstance(function, keras.Layer) and not function.weights:
        _check_layer(function)
    elif function not in _ACTIVATION_NAMES:
        # Not `__name__`, which `portable` changes for a lambda.
        name = getattr(function, "__qualname__", type(function).__name__).rpartition(".")[2]
        raise KerasOnly(f"a layer has the activation {name}")
    free, fixed = _ALLOWED[kind]
    config = layer.get_config()
    axes = np.ravel(config.get("axis", ())).tolist()
    if axes in ([-1], [1]) or (kind is layers.Normalization and not axes):
        del config["axis"]
    elif "axis" in config:
        raise KerasOnly(f"{subject} has axis={config['axis']!r}")
    check_config(subject, config, {"name", "trainable", "dtype", *free}, fixed)
    _check_variables(subject, layer)


def _add_layer(graph: Graph, layer: keras.Layer, sources: list[int]) -> int:
    """Add a checked layer, with its activation. Returns the node that has its output."""
    kind, node = type(layer), sources[0]
    if kind is layers.Add and len({graph.widths[source] for source in sources}) > 1:
        raise KerasOnly("an Add layer broadcasts its inputs")
    if kind in _MERGES:
        node = graph.merge(_MERGES[kind], *sources)
    elif kind is layers.PReLU:
        node = graph.add(Mix(), graph.add(Activation("relu"), node), node)
    elif kind is layers.Flatten:
        # It changes no value, but Keras's cross-entropies cannot find the logits behind it.
        links: list[Layer] = [Activation(name) for name in LINKS.values()]
        if node != INPUT and graph.layers[node - 1] in links:
            node = graph.add(Activation("linear"), node)
    elif kind not in (layers.Activation, layers.Identity):
        node = graph.add(_describe(layer), node)
    function = getattr(layer, "activation", keras.activations.linear)
    if isinstance(function, keras.Layer):
        return _add_layer(graph, function, [node])
    name = _ACTIVATION_NAMES[function]
    return node if name == "linear" else graph.add(Activation(name), node)


def _describe(layer: keras.Layer) -> Layer:
    match layer:
        case layers.Dense():
            limits = _limits(layer.kernel)
            if layer.use_bias:
                limits |= {f"bias_{name}": value for name, value in _limits(layer.bias).items()}
            return Dense(int(layer.units), use_bias=bool(layer.use_bias), **limits)
        case layers.LayerNormalization():
            return LayerNorm(float(layer.epsilon))
        case layers.Normalization():
            return _normalization(layer)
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
        raise KerasOnly(f"{subject} is frozen (trainable=False)")
    if layer.dtype_policy.name != "float32":
        raise KerasOnly(f"{subject} has dtype={layer.dtype_policy.name!r}")
    if layer.activity_regularizer is not None:
        raise KerasOnly(f"{subject} has an activity_regularizer")


def _check_variables(subject: str, layer: keras.Layer) -> None:
    """Keras obeys the variables, which may have been changed since the layer made them."""
    n_usual = {
        layers.Dense: 1 + getattr(layer, "use_bias", 0),
        layers.BatchNormalization: 4,
        layers.LayerNormalization: 2,
        layers.Normalization: 3 if getattr(layer, "input_mean", None) is None else 0,
        layers.PReLU: 1,
    }
    if len(layer.weights) != n_usual.get(type(layer), 0):
        raise KerasOnly(f"{subject} has extra weights")
    for variable in layer.weights:
        is_statistic = variable.name.startswith("moving_") or type(layer) is layers.Normalization
        if variable.trainable == is_statistic:
            raise KerasOnly(f"the {variable.name} of {subject} has trainable={variable.trainable}")
        if (variable.constraint or variable.regularizer) and type(layer) is not layers.Dense:
            raise KerasOnly(f"the {variable.name} of {subject} has a constraint or a regularizer")


def _limits(variable: keras.Variable) -> dict[str, Any]:
    """The penalties and the constraint on one of a Dense layer's arrays."""
    limits, subject = {}, f"a Dense layer has {variable.name}"
    if (regularizer := variable.regularizer) is not None:
        stock = (keras.regularizers.L1, keras.regularizers.L2, keras.regularizers.L1L2)
        if type(regularizer) not in stock:
            raise KerasOnly(f"{subject}_regularizer={type(regularizer).__name__!r}")
        limits = {name: float(strength) for name, strength in regularizer.get_config().items()}
    if (constraint := variable.constraint) is not None:
        if type(constraint) is not keras.constraints.MaxNorm or constraint.max_value <= 0:
            raise KerasOnly(f"{subject}_constraint={type(constraint).__name__!r}")
        check_config("a MaxNorm constraint", constraint.get_config(), {"max_value"}, {"axis": 0})
        limits["max_norm"] = float(constraint.max_value)
    return limits


def _normalization(layer: layers.Normalization) -> Normalization:
    """Keras computes with these two attributes, and saves the weights."""
    used = [keras.ops.convert_to_numpy(each).ravel() for each in (layer.mean, layer.variance)]
    if not all(map(np.array_equal, used, map(np.ravel, layer.get_weights()))):
        raise KerasOnly("a Normalization layer has weights that it does not use")
    mean, variance = (tuple(each.tolist()) if layer.axis else each.item() for each in used)
    return Normalization(mean, variance, is_adapted=bool(layer.weights))


def _read_wiring(model: keras.Model) -> Wiring:
    """Each layer must be called once, on rows."""
    if type(model) in _STOCK_MODELS:
        return _between(model.inputs, model.outputs, model, None)
    subject = f"the subclass {type(model).__name__}"
    own_classes = [each for each in type(model).__mro__ if each not in keras.Model.__mro__]
    for name in sorted({name for each in own_classes for name in vars(each)} - _REPLACEABLE):
        inherited = getattr(keras.Model, name, None)
        if callable(inherited) or isinstance(inherited, property):
            raise KerasOnly(f"{subject} has a custom {name}")
    has_modes = any(layers_of_type(kind, model) for kind in _LAYERS_WITH_MODES)
    if has_modes and not _takes_training(model):  # Keras then never tells them that they train
        raise KerasOnly(f"the call of {subject} has no training argument")
    in_training, in_prediction = (_traced(subject, model, flag) for flag in (True, False))
    if in_training != in_prediction:
        raise KerasOnly(f"{subject} calls other layers in training than in prediction")
    return in_training


def _takes_training(model: keras.Model) -> bool:
    return "training" in signature(model.call).parameters


def _traced(subject: str, model: keras.Model, training: bool) -> Wiring:
    """Run `call` on a symbolic input, in a scope that shows whatever else it does."""
    mode = {"training": training} if _takes_training(model) else {}
    outputs: Any = None

    def trace(unused: Any) -> Any:
        nonlocal outputs
        outputs = model.call(inputs, **mode)
        return unused

    try:
        inputs = keras.Input(model.get_build_config()["input_shape"][1:])
        with keras.StatelessScope(collect_losses=True) as scope:
            # Within another layer's call, the layers inherit `training` as they do in `fit`.
            layers.Lambda(trace, name="tracer")(keras.ops.zeros((1, 1)), training=training)
    except Exception as error:  # the user's code, which may need real tensors
        raise KerasOnly(f"{subject} does more than call its layers") from error
    if scope.losses or scope.state_mapping or not isinstance(outputs, keras.KerasTensor):
        raise KerasOnly(f"{subject} does more than call its layers")
    return _between([inputs], [outputs], model, training)


def _between(
    inputs: list[Any], outputs: list[Any], model: keras.Model, training: bool | None
) -> Wiring:
    if len(inputs) != 1 or len(outputs) != 1:
        raise KerasOnly("a model has several inputs or outputs")
    (rows,) = inputs
    if len(rows.shape) != 2 or not rows.shape[1] or rows.dtype != "float32" or rows.sparse:
        raise KerasOnly(f"the input is not rows of dense float32, but {rows.dtype} {rows.shape}")
    stack = [layer for layer in model.layers if type(layer) is not layers.InputLayer]
    if type(model) is keras.Sequential and len(set(stack)) == len(stack):
        return Wiring(rows.shape[1], stack, [[number] for number in range(len(stack))])
    # Only a functional model's config lists the calls, and a subclass has no such config.
    first, *entries = keras.Model(rows, outputs[0]).get_config()["layers"]
    if any(len(entry["inbound_nodes"]) != 1 for entry in entries):
        raise KerasOnly("a layer is shared: it is called more than once")
    called, names = [entry["name"] for entry in entries], [layer.name for layer in stack]
    if not set(called) <= set(names):
        raise KerasOnly("the model has operations that are not layers")
    if called != names:
        raise KerasOnly("the model does not call its layers in the order in which it made them")
    numbers = {name: number for number, name in enumerate([first["name"], *names])}
    sources = [[numbers[name] for name in _sources(entry, training)] for entry in entries]
    return Wiring(rows.shape[1], stack, sources)


def _sources(entry: dict[str, Any], training: bool | None) -> list[str]:
    (call,), subject = entry["inbound_nodes"], f"the call of a {entry['class_name']} layer"
    given = {name: value for name, value in call["kwargs"].items() if value is not None}
    if training and "training" in call["kwargs"]:  # here a None turns training mode off
        given["training"] = call["kwargs"]["training"]
    if training is None and entry["class_name"] == "Dropout":
        given = dict(each for each in given.items() if each not in _default_dropout_arguments())
    check_config(subject, given, (), {"training": training})
    arguments = call["args"]
    tensors = arguments[0] if arguments and isinstance(arguments[0], list) else arguments
    if len(arguments) != 1 or not all(map(_is_tensor, tensors)):
        raise KerasOnly(f"{subject} has arguments other than layers' outputs")
    return [tensor["config"]["keras_history"][0] for tensor in tensors]


@cache
def _default_dropout_arguments() -> list[tuple[str, Any]]:
    """The arguments that Keras itself records for a plain call of Dropout, and `fit` overrides."""
    probe = keras.Model(_PROBE, layers.Dropout(0.0, seed=0, name="probed")(_PROBE), name="probe")
    (call,) = probe.get_config()["layers"][-1]["inbound_nodes"]
    return list(call["kwargs"].items())


def _is_tensor(argument: Any) -> bool:
    return isinstance(argument, dict) and argument.get("class_name") == "__keras_tensor__"

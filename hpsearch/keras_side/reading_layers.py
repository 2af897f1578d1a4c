"""From a Keras model's layers to a description's, by allow-list."""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from hpsearch.description import ACTIVATIONS, Activation, BatchNorm, Dense, Dropout, Layer
from hpsearch.keras_side.allow_list import Unsupported, check_config, check_unpatched

_FUNCTIONAL = type(keras.Model(_probe := keras.Input((1,), name="probe"), _probe))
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
}


def read_layers(model: keras.Model) -> tuple[Layer, ...]:
    if type(model) not in (keras.Sequential, _FUNCTIONAL):
        raise Unsupported(f"the model is of the subclass {type(model).__name__}")
    check_unpatched("the model", model)
    _check_plain("the model", model)
    stack = [layer for layer in model.layers if type(layer) is not layers.InputLayer]
    described = tuple(each for layer in stack for each in _read_layer(layer))
    _check_chain(model, stack)
    if len(model.weights) != sum(len(layer.weights) for layer in stack):
        raise Unsupported("the model has weights that are shared, or that belong to no layer")
    return described


def _check_chain(model: keras.Model, stack: list[keras.Layer]) -> None:
    """Each layer must be called once, on the output of the one before, and nothing else done."""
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
    for entry, before in zip(entries, [first, *entries], strict=False):
        (call,) = entry["inbound_nodes"]
        check_config(
            f"the call of a {entry['class_name']} layer", call["kwargs"], (), {"training": None}
        )
        if [tensor["config"]["keras_history"][0] for tensor in call["args"]] != [before["name"]]:
            raise Unsupported("the layers do not form a chain")


def _read_layer(layer: keras.Layer) -> Iterator[Layer]:
    kind = type(layer)
    if kind not in _ALLOWED:
        custom = "" if kind.__module__.startswith("keras.") else "custom "
        raise Unsupported(f"the model has a {custom}{kind.__name__} layer")
    subject = f"a {kind.__name__} layer"
    check_unpatched(subject, layer)
    _check_plain(subject, layer)
    activation = list(_read_activation(getattr(layer, "activation", keras.activations.linear)))
    free, fixed = _ALLOWED[kind]
    check_config(subject, layer.get_config(), {"name", "trainable", "dtype", *free}, fixed)
    _check_variables(subject, layer)

    if kind is layers.Dense:
        yield Dense(
            int(layer.units), use_bias=bool(layer.use_bias), **_penalties(layer.kernel.regularizer)
        )
    elif kind is layers.BatchNormalization:
        yield BatchNorm(float(layer.momentum), float(layer.epsilon))
    elif kind is layers.Dropout:
        yield Dropout(float(layer.rate))
    elif kind in (layers.ReLU, layers.LeakyReLU):
        slope = float(layer.negative_slope)
        yield Activation("leaky_relu", slope) if slope else Activation("relu")
    elif kind in (layers.ELU, layers.Softmax):
        yield Activation(kind.__name__.lower())
    yield from activation


def _read_activation(function: Any) -> Iterator[Layer]:
    if isinstance(function, keras.Layer) and not function.weights:
        yield from _read_layer(function)
    elif function not in _ACTIVATION_NAMES:
        raise Unsupported(
            f"a layer has the activation {getattr(function, '__name__', type(function).__name__)}"
        )
    elif _ACTIVATION_NAMES[function] != "linear":
        yield Activation(_ACTIVATION_NAMES[function])


def _check_plain(subject: str, layer: keras.Layer) -> None:
    if not layer.trainable:
        raise Unsupported(f"{subject} is frozen (trainable=False)")
    if layer.dtype_policy.name != "float32":
        raise Unsupported(f"{subject} has dtype={layer.dtype_policy.name!r}")
    if layer.activity_regularizer is not None:
        raise Unsupported(f"{subject} has an activity_regularizer")


def _check_variables(subject: str, layer: keras.Layer) -> None:
    """Keras obeys the variables, which may have been changed since the layer made them."""
    n_usual = {layers.Dense: 1 + getattr(layer, "use_bias", 0), layers.BatchNormalization: 4}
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

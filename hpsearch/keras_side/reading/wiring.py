"""Which layers a Keras model calls, and on what."""

from functools import cache
from inspect import signature
from typing import Any, NamedTuple

import keras
from keras import layers

from hpsearch.keras_side.private import all_layers
from hpsearch.keras_side.reading.allow_list import KerasOnly, check_config

_PROBE = keras.Input((1,), name="probe")
_FUNCTIONAL = type(keras.Model(_PROBE, layers.Identity(name="probed")(_PROBE), name="probe"))
STOCK_MODELS = (keras.Sequential, _FUNCTIONAL)
# What a subclass may replace. Anything else could change how it trains.
_REPLACEABLE = {"__init__", "build", "call", "get_config", "from_config", "summary"}
_LAYERS_WITH_MODES = (layers.Dropout, layers.BatchNormalization)


class Wiring(NamedTuple):
    n_inputs: int
    stack: list[keras.Layer]  # each after those that it reads
    sources: list[list[int]]  # of each layer: 0 is the input, and the layers are numbered from 1


def layers_of_type(kind: type, model: keras.Model) -> list[keras.Layer]:
    """Each one once, those of nested models included."""
    return [layer for layer in all_layers(model) if type(layer) is kind]


def read_wiring(model: keras.Model) -> Wiring:
    """Each layer must be called once, on rows."""
    if type(model) in STOCK_MODELS:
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

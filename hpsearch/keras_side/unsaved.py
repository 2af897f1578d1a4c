"""What Keras loses when it saves an object or copies it through its config."""

from collections.abc import Iterable
from typing import Any

import keras


def own_settings(part: Any) -> dict[str, Any]:
    """The attributes of a layer or an optimizer that its config may lack."""
    settings: dict[str, Any] = {}
    if hasattr(part, "_exclude_from_weight_decay_pattern"):
        settings["_exclude_from_weight_decay"] = set(part._exclude_from_weight_decay)
        settings["_exclude_from_weight_decay_pattern"] = part._exclude_from_weight_decay_pattern
    if type(part).__module__.startswith("keras."):
        return settings
    return settings | {
        name: value
        for name, value in vars(part).items()
        if isinstance(value, int | float | str) and not name.startswith("_") and name != "built"
    }


def layer_settings(model: keras.Model) -> list[tuple[str, dict[str, Any]]]:
    """Each layer's class by name, with its `own_settings`."""
    return [(type(layer).__name__, own_settings(layer)) for layer in model._flatten_layers()]


def set_layer_settings(model: keras.Model, settings: Iterable[tuple[str, dict[str, Any]]]) -> None:
    for layer, (kind, values) in zip(model._flatten_layers(), settings, strict=False):
        if type(layer).__name__ == kind:
            vars(layer).update(values)


def training_rules(model: keras.Model) -> dict[str, Any]:
    """What may have been set on single variables, and the Huber delta that Keras 3.13 drops."""
    is_huber = model.compiled and type(model.loss) is keras.losses.Huber
    return {
        "variables": [
            (each.trainable, each.constraint, each.regularizer) for each in model.weights
        ],
        "loss": vars(model.loss) if is_huber else {},
    }


def set_training_rules(model: keras.Model, rules: dict[str, Any]) -> None:
    for variable, values in zip(model.weights, rules["variables"], strict=True):
        variable.trainable, variable.constraint, variable.regularizer = values
    if rules["loss"]:
        vars(model.loss).update(rules["loss"])

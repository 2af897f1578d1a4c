"""What Keras loses when it saves an object or copies it through its config."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any

import keras
import numpy as np

from hpsearch.keras_side.private import all_layers, decay_exclusions

# Keras 3.13 leaves their arguments, such as `delta`, out of their configs.
_FORGETFUL_LOSSES = (keras.losses.Huber, keras.losses.CosineSimilarity)


def own_settings(part: Any) -> dict[str, Any]:
    """The attributes of a layer or an optimizer that its config may lack."""
    settings = decay_exclusions(part)
    if not _is_users(part):
        return settings
    return settings | {
        name: value
        for name, value in vars(part).items()
        if isinstance(value, int | float | str) and not name.startswith("_") and name != "built"
    }


def layer_settings(model: keras.Model) -> list[tuple[str, dict[str, Any]]]:
    """Each layer's class by name, with its `own_settings`."""
    return [(type(layer).__name__, own_settings(layer)) for layer in all_layers(model)]


def set_layer_settings(model: keras.Model, settings: Iterable[tuple[str, dict[str, Any]]]) -> None:
    for layer, (kind, values) in zip(all_layers(model), settings, strict=False):
        if type(layer).__name__ == kind:
            vars(layer).update(values)


def has_own_layers(model: keras.Model) -> bool:
    return any(map(_is_users, all_layers(model)))


def lost_arguments(model: keras.Model, rebuilt: keras.Model) -> bool:
    """Whether a model class without a `get_config` was rebuilt with other arguments.

    Keras gives such a class its defaults, whatever it was made with.
    """
    is_at_risk = any(
        isinstance(each, keras.Model) and _is_users(each) and not _is_users(each.get_config)
        for each in all_layers(model)
    )
    return is_at_risk and _outline(model) != _outline(rebuilt)


def _outline(model: keras.Model) -> list[str]:
    """Each layer's class and plain attributes, such as its units and its activation."""
    plain = int | float | str | list | tuple | np.ndarray | FunctionType
    return sorted(
        f"{type(layer).__name__}.{name}={getattr(value, '__name__', value)}"
        for layer in all_layers(model)
        for name, value in vars(layer).items()
        if isinstance(value, plain) and name != "name" and not name.startswith("_")
        if all(isinstance(each, plain) for each in keras.tree.flatten(value))
    )


def _is_users(part: Any) -> bool:
    return not part.__module__.startswith("keras.")


def training_rules(model: keras.Model) -> list[tuple[Any, ...]]:
    """What may have been set on single variables."""
    return [(each.trainable, each.constraint, each.regularizer) for each in model.weights]


def set_training_rules(model: keras.Model, rules: list[tuple[Any, ...]]) -> None:
    for variable, values in zip(model.weights, rules, strict=True):
        variable.trainable, variable.constraint, variable.regularizer = values


@contextmanager
def complete_loss_configs(model: Any) -> Iterator[None]:
    """Make the configs of a model's losses hold all their arguments. Use it within `portable`."""
    losses = keras.tree.flatten(getattr(model, "loss", None))
    with ExitStack() as undo:
        for loss in {each for each in losses if type(each) in _FORGETFUL_LOSSES}:
            config = super(type(loss), loss).get_config()
            del config["fn"]
            vars(loss)["get_config"] = config.copy
            undo.callback(vars(loss).pop, "get_config")
        yield

"""What Keras loses when it saves an object or copies it through its config."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras

from hpsearch.keras_side.private import all_layers, decay_exclusions

# Keras 3.13 leaves their arguments, such as `delta`, out of their configs.
_FORGETFUL_LOSSES = (keras.losses.Huber, keras.losses.CosineSimilarity)


def own_settings(part: Any) -> dict[str, Any]:
    """The attributes of a layer or an optimizer that its config may lack."""
    settings = decay_exclusions(part)
    if type(part).__module__.startswith("keras."):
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

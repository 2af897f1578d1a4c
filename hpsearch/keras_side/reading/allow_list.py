"""The checks that keep the compiled engine to models that it reproduces exactly."""

from collections.abc import Container, Mapping
from typing import Any

import keras

from hpsearch.keras_side import private


class KerasOnly(Exception):
    """Something that the engine does not reproduce. The message is a clause for the user."""


def check_config(
    subject: str, config: Mapping[str, Any], free: Container[str], fixed: Mapping[str, Any]
) -> None:
    """Each setting must be free or at its fixed value. Any other must be off: None or False.

    So a setting that a later Keras adds sends the model to Keras as soon as it is used.
    """
    for name, value in config.items():
        if name in free:
            continue
        allowed = value == fixed[name] if name in fixed else value is None or value is False
        if not allowed:
            shown = value.get("class_name", value) if isinstance(value, dict) else value
            raise KerasOnly(f"{subject} has {name}={shown!r}")


def check_unpatched(subject: str, instance: Any) -> None:
    """No config shows a method that was replaced on one object."""
    for name in vars(instance).keys() - {"build", "loss", "quantize"}:  # Keras itself sets these
        if callable(getattr(type(instance), name, None)):
            raise KerasOnly(f"{subject} has a custom {name}")


def check_decays_everything(optimizer: keras.Optimizer) -> None:
    if private.decay_exclusions(optimizer):
        raise KerasOnly("the optimizer excludes variables from weight decay")

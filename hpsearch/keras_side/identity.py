"""What makes a Keras object what it is. Its pickle will not do: that holds a time stamp."""

from numbers import Number
from typing import Any

import keras
import numpy as np

from hpsearch.keras_side.fit.callbacks import attributes_as_new
from hpsearch.keras_side.private import decay_exclusions
from hpsearch.keras_side.storing import custom_objects


def identity_of(part: Any) -> list[Any]:
    """Values that are equal only for objects that would train alike."""
    if isinstance(part, keras.callbacks.Callback):
        return [attributes_as_new(part)]
    if not hasattr(part, "variables"):  # a loss, a schedule, a regularizer, an initializer
        return [vars(part)]
    # A config names the user's classes and functions, and lacks what their `get_config` forgets.
    settings: dict[str, Any] = {
        name: value for name, value in vars(part).items() if isinstance(value, Number | np.ndarray)
    }
    values = [np.asarray(variable) for variable in part.variables]
    unnamed = {"name": None} if isinstance(part, keras.Optimizer) else {}  # Keras numbers them
    return [
        part.get_config() | unnamed,
        custom_objects(part),
        settings | decay_exclusions(part),
        values,
        *_inner_parts(part),
    ]


def _inner_parts(part: Any) -> list[Any]:
    if not isinstance(part, keras.Model):
        return []
    compiling = [part.get_compile_config(), part.optimizer, part.loss] if part.compiled else []
    return [list(part.layers), *compiling]

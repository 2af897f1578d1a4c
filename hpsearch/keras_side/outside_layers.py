"""Layers that outlive a builder's call, and so would carry one fold's training into the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

import keras
import tensorflow as tf
from tensorflow.python.framework import ops as tf_ops

from hpsearch.errors import InputError
from hpsearch.keras_side.running import ONE_THREAD_AT_A_TIME

_CLAIMED: WeakSet[keras.Layer] = WeakSet()  # trained by a fit, and not handed to the user since


@dataclass
class NewParts:
    """The layers and variables that have been made since recording began."""

    first_tensor: int  # TensorFlow numbers its tensors, but has no public way to tell
    layers: list[keras.Layer] = field(default_factory=list)

    def lack_any_of(self, model: keras.Model) -> bool:
        """Whether training would change a layer or a variable that is older."""
        new = set(map(id, self.layers))
        layers, variables = _trainable_layers(model), model.trainable_variables
        return any(id(layer) not in new for layer in layers) or self._lack_any(variables)

    def lack_optimizer_of(self, model: keras.Model) -> bool:
        optimizer = getattr(model, "optimizer", None)
        return optimizer is not None and self._lack_any(optimizer.variables)

    def _lack_any(self, variables: list[keras.Variable]) -> bool:
        values = [each.value for each in variables]
        return any(
            isinstance(each, tf.Variable) and each.handle._id < self.first_tensor for each in values
        )


@contextmanager
def recording_new_parts() -> Iterator[NewParts]:
    """An unbuilt layer has nothing that tells its age, so each new one is noted as it is made."""
    with ONE_THREAD_AT_A_TIME:
        parts, stock = NewParts(int(tf_ops.uid())), vars(keras.Layer)["__new__"]

        def noting(cls: type, *args: Any, **kwargs: Any) -> Any:
            parts.layers.append(layer := stock(cls, *args, **kwargs))
            return layer

        keras.Layer.__new__ = staticmethod(noting)
        try:
            yield parts
        finally:
            keras.Layer.__new__ = stock


def claim_layers(model: keras.Model) -> None:
    """Note that a fit trains these very layers, which their builder may have kept in a cache."""
    with ONE_THREAD_AT_A_TIME:
        _CLAIMED.update(_trainable_layers(model))


def release_layers(model: keras.Model) -> None:
    """The user has the trained model, and may mean to build on it."""
    _CLAIMED.difference_update(model._flatten_layers())


def check_unclaimed(model: keras.Model) -> None:
    if reused := [layer for layer in model._flatten_layers() if layer in _CLAIMED]:
        raise InputError(
            f"The builder kept the layer {reused[0].name!r} from an earlier call, and a fit has "
            "trained it since. Make the layer anew in each call, or once outside the builder."
        )


def _trainable_layers(model: keras.Model) -> list[keras.Layer]:
    return [
        layer
        for layer in model._flatten_layers()
        if layer.trainable
        and (layer._trainable_variables or isinstance(layer, keras.layers.BatchNormalization))
    ]

"""Parts that outlive a builder's call, and so would carry one fit's training into the next.

Two calls show what they share, but a call can take longer than a compiled fit. So once two calls
of a builder have shared nothing, one is enough, as long as it makes all that training changes.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import keras
import tensorflow as tf

from hpsearch.errors import InputError
from hpsearch.keras_side.private import all_layers
from hpsearch.keras_side.running import layers_of_type
from hpsearch.keras_side.storing import copy_model, copy_optimizer

_SHARE_NOTHING: set[object] = set()  # the code of such builders
# The layers and optimizers that were trained after only one call, each with its builder's code.
_TRAINED: WeakKeyDictionary[Any, object] = WeakKeyDictionary()


@contextmanager
def recording_variables() -> Iterator[list[tf.Variable]]:
    """Lists those that this thread makes in the block. With another backend there are none."""
    made: list[tf.Variable] = []

    def record(make: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
        made.append(variable := make(**arguments))
        return variable

    with tf.variable_creator_scope(record):
        yield made


def claim(model: keras.Model, made: list[tf.Variable], code: object) -> bool:
    """Whether the model may be trained without a second call. If so, its parts are noted."""
    changed = _trained_variables(model) | _optimizer_variables(model)
    if code not in _SHARE_NOTHING or not changed <= set(map(id, made)):
        return False
    _TRAINED.update(dict.fromkeys(_trained_parts(model), code))
    return True


def release(model: keras.Model) -> None:
    """The user has asked for the trained model, and may mean to build on it."""
    for part in _trained_parts(model):
        _TRAINED.pop(part, None)


def check_unclaimed(model: keras.Model, code: object) -> None:
    """A builder may cache a part on a branch that its first two calls did not take."""
    for part in _trained_parts(model):
        if _TRAINED.get(part) == code:
            raise InputError(
                f"The builder kept {part.name!r} from an earlier call, and a fit has trained it "
                "since. Make it anew in each call, or make and build it outside the builder."
            )


def unshared(model: keras.Model, other: keras.Model, code: object) -> keras.Model:
    """The model, or a copy if training it would change `other`, which the same builder made."""
    if model is other or _trained_variables(model) & _trained_variables(other):
        _SHARE_NOTHING.discard(code)
        return copy_model(model)
    if _optimizer_variables(model) & _optimizer_variables(other):
        _SHARE_NOTHING.discard(code)
        model.optimizer = copy_optimizer(model.optimizer)
    else:
        _SHARE_NOTHING.add(code)
    return model


def _trained_parts(model: keras.Model) -> list[keras.Layer | keras.Optimizer]:
    layers = [each for each in all_layers(model) if each.trainable_weights]
    return [*layers, model.optimizer] if getattr(model, "optimizer", None) else layers


def _trained_variables(model: keras.Model) -> set[int]:
    batch_norms = layers_of_type(keras.layers.BatchNormalization, model)
    statistics = [each.moving_mean for each in batch_norms if each.trainable and each.built]
    return _storage([*model.trainable_variables, *statistics])


def _optimizer_variables(model: keras.Model) -> set[int]:
    optimizer = getattr(model, "optimizer", None)
    return _storage(optimizer.variables if optimizer else ())


def _storage(variables: Iterable[keras.Variable]) -> set[int]:
    """Two of Keras's variables may wrap one of TensorFlow's."""
    return {id(each.value) for each in variables}

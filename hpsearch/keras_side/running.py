"""Calling a Keras model, and telling what it takes and gives."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from threading import RLock
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common import global_state
from tensorflow.python.eager import context
from tensorflow.python.framework import config as tf_config

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.errors import InputError

ROWS_AT_ONCE = 1024
ONE_THREAD_AT_A_TIME = RLock()  # fits share the global generators, and may share callbacks


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws its seeds from the global generators. Seed them, and put them back after.

    Neither Keras nor TensorFlow has a public way to read their part of that state.
    """
    with ONE_THREAD_AT_A_TIME, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        for name in ("global_random_seed", "global_seed_generator"):
            before = global_state.get_global_attribute(name)
            restore.callback(global_state.set_global_attribute, name, before)
        # `set_seed` also restarts the sequence from which operations take their own seeds.
        restore.callback(
            setattr, context.context(), "_rng", getattr(context.context(), "_rng", None)
        )
        restore.callback(tf.random.set_seed, context.global_seed())
        if not tf_config.is_op_determinism_enabled():
            tf_config.enable_op_determinism()
            restore.callback(tf_config.disable_op_determinism)
        keras.utils.set_random_seed(seed)
        yield


def as_input(X: np.ndarray) -> np.ndarray:
    """What Keras's `fit` would make of an array. Whole numbers may be indexes, and stay exact."""
    return X if X.dtype.kind in "iu" else X.astype(keras.config.floatx())


def predict(model: keras.Model, X: np.ndarray) -> np.ndarray:
    """One column per output. An eager call spares tracing a graph for each model of a search."""
    if type(model).predict is not keras.Model.predict:
        call = partial(model.predict, verbose=0)
    elif type(model).predict_step is not keras.Model.predict_step:
        call = model.predict_on_batch
    else:
        call = partial(model, training=False)
    outputs = []
    for start in range(0, len(X), ROWS_AT_ONCE):
        raise_if_cancelled()
        batch = keras.ops.convert_to_tensor(as_input(X[start : start + ROWS_AT_ONCE]))
        outputs.append(keras.ops.convert_to_numpy(call(batch)))
    return np.concatenate(outputs, dtype=float).reshape(len(X), -1)


@dataclass(eq=False, repr=False)
class ExactPredict:
    """A model's `predict` that keeps float64 columns as they are.

    Keras rounds arrays to float32, which loses the digits of a column with a large offset. It
    leaves a dataset alone. A subclass could do the same, but plain Keras would not load it.
    """

    model: keras.Model

    def __call__(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        if hasattr(x, "__array__"):
            rows = tf.data.Dataset.from_tensor_slices(np.asarray(x, "float64"))
            x, batch_size = rows.batch(batch_size or 32), None
        return type(self.model).predict(self.model, x, batch_size, *args, **kwargs)


def copy_trainable(source: keras.Model, target: keras.Model) -> bool:
    """Freeze and thaw the layers of `target` as in `source`. Returns whether any changed."""
    changed = False
    for theirs, ours in zip(source.layers, target.layers, strict=False):
        if theirs.trainable != ours.trainable:
            ours.trainable, changed = theirs.trainable, True
        if isinstance(theirs, keras.Model) and isinstance(ours, keras.Model):
            changed |= copy_trainable(theirs, ours)
    return changed


def count_outputs(model: Any, X: np.ndarray) -> int:
    """Check that a builder's result suits `X`, and have it make its weights if it has none yet."""
    if not isinstance(model, keras.Model):
        raise InputError(f"The builder must return a Keras model, and it returned {model!r}.")
    if isinstance(model, keras.Sequential) and not model.built:
        model.build((None, *X.shape[1:]))
    if not hasattr(model, "inputs"):
        return predict(model, X[:1]).shape[1]
    if len(model.inputs) != 1 or len(model.outputs) != 1 or len(model.outputs[0].shape) > 2:
        raise InputError(
            "The model must have one input, and one output with one row of values per row. "
            "For several, subclass the wrapper with SciKeras's feature_encoder or target_encoder."
        )
    shape = model.inputs[0].shape
    if len(shape) == X.ndim == 2 and shape[1] not in (None, X.shape[1]):
        raise InputError(f"The model takes {shape[1]} inputs, but X has {X.shape[1]} columns.")
    return int((*model.outputs[0].shape, 1)[1])


def has_plain_rate(model: keras.Model) -> bool:
    """Whether the learning rate is a number, rather than a schedule."""
    return isinstance(model.optimizer.learning_rate, keras.Variable)


def loss_of(model: keras.Model) -> Any:
    """The model's loss, with a name turned into Keras's function or object."""
    loss = (
        model.loss[0]
        if isinstance(model.loss, list | tuple) and len(model.loss) == 1
        else model.loss
    )
    by_shape = ("ce", "crossentropy")  # Keras chooses these when it sees the labels
    return keras.losses.get(loss) if isinstance(loss, str) and loss not in by_shape else loss


def is_sparse(loss: Any) -> bool:
    return loss is keras.losses.sparse_categorical_crossentropy or isinstance(
        loss, keras.losses.SparseCategoricalCrossentropy
    )


def takes_class_numbers(model: keras.Model, given_labels: bool) -> bool:
    """Whether the loss wants a class's number, rather than one column per class.

    A user's own loss gets the form that the user gave, as in SciKeras.
    """
    loss = loss_of(model)
    is_stock = getattr(loss, "__module__", "").startswith("keras.")
    one_hot = is_stock or isinstance(loss, keras.losses.CategoricalCrossentropy)
    return is_sparse(loss) or (given_labels and not one_hot)


def link_of(model: keras.Model) -> str | None:
    """The function from the model's outputs to probabilities, if its loss says they are logits."""
    loss, last = loss_of(model), model.layers[-1] if model.layers else None
    squashed = isinstance(last, keras.layers.Softmax) or getattr(last, "activation", None) in (
        keras.activations.sigmoid,
        keras.activations.softmax,
    )
    settings = loss.get_config() if is_sparse(loss) and isinstance(loss, keras.Loss) else {}
    if squashed or not settings.get("from_logits", getattr(loss, "from_logits", False)):
        return None
    binary = isinstance(
        loss, keras.losses.BinaryCrossentropy | keras.losses.BinaryFocalCrossentropy
    )
    return "sigmoid" if binary else "softmax"

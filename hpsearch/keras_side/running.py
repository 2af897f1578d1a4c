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

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.errors import InputError
from hpsearch.keras_side import private

ROWS_AT_ONCE = 1024
TRIAL_ROWS = 32  # Keras's usual batch, since the user's code may not work on a single row
ONE_THREAD_AT_A_TIME = RLock()  # fits share the global generators, and may share callbacks


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the block repeat: seed the global generators, and put them back after.

    Metrics are named as in a new process too, so that a callback can watch "val_auc" in each fit.
    """
    with ONE_THREAD_AT_A_TIME, ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(private.deterministic_with_seeds_restored())
        metrics = set(_class_names(keras.Metric))
        stack.enter_context(private.names_restarted(lambda name: name.replace("_", "") in metrics))
        keras.utils.set_random_seed(seed)
        yield


def _class_names(base: type[object]) -> Iterator[str]:
    for each in base.__subclasses__():
        yield each.__name__.replace("_", "").lower()
        yield from _class_names(each)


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


def layers_of_type(kind: type, model: keras.Model) -> list[keras.Layer]:
    """Each one once, those of nested models included."""
    return [layer for layer in private.all_layers(model) if type(layer) is kind]


def copy_trainable(source: keras.Model, target: keras.Model) -> bool:
    """Freeze and thaw the layers of `target` as in `source`. Returns whether any changed."""
    changed = False
    for theirs, ours in zip(private.all_layers(source), private.all_layers(target), strict=False):
        if theirs.trainable != ours.trainable:  # which also sets the layers within it
            ours.trainable, changed = theirs.trainable, True
    return changed


def count_outputs(model: Any, X: np.ndarray) -> int:
    """Check that a builder's result suits `X`, and have it make its weights if it has none yet."""
    if not isinstance(model, keras.Model):
        raise InputError(f"The builder must return a Keras model, and it returned {model!r}.")
    if isinstance(model, keras.Sequential) and not model.built:
        model.build((None, *X.shape[1:]))
    if not hasattr(model, "inputs"):
        return predict(model, X[:TRIAL_ROWS]).shape[1]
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


def link_of(model: keras.Model, X: np.ndarray) -> str | None:
    """The function from the model's outputs to probabilities, if they are logits."""
    loss = loss_of(model)
    settings = loss.get_config() if is_sparse(loss) and isinstance(loss, keras.Loss) else {}
    if not settings.get("from_logits", getattr(loss, "from_logits", False)):
        return None
    rows = keras.ops.convert_to_tensor(as_input(X[:TRIAL_ROWS]))
    if private.has_logits(model(rows, training=False)):  # Keras then ignores `from_logits`
        return None
    binary = keras.losses.BinaryCrossentropy | keras.losses.BinaryFocalCrossentropy
    return "sigmoid" if isinstance(loss, binary) else "softmax"


def build_metrics(model: keras.Model, n_rows: int, n_outputs: int) -> None:
    """Callbacks ask a metric whether to maximize it, and Keras makes metrics on first use."""
    outputs = keras.ops.zeros((n_rows, n_outputs))
    model.compute_metrics(None, outputs[:, :1] if is_sparse(loss_of(model)) else outputs, outputs)

"""Every use of a private part of Keras or TensorFlow.

A later release may lack any of them, so each function says what happens then.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import keras
import tensorflow as tf


def suits_own_loop(model: keras.Model) -> bool:
    """Whether the model has what our loop uses, and is not distributed. If not, Keras fits it."""
    needed = ("_symbolic_build", "_initial_epoch", "_distribute_strategy")
    return all(hasattr(model, name) for name in needed) and not model._distribute_strategy


def build_for_batch(model: keras.Model, batch: tuple[Any, ...]) -> None:
    """Make the variables of the optimizer and the metrics. Only if `suits_own_loop`."""
    model._symbolic_build(data_batch=batch)


def restored_epoch(model: keras.Model) -> int | None:
    """The epoch at which `BackupAndRestore` resumes. Only if `suits_own_loop`."""
    return model._initial_epoch


def all_layers(model: keras.Layer) -> list[keras.Layer]:
    """The model and each layer within it, once. The public list lacks a custom layer's own."""
    if hasattr(model, "_flatten_layers"):
        return model._flatten_layers()
    inner = (each for layer in getattr(model, "layers", ()) for each in all_layers(layer))
    return list(dict.fromkeys([model, *inner]))


def decay_exclusions(optimizer: Any) -> dict[str, Any]:
    """The attributes that `exclude_from_weight_decay` has set, which no config shows."""
    return {
        name: set(value) if isinstance(value, set) else value  # Keras's own set cannot be pickled
        for name, value in vars(optimizer).items()
        if name.startswith("_exclude_from_weight_decay") and not name.endswith("_cache")
    }


def adam_moments(optimizer: keras.optimizers.Adam, variable: Any) -> tuple[int, Any, Any]:
    """The variable's position and its two averages. Only SOAP on Keras needs them."""
    index = optimizer._get_variable_index(variable)
    return index, optimizer._momentums[index], optimizer._velocities[index]


def has_logits(outputs: Any) -> bool:
    """Whether these came from a sigmoid or a softmax, by the mark that Keras's losses look for."""
    return hasattr(outputs, "_keras_logits")


@contextmanager
def deterministic_with_seeds_restored() -> Iterator[None]:
    """Make operations repeat, and afterwards put back the seeds of Keras and TensorFlow.

    Whatever cannot be read is left as the block leaves it.
    """
    with ExitStack() as restore:
        with suppress(ImportError, AttributeError):
            from keras.src.backend.common import global_state

            for name in ("global_random_seed", "global_seed_generator"):
                before = global_state.get_global_attribute(name)
                restore.callback(global_state.set_global_attribute, name, before)
        with suppress(ImportError, AttributeError):
            from tensorflow.python.eager import context

            # `set_seed` also restarts the sequence from which operations take their own seeds.
            eager = context.context()
            restore.callback(setattr, eager, "_rng", getattr(eager, "_rng", None))
            restore.callback(tf.random.set_seed, context.global_seed())
        with suppress(ImportError, AttributeError):
            from tensorflow.python.framework import config

            if not config.is_op_determinism_enabled():
                restore.callback(config.disable_op_determinism)
                config.enable_op_determinism()
        yield


@contextmanager
def names_restarted(is_restarted: Callable[[str], bool] = bool) -> Iterator[None]:
    """Number this thread's automatic names from the start: "auc", where "auc_7" was due.

    Afterwards the numbers go on, so that the user's later layers get unused names. If Keras's
    counters cannot be found, they go on within the block too.
    """
    counts: dict[str, int] = defaultdict(int)
    with suppress(ImportError, AttributeError):
        from keras.src.backend.common import global_state

        counts = global_state.get_global_attribute("object_name_uids", counts, set_to_default=True)
    before = {name: counts.pop(name) for name in list(counts) if is_restarted(name)}
    try:
        yield
    finally:
        counts.update({name: max(count, counts[name]) for name, count in before.items()})

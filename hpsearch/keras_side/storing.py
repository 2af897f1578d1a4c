"""A Keras model as plain data, with the user's own classes and functions beside it."""

import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any

import cloudpickle
import keras
import numpy as np

from hpsearch.errors import InputError
from hpsearch.keras_side.allow_list import Unsupported, check_decays_everything, check_unpatched
from hpsearch.libraries import is_library


def store_model(model: keras.Model, with_weights: bool) -> dict[str, Any]:
    """Keras's own file; or only its config, for a model whose weights are kept elsewhere."""
    with _lambdas_named(model):
        custom = custom_objects(model)
        stored: dict[str, Any] = {"custom_objects": _pickled_with_code(custom) if custom else None}
        if with_weights:
            return stored | {"file": _to_file(model)}
        return stored | {"config": json.dumps(keras.saving.serialize_keras_object(model))}


def restore_model(stored: dict[str, Any], weights: Sequence[np.ndarray]) -> keras.Model:
    custom = cloudpickle.loads(stored["custom_objects"]) if stored["custom_objects"] else {}
    if "file" in stored:
        return _from_file(stored["file"], custom)
    model = keras.saving.deserialize_keras_object(json.loads(stored["config"]), custom)
    model.set_weights(weights)
    return model


def copy_model(model: keras.Model) -> keras.Model:
    """A model to train in place of the user's, with its weights and its optimizer's state."""
    try:
        for part in (model, *model.layers):
            check_unpatched(f"its {type(part).__name__}", part)
        if model.compiled and model.optimizer is not None:
            check_decays_everything(model.optimizer)
    except Unsupported as reason:
        raise InputError(
            f"The model cannot be copied: {reason}. Give a function that builds it."
        ) from None
    with _lambdas_named(model):
        custom = custom_objects(model)
        if not model.built:
            return keras.saving.deserialize_keras_object(
                keras.saving.serialize_keras_object(model), custom
            )
        with warnings.catch_warnings():
            if model.compiled and not getattr(model.optimizer, "built", True):
                warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
            twin = _from_file(_to_file(model), custom)
    for copied, variable in zip(twin.weights, model.weights, strict=True):
        copied.trainable = variable.trainable
        copied.constraint, copied.regularizer = variable.constraint, variable.regularizer
    return twin


def custom_objects(part: Any) -> dict[str, Any]:
    """The user's classes and functions in a model or a part of one, by the names in its config."""
    found = list(_foreign_parts(part, set()))
    return {each.__name__: each for each in found} | {
        keras.saving.get_registered_name(each): each for each in found
    }


def _foreign_parts(part: Any, seen: set[int]) -> Iterator[Any]:
    if id(part) in seen:
        return
    seen.add(id(part))
    members: Any = ()
    if isinstance(part, dict | list | tuple):
        members = part.values() if isinstance(part, dict) else part
    elif isinstance(part, FunctionType) or hasattr(type(part), "get_config"):
        definition = part if isinstance(part, FunctionType) else type(part)
        if not definition.__module__.startswith("keras."):
            yield definition
        if definition is not part:  # `build` is Keras's wrapper around the method
            members = [value for name, value in vars(part).items() if name != "build"]
    for member in members:
        yield from _foreign_parts(member, seen)


@contextmanager
def _lambdas_named(model: keras.Model) -> Iterator[None]:
    """Keras saves a lambda as bytecode, without the globals that it uses. A named function is
    saved as its name, and travels with the custom objects."""
    lambdas = [each for each in _foreign_parts(model, set()) if each.__name__ == "<lambda>"]
    for number, function in enumerate(lambdas):
        function.__name__ = f"lambda_{number}"
    try:
        yield
    finally:
        for function in lambdas:
            function.__name__ = "<lambda>"


def _pickled_with_code(custom: dict[str, Any]) -> bytes:
    """The user's own modules may not be there when the model is loaded; libraries will be."""
    names = {
        each.__module__ for each in custom.values()
    } - cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, names)):
            if not is_library(module.__name__):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(custom))


def _to_file(model: keras.Model) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        model.save(path)
        return path.read_bytes()


def _from_file(content: bytes, custom: dict[str, Any]) -> keras.Model:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        path.write_bytes(content)
        return keras.saving.load_model(path, custom)

"""A Keras model as plain data, with the user's own classes and functions beside it."""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any

import cloudpickle
import keras
import numpy as np

from hpsearch.errors import InputError
from hpsearch.keras_side.reading.allow_list import (
    Unsupported,
    check_decays_everything,
    check_unpatched,
)
from hpsearch.keras_side.reading.wiring import layers_of_type
from hpsearch.keras_side.running import ONE_THREAD_AT_A_TIME, ExactPredict
from hpsearch.libraries import is_library

# The user's objects of these kinds hold settings and no weights, and often lack a faithful config.
_KEPT_WHOLE = (
    keras.Loss,
    keras.Regularizer,
    keras.Initializer,
    keras.constraints.Constraint,
    keras.optimizers.schedules.LearningRateSchedule,
    partial,
)
_SIMPLE = (str, int, float, type(None))
_OBJECTS = "<objects>"  # their key among the pickled classes and functions


def store_model(model: keras.Model, with_weights: bool) -> dict[str, Any]:
    """Keras's own file; or only its config, for a model whose weights are kept elsewhere."""
    stored: dict[str, Any]
    with portable(model):
        if with_weights:
            stored = {"file": _to_file(model)}
        else:
            stored = {"config": json.dumps(keras.saving.serialize_keras_object(model))}
        parts = list(_foreign_parts(model, set()))
        definitions = _definitions(parts)
    # Pickling a Keras object would go through its config again.
    objects = [
        each if isinstance(each, partial) else (type(each), vars(each))
        for each in _kept_whole(parts)
    ]
    pickled = _pickled_with_code(definitions, objects) if definitions or objects else None
    return stored | {"custom_objects": pickled}


def restore_model(stored: dict[str, Any], weights: Sequence[np.ndarray]) -> keras.Model:
    pickled = stored["custom_objects"]
    definitions = cloudpickle.loads(pickled) if pickled else {}
    objects = definitions.pop(_OBJECTS, [])
    custom = definitions | _lookups(list(map(_rebuilt, objects)))
    try:
        if "file" in stored:
            return _from_file(stored["file"], custom)
        model = keras.saving.deserialize_keras_object(json.loads(stored["config"]), custom)
    except TypeError as error:  # Keras's error for a setting that it does not know
        raise InputError(
            f"Keras {keras.__version__} cannot rebuild this model's network: "
            f"{str(error).splitlines()[-1]}\nIf a later Keras saved it, upgrade Keras."
        ) from error
    model.set_weights(weights)
    for layer in layers_of_type(keras.layers.Normalization, model):
        layer.finalize_state()  # it does not read its weights until told to
    return model


def copy_model(model: keras.Model) -> keras.Model:
    """A model to train in place of the user's, with its weights and its optimizer's state."""
    try:
        for part in (model, *model.layers):
            if not isinstance(vars(part).get("predict"), ExactPredict):  # a wrapper's `model_`
                check_unpatched(f"its {type(part).__name__}", part)
        if model.compiled and model.optimizer is not None:
            check_decays_everything(model.optimizer)
    except Unsupported as reason:
        raise InputError(
            f"The model cannot be copied: {reason}. Give a function that makes all its layers."
        ) from None
    with portable(model) as custom:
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
    if model.compiled and type(model.loss) is keras.losses.Huber:  # Keras 3.13 saves no delta
        vars(twin.loss).update(vars(model.loss))
    for copied, layer in zip(twin._flatten_layers(), model._flatten_layers(), strict=False):
        if type(copied) is type(layer) and not type(layer).__module__.startswith("keras."):
            vars(copied).update(  # the settings that its config may lack
                (name, value)
                for name, value in vars(layer).items()
                if isinstance(value, int | float | str) and not name.startswith("_")
            )
    return twin


def copy_optimizer(optimizer: keras.Optimizer, settings: Mapping[str, Any]) -> keras.Optimizer:
    """An unused optimizer like this one, with these settings changed."""
    if getattr(optimizer, "_exclude_from_weight_decay", None):
        raise ValueError(
            "the optimizer excludes another model's variables from weight decay. Exclude them "
            "with var_names, or make the optimizer in a builder."
        )
    with portable(optimizer) as custom, keras.saving.custom_object_scope(custom):
        twin = type(optimizer).from_config(optimizer.get_config() | dict(settings))
    if pattern := getattr(optimizer, "_exclude_from_weight_decay_pattern", None):
        twin.exclude_from_weight_decay(var_names=[pattern.pattern])  # which no config holds
    return twin


def custom_objects(part: Any) -> dict[str, Any]:
    """The user's classes and functions in a model or a part of one, by the names in its config."""
    return _definitions(_foreign_parts(part, set()))


@contextmanager
def portable(part: Any) -> Iterator[dict[str, Any]]:
    """Make a model or an optimizer one that Keras can serialise. Yields the custom objects.

    Keras saves a lambda as bytecode, without the globals that it uses, so each gets a name for
    the while. An object that is kept whole gets a config that holds only its number.
    """
    with ONE_THREAD_AT_A_TIME, ExitStack() as undo:
        parts = list(_foreign_parts(part, set()))
        lambdas = [each for each in parts if getattr(each, "__name__", None) == "<lambda>"]
        for number, function in enumerate(lambdas):
            function.__name__ = f"lambda_{number}"
            undo.callback(setattr, function, "__name__", "<lambda>")
        objects = _kept_whole(parts)
        custom = _definitions(parts) | _lookups(objects)
        for number, each in enumerate(objects):
            vars(each)["get_config"] = {"number": number}.copy
            undo.callback(vars(each).pop, "get_config")
        yield custom


def _foreign_parts(part: Any, seen: set[int]) -> Iterator[Any]:
    """The functions and objects within `part` that Keras did not define."""
    if id(part) in seen:
        return
    seen.add(id(part))
    members: Any = ()
    if isinstance(part, dict | list | tuple):
        members = part.values() if isinstance(part, dict) else part
    elif isinstance(part, FunctionType | partial) or hasattr(type(part), "get_config"):
        if not _definition(part).__module__.startswith("keras."):
            yield part
        if isinstance(part, partial):
            members = [part.func]
        elif not isinstance(part, FunctionType):  # `build` is Keras's wrapper around the method
            members = [value for name, value in vars(part).items() if name != "build"]
    for member in members:
        if not isinstance(member, _SIMPLE):  # as most are
            yield from _foreign_parts(member, seen)


def _definition(part: Any) -> Any:
    return part if isinstance(part, FunctionType) else type(part)


def _definitions(parts: Iterable[Any]) -> dict[str, Any]:
    return _by_name({_definition(each): _definition(each) for each in parts})


def _by_name(values: dict[Any, Any]) -> dict[str, Any]:
    """Values by class or function, under both names that a config may give it."""
    return {
        name: value
        for each, value in values.items()
        for name in (each.__name__, keras.saving.get_registered_name(each))
    }


def _kept_whole(parts: Iterable[Any]) -> list[Any]:
    return [each for each in parts if isinstance(each, _KEPT_WHOLE)]


def _lookups(objects: list[Any]) -> dict[str, Any]:
    """Stand-ins for the classes of these objects, which give back the object of that number."""

    class Lookup:
        @staticmethod
        def from_config(config: dict[str, int]) -> Any:
            return objects[config["number"]]

    return _by_name({type(each): Lookup for each in objects})


def _rebuilt(stored: Any) -> Any:
    if isinstance(stored, partial):
        return stored
    kind, attributes = stored
    instance = kind.__new__(kind)
    vars(instance).update(attributes)
    return instance


def _pickled_with_code(definitions: dict[str, Any], objects: list[Any]) -> bytes:
    """The user's own modules may not be there when the model is loaded; libraries will be."""
    names = {each.__module__ for each in definitions.values()}
    names -= cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, names)):
            if not is_library(module.__name__):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(definitions | {_OBJECTS: objects}))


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

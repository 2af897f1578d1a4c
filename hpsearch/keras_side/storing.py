"""A Keras model as plain data, with the user's own classes and functions beside it."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import Parameter, signature
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType, MethodType
from typing import Any
from zipfile import ZipFile

import cloudpickle
import keras
import numpy as np

from hpsearch.errors import InputError
from hpsearch.keras_side.reading.allow_list import (
    KerasOnly,
    check_decays_everything,
    check_unpatched,
)
from hpsearch.keras_side.running import (
    ONE_THREAD_AT_A_TIME,
    ExactPredict,
    copy_trainable,
    layers_of_type,
)
from hpsearch.keras_side.unsaved import (
    complete_loss_configs,
    has_own_layers,
    layer_settings,
    lost_arguments,
    own_settings,
    set_layer_settings,
    set_training_rules,
    training_rules,
)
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
# Settings that Keras 3.13 refuses and a later one always writes, at the values that do nothing.
_UNUSED_SETTINGS: dict[str, Any] = {
    "input_axes": None,
    "output_axes": None,
    "renorm": False,
    "renorm_clipping": None,
    "renorm_momentum": 0.99,
    "sliding_window": None,
    "use_gate": False,
    "salt": None,
    "oov_method": "floormod",
    "ignore_class": None,
    "label_smoothing": 0.0,
}
_SIMPLE = {str, int, float, bool, type(None)}
_OBJECTS = "<objects>"  # their key among the pickled classes and functions


def store_model(model: keras.Model, with_weights: bool) -> dict[str, Any]:
    """Keras's own file; or only its config, for a model whose weights are kept elsewhere."""
    try:
        stored = _stored(model, as_file=with_weights) | {"layer_settings": layer_settings(model)}
        is_faithful = not has_own_layers(model) or not lost_arguments(
            model, restore_model(stored, model.get_weights())
        )
    except (NotImplementedError, TypeError, ValueError) as error:
        raise _cannot_rebuild("saved") from error
    if not is_faithful:
        raise _cannot_rebuild("saved")
    return stored


def check_storable(model: keras.Model) -> None:
    """Raise the error that `store_model` would."""
    if has_own_layers(model):
        store_model(model, with_weights=True)


def _cannot_rebuild(verb: str) -> InputError:
    return InputError(
        f"This model cannot be {verb}, since Keras could not make it again. Give each of your own "
        "layer and model classes a get_config that returns the arguments of its __init__."
    )


def restore_model(stored: dict[str, Any], weights: Sequence[np.ndarray]) -> keras.Model:
    model = _restored(stored)
    set_layer_settings(model, stored.get("layer_settings", ()))
    if "file" not in stored:
        _set_weights(model, weights)
    return model


def recipe_for(part: keras.Model | keras.Optimizer) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """A function and its arguments, which pickle, and make what `copy_model` or the like would."""
    if isinstance(part, keras.Optimizer):
        return _restore_optimizer, (_stored(part, as_file=False), own_settings(part))
    _check_copyable(part)
    weights = [] if part.built else part.get_weights()
    return _restore_instance, (store_model(part, part.built), weights, training_rules(part))


def copy_model(model: keras.Model) -> keras.Model:
    """A model to train in place of the user's, with its weights and its optimizer's state."""
    _check_copyable(model)
    with portable(model) as custom:
        twin = _deserialized(_serialized(model, as_file=model.built), custom)
    if not model.built:
        _set_weights(twin, model.get_weights())  # of any layers that are built already
    set_layer_settings(twin, layer_settings(model))
    if lost_arguments(model, twin):
        raise _cannot_rebuild("copied")
    copy_trainable(model, twin)
    set_training_rules(twin, training_rules(model))
    return twin


def copy_optimizer(optimizer: keras.Optimizer, **changes: Any) -> keras.Optimizer:
    """An unused optimizer like this one, with these settings changed."""
    with portable(optimizer) as custom, keras.saving.custom_object_scope(custom):
        twin = type(optimizer).from_config(optimizer.get_config() | changes)
    settings = own_settings(optimizer)
    vars(twin).update((name, settings[name]) for name in settings.keys() - changes.keys())
    return twin


def custom_objects(part: Any) -> dict[str, Any]:
    """The user's classes and functions in a model or a part of one, by the names in its config."""
    return _definitions(_foreign_parts(part))


@contextmanager
def portable(part: Any, parts: list[Any] | None = None) -> Iterator[dict[str, Any]]:
    """Make a model or an optimizer one that Keras can serialise. Yields the custom objects.

    Keras saves a lambda as bytecode, without the globals that it uses, so within the block each
    has a name. An object that is kept whole gets a config that holds only its number. `parts` are
    the model's `_foreign_parts`, if they are known already.
    """
    with ONE_THREAD_AT_A_TIME, ExitStack() as undo:
        parts = _foreign_parts(part) if parts is None else parts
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


def _check_copyable(model: keras.Model) -> None:
    try:
        for part in (model, *model.layers):
            if not isinstance(vars(part).get("predict"), ExactPredict):  # a wrapper's `model_`
                check_unpatched(f"its {type(part).__name__}", part)
        if model.compiled and model.optimizer is not None:
            check_decays_everything(model.optimizer)
    except KerasOnly as reason:
        raise InputError(
            f"The model cannot be copied: {reason}. Give a function that makes all its layers."
        ) from None


def _stored(part: Any, as_file: bool) -> dict[str, Any]:
    parts = _foreign_parts(part)
    with portable(part, parts):
        stored, definitions = _serialized(part, as_file), _definitions(parts)
    # Pickling a Keras object would go through its config again.
    objects = [
        each if isinstance(each, partial) else (type(each), vars(each))
        for each in _kept_whole(parts)
    ]
    pickled = _pickled_with_code(definitions, objects) if definitions or objects else None
    return stored | {"custom_objects": pickled}


def _restored(stored: dict[str, Any]) -> Any:
    pickled = stored["custom_objects"]
    definitions = cloudpickle.loads(pickled) if pickled else {}
    objects = definitions.pop(_OBJECTS, [])
    custom = definitions | _lookups(list(map(_rebuilt, objects)))
    try:
        return _deserialized(stored, custom)
    except TypeError as error:  # Keras's error for a setting that it does not know
        raise InputError(
            f"Keras {keras.__version__} cannot rebuild this model's network: "
            f"{str(error).splitlines()[-1]}\nIf a later Keras saved it, upgrade Keras."
        ) from error


def _restore_instance(stored: dict[str, Any], weights: list[np.ndarray], rules: Any) -> keras.Model:
    model = restore_model(stored, weights)
    set_training_rules(model, rules)
    return model


def _restore_optimizer(stored: dict[str, Any], settings: dict[str, Any]) -> keras.Optimizer:
    optimizer = _restored(stored)
    vars(optimizer).update(settings)
    return optimizer


def _set_weights(model: keras.Model, weights: Sequence[np.ndarray]) -> None:
    model.set_weights(weights)
    for layer in layers_of_type(keras.layers.Normalization, model):
        layer.finalize_state()  # it does not read its weights until told to


def _foreign_parts(whole: Any) -> list[Any]:
    """The functions and objects within `whole` that Keras did not define."""
    found, seen, waiting = [], set(), [whole]
    while waiting:
        part = waiting.pop()
        if type(part) in _SIMPLE or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, dict | list | tuple):
            waiting += part.values() if isinstance(part, dict) else part
        elif isinstance(part, MethodType):
            waiting.append(part.__func__)
        elif isinstance(part, FunctionType | partial) or hasattr(type(part), "get_config"):
            if not _definition(part).__module__.startswith("keras."):
                found.append(part)
            if isinstance(part, partial):
                waiting.append(part.func)
            elif not isinstance(part, FunctionType):  # `build` is Keras's wrapper of the method
                waiting += (value for name, value in vars(part).items() if name != "build")
    return found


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

    class ByNumber:
        @staticmethod
        def from_config(config: dict[str, int]) -> Any:
            return objects[config["number"]]

    return _by_name({type(each): ByNumber for each in objects})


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


def _serialized(part: Any, as_file: bool) -> dict[str, Any]:
    """Keras's file or config. Call it within `portable`."""
    with complete_loss_configs(part):
        if not as_file:
            return {"config": json.dumps(keras.saving.serialize_keras_object(part))}
        with TemporaryDirectory() as folder:
            part.save(path := Path(folder, "model.keras"))
            return {"file": path.read_bytes()}


def _deserialized(stored: dict[str, Any], custom: dict[str, Any]) -> Any:
    if "config" in stored:
        return keras.saving.deserialize_keras_object(_read_config(stored["config"], custom), custom)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        _write_trimmed(stored["file"], path, custom)
        with warnings.catch_warnings():  # of an optimizer that had not made its variables
            warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
            return keras.saving.load_model(path, custom)


def save_portably(model: keras.Model, path: Path) -> None:
    """As `model.save`, but each supported Keras loads the file."""
    _write_trimmed(_serialized(model, as_file=True)["file"], path, custom_objects(model))


def _write_trimmed(content: bytes, path: Path, custom: dict[str, Any]) -> None:
    with ZipFile(BytesIO(content)) as saved, ZipFile(path, "w") as archive:
        for name in saved.namelist():
            if name == "config.json":
                archive.writestr(name, json.dumps(_read_config(saved.read(name), custom)))
            else:
                archive.writestr(name, saved.read(name))


def _read_config(text: str | bytes, custom: dict[str, Any]) -> Any:
    """A model's config, without the settings that an earlier Keras or the user's class refuses."""

    def trimmed(entry: dict[str, Any]) -> dict[str, Any]:
        config = entry.get("config")
        if str(entry.get("module")).startswith("keras.") and isinstance(config, dict):
            for name, unused in _UNUSED_SETTINGS.items():
                if name in config and config[name] == unused:
                    del config[name]
        elif isinstance(config, dict):
            for name in _refused_settings(custom.get(entry.get("class_name", ""))):
                config.pop(name, None)
        return entry

    return json.loads(text, object_hook=trimmed)


def _refused_settings(kind: Any) -> set[str]:
    """Keras adds these to every layer's config, even if its `__init__` does not take them."""
    if keras.Layer not in getattr(kind, "__mro__", ()):
        return set()
    arguments = signature(kind.__init__).parameters
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in arguments.values())
    if takes_any or not kind.from_config.__module__.startswith("keras."):
        return set()
    return {"name", "trainable", "dtype"} - arguments.keys()

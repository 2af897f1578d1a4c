"""Finding what the `model` and `callbacks` parameters name, and a builder's arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from inspect import Parameter, signature
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators.params.dnn import DNN


@dataclass(frozen=True)
class Arguments:
    """The arguments that a builder takes."""

    defaults: dict[str, Any]  # of each named argument; Parameter.empty where it has none
    takes_any: bool = False

    @classmethod
    def of(cls, function: Any) -> Self:
        if is_keras_model(function) or is_hypermodel(function):
            return cls({})
        arguments = signature(function).parameters.values()
        named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        return cls(
            {argument.name: argument.default for argument in arguments if argument.kind in named},
            any(argument.kind is Parameter.VAR_KEYWORD for argument in arguments),
        )

    def takes(self, name: str) -> bool:
        return self.takes_any or name in self.defaults

    def requires(self, name: str) -> bool:
        return self.defaults.get(name) is Parameter.empty


def is_keras_model(model: Any) -> bool:
    """Whether it is a model, judged without importing Keras."""
    return not isinstance(model, type) and hasattr(model, "get_weights")


def is_hypermodel(model: Any) -> bool:
    """Whether it is a `HyperModel`, judged without importing KerasTuner."""
    return not isinstance(model, type) and hasattr(model, "declare_hyperparameters")


def find_function(model: Any) -> Any:
    """The function or Keras model that the `model` parameter stands for."""
    if model is None or (isinstance(model, str) and model == "DNN"):
        return DNN
    if callable(model) or is_hypermodel(model):
        return model
    file, _, name = model.rpartition(":") if isinstance(model, str) else ("", "", "")
    if not file.endswith(".py"):
        raise InputError(
            f"model={model!r} is not allowed: it must be a function that builds a Keras model, "
            "a Keras model, or text such as 'my_models.py:build'."
        )
    return _defined_in(file, name, "function", lambda each: callable(each) or is_hypermodel(each))


def find_callbacks(callbacks: Any) -> Any:
    """The `callbacks` parameter; or, for text, the callbacks or the function that it names."""
    if not isinstance(callbacks, str):
        return callbacks
    file, _, name = callbacks.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(
            f"callbacks={callbacks!r} is not allowed: it must be Keras callbacks, a function that "
            "returns them, or text such as 'my_models.py:callbacks'."
        )
    return _defined_in(file, name, "callbacks", lambda each: not isinstance(each, ModuleType))


def _defined_in(file: str, name: str, kind: str, is_of_kind: Callable[[Any], bool]) -> Any:
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"The file {str(path)!r} does not exist.")
    module = _run(path, path.read_bytes())
    defined = {key: value for key, value in vars(module).items() if is_of_kind(value)}
    if name not in defined:
        raise InputError(f"{path.name} has no {kind} {name!r}.{did_you_mean(name, defined)}")
    return defined[name]


@lru_cache(maxsize=8)
def _run(path: Path, source: bytes) -> ModuleType:
    """The file as a module, run again only when its text changes."""
    import_module("hpsearch.keras_side")  # before the file imports Keras, so that it starts quietly
    module = ModuleType(f"builders_in_{path.stem}")
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path.name} fails to run: {type(error).__name__}: {error}") from error
    return module

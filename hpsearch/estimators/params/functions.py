"""Finding the function that the `model` parameter names, and which arguments it takes."""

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
        if is_keras_model(function):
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
    """Told without importing Keras."""
    return not isinstance(model, type) and hasattr(model, "get_weights")


def find_function(model: Any) -> Any:
    """The function or Keras model that the `model` parameter stands for."""
    if model is None or (isinstance(model, str) and model == "DNN"):
        return DNN
    if callable(model):
        return model
    file, _, name = model.rpartition(":") if isinstance(model, str) else ("", "", "")
    if not file.endswith(".py"):
        raise InputError(
            f"model={model!r} is not allowed: it must be a function that builds a Keras model, "
            "a Keras model, or text such as 'my_models.py:build'."
        )
    return _function_in(Path(file).expanduser().resolve(), name)


def _function_in(path: Path, name: str) -> Any:
    if not path.is_file():
        raise InputError(f"The builder's file {str(path)!r} does not exist.")
    module = _run(path, path.read_bytes())
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise InputError(f"{path.name} has no function {name!r}.{did_you_mean(name, functions)}")
    return functions[name]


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

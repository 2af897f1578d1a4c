"""Copying and pickling the Keras objects among an estimator's parameters.

Keras copies an object through its config. That fails for a class that is not registered, and
silently loses any setting that the config lacks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Number
from typing import Any

from hpsearch.estimators.lazy_keras import keras_side


def copyable(value: Any) -> Any:
    """A stand-in for the value, whose deep copy or pickle is a faithful copy of the value."""
    return _mapped(_stand_in, value)


def without_stand_ins(value: Any) -> Any:
    """Undo `copyable`, after a copy that was only shallow."""
    return _mapped(lambda each: each.original if isinstance(each, _StandIn) else each, value)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_mapped(function, each) for each in value)
    if type(value) is dict:
        return {key: _mapped(function, each) for key, each in value.items()}
    return function(value)


def _stand_in(value: Any) -> Any:
    if _extends(value, "Loss"):
        return _StandIn(value, (object.__new__, (type(value),), vars(value)))
    if _extends(value, "Metric"):  # its variables cannot be pickled, so it is made anew
        settings = {name: each for name, each in vars(value).items() if _is_setting(each)}
        public = {name: _untracked(each) for name, each in settings.items() if name[0] != "_"}
        return _StandIn(value, (type(value).from_config, (value.get_config(),), public))
    if {"Model", "BaseOptimizer"} & _keras_classes(value.__class__):
        return _Saved(value, ())
    return value


@dataclass(repr=False)
class _StandIn:
    original: Any
    recipe: tuple[Any, ...]  # a function, its arguments, and the attributes to give its result

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe

    def __repr__(self) -> str:
        return repr(self.original)


class _Saved(_StandIn):
    """For a model or an optimizer, which is saved with the user's classes beside it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return keras_side.recipe_for(self.original)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if "Model" in _keras_classes(self.original.__class__):
            return keras_side.copy_model(self.original)
        return keras_side.copy_optimizer(self.original)


@lru_cache(256)
def _keras_classes(kind: type) -> set[str]:
    """The names of Keras's classes among the bases, found without importing Keras."""
    return {each.__name__ for each in kind.__mro__ if each.__module__.startswith("keras.")}


def _extends(value: Any, name: str) -> bool:
    """Whether the value is of a user's subclass of this class."""
    return name in _keras_classes(value.__class__) and not type(value).__module__.startswith(
        "keras."
    )


def _is_setting(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, Number | str) for each in value)
    return isinstance(value, Number | str)


def _untracked(setting: Any) -> Any:
    """Keras wraps a list in a class of its own, which cannot be pickled."""
    return list(setting) if isinstance(setting, list) else setting

"""An estimator that takes any parameter, and whose pickle opens without their code."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, signature
from pickle import PicklingError
from typing import Any, Self

import cloudpickle
import numpy as np
from sklearn.base import BaseEstimator, clone

from hpsearch.errors import InputError
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.user_models.functions import Arguments
from hpsearch.estimators.user_models.keras_objects import copyable, without_stand_ins
from hpsearch.persistence import PlainState


class OpenParams(PlainState, BaseEstimator):
    """Keeps the parameters that `__init__` does not name in `_extra`.

    In the pickle of a fitted estimator, a parameter that is not plain data (a builder, a callback)
    is packed into bytes. It is unpacked when asked for, which predicting never does.
    """

    _extra: dict[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        self._unpack()
        given = {name: getattr(self, name) for name in self._named()} | self._extra
        return _WithDefaults(given, self._unnamed_defaults())

    def set_params(self, **params: Any) -> Self:
        """Set any parameters; `fit` checks them. A new spelling replaces the old one."""
        self.unset_params(*map(_other_spelling, params))
        for name, value in params.items():
            if name in self._named():
                setattr(self, name, value)
            else:
                self._extra[name] = value
        return self

    def unset_params(self, *names: str) -> Self:
        """Forget builder arguments or routed parameters, as if they had never been given."""
        self._unpack()
        self._extra = {name: value for name, value in self._extra.items() if name not in names}
        return self

    def __getattr__(self, name: str) -> Any:
        if name in self.__dict__.get("_packed", ()):
            self._unpack()
        if name in self.__dict__.get("_extra", ()):
            return self._extra[name]
        if not name.startswith("_") and name in (defaults := self._unnamed_defaults()):
            return defaults[name]
        return object.__getattribute__(self, name)

    def __dir__(self) -> list[str]:
        unnamed = (*self.__dict__.get("_extra", ()), *self._unnamed_defaults())
        return sorted({*super().__dir__(), *unnamed})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_packed", ()):
            self._unpack()
        if name in self.__dict__.get("_extra", ()) or self._is_unnamed_param(name):
            self._extra = self.__dict__.get("_extra", {}) | {name: value}
        else:
            super().__setattr__(name, value)

    def __sklearn_clone__(self) -> Self:
        self._unpack()
        source = object.__new__(type(self))
        source.__dict__.update(self._with_params_as(copyable, self.__dict__))
        if type(self).__module__ == "hpsearch" or Arguments.of(type(self)).takes_any:
            return super(OpenParams, source).__sklearn_clone__()
        # A subclass whose `__init__` takes no `**kwargs` may still have unnamed parameters.
        params = clone(dict(source.get_params()), safe=False)
        return type(self)(**{name: params[name] for name in self._named()}).set_params(**params)

    def _with_params_as(self, form: Callable[[Any], Any], state: dict[str, Any]) -> dict[str, Any]:
        names = state.keys() & {"_extra", *self._named()}
        return state | {name: form(state[name]) for name in names}

    def _is_unnamed_param(self, name: str) -> bool:
        """Whether setting this attribute sets a parameter, as `wrapper.optimizer = "sgd"` does."""
        if name.startswith("_") or name.endswith("_") or name in self._named():
            return False
        return self._is_read_by_fit(name)

    def _is_read_by_fit(self, name: str) -> bool:
        raise NotImplementedError

    def _unnamed_defaults(self) -> dict[str, Any]:
        """The values of parameters that `__init__` does not name, for as long as none is given."""
        raise NotImplementedError

    def _named(self) -> tuple[str, ...]:
        estimator_type: type = type(self)
        return _named_by(estimator_type)

    def _to_plain(self) -> dict[str, Any]:
        return self._with_params_as(copyable, self.__dict__)

    def _from_plain(self, state: dict[str, Any]) -> None:
        super()._from_plain(self._with_params_as(without_stand_ins, state))

    def _packed_state(self) -> dict[str, Any]:
        state = OpenParams._to_plain(self)
        extra = dict(state["_extra"])
        packed = dict(state.get("_packed", {}))
        for home, names in (state, self._named()), (extra, self._extra):
            for name in names:
                if name in home and not _is_plain(home[name]):
                    packed[name] = _pack(home.pop(name))
        return state | {"_extra": extra} | ({"_packed": packed} if packed else {})

    def _unpack(self) -> None:
        for name, packed in self.__dict__.pop("_packed", {}).items():
            (self.__dict__ if name in self._named() else self._extra)[name] = _unpacked(packed)


class _WithDefaults(dict[str, Any]):
    """Looking up a parameter that was not given finds its default, but `clone` does not see it."""

    def __init__(self, given: Any = (), defaults: dict[str, Any] | None = None) -> None:
        super().__init__(given)
        self._defaults = defaults or {}

    def __missing__(self, name: str) -> Any:
        return self._defaults[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@cache
def _named_by(estimator_type: type) -> tuple[str, ...]:
    """The parameters that the class names, with those of the bases it passes `**kwargs` to."""
    names: set[str] = set()
    for base in estimator_type.__mro__:
        if "__init__" in vars(base):
            _, *arguments = signature(vars(base)["__init__"]).parameters.values()
            named = [each.name for each in arguments if each.kind is not Parameter.VAR_KEYWORD]
            names.update(named)
            if len(named) == len(arguments) or base.__module__ == "hpsearch":
                break
    return tuple(sorted(names))


def _pack(value: Any) -> dict[str, Any]:
    try:
        return {"text": repr(value), "pickle": cloudpickle.dumps(value)}
    except (TypeError, NotImplementedError, PicklingError, InputError):
        # A callback that holds a file, or a part without a config, must not cost the model.
        return {"text": repr(value), "pickle": None}


def _unpacked(packed: dict[str, Any]) -> Any:
    """The value; or text that says why it is lost, which `fit` then shows in its refusal."""
    if packed["pickle"] is None:
        return f"{packed['text']}, which could not be saved"
    try:
        return cloudpickle.loads(packed["pickle"])
    except (ImportError, AttributeError):
        return f"{packed['text']}, which this process cannot import"
    except TypeError:  # Keras's answer to a class that it does not know
        return f"{packed['text']}, whose class needs keras.saving.register_keras_serializable"


def _other_spelling(name: str) -> str:
    return name.removeprefix("model__") if name.startswith("model__") else f"model__{name}"


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(map(_is_plain, value.items()))
    simple = int | float | str | bytes | np.generic | np.ndarray
    return value is None or value is DNN or isinstance(value, simple)

"""A user's function or Keras model as a builder, and sharing its builds within a search.

Building and reading a Keras model takes longer than many a compiled fit. A builder never sees the
rows, so the folds of a candidate, which have one seed, can all start from one build.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.builders import (
    COMPILE_DEFAULTS,
    Builder,
    InitialNetwork,
    is_compile_setting,
)
from hpsearch.estimators.params.declaration import ParamProblem, bad_combination
from hpsearch.estimators.params.optimizers import optimizer_name
from hpsearch.estimators.params.options import KERAS_BATCH_SIZE, TrainingOptions
from hpsearch.estimators.user_models.functions import Arguments, is_keras_model

SUPPLIED = ("meta", "compile_kwargs", "params", "input_dim")  # to a function that asks

# Takes all that a build depends on, and calls the function unless it has the result already.
BuildCache = Callable[
    [tuple[object, ...], Callable[[], InitialNetwork | None]], InitialNetwork | None
]


class NeedsKeras(BaseException):
    """The fit would run Keras, and was told not to. Not an `Exception`, since it has not failed."""


class Sharing(NamedTuple):
    cache: BuildCache
    allow_keras: bool


SHARING: ContextVar[Sharing | None] = ContextVar("sharing", default=None)


@contextmanager
def sharing_builds(cache: BuildCache, allow_keras: bool = True) -> Iterator[None]:
    """Within the block, this thread's fits take their untrained networks from `cache`.

    Without `allow_keras`, a fit that cannot do without its Keras model raises `NeedsKeras`.
    """
    token = SHARING.set(Sharing(cache, allow_keras))
    try:
        yield
    finally:
        SHARING.reset(token)


class UserBuilder(Builder):
    """Calls the user's function, or copies their model, and reads the result into a description."""

    is_built_in = False
    _compile_kwargs: Mapping[str, Any] = MappingProxyType({})  # as the function was last given

    @property
    def optimizer_name(self) -> str | None:
        return optimizer_name(self.compiling.get("optimizer"))

    @cached_property
    def _named(self) -> Arguments:
        """The arguments that the function is given by name."""
        return self.signature

    @property
    def _code(self) -> object:
        """What stays the same when the function is copied, or sent to a worker again."""
        function = self.function.func if isinstance(self.function, partial) else self.function
        return getattr(function, "__code__", None) or type(function)

    def take_compile_param(self, name: str, value: Any) -> None:
        if name in self.signature.defaults and (value is not None or name == "metrics"):
            self.arguments[name] = value
        if is_compile_setting(name, value):
            self.compiling[name] = value

    def problems(self, options: TrainingOptions) -> Iterator[ParamProblem]:
        yield from super().problems(options)
        for name in self.signature.defaults:
            if self.signature.requires(name) and name not in (*self.arguments, *SUPPLIED):
                message = f"The builder needs its argument {name!r}. Give model__{name}."
                yield bad_combination("model", name, message=message)
        if options.label_smoothing:
            message = "label_smoothing is for DNN. With your own builder, set it on the loss."
            yield bad_combination("label_smoothing", "model", message=message)

    def inputs(self, meta: dict[str, Any], seed: int) -> tuple[object, ...]:
        """All that may change the function's model: what it is given, a row's shape, the seed."""
        available = {"meta": meta, "params": self.params}
        supplied = {name: value for name, value in available.items() if self._named.takes(name)}
        return self.function, self.arguments, self.compiling, supplied, meta["X_shape_"][1:], seed

    def build(self, X: np.ndarray, meta: dict[str, Any], seed: int) -> InitialNetwork:
        """With a Keras model of its own to train. A second call may be needed to tell."""
        with keras_side.seeded(seed):
            with keras_side.recording_variables() as made:
                model, passed_on = self._call(meta)
                keras_side.count_outputs(model, X)
            keras_side.check_unclaimed(model, self._code)
            if is_keras_model(self.function) or keras_side.claim(model, made, self._code):
                return self._read(model, passed_on, X)
        with keras_side.seeded(seed):
            return self._read(*self._call(meta), X, other=model)

    def describe(self, X: np.ndarray, meta: dict[str, Any], seed: int) -> InitialNetwork | None:
        """`as_plain_data` of a new model. One call will do, since that model is never trained."""
        with keras_side.seeded(seed):
            return self.as_plain_data(*self._call(meta), X)

    def inspect(self, X: np.ndarray, meta: dict[str, Any], seed: int) -> InitialNetwork:
        """A model to look at, and not to train. Its layers have the same names each time."""
        with keras_side.names_restarted(), keras_side.seeded(seed):
            model, passed_on = self._call(meta)
            with _left_uncompiled(model):
                return self._read(model, passed_on, X)

    def as_plain_data(
        self, model: Any, passed_on: Iterable[str], X: np.ndarray
    ) -> InitialNetwork | None:
        """What the function returned, if the compiled engine can train it without Keras."""
        with _left_uncompiled(model):
            initial = self._read(model, passed_on, X)
            keras_side.check_unclaimed(model, self._code)
            if initial.network and keras_side.has_plain_rate(model):
                with suppress(Exception):  # A model that cannot be stored still trains.
                    stored = keras_side.store_model(model, with_weights=False)
                    return replace(initial, model=None, stored_model=stored)
        return None

    def _read(
        self, model: Any, passed_on: Iterable[str], X: np.ndarray, other: Any = None
    ) -> InitialNetwork:
        """`passed_on` names the parameters that the function used. `other` is an earlier model."""
        n_outputs = keras_side.count_outputs(model, X)
        used = [
            part
            for part, given in self._compile_kwargs.items()
            if getattr(model, part, None) is given
        ]
        as_given = {name for name in self.compiling if name.partition("__")[0] in used}
        if other is not None:
            model = keras_side.unshared(model, other, self._code)
        keras_side.ensure_compiled(model, self.compiling, {*passed_on, *as_given})
        network, needs_keras = keras_side.read_model(model)
        if network and X.ndim != 2:  # Keras drops or adds an axis of length one by itself
            network, needs_keras = None, f"X has {X.ndim} dimensions"
        link = keras_side.link_of(model, X)
        return InitialNetwork(model.get_weights(), n_outputs, network, model, needs_keras, link)

    def _call(self, meta: dict[str, Any]) -> tuple[Any, Iterable[str]]:
        """The model, and the names of the parameters that went into it."""
        if is_keras_model(self.function):
            return keras_side.copy_model(self.function), ()
        arguments = self.arguments | self._supplied(meta) | self.arguments  # in SciKeras's order
        return self.function(**arguments), self.arguments

    def _supplied(self, meta: dict[str, Any]) -> dict[str, Any]:
        signature = self._named
        supplied: dict[str, Any] = {}
        if signature.takes("meta"):
            supplied["meta"] = meta | keras_side.stock_encoders(meta, self.compiling.get("loss"))
        if signature.takes("compile_kwargs"):
            self._compile_kwargs = keras_side.compile_kwargs(self.compiling)
            supplied["compile_kwargs"] = dict(self._compile_kwargs)
        if signature.takes("params"):
            supplied["params"] = COMPILE_DEFAULTS | dict(self.params)
        if signature.requires("input_dim"):
            supplied["input_dim"] = meta["n_features_in_"]
        return supplied


@contextmanager
def _left_uncompiled(model: Any) -> Iterator[None]:
    """If it came so, since the function may return this model again."""
    with ExitStack() as undo:
        if not getattr(model, "compiled", True):
            undo.callback(setattr, model, "compiled", False)
        yield


def blank_rows(meta: dict[str, Any]) -> np.ndarray:
    """A batch of zeros, to build a model on where the real rows are not at hand."""
    return np.zeros((KERAS_BATCH_SIZE, *meta["X_shape_"][1:]), meta["X_dtype_"])

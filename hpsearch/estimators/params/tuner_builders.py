"""A builder written for KerasTuner, `build(hp)`, which declares its hyperparameters as it runs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators.params.builders import COMPILE_PARTS
from hpsearch.estimators.params.functions import Arguments, is_hypermodel
from hpsearch.estimators.params.hyperparameters import Declared, HyperParameters, Options, listed
from hpsearch.estimators.params.options import TrainingOptions
from hpsearch.estimators.params.problems import ParamProblem, bad_combination
from hpsearch.estimators.params.user_builders import UserBuilder

_HP_NAMES = ("hp", "hps", "hparams", "hyperparameters")
FEW_VALUES = 6  # exploring tries each value of a range with no more, and else its ends and middle
QUIET_RUNS = 3  # random runs in a row that show nothing new, before exploring ends
MAX_RUNS = 200

Choose = Callable[[str, Declared], Any]


def takes_hp(function: Any) -> bool:
    if is_hypermodel(function):
        return True
    arguments = Arguments.of(function)
    first = next(iter(arguments.defaults), "")
    return first in _HP_NAMES and arguments.requires(first)


class TunerBuilder(UserBuilder):
    """Any argument that the function does not name is the value of a hyperparameter."""

    @cached_property
    def _build(self) -> Any:
        return self.function.build if is_hypermodel(self.function) else self.function

    @cached_property
    def _named(self) -> Arguments:
        """The function's arguments after `hp`."""
        _, *others = Arguments.of(self._build).defaults.items()
        return Arguments(dict(others))

    @cached_property
    def signature(self) -> Arguments:
        return replace(self._named, takes_any=True)

    @property
    def given(self) -> dict[str, Any]:
        """The values of hyperparameters among the wrapper's parameters."""
        parts = {name: self.compiling[name] for name in COMPILE_PARTS if name in self.compiling}
        return parts | {k: v for k, v in self.arguments.items() if not self._named.takes(k)}

    @property
    def needs_meta(self) -> bool:
        return self._named.takes("meta") or self._named.requires("input_dim")

    def problems(self, options: TrainingOptions) -> Iterator[ParamProblem]:
        yield from super().problems(options)
        if is_hypermodel(self.function) and _has_own_fit(self.function):
            message = (
                f"{type(self.function).__name__} has a fit of its own, which would not be called. "
                "Give its build method as the model, and search batch_size and the like by name."
            )
            yield bad_combination("model", message=message)

    def run(self, meta: dict[str, Any], choose: Choose) -> tuple[HyperParameters, Exception | None]:
        """Call the function only to see what it asks for. Returns that, and any error."""
        from hpsearch import keras_side

        hp = HyperParameters(choose)
        try:
            with keras_side.seeded(0):
                self._call_with(hp, meta)
        except Exception as error:
            return hp, error
        return hp, None

    def explore(self, meta: dict[str, Any]) -> Iterator[dict[str, Declared]]:
        """Run the function down each of its branches. Yields all that it has declared so far.

        Each value of a choice is tried once, after the values that first led to that choice.
        Random runs then look for hyperparameters that need several values at once.
        """
        rng = np.random.default_rng(0)
        found: dict[str, Declared] = {}
        untried: dict[str, list[Any]] = {}
        paths: dict[str, dict[str, Any]] = {}
        path: dict[str, Any] = {}

        def choose(name: str, declared: Declared) -> Any:
            if name not in untried:
                limit = declared.size if isinstance(declared, Options) else FEW_VALUES
                untried[name] = listed(declared, int(limit) if declared.size <= limit else 3)
            if name in path:
                return path[name]
            if untried[name] and found.get(name, declared) == declared:
                return untried[name].pop()
            return declared.ppf(rng.uniform())

        n_quiet = 0
        errors: list[Exception | None] = []
        while n_quiet < QUIET_RUNS and len(errors) < MAX_RUNS:
            pending = next((name for name, values in untried.items() if values), None)
            path = paths[pending] | {pending: untried[pending].pop()} if pending else {}
            hp, error = self.run(meta, choose)
            errors.append(error)
            n_quiet = 0 if hp.declared.keys() - found.keys() else n_quiet + (pending is None)
            before: dict[str, Any] = {}
            for name, declared in hp.declared.items():
                paths.setdefault(name, dict(before))
                before[name] = hp.values[name]
                if name not in found or declared.size > found[name].size:
                    found[name] = declared
            yield found
        if all(errors):
            first = errors[0]
            raise InputError(f"The builder fails: {type(first).__name__}: {first}") from first

    def check_names(self, names: set[str], meta: dict[str, Any]) -> None:
        """Refuse a name that the function never asks for, on any branch."""
        found: dict[str, Declared] = {}
        for found in self.explore(meta):
            if names <= found.keys():
                return
        raise unknown_hyperparameter(min(names - found.keys()), found)

    def _call(self, meta: dict[str, Any]) -> tuple[Any, set[str]]:
        given = self.given
        hp = HyperParameters(lambda name, declared: given.get(name, declared.default))
        model = self._call_with(hp, meta)
        used = {*hp.values, *self._named.defaults}
        if unused := self.arguments.keys() - used:
            self.check_names(unused, meta)
        return model, used

    def _call_with(self, hp: HyperParameters, meta: dict[str, Any]) -> Any:
        named = {k: v for k, v in self.arguments.items() if self._named.takes(k)}
        return self._build(hp, **(self._supplied(meta) | named))


def unknown_hyperparameter(name: str, known: dict[str, Declared]) -> InputError:
    return InputError(
        f"There is no parameter {name!r}, and the builder asks hp for none of that name."
        f"{did_you_mean(name, known)}"
    )


def _has_own_fit(hypermodel: Any) -> bool:
    return not type(hypermodel).fit.__module__.startswith("keras_tuner")

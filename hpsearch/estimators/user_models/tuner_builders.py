"""A builder written for KerasTuner, `build(hp)`, which declares its hyperparameters as it runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.builders import COMPILE_PARTS
from hpsearch.estimators.params.declaration import ParamProblem, ProblemKind
from hpsearch.estimators.params.options import TrainingOptions
from hpsearch.estimators.user_models.functions import Arguments, is_hypermodel
from hpsearch.estimators.user_models.hyperparameters import (
    Choices,
    Declared,
    HyperParameters,
    covering,
    listed,
)
from hpsearch.estimators.user_models.user_builders import UserBuilder

_HP_NAMES = ("hp", "hps", "hparams", "hyperparameters")
FEW_VALUES = 6  # `explore` tries all of so short a range, and the ends and middle of a longer one
QUIET_RUNS = 3  # random runs in a row that show nothing new, before exploring ends
MAX_RUNS = 200

Choose = Callable[[str, Declared], Any]
BuilderRun = tuple[HyperParameters, Exception | None]  # what the builder asked for, and its error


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

    @property
    def sees_all_params(self) -> bool:
        """Whether the function may learn a hyperparameter's value other than from `hp`."""
        return self._named.takes("params") or self._named.takes("compile_kwargs")

    def problems(self, options: TrainingOptions) -> Iterator[ParamProblem]:
        yield from super().problems(options)
        if is_hypermodel(self.function) and _has_own_fit(self.function):
            message = (
                f"{type(self.function).__name__} has a fit of its own, which would not be called. "
                "Give its build method as the model, and search batch_size and the like by name."
            )
            yield ParamProblem(ProblemKind.BAD_VALUE, ("model",), message)

    def run(self, meta: dict[str, Any], choose: Choose) -> BuilderRun:
        """Call the function only to see what it asks for."""
        with keras_side.seeded(0):
            hp, _, error = self.attempt(meta, choose)
        return hp, error

    def attempt(
        self, meta: dict[str, Any], choose: Choose
    ) -> tuple[HyperParameters, Any, Exception | None]:
        """What the function asked for, with its model or its error."""
        hp = HyperParameters(choose)
        try:
            return hp, self._call_with(hp, meta), None
        except Exception as error:
            return hp, None, error

    def check_names(self, names: set[str], meta: dict[str, Any]) -> None:
        """Refuse a name that the function never asks for, on any branch."""
        found: dict[str, Declared] = {}
        for found in explore(partial(self.run, meta), self.given.items()):
            if names <= found.keys():
                return
        raise unknown_hyperparameter(min(names - found.keys()), found)

    def passed_on(self, hp: HyperParameters) -> set[str]:
        """The names of the parameters that went into a call."""
        return {*hp.values, *self._named.defaults}

    def _call(self, meta: dict[str, Any]) -> tuple[Any, set[str]]:
        given = self.given
        hp = HyperParameters(lambda name, declared: given.get(name, declared.default))
        model = self._call_with(hp, meta)
        used = self.passed_on(hp)
        if unused := self.arguments.keys() - used:
            self.check_names(unused, meta)
        return model, used

    def _call_with(self, hp: HyperParameters, meta: dict[str, Any]) -> Any:
        if is_hypermodel(owner := getattr(self._build, "__self__", self.function)):
            owner.declare_hyperparameters(hp)
        named = {k: v for k, v in self.arguments.items() if self._named.takes(k)}
        try:
            with keras_side.names_restarted():  # as in KerasTuner
                return self._build(hp, **(self._supplied(meta) | named))
        except ValueError as error:  # A layer from outside the builder may have such a name.
            if "unique" not in str(error):
                raise
        return self._build(hp, **(self._supplied(meta) | named))


def explore(
    run: Callable[[Choose], BuilderRun], given: Iterable[tuple[str, Any]]
) -> Iterator[dict[str, Declared]]:
    """Run the builder down each of its branches. After each run, yield all that it has declared.

    Each value of a choice is tried once, after the values that first led to that choice. So is
    each `given` value, and each that a conditional scope names. Random runs then look for
    hyperparameters that need several values at once.
    """
    rng = np.random.default_rng(0)
    found: dict[str, Declared] = {}
    first_seen: dict[str, Declared] = {}
    wanted = [(name, value) for name, value in given if isinstance(value, int | float | str)]
    tried: list[tuple[str, Any]] = []
    paths: dict[str, dict[str, Any]] = {}
    path: dict[str, Any] = {}

    def untried() -> Iterator[tuple[str, Any]]:
        return (each for each in wanted if each not in tried)

    def choose(name: str, declared: Declared) -> Any:
        if name not in first_seen:
            first_seen[name] = declared
            is_few = isinstance(declared, Choices) or declared.size <= FEW_VALUES
            values = listed(declared, int(declared.size) if is_few else 3)
            wanted.extend((name, value) for value in reversed(values))
        if name in path:
            return path[name]
        left = [value for each, value in untried() if each == name]
        return left[0] if left and declared == first_seen[name] else declared.ppf(rng.uniform())

    n_quiet = 0
    errors: list[Exception | None] = []
    while n_quiet < QUIET_RUNS and len(errors) < MAX_RUNS:
        pending = next(({name: value} for name, value in untried() if name in paths), {})
        path = paths[next(iter(pending))] | pending if pending else {}
        hp, error = run(choose)
        errors.append(error)
        tried += [*pending.items(), *hp.values.items()]
        wanted += [each for each in hp.conditions if each not in wanted]
        n_quiet = 0 if hp.declared.keys() - found.keys() else n_quiet + (not pending)
        before: dict[str, Any] = {}
        for name, declared in hp.declared.items():
            paths.setdefault(name, dict(before))
            before[name] = hp.values[name]
            found[name] = covering(found.get(name, declared), declared)
        yield found
    if all(errors):
        first = errors[0]
        raise InputError(f"The builder fails: {type(first).__name__}: {first}") from first


def unknown_hyperparameter(name: str, known: dict[str, Declared]) -> InputError:
    return InputError(
        f"There is no parameter {name!r}, and the builder asks hp for none of that name."
        f"{did_you_mean(name, known)}"
    )


def _has_own_fit(hypermodel: Any) -> bool:
    return not type(hypermodel).fit.__module__.startswith("keras_tuner")

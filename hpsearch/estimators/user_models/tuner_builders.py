"""A builder written for KerasTuner, `build(hp)`, which declares its hyperparameters as it runs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators.params.builders import COMPILE_PARTS
from hpsearch.estimators.params.options import TrainingOptions
from hpsearch.estimators.params.problems import ParamProblem, bad_combination
from hpsearch.estimators.user_models.exploring import Choose, Run, explore
from hpsearch.estimators.user_models.functions import Arguments, is_hypermodel
from hpsearch.estimators.user_models.hyperparameters import Declared, HyperParameters
from hpsearch.estimators.user_models.user_builders import UserBuilder

_HP_NAMES = ("hp", "hps", "hparams", "hyperparameters")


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
            yield bad_combination("model", message=message)

    def run(self, meta: dict[str, Any], choose: Choose) -> Run:
        """Call the function only to see what it asks for."""
        from hpsearch import keras_side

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
        named = {k: v for k, v in self.arguments.items() if self._named.takes(k)}
        return self._build(hp, **(self._supplied(meta) | named))


def unknown_hyperparameter(name: str, known: dict[str, Declared]) -> InputError:
    return InputError(
        f"There is no parameter {name!r}, and the builder asks hp for none of that name."
        f"{did_you_mean(name, known)}"
    )


def _has_own_fit(hypermodel: Any) -> bool:
    return not type(hypermodel).fit.__module__.startswith("keras_tuner")

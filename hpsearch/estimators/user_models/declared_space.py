"""The search space that a builder written for KerasTuner declares, and what a candidate uses."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from math import inf, prod
from typing import Any, cast
from zlib import crc32

import numpy as np

from hpsearch.errors import InputError
from hpsearch.estimators.blueprint import find_wrappers
from hpsearch.estimators.fit.fitting import builder_seed
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.builders import COMPILE_PARTS
from hpsearch.estimators.params.config import FitConfig, is_routed
from hpsearch.estimators.params.declaration import ProblemKind, refuse, without_prefix
from hpsearch.estimators.params.domains import is_list, is_whole
from hpsearch.estimators.user_models.hyperparameters import (
    MAX_LISTED,
    Choices,
    Declared,
    listed,
)
from hpsearch.estimators.user_models.products import FitOnFold, meta_of
from hpsearch.estimators.user_models.tuner_builders import (
    BuilderRun,
    Choose,
    TunerBuilder,
    explore,
    unknown_hyperparameter,
)
from hpsearch.estimators.user_models.user_builders import BuildCache, blank_rows

Params = dict[str, Any]

GRID_POINTS = 10  # of a range without a step, in a grid
FEW_MODELS = 100  # in so small a space, a candidate will likely need a model made in exploring
MAX_COMBINATIONS = 2**31  # scikit-learn numbers the combinations of lists to draw from them


class DeclaredSpace:
    """The hyperparameters of one wrapper's `build(hp)`, under their names in a search.

    Only a call of the builder tells which of them a candidate uses. The model of that call goes
    into `builds`, where the candidate's fits find it.
    """

    def __init__(self, estimator: Any, prefix: str, fit: FitOnFold, builds: BuildCache) -> None:
        self._wrapper = find_wrappers(estimator)[prefix]
        self._prefix, self._builds = prefix, builds
        builder = self._builder({})
        self._meta: Params = {}
        # The estimator may need a candidate's parameters to fit.
        with nullcontext() if builder.needs_meta else suppress(Exception):
            self._meta = meta_of(estimator, prefix, fit)
        self._fixed = builder.given
        self._is_grid = False
        self._runs: dict[tuple[str, ...], dict[str, Params]] = {}
        self._declared = self._explore([])

    @classmethod
    def all_in(cls, estimator: Any, fit: FitOnFold, builds: BuildCache) -> list["DeclaredSpace"]:
        """One for each such builder in the estimator."""
        spaces = []
        for prefix, wrapper in find_wrappers(estimator).items():
            config = wrapper.parse_params({}, in_search=True)
            if isinstance(config.builder, TunerBuilder):
                # A candidate may mend a bad combination. Any other problem is raised at once.
                refuse(p for p in config.problems if p.kind is not ProblemKind.BAD_COMBINATION)
                spaces += [] if config.problems else [cls(estimator, prefix, fit, builds)]
        return spaces

    def completed(self, grid: Mapping[str, Any], as_lists: bool) -> Params:
        """The grid, with each hyperparameter that neither it nor the estimator sets."""
        self._is_grid = as_lists
        beyond = [
            (name, value)
            for name, declared in self._declared.items()
            for key in self._spellings(name)
            if is_list(grid.get(key))
            for value in grid[key]
            if value not in declared
        ]
        if beyond:  # such as more layers than the builder would choose, each with its own width
            self._declared = self._explore(beyond) | self._declared
        self._check_names(grid)
        missing = {
            self._full_name(name): declared
            for name, declared in self._declared.items()
            if name not in self._fixed and not self._spellings(name) & grid.keys()
        }
        n_combinations = prod(each.size for each in missing.values() if each.size <= MAX_LISTED)
        max_listed = MAX_LISTED if n_combinations <= MAX_COMBINATIONS else 0

        def values(declared: Declared) -> Any:
            if isinstance(declared, Choices):
                return list(declared.values)
            if as_lists or declared.size <= max_listed:
                return listed(declared, GRID_POINTS if declared.size == inf else int(declared.size))
            return declared

        return {name: values(declared) for name, declared in missing.items()} | dict(grid)

    def _check_names(self, grid: Mapping[str, Any]) -> None:
        """Refuse a name that is neither the wrapper's nor a hyperparameter's."""
        sample = {name: each[0] if is_list(each) else 0 for name, each in grid.items()}
        given = self._builder(sample).given
        if unknown := given.keys() - self._declared.keys() - set(COMPILE_PARTS):
            raise unknown_hyperparameter(min(unknown), self._declared)

    def used(self, params: Params) -> Params:
        """`params`, with exactly the hyperparameters that the builder asks for when given them."""
        spelt = {each: name for name in self._declared for each in self._spellings(name)}
        drawn = {spelt[key]: value for key, value in params.items() if key in spelt}
        others = {key: value for key, value in params.items() if key not in spelt}
        as_given = {spelt[key]: key for key in params if key in spelt}
        values = self._values_used(drawn, others)
        return others | {
            as_given.get(name, self._full_name(name)): value
            for name, value in values.items()
            if name in drawn or name not in self._fixed
        }

    def _values_used(self, drawn: Params, others: Params) -> Params:
        """Call the builder, unless an earlier call had the same value for all that it asked for."""
        for names, runs in self._runs.items():
            if (key := _key(names, drawn, others)) in runs:
                return runs[key]
        given = self._builder(others).given
        missed: list[str] = []

        def choose(name: str, declared: Declared) -> Any:
            if name in drawn:
                value, searched = drawn[name], self._declared[name]
                # One name may have another range on each branch. The search draws from only one.
                if declared != searched and value in searched and value not in declared:
                    return declared.ppf(searched.cdf(value))
                return value
            if name in given or name in self._declared or declared.size == 1:
                return given.get(name, declared.default)
            missed.append(name)
            # Seeded by the candidate alone, so that a resumed search draws the same.
            seed = crc32(f"{name}{sorted(drawn.items())}".encode())
            return declared.ppf(np.random.default_rng(seed).uniform())

        hp, _ = self._run(others, choose, is_candidate=True)  # the fits will report an error
        if missed and self._is_grid:
            raise InputError(
                f"The grid lacks {missed[0]!r}, which the builder asks hp for only on a rare "
                f"branch, such as {drawn}. Ask for it before that branch, or use AdaptiveSearchCV."
            )
        if not missed:
            self._remember(hp.values, drawn, others)
        return hp.values

    def _explore(self, beyond: list[tuple[str, Any]]) -> dict[str, Declared]:
        def run(choose: Choose) -> BuilderRun:
            hp, error = self._run({}, choose, is_candidate=False)
            values = hp.values
            if all(
                name not in self._fixed and values[name] in hp.declared[name] for name in values
            ):
                self._remember(values, values, {})
            return hp, error

        *_, declared = explore(run, [*self._fixed.items(), *beyond])
        return declared

    def _remember(self, values: Params, drawn: Params, others: Params) -> None:
        names = tuple(values)
        self._runs.setdefault(names, {})[_key(names, drawn, others)] = values

    def _run(self, others: Params, choose: Choose, is_candidate: bool) -> BuilderRun:
        """Call the builder, and leave its model in `builds` if a fit is likely to want it."""
        builder, options, meta = self._builder(others), self._config(others).options, self._meta
        is_shared = is_whole(options.random_state) and options.engine != "keras"
        if not (meta and is_shared) or builder.sees_all_params:
            return builder.run(meta, choose)
        seed = builder_seed(cast(int, options.random_state))
        with keras_side.seeded(seed):
            hp, model, error = builder.attempt(meta, choose)
            n_models = prod(each.size for each in hp.declared.values())
            if error or (n_models > FEW_MODELS and not is_candidate):
                return hp, error
            final = self._builder(others | {self._full_name(k): v for k, v in hp.values.items()})
            try:
                shared = final.as_plain_data(model, final.passed_on(hp), blank_rows(meta))
            except Exception:  # which the fits will meet again, and report
                return hp, None
        # Outside `seeded`, or a fit that holds this cache entry and wants that lock would deadlock.
        self._builds(final.inputs(meta, seed), lambda: shared)
        return hp, None

    def _config(self, params: Params) -> FitConfig:
        return self._wrapper.parse_params(without_prefix(self._prefix, params), in_search=True)

    def _builder(self, params: Params) -> TunerBuilder:
        builder = self._config(params).builder
        if not isinstance(builder, TunerBuilder):
            raise InputError(
                "The estimator's builder takes hp, so its model cannot also be searched. "
                "Choose between models inside the builder, with hp.Choice."
            )
        return builder

    def _full_name(self, name: str) -> str:
        """Plain, unless the wrapper has a parameter of that name."""
        is_taken = name in self._wrapper._named() or (is_routed(name) and name not in COMPILE_PARTS)
        return f"{self._prefix}model__{name}" if is_taken else self._prefix + name

    def _spellings(self, name: str) -> set[str]:
        return {self._full_name(name), f"{self._prefix}model__{name}"}


def _key(names: tuple[str, ...], drawn: Params, others: Params) -> str:
    return repr(([drawn.get(name) for name in names], others))

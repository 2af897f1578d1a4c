"""The search space that a builder written for KerasTuner declares, and what a candidate uses."""

from collections.abc import Callable, Mapping
from math import inf, prod
from typing import Any, NoReturn

from sklearn.base import clone

from hpsearch.errors import InputError
from hpsearch.estimators.composite import find_wrappers
from hpsearch.estimators.params.builders import COMPILE_PARTS
from hpsearch.estimators.params.config import is_routed
from hpsearch.estimators.params.domains import is_list
from hpsearch.estimators.params.hyperparameters import Declared, Options, listed
from hpsearch.estimators.params.tuner_builders import TunerBuilder, unknown_hyperparameter

Params = dict[str, Any]

GRID_POINTS = 10  # of a range without a step, in a grid
MAX_LISTED = 1000  # a range with more values is drawn from as a distribution
MAX_COMBINATIONS = 2**31  # scikit-learn numbers the combinations of lists to draw from them


class DeclaredSpace:
    """The hyperparameters of one wrapper's `build(hp)`, under their names in a search."""

    def __init__(self, estimator: Any, prefix: str, fit: Callable[[Any], object]) -> None:
        wrapper = find_wrappers(estimator)[prefix]
        self._estimator, self._prefix = estimator, prefix
        self._reserved = set(wrapper._named())
        builder = self._builder({})
        self._meta = _meta_of(estimator, prefix, fit) if builder.needs_meta else {}
        self._fixed = builder.given.keys()
        *_, self._declared = builder.explore(self._meta)
        self._runs: dict[tuple[str, ...], dict[str, Params]] = {}

    @classmethod
    def all_in(cls, estimator: Any, fit: Callable[[Any], object]) -> list["DeclaredSpace"]:
        """One for each such builder in the estimator. `fit` trains a clone on some of the rows."""
        configs = {
            prefix: wrapper.parse_params({}, in_search=True)
            for prefix, wrapper in find_wrappers(estimator).items()
        }
        return [
            cls(estimator, prefix, fit)
            for prefix, config in configs.items()
            if isinstance(config.builder, TunerBuilder) and not config.problems
        ]

    def completed(self, grid: Mapping[str, Any], as_lists: bool) -> Params:
        """The grid, with each hyperparameter that neither it nor the estimator sets."""
        self._check_names(grid)
        missing = {
            self._full_name(name): declared
            for name, declared in self._declared.items()
            if name not in self._fixed and not self._spellings(name) & grid.keys()
        }
        n_combinations = prod(each.size for each in missing.values() if each.size <= MAX_LISTED)
        max_listed = MAX_LISTED if n_combinations <= MAX_COMBINATIONS else 0

        def values(declared: Declared) -> Any:
            if isinstance(declared, Options):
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
        """A run is spared if an earlier one had the same values for all that it asked for."""

        def key(names: tuple[str, ...]) -> str:
            return repr(([drawn.get(name) for name in names], others))

        for names, runs in self._runs.items():
            if key(names) in runs:
                return runs[key(names)]
        builder = self._builder(others)

        def choose(name: str, declared: Declared) -> Any:
            if name not in drawn:
                return builder.given.get(name, declared.default)
            value, searched = drawn[name], self._declared[name]
            # One name may have another range on each branch. The search draws from only one.
            if declared != searched and value in searched and value not in declared:
                return declared.ppf(searched.cdf(value))
            return value

        hp, _ = builder.run(self._meta, choose)  # the fits will report an error
        self._runs.setdefault(tuple(hp.values), {})[key(tuple(hp.values))] = hp.values
        return hp.values

    def _builder(self, params: Params) -> TunerBuilder:
        wrapper = find_wrappers(self._estimator)[self._prefix]
        own = {
            name.removeprefix(self._prefix): value
            for name, value in params.items()
            if name.startswith(self._prefix)
        }
        builder = wrapper.parse_params(own, in_search=True).builder
        if not isinstance(builder, TunerBuilder):
            raise InputError(
                "The estimator's builder takes hp, so its model cannot also be searched. "
                "Choose between models inside the builder, with hp.Choice."
            )
        return builder

    def _full_name(self, name: str) -> str:
        """Plain, unless the wrapper has a parameter of that name."""
        is_taken = name in self._reserved or (is_routed(name) and name not in COMPILE_PARTS)
        return f"{self._prefix}model__{name}" if is_taken else self._prefix + name

    def _spellings(self, name: str) -> set[str]:
        return {self._full_name(name), f"{self._prefix}model__{name}"}


class _Found(BaseException):
    """Ends a fit once it has told its builder about the data."""


def _meta_of(estimator: Any, prefix: str, fit: Callable[[Any], object]) -> Params:
    """Only a fit can tell what a pipeline's earlier steps make of the rows."""

    def spy(meta: Params, **arguments: Any) -> NoReturn:
        raise _Found(meta)

    try:
        fit(clone(estimator).set_params(**{f"{prefix}model": spy, f"{prefix}build_fn": None}))
    except _Found as found:
        return dict(found.args[0])
    return {}

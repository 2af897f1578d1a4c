"""Operations on any estimator, in which our wrappers may be nested, or absent.

The chief one is `resolve`, which finds all that can be known of a candidate without data.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils.multiclass import is_multilabel

from hpsearch.errors import did_you_mean
from hpsearch.estimators.base import Wrapper
from hpsearch.estimators.fit.backends import trains_without_keras
from hpsearch.estimators.params.config import FitConfig, routed_to_fit
from hpsearch.estimators.params.declaration import (
    ParamProblem,
    ProblemKind,
    refuse,
    unknown_name,
    without_prefix,
)
from hpsearch.estimators.user_models.keras_objects import copyable
from hpsearch.estimators.wrappers import KerasClassifier

Params = Mapping[str, Any]

# Arguments of a wrapper's `fit` that are not also parameters.
_DATA_ARGUMENTS = ("sample_weight", "initial_weights", "groups", "categories", "snapshots")


@dataclass(frozen=True, eq=False)
class Blueprint:
    """One setting of an estimator's parameters, parsed and checked. `resolve` makes it.

    Attributes
    ----------
    params : dict
        As given.
    problems : tuple of ParamProblem
        What is wrong. Their names carry the prefixes of a pipeline's steps.
    active : dict
        `params` less those that have no effect beside the others; all, if there are problems.
    inactive : frozenset of str
        The other names, and the estimator's own `optimizer__*` settings that this candidate's
        optimizer lacks.
    canonical : dict
        The active parameters in one spelling: equal for candidates that train the same network.
    """

    params: dict[str, Any]
    problems: tuple[ParamProblem, ...]
    active: dict[str, Any]
    inactive: frozenset[str]
    canonical: dict[str, Any]
    _estimator: Any = field(repr=False)  # with the parameters set; None if a name is unknown to it
    _configs: dict[str, FitConfig] = field(repr=False)  # by prefix; empty if there are problems

    @property
    def message(self) -> str:
        """The problems, one per line. Empty if there are none."""
        return "\n".join(problem.message for problem in self.problems)

    @property
    def cost(self) -> float:
        """A rough guess at a fit's time, beside other candidates of one search. 1 if unknown."""
        return sum(config.cost() for config in self._configs.values()) or 1.0

    def check(self) -> None:
        """Raise `InputError` if there are problems; `TooLarge` if size is the only one."""
        refuse(self.problems)

    def runs_on_threads(self, fit_params: Params | None = None) -> bool:
        """Whether there are wrappers, and all will train compiled without a Keras model."""
        is_all_dnn = all(config.builder.is_built_in for config in self._configs.values())
        return is_all_dnn and self.may_run_on_threads(fit_params)

    def may_run_on_threads(self, fit_params: Params | None = None) -> bool:
        """Like `runs_on_threads`, but a user's model counts too: only a fit can tell."""
        configs = [self._config_for_fit(prefix, fit_params or {}) for prefix in self._configs]
        return bool(configs) and all(
            not config.problems and (not config.builder.is_built_in or trains_without_keras(config))
            for config in configs
        )

    def build(self, seed: int | None = None) -> Any:
        """A new estimator with these parameters. `seed` goes to each wrapper that has none.

        Fitting it raises the problems, if there are any.
        """
        if self._estimator is None:
            self.check()
        return clone(self._estimator) if seed is None else with_seed(self._estimator, seed)

    def _config_for_fit(self, prefix: str, fit_params: Params) -> FitConfig:
        own = without_prefix(prefix, fit_params)
        overrides = routed_to_fit(**{k: v for k, v in own.items() if k not in _DATA_ARGUMENTS})
        if not overrides:
            return self._configs[prefix]
        return find_wrappers(self._estimator)[prefix].parse_params(overrides)


def resolve(estimator: Any, params: Params | None = None) -> Blueprint:
    """Parse one candidate of a search. Any estimator will do: ours may be nested, or absent.

    Examples
    --------
    >>> from hpsearch import KerasRegressor
    >>> blueprint = resolve(KerasRegressor(), {"neurons": [8], "hidden_layers": 3})
    >>> blueprint.active, blueprint.problems
    ({'neurons': [8]}, ())
    """
    params = dict(params or {})
    configured, problems = _with_params(estimator, params)
    wrappers = {} if configured is None else find_wrappers(configured)
    configs = {}
    for prefix, wrapper in wrappers.items():
        config = configs[prefix] = wrapper.parse_params({}, in_search=True)
        wrapper.unset_params(*config.dropped)
        problems += [
            replace(each, names=tuple(prefix + name for name in each.names))
            for each in config.problems
        ]
    if problems:
        as_given = dict(sorted(params.items()))
        return Blueprint(params, tuple(problems), params, frozenset(), as_given, configured, {})

    inactive, canonical = set(), {}
    others = dict(params)
    for prefix, config in configs.items():
        without_effect = config.inactive()
        inactive |= {prefix + name for name in config.dropped}
        for full_name in [each for each in others if each.startswith(prefix)]:
            name, value = full_name.removeprefix(prefix), others.pop(full_name)
            if name.removeprefix("model__") in without_effect:
                inactive.add(full_name)
            else:
                name, value = config.canonical(name, value)
                canonical[prefix + name] = value
    active = {name: value for name, value in params.items() if name not in inactive}
    canonical = dict(sorted((others | canonical).items()))
    return Blueprint(params, (), active, frozenset(inactive), canonical, configured, configs)


def never_active(blueprints: Sequence[Blueprint], more: Iterable[Blueprint] = ()) -> list[str]:
    """The parameters that are inactive in some of these candidates, and active in none.

    One may matter only beside a certain value of another, so `more` are read while any is left.
    """
    inactive: set[str] = set()
    active: set[str] = set()
    for n_seen, blueprint in enumerate(chain(blueprints, more), start=1):
        inactive |= blueprint.inactive
        active |= blueprint.active.keys()
        for prefix, config in blueprint._configs.items():
            active |= {f"{prefix}optimizer__{name}" for name in config.builder.optimizer_settings}
        if n_seen >= len(blueprints) and inactive <= active:
            break
    return sorted(inactive - active)


def _with_params(estimator: Any, params: dict[str, Any]) -> tuple[Any, list[ParamProblem]]:
    """A clone with the parameters set; or None, and the names that scikit-learn refuses."""
    copies = clone(copyable(params), safe=False)
    try:
        return clone(estimator).set_params(**copies), []
    except (ValueError, AttributeError) as error:  # the latter for a step that is "passthrough"
        whole = ParamProblem(ProblemKind.BAD_COMBINATION, tuple(params), str(error))
    # Find the refused names one by one. A step may be replaced, so set it before its parameters.
    probe, problems = clone(estimator), []
    for name in sorted(copies, key=lambda name: name.count("__")):
        try:
            probe.set_params(**{name: copies[name]})
        except ValueError as error:
            problems.append(unknown_name(name, f"{error}{did_you_mean(name, probe.get_params())}"))
        except AttributeError:
            break
    return None, problems or [whole]


def find_wrappers(estimator: Any) -> dict[str, Wrapper]:
    """Our estimators within this one, each by the prefix of its parameters."""
    if isinstance(estimator, Wrapper):
        return {"": estimator}
    nested = estimator.get_params(deep=True).items()
    return {f"{name}__": value for name, value in nested if isinstance(value, Wrapper)}


def with_seed(estimator: Any, seed: int) -> Any:
    """A clone in which each wrapper that has no whole-number `random_state` has this one."""
    seeded = clone(estimator)
    for wrapper in find_wrappers(seeded).values():
        state = wrapper.random_state
        if state is None or hasattr(state, "randint"):
            wrapper.set_params(random_state=int(seed))
    return seeded


def with_builders_loaded(estimator: Any) -> Any:
    """A clone that holds the object in place of text such as "my_models.py:build"."""
    loaded = clone(estimator)
    for wrapper in find_wrappers(loaded).values():
        if isinstance(wrapper.model, str) or isinstance(wrapper.build_fn, str):
            config = wrapper.parse_params({}, in_search=True)
            if not any("model" in problem.names for problem in config.problems):
                wrapper.set_params(model=config.builder.function, build_fn=None)
        if isinstance(wrapper.callbacks, str):
            found = wrapper.parse_params({}, in_search=True).callbacks
            wrapper.set_params(callbacks=found.get("callbacks", wrapper.callbacks))
    return loaded


def with_task_of(estimator: Any, y: Any) -> Any:
    """The estimator; or, for multilabel `y`, a clone that takes any subset of its rows as such."""
    undecided = [
        f"{prefix}multilabel"
        for prefix, wrapper in find_wrappers(estimator).items()
        if isinstance(wrapper, KerasClassifier) and wrapper.multilabel == "auto"
    ]
    if not (undecided and is_multilabel(y)):
        return estimator
    labels_per_row = np.sum(y.toarray() if issparse(y) else np.asarray(y), axis=1)
    if (labels_per_row == 1).all():
        return estimator
    return clone(estimator).set_params(**dict.fromkeys(undecided, True))


def forget_optimizer_state(estimator: Any) -> None:
    """Drop what only a warm start needs, which is twice the size of the weights."""
    for wrapper in find_wrappers(estimator).values():
        if "fitted_" in vars(wrapper):
            wrapper.fitted_.optimizer_state = None


def on_engine(estimator: Any) -> Any:
    """A stand-in that predicts many rows several times as fast, in float32, with the compiled
    engine. Where that cannot run the network, the estimator itself."""
    if not isinstance(estimator, Wrapper) or estimator.engine_ != "compiled":
        return estimator
    twin: Any = object.__new__(type(estimator))  # `copy` would store the network, and load it
    vars(twin).update(vars(estimator), fitted_=estimator.fitted_.on_engine())
    return twin

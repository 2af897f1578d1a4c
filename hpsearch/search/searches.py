"""The three searches: their arguments, and the plan that each gives the fit loop."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import ParameterGrid, ParameterSampler

from hpsearch.errors import InputError
from hpsearch.persistence import public
from hpsearch.search.base import SearchCV
from hpsearch.search.candidates import Params
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.plans.adaptive import AdaptivePlan
from hpsearch.search.plans.listed import ListPlan, Plan, spread_over
from hpsearch.search.results import SearchResult
from hpsearch.search.session import Session
from hpsearch.search.space import Space

MAX_START_SHARE = 0.7  # of a random search


@public
@dataclass(eq=False, repr=False)
class GridSearchCV(SearchCV, model_selection.GridSearchCV):
    """scikit-learn's `GridSearchCV`, with a store, a time budget and a progress bar.

    Parameters
    ----------
    store : path, optional
        A folder that receives each fit as it ends. Work found there is not done again.
    time_budget : float or TimeBudget, optional
        Seconds for the whole of `fit`, the refit included.
    progress : bool or callable, default=False
        True draws a bar on a terminal, as `verbose` does. A callable receives `Progress`.
    snapshots : sequence of float, optional
        Shares of the training at which each fit is also scored. A candidate's best one, over its
        folds, becomes its `stop_at`.

    The other parameters are scikit-learn's; `pre_dispatch` has no effect. A builder written for
    KerasTuner, `build(hp)`, adds its hyperparameters to the space, which may then be left out.

    Attributes
    ----------
    result_ : hpsearch.search.SearchResult
        A record of each candidate, with its scores, size and fold models. `cv_results_` is a view
        of it.
    status_ : ndarray of str
        For each row of `cv_results_`: "finished", "failed", "dropped" or "unfinished".
    failures_ : ndarray of str
        For each row, why it failed, or "".
    finished_at_ : ndarray of float
        For each row, the seconds of search after which it ended.
    fits_ : dict
        How many fits were "trained", were "reused" from the store, or "failed".
    seed_ : int
        The seed given to networks that have none of their own.

    The other attributes are scikit-learn's.

    Examples
    --------
    >>> search = GridSearchCV(KerasClassifier(), {"neurons": [[32], [64, 64]]}, store="fits")
    >>> search.fit(X, y).best_params_
    """

    param_grid: Any = None

    def _plan(self, session: Session) -> Plan:
        space = session.space(self.param_grid, as_lists=True)
        session.check(space, initial=[])
        grid = ParameterGrid(space.grids)
        return _list_plan(session, spread_over(grid), len(grid))


@public
@dataclass(eq=False, repr=False)
class RandomizedSearchCV(SearchCV, model_selection.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`, with the additions of `hpsearch.GridSearchCV`.

    `random_state` also seeds the networks that have no seed of their own. With a `store`, None
    stands for 0, so that the same call finds its own work.

    Parameters
    ----------
    initial_candidates : list of dict, optional
        The first rows of `cv_results_`. They count towards `n_iter`, and need not lie in the space.

    Examples
    --------
    >>> space = {"learning_rate": scipy.stats.loguniform(1e-4, 1e-2)}
    >>> RandomizedSearchCV(KerasRegressor(), space, n_iter=20, n_jobs=-1).fit(X, y)
    """

    param_distributions: Any = None
    _: KW_ONLY
    n_iter: int | None = 10
    initial_candidates: Sequence[Params] | None = None
    random_state: Any = None

    def _checked_space(self, session: Session) -> tuple[Space, list[Params]]:
        """The space, and the candidates to try first."""
        space, given = session.space(self.param_distributions), self.initial_candidates
        if given is None:
            given = space.starts[: self.max_starts()]
        if not isinstance(given, Sequence) or not all(isinstance(p, Mapping) for p in given):
            raise InputError(f"initial_candidates must be a list of dicts, not {given!r}.")
        initial = [dict(params) for params in given]
        session.check(space, initial)
        return space, initial

    def max_starts(self) -> int | None:
        """How many of a run's first candidates it tries. It draws the rest from the space."""
        return math.ceil(_checked(self.n_iter) * MAX_START_SHARE)

    def _plan(self, session: Session) -> Plan:
        space, initial = self._checked_space(session)
        n_iter = _checked(self.n_iter)
        state = self.random_state
        if state is None and self.store is not None:
            state = session.template.seed
        elif state is None and session.clock.limited:
            # A seed of its own, since a builder on another thread reseeds the global state.
            state = np.random.randint(2**31 - 1)
        sampler = ParameterSampler(space.grids, n_iter, random_state=state)
        given = {fingerprint(params) for params in initial}
        # Under a budget n_iter may be vast, so candidates are drawn only as they are needed.
        drawn = sampler if session.clock.limited else list(sampler)
        new = (params for params in drawn if not given or fingerprint(params) not in given)
        at_most = min(n_iter, len(initial) + len(sampler))
        return _list_plan(session, enumerate(islice(chain(initial, new), at_most)), at_most)


@public
@dataclass(eq=False, repr=False)
class AdaptiveSearchCV(RandomizedSearchCV):
    """A search in which Optuna's TPE proposes, and hopeless candidates are dropped early.

    The same `random_state` and `n_iter` give the same result on any number of workers, and a
    larger `n_iter` continues the same sequence of candidates. None is tried twice.

    Parameters
    ----------
    n_iter : int or None, default=50
        The most candidates to try, dropped ones included. None, with a `time_budget`, is no limit.
    initial_candidates : list of dict, optional
        Tried first, in order. They need not lie in the space, and inform TPE as far as they do.

    The other parameters and the attributes are those of `hpsearch.RandomizedSearchCV`.
    `cv_results_` also has a `status` column. A dropped candidate has the scores of its first
    folds, and NaN for its mean. With several metrics, the one that `refit` names steers the
    search, or else the first.

    Examples
    --------
    >>> space = {"dropout_rate": [0, 0.1, 0.3], "neurons": [[32], [64, 64]]}
    >>> AdaptiveSearchCV(KerasRegressor(), space, n_iter=None, time_budget=30).fit(X, y)
    """

    _: KW_ONLY
    n_iter: int | None = 50

    def max_starts(self) -> None:
        return None

    def _plan(self, session: Session) -> Plan:
        space, initial = self._checked_space(session)
        if self.n_iter is not None:
            _checked(self.n_iter)
        elif not session.clock.limited:
            raise InputError("With n_iter=None the search would never end. Give a time_budget.")
        return AdaptivePlan(session.template, space, initial, self.n_iter, session.n_folds)

    def _publish(self, result: SearchResult) -> None:
        super()._publish(result)
        self.cv_results_["status"] = self.status_


def _checked(n_iter: Any) -> int:
    if not isinstance(n_iter, Integral) or int(n_iter) < 1:
        raise InputError(f"n_iter must be a whole number of at least 1, not {n_iter!r}.")
    return int(n_iter)


def _list_plan(session: Session, listed: Iterator[tuple[int, Params]], size: int) -> Plan:
    cheapest_last = not session.clock.limited  # under a budget, the last candidates may never run
    return ListPlan(session.template, listed, size, session.n_folds, cheapest_last)

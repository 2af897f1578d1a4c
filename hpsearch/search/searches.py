"""The grid and the random search: scikit-learn's candidates and results, on our fit loop."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import ParameterGrid, ParameterSampler

from hpsearch.errors import InputError
from hpsearch.persistence import public
from hpsearch.search.base import SearchOnFitLoop
from hpsearch.search.budget import TimeBudget
from hpsearch.search.candidates import Params
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.plans.listed import (
    Entry,
    ListPlan,
    Numbered,
    Plan,
    cheapest_first,
    cheapest_last,
    spread_over,
)
from hpsearch.search.progress import Listener
from hpsearch.search.session import Session
from hpsearch.search.space import Space


@public
class GridSearchCV(SearchOnFitLoop, model_selection.GridSearchCV):
    """scikit-learn's `GridSearchCV`, with a store, a time budget and a progress bar.

    Parameters
    ----------
    store : path, optional
        A folder that receives each fit as it ends. Work found there is not done again.
    time_budget : float or TimeBudget, optional
        Seconds for the whole of `fit`, the refit included.
    progress : bool or callable, default=False
        True draws a bar on a terminal, as `verbose` does. A callable receives `Progress`.

    The other parameters are scikit-learn's; `pre_dispatch` has no effect.

    Attributes
    ----------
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
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        store: str | PathLike[str] | None = None,
        time_budget: float | TimeBudget | None = None,
        progress: bool | Listener = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.store = store
        self.time_budget = time_budget
        self.progress = progress

    def _space(self) -> Space:
        return Space(self.param_grid)

    def _plan(self, session: Session, space: Space) -> Plan:
        grid = ParameterGrid(space.grids)
        return _list_plan(session, spread_over(grid), len(grid))


@public
class RandomizedSearchCV(SearchOnFitLoop, model_selection.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`, with the additions of `hpsearch.GridSearchCV`.

    `random_state` also seeds the networks that have no seed of their own. With a `store`, None
    stands for 0, so that the same call finds its own work.

    Parameters
    ----------
    initial_candidates : list of dict, optional
        The first rows of `cv_results_`. They count towards `n_iter`, and need not lie in the space.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int | None = 10,
        initial_candidates: Sequence[Params] | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        store: str | PathLike[str] | None = None,
        time_budget: float | TimeBudget | None = None,
        progress: bool | Listener = False,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.initial_candidates = initial_candidates
        self.store = store
        self.time_budget = time_budget
        self.progress = progress

    def _space(self) -> Space:
        return Space(self.param_distributions)

    def _first_candidates(self) -> list[Params]:
        given = self.initial_candidates or []
        if not isinstance(given, Sequence) or not all(isinstance(p, Mapping) for p in given):
            raise InputError(f"initial_candidates must be a list of dicts, not {given!r}.")
        return [dict(params) for params in given]

    def _plan(self, session: Session, space: Space) -> Plan:
        check_n_iter(self.n_iter)
        repeatable = self.random_state is None and self.store is not None
        state = session.template.seed if repeatable else self.random_state
        sampler = ParameterSampler(space.grids, self.n_iter, random_state=state)
        first = self._first_candidates()
        given = {fingerprint(params) for params in first}
        # Under a budget n_iter may be vast, so candidates are drawn only as they are needed.
        drawn = sampler if session.clock.limited else list(sampler)
        new = (params for params in drawn if not given or fingerprint(params) not in given)
        at_most = min(self.n_iter, len(first) + len(sampler))
        return _list_plan(session, enumerate(islice(chain(first, new), at_most)), at_most)


def check_n_iter(n_iter: Any) -> None:
    if not isinstance(n_iter, Integral) or int(n_iter) < 1:
        raise InputError(f"n_iter must be a whole number of at least 1, not {n_iter!r}.")


def _list_plan(session: Session, listed: Iterator[Numbered], size: int) -> Plan:
    entries: Iterator[Entry] = (Entry(turn, *each) for turn, each in enumerate(listed))
    if session.clock.limited:
        entries = cheapest_first(entries, session.template)
    else:
        entries = cheapest_last(entries, session.template, size)
    return ListPlan(session.template, entries, size, session.n_folds)

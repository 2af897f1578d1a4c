"""The search that learns from its results."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from hpsearch.errors import InputError
from hpsearch.persistence import public
from hpsearch.search.budget import TimeBudget
from hpsearch.search.candidates import Params
from hpsearch.search.plans.listed import Plan, Row
from hpsearch.search.progress import Listener
from hpsearch.search.searches import RandomizedSearchCV, check_n_iter
from hpsearch.search.session import Session
from hpsearch.search.space import Space


@public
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
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int | None = 50,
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
            initial_candidates=initial_candidates,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
            store=store,
            time_budget=time_budget,
            progress=progress,
        )

    def _plan(self, session: Session, space: Space) -> Plan:
        from hpsearch.search.plans.adaptive import AdaptivePlan  # imports Optuna

        if self.n_iter is not None:
            check_n_iter(self.n_iter)
        elif not session.clock.limited:
            raise InputError("With n_iter=None the search would never end. Give a time_budget.")
        first = self._first_candidates()
        return AdaptivePlan(session.template, space, first, self.n_iter, session.n_folds)

    def _table(self, rows: list[Row], metrics: list[str]) -> dict[str, Any]:
        return super()._table(rows, metrics) | {"status": self.status_}

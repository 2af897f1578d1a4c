"""What the three searches share: `fit`, and the attributes that it leaves."""

import warnings
from collections import Counter
from numbers import Integral
from time import perf_counter
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning

from hpsearch.errors import InputError
from hpsearch.migrations import FORMAT_VERSION, check_format, migrate
from hpsearch.migrations.search import (
    UNMARKED_VERSION,
    FoldModels,  # noqa: F401  # older pickles look for it in this module
)
from hpsearch.search.plans.listed import Plan
from hpsearch.search.results import SearchResult
from hpsearch.search.scoring import (
    SOLE_METRIC,
    check_refit,
    names_several,
    routed_groups,
    scorers_of,
)
from hpsearch.search.session import SearchSettings, Session


class SearchCV(SearchSettings, BaseEstimator):
    """Replaces the `fit` of a scikit-learn search. List it first among the bases."""

    result_: SearchResult

    def _plan(self, session: Session) -> Plan:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, then refit the best candidate if `refit` asks for it.

        `params` go to the estimator, the splitter and the scorer, as in scikit-learn. After
        Ctrl-C, the attributes describe what had finished, and nothing is refitted.
        """
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        session = Session(self, X, y, params)
        plan = self._plan(session)
        try:
            session.run(plan)
        except KeyboardInterrupt:
            if session.leaders:
                self._publish(session.result(plan))
                if not callable(self.refit):  # a user's function may not expect missing scores
                    self._choose_best()
            raise
        self._publish(session.result(plan))
        self._choose_best()
        self._warn_of_errors(plan)
        if self.refit:
            self._refit_best()
        return self

    def set_callbacks(self, *callbacks: Any) -> NoReturn:
        """Not supported: scikit-learn's callbacks belong to its own fit loop."""
        raise InputError("This search takes no callbacks. Pass a function as `progress` instead.")

    def _publish(self, result: SearchResult) -> None:
        self.result_, candidates = result, result.candidates
        metrics = list(candidates[0].test_scores)
        self.multimetric_ = names_several(self.scoring) or metrics != [SOLE_METRIC]
        self.scorer_ = scorers_of(self.estimator, self.scoring)
        self.n_splits_ = len(result.data.folds)
        self.seed_ = result.seed
        self.fits_ = result.fits
        self.status_ = np.array([each.status for each in candidates], dtype=object)
        self.failures_ = np.array([each.failure for each in candidates], dtype=object)
        self.finished_at_ = np.array([each.finished_at for each in candidates])
        self.cv_results_ = result.cv_results()

    def _choose_best(self) -> None:
        candidates = self.result_.candidates
        if self.multimetric_:
            # A callable's metrics are known only now.
            check_refit(list(candidates[0].test_scores), self.refit)
            if not self.refit:
                return
        if callable(self.refit):
            best = candidates[self._check_choice(self.refit(self.cv_results_))]
        else:
            best = self.result_.best
            self.best_score_ = np.float64(best.score)
        self.best_index_, self.best_params_ = best.row, best.active_params

    def _check_choice(self, index: Any) -> int:
        if not isinstance(index, Integral):
            raise TypeError(f"refit must return the index of a row, not {index!r}.")
        if not 0 <= int(index) < len(self.status_):
            raise IndexError(f"refit returned {index}, outside 0 to {len(self.status_) - 1}.")
        if (status := self.status_[int(index)]) != "finished":
            raise InputError(
                f"refit chose row {index}, whose status is {status!r}. Only a finished candidate "
                "can win: pass over scores that are NaN, as numpy.nanargmax does."
            )
        return int(index)

    def _warn_of_errors(self, plan: Plan) -> None:
        outcomes = [o for _, candidate in plan.rows.values() for o in candidate.outcomes.values()]
        if unscored := next((error for o in outcomes for error in o.scoring_errors), None):
            warnings.warn(f"Scoring failed on some folds: {unscored}", stacklevel=3)
        if reasons := Counter(filter(None, self.failures_)):
            warnings.warn(
                f"{reasons.total()} of {len(self.failures_)} candidates failed; `failures_` has "
                f"the reasons. The most common: {reasons.most_common(1)[0][0]}",
                FitFailedWarning,
                stacklevel=3,
            )

    def _refit_best(self) -> None:
        data, started = self.result_.data, perf_counter()
        model = self.result_.candidates[self.best_index_].build(self.seed_)
        model.fit(
            *((data.X,) if data.y is None else (data.X, data.y)),
            **routed_groups(model, data.fit_params),
        )
        self.best_estimator_ = model
        self.refit_time_ = perf_counter() - started
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_

    def __getstate__(self) -> dict[str, Any]:
        result = {"result_": self.result_.to_plain()} if hasattr(self, "result_") else {}
        return vars(self) | result | {"format_version": FORMAT_VERSION}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        state = dict(saved)
        version = state.pop("format_version", UNMARKED_VERSION)
        check_format(version, "This search")
        for name, value in migrate("SearchCV", version, state).items():
            setattr(self, name, SearchResult.from_plain(value) if name == "result_" else value)

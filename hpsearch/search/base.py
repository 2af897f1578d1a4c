"""What the three searches share: `fit`, and the attributes that it leaves."""

import pickle
import warnings
from collections import Counter
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.exceptions import FitFailedWarning

from hpsearch.errors import InputError
from hpsearch.estimators import resolve
from hpsearch.search.candidates import Params
from hpsearch.search.plans import Plan, Row
from hpsearch.search.results import cv_results, finishing_time
from hpsearch.search.scoring import (
    SOLE_METRIC,
    check_refit,
    leading_metric,
    names_several,
    routed_groups,
    scorers_of,
)
from hpsearch.search.session import Session
from hpsearch.search.snapshots import Shares, check_snapshots
from hpsearch.search.space import Space, check_space
from hpsearch.search.workers.dataset import Fold
from hpsearch.search.workers.workload import FoldModel


@dataclass(frozen=True)
class FoldModels:
    """What a search keeps for `make_ensemble`."""

    data_digest: str
    folds: list[Fold]
    by_row: dict[int, dict[int, FoldModel]]  # best first; then by fold, where it was kept
    bytes_per_model: int  # of the best row
    shares: Shares
    best_snapshots: dict[int, int]  # by row
    groups: Any = None  # that the fits were given

    def models(self, row: int) -> list[Any]:
        """The row's fold models that were kept, at its best snapshot."""
        loaded = (each.load() for _, each in sorted(self.by_row.get(row, {}).items()))
        return [snapshots[self.best_snapshots.get(row, 0)] for snapshots in loaded if snapshots]

    def is_whole(self, row: int, fold: int) -> bool:
        """Whether both the fit's models and its predictions were kept."""
        kept = self.by_row[row].get(fold)
        return kept is not None and kept.snapshots is not None and kept.predictions is not None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "pickled" in state:  # format version 1
            by_row = {
                row: {fold: FoldModel([pickle.loads(model)]) for fold, model in models.items()}
                for row, models in state.pop("pickled").items()
            }
            size = state.pop("bytes_a_fold")
            state |= {"by_row": by_row, "bytes_per_model": size, "shares": (), "best_snapshots": {}}
        vars(self).update(state)


class SearchOnFitLoop:
    """Replaces the `fit` of a scikit-learn search. List it first among the bases."""

    estimator: Any
    scoring: Any
    refit: Any
    error_score: Any
    return_train_score: bool
    snapshots: Any = None  # a search pickled in format version 1 lacks it

    def _space(self, session: Session) -> Space:
        raise NotImplementedError

    def _plan(self, session: Session, space: Space) -> Plan:
        raise NotImplementedError

    def _initial_candidates(self) -> list[Params]:
        return []

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, then refit the best candidate if `refit` asks for it.

        `params` go to the estimator, the splitter and the scorer, as in scikit-learn. After
        Ctrl-C, the attributes describe what had finished, and nothing is refitted.
        """
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        session = Session(self, X, y, params)
        space = self._space(session)
        probes = check_space(self.estimator, space.grids, self._initial_candidates())
        if session.template.shares:
            for probe in probes:
                check_snapshots(probe.build())
        plan = self._plan(session, space)
        try:
            session.run(plan, space, probes)
        except KeyboardInterrupt:
            if session.leaders:
                self._publish(session, plan)
                if not callable(self.refit):  # which may not expect missing scores
                    self._choose_best(session)
            raise
        self._publish(session, plan)
        self._choose_best(session)
        self._warn_of_errors(plan)
        if self.refit:
            self._refit_best(session)
        return self

    def set_callbacks(self, *callbacks: Any) -> NoReturn:
        """Not supported: scikit-learn's callbacks belong to its own fit loop."""
        raise InputError("This search takes no callbacks. Pass a function as `progress` instead.")

    def _publish(self, session: Session, plan: Plan) -> None:
        listed = (plan.rows[number] for number in sorted(plan.rows))
        rows = [(params | each.length, each) for params, each in listed if each.folds_begun]
        candidates = [candidate for _, candidate in rows]
        self.multimetric_ = names_several(self.scoring) or session.metrics != [SOLE_METRIC]
        self.scorer_ = scorers_of(self)
        self.n_splits_ = session.n_folds
        self.seed_ = session.template.seed
        self.fits_ = session.fits
        self.status_ = np.array([candidate.status for candidate in candidates], dtype=object)
        self.failures_ = np.array([candidate.failure for candidate in candidates], dtype=object)
        self.finished_at_ = np.array([finishing_time(candidate) for candidate in candidates])
        self.cv_results_ = self._table(rows, session.metrics)
        shares = session.template.shares
        self.fold_models_ = FoldModels(
            session.data_digest,
            session.data.folds,
            {candidates.index(leader): leader.models for leader in session.leaders},
            session.leaders[0].model_bytes // session.n_folds // max(1, len(shares)),
            shares,
            {row: each.snapshot for row, each in enumerate(candidates) if each.snapshot},
            session.data.fit_params.get("groups"),
        )

    def _table(self, rows: list[Row], metrics: list[str]) -> dict[str, Any]:
        error_score = np.nan if self.error_score == "raise" else self.error_score
        return cv_results(rows, metrics, self.n_splits_, error_score, self.return_train_score)

    def _choose_best(self, session: Session) -> None:
        if self.multimetric_:
            check_refit(session.metrics, self.refit)  # A callable's metrics are known only now.
            if not self.refit:
                return
        if callable(self.refit):
            self.best_index_ = self._check_choice(self.refit(self.cv_results_))
        else:
            means = self.cv_results_[f"mean_test_{leading_metric(session.metrics, self.refit)}"]
            self.best_index_ = int(np.where(self.status_ == "finished", means, -np.inf).argmax())
            self.best_score_ = means[self.best_index_]
        listed = self.cv_results_["params"][self.best_index_]
        self.best_params_ = dict(resolve(self.estimator, listed).active)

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

    def _refit_best(self, session: Session) -> None:
        data, started = session.data, perf_counter()
        params = self.cv_results_["params"][self.best_index_]
        model = resolve(session.template.estimator, params).build(self.seed_)
        model.fit(
            *((data.X,) if data.y is None else (data.X, data.y)),
            **routed_groups(model, data.fit_params),
        )
        self.best_estimator_ = model
        self.refit_time_ = perf_counter() - started
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_

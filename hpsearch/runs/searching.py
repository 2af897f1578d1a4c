"""A request as one of the three searches, and a search's result as a run's folder holds it."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from hpsearch.estimators.params.options import plan_training
from hpsearch.models import TableModel
from hpsearch.models.tasks import Task
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.model import plain, routed
from hpsearch.runs.request.request import Request
from hpsearch.runs.scoring import Scorer
from hpsearch.search import (
    AdaptiveSearchCV,
    CandidateResult,
    GridSearchCV,
    RandomizedSearchCV,
    SearchCV,
    SearchResult,
)
from hpsearch.search.plans.growing import GrowingPlan
from hpsearch.search.plans.listed import Plan
from hpsearch.search.plans.scaling_up import ScalingUpPlan
from hpsearch.search.session import Session


class ScalingUpSearchCV(AdaptiveSearchCV):
    """The default search, unless the table is large."""

    def _plan(self, session: Session) -> Plan:
        space, initial = self._checked_space(session)
        return ScalingUpPlan(session.template, space, initial, self.n_iter, session.n_folds)


class GrowingSearchCV(AdaptiveSearchCV):
    """The default search of a large table, on one validation set."""

    def _plan(self, session: Session) -> Plan:
        space, initial = self._checked_space(session)
        ((rows, _),), n_workers = session.data.folds, effective_n_jobs(self.n_jobs)
        return GrowingPlan(
            session.template, space, initial, self.n_iter, session.clock, len(rows), n_workers
        )


def build_search(request: Request, model: TableModel, problem: Problem) -> SearchCV:
    settings, space = request.settings, request.space
    shared: dict[str, Any] = {
        "scoring": Scorer(problem.task),
        "cv": problem.folds,
        "refit": False,
        "snapshots": settings.snapshots or None,
        "n_jobs": settings.n_jobs,
        "return_train_score": settings.train_scores,
        "progress": not settings.quiet,
    }
    if settings.strategy == "grid":
        return GridSearchCV(model, [routed(grid) for grid in space.listed()], **shared)
    grids = [routed(grid) for grid in space.distributions()]
    kind = RandomizedSearchCV if settings.strategy == "random" else AdaptiveSearchCV
    if request.is_default and kind is AdaptiveSearchCV:
        kind = GrowingSearchCV if request.grows else ScalingUpSearchCV
    search = kind(model, grids, n_iter=settings.n_candidates, random_state=settings.seed, **shared)
    search.initial_candidates = [routed(start) for start in space.starts[: search.max_starts()]]
    return search


def results_frame(result: SearchResult, task: Task) -> pd.DataFrame:
    """scikit-learn's columns, the telling ones first, with plain names for the parameters."""
    columns, candidates = result.cv_results(), result.candidates
    listed = [plain(each.params) for each in candidates]
    names = dict.fromkeys(name for params in listed for name in params)
    first = {key: columns[key] for key in ("rank_test_score", "mean_test_score", "std_test_score")}
    params = {f"param_{name}": _spelt(listed, name) for name in names}
    rest = {key: value for key, value in columns.items() if not key.startswith("param")}
    table = pd.DataFrame(first | params | rest).assign(
        status=[each.status for each in candidates],
        failure=[each.failure for each in candidates],
        params=list(map(repr, listed)),
    )
    # The searched metric under its own name and sign, beside scikit-learn's score.
    table.insert(3, f"cv_{task.metric.name}", task.metric.sign * table["mean_test_score"])
    return table.iloc[[each.row for each in result.ranked]]


def record_of(candidate: CandidateResult, fitted: TableModel | None = None) -> CandidateRecord:
    """The candidate as details.json lists it. `fitted` is one of its models, if any was kept."""
    training = {}
    if fitted is not None:
        network = fitted.network
        planned = plan_training(network.parse_params({}).options, network.X_shape_[0])
        training = {"epochs": network.current_epoch, "batch_size": planned.batch_size}
    train_scores = candidate.train_scores.get("score", np.array([np.nan]))
    return CandidateRecord(
        params=plain(candidate.active_params),
        status=candidate.status,
        failure=candidate.failure,
        fold_scores=candidate.fold_scores.tolist(),
        train_score=candidate.counted(train_scores).mean(),
        fit_seconds=float(np.mean(candidate.fit_times)),
        finished_at=candidate.finished_at,
        n_weights=candidate.n_weights,
        training=training,
    )


def _spelt(listed: list[dict[str, Any]], name: str) -> pd.Series:
    """None as a search file spells it. An empty cell means that the candidate has no such value."""
    values = [params.get(name, "") for params in listed]
    return pd.Series(["none" if value is None else value for value in values], dtype=object)

"""A request as one of the three searches, and a search's results as a table."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.estimators import resolve
from hpsearch.models import TableModel
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.model import plain, plain_name, routed
from hpsearch.runs.request.request import Request
from hpsearch.runs.scoring import Scorer
from hpsearch.search import AdaptiveSearchCV, GridSearchCV, RandomizedSearchCV

MAX_START_SHARE = 0.7  # of a random search; the rest may find what no start foresaw


def build_search(request: Request, model: TableModel, problem: Problem, scorer: Scorer) -> Any:
    settings, space = request.settings, request.space
    shared: dict[str, Any] = {
        "scoring": scorer,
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
    starts = [routed(start) for start in space.starts]
    shared |= {"n_iter": settings.n_candidates, "random_state": settings.seed}
    if settings.strategy == "random":
        first = starts[: ceil(shared["n_iter"] * MAX_START_SHARE)]
        return RandomizedSearchCV(model, grids, initial_candidates=first, **shared)
    return AdaptiveSearchCV(model, grids, initial_candidates=starts, **shared)


def best_first(search: Any) -> np.ndarray:
    return np.argsort(search.cv_results_["rank_test_score"], kind="stable")


def results_frame(search: Any) -> pd.DataFrame:
    """scikit-learn's columns, the telling ones first, with plain names for the parameters."""
    results = search.cv_results_
    listed = [plain(params) for params in results["params"]]
    names = [plain_name(key) for key in results if key.startswith("param_")]
    first = {key: results[key] for key in ("rank_test_score", "mean_test_score", "std_test_score")}
    params = {f"param_{name}": _spelt(listed, name) for name in names}
    rest = {key: value for key, value in results.items() if not key.startswith("param")}
    outcome = {"status": search.status_, "failure": search.failures_, "params": map(repr, listed)}
    table = pd.DataFrame(first | params | rest | {k: list(v) for k, v in outcome.items()})
    return table.iloc[best_first(search)]


def describe_candidates(search: Any) -> list[CandidateRecord]:
    """The candidates as details.json lists them: best first, with what CSV cannot hold exactly."""
    results = search.cv_results_
    train_scores = results.get("mean_train_score", np.full(len(search.status_), np.nan))
    return [
        CandidateRecord(
            params=plain(resolve(search.estimator, results["params"][row]).active),
            status=search.status_[row],
            failure=search.failures_[row],
            fold_scores=[results[f"split{k}_test_score"][row] for k in range(search.n_splits_)],
            train_score=train_scores[row],
            fit_seconds=results["mean_fit_time"][row],
            finished_at=search.finished_at_[row],
        )
        for row in best_first(search)
    ]


def _spelt(listed: list[dict[str, Any]], name: str) -> pd.Series:
    """None as a search file spells it. An empty cell means that the candidate has no such value."""
    values = [params.get(name, "") for params in listed]
    return pd.Series(["none" if value is None else value for value in values], dtype=object)

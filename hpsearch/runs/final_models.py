"""The models that a finished search leads to: the refitted winner and the ensemble."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import monotonic
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from hpsearch.cancellation import cancel_when
from hpsearch.estimators import runs_on_threads
from hpsearch.runs import details as evidence
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.model import candidate_model, plain
from hpsearch.runs.refitting import refit
from hpsearch.runs.searching import fold_scores
from hpsearch.search import make_ensemble

# A small table's refit leaves hardly any time, and weighing its candidates takes longer.
MIN_ENSEMBLE_SECONDS = 1.5


class FinalModels(NamedTuple):
    best: Pipeline
    ensemble: Any
    learning_curve: dict[str, Any]
    warnings: list[str]


def final_models(search: Any, problem: Problem, deadline: float, n_jobs: int) -> FinalModels:
    winner = candidate_model(search.estimator, plain(search.best_params_))
    train, scores = problem.train, fold_scores(search, search.best_index_)

    def ensemble() -> Any:
        budget = max(deadline - monotonic(), MIN_ENSEMBLE_SECONDS)
        params = problem.fit_params(train)
        return make_ensemble(search, train.X, train.y, time_budget=budget, **params)

    def curve() -> dict[str, Any] | None:
        if evidence.validates(search):
            return None
        return evidence.curve_on_a_fold(winner, problem, deadline)

    jobs: list[Callable[[], Any]] = [
        lambda: refit(winner, problem, train, search.scoring, scores, deadline),
        ensemble,
        curve,
    ]
    side_by_side = n_jobs != 1 and runs_on_threads(winner)
    (best, noticed), blend, watched = _on_threads(jobs) if side_by_side else [job() for job in jobs]
    return FinalModels(best, blend, watched or evidence.learning_curve(best[-1], "refit"), noticed)


def _on_threads(jobs: list[Callable[[], Any]]) -> list[Any]:
    """If one job fails, or the user interrupts, the others stop too."""
    cancelled = Event()

    def stoppable(job: Callable[[], Any]) -> Any:
        with cancel_when(cancelled.is_set):
            return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            return list(pool.map(stoppable, jobs))
        finally:
            cancelled.set()

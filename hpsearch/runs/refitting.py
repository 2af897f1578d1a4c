"""Training a candidate on all training rows, and making sure that it came out well."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from threading import Event
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from sklearn.base import clone

from hpsearch.cancellation import cancel_when, raise_if_cancelled
from hpsearch.errors import Diverged
from hpsearch.estimators import forget_optimizer_state, resolve
from hpsearch.models import Predictor, TableModel
from hpsearch.models.ensemble import Ensemble, new_ensemble
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.model import ENCODER_PARAMS, model_for
from hpsearch.runs.scoring import Scorer
from hpsearch.search import SearchResult

MAX_SEEDS = 3
MAX_CANDIDATES_TRIED = 5
ROWS_CHECKED = 5000


class Refit(NamedTuple):
    model: TableModel
    rank: int  # the candidate's row of cv_results.csv, from 1
    warnings: list[str]


def refit_best(result: SearchResult, problem: Problem, budget: Budget) -> Refit:
    """The best candidate that trains on all training rows without collapsing."""
    for rank, candidate in enumerate(result.ranked[:MAX_CANDIDATES_TRIED], start=1):
        if candidate.status != "finished" or (rank > 1 and budget.left() <= 0):
            break
        scores = candidate.fold_scores.tolist()
        if found := refit_checked(candidate.build(), problem, problem.train, scores, budget):
            fitted, warnings = found
            if rank > 1:
                warnings.append(
                    f"The best estimator is the candidate of rank {rank}: each one above it "
                    "collapsed or diverged when it was trained on all training rows."
                )
            return Refit(fitted, rank, warnings)
    # This repeats a fit of the search, which is known to have come out well.
    rows = problem.train.take(problem.folds[int(result.best.fold_scores.argmax())][0])
    warning = (
        "Training on all training rows collapsed or diverged, so the best estimator is the "
        f"winner as trained on one fold's {len(rows):,} rows. Search lower learning rates."
    )
    return Refit(fit_on(result.best.build(), problem, rows), 1, [warning])


@contextmanager
def job_pool(n_threads: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives `start(function, *arguments)`. An error or Ctrl-C in the block stops all jobs.

    With one thread, a job runs at once in the caller's, where Keras too hears Ctrl-C.
    """
    cancelled = Event()

    def cancellable(function: Callable[..., Any], *arguments: Any) -> Any:
        with cancel_when(cancelled.is_set):
            raise_if_cancelled()
            return function(*arguments)

    def at_once(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        done = Future[Any]()
        done.set_result(function(*arguments))
        return done

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            yield at_once if n_threads == 1 else lambda *call: pool.submit(cancellable, *call)
        finally:
            cancelled.set()


def run_jobs(jobs: Iterable[Callable[[], Any]], models: Iterable[TableModel]) -> list[Any]:
    """Each job's result. The jobs train these models: on all cores, unless one needs Keras."""
    on_threads = all(resolve(model, {}).runs_on_threads() for model in models)
    with job_pool(cpu_count() if on_threads else 1) as start:
        return [each.result() for each in [start(job) for job in jobs]]


def refit_checked(
    model: TableModel,
    problem: Problem,
    rows: LabelledRows,
    fold_scores: Sequence[float],
    budget: Budget,
) -> tuple[TableModel, list[str]] | None:
    """The fitted model and any warnings, or None if it collapses from every seed.

    A network can collapse from one start and not from another. Its own training rows show that,
    so it is tried again without a look at the hold-out.
    """
    checked, scorer = _checked_rows(rows), Scorer(problem.task)
    floor = _lowest_valid_score(fold_scores, scorer.of_a_constant(checked))
    for attempt in range(MAX_SEEDS):
        started, seed = monotonic(), model.network.random_state + attempt
        with suppress(Diverged):
            fitted = fit_on(clone(model).set_params(network__random_state=seed), problem, rows)
            if not scorer.of_model(fitted, checked) < floor:
                retried = [f"The refit collapsed, and was trained again with the seed {seed}."]
                return fitted, (retried if attempt else []) + _training_warnings(fitted)
        if monotonic() - started > budget.left():
            break
    return None


def refit_member(
    member: TableModel, position: int, problem: Problem, rows: LabelledRows, budget: Budget
) -> tuple[TableModel, list[str]] | None:
    """`refit_checked` for a member of an ensemble. Its position gives it a seed of its own, since
    nothing else sets models of the same rows apart."""
    encoding = {name: getattr(member.encoder, name) for name in ENCODER_PARAMS}
    seed = member.network.random_state + MAX_SEEDS * position
    encoder = clone(problem.encoder).set_params(**encoding)
    network = clone(member.network).set_params(random_state=seed)
    before = Scorer(problem.task).of_model(member, _checked_rows(rows))
    return refit_checked(model_for(problem.task, encoder, network), problem, rows, [before], budget)


def refit_members(
    model: Predictor, problem: Problem, rows: LabelledRows
) -> tuple[Predictor, list[str]] | None:
    """The model with each of its networks trained on `rows`, unless one of them collapses."""
    members, budget = [member for _, member in model.weighted_members], Budget(None, monotonic())
    jobs = [
        partial(refit_member, member, position, problem, rows, budget)
        for position, member in enumerate(members)
    ]
    if not all(found := run_jobs(jobs, members)):
        return None
    trained, warnings = zip(*found, strict=True)
    if isinstance(model, Ensemble):
        # The hold-out may bring one more class.
        whole = new_ensemble(trained[0].task, list(trained), model.weights_.tolist())
        whole.candidates_ = model.candidates_
    else:
        (whole,) = trained
    return whole, list(dict.fromkeys(chain(*warnings)))


def _checked_rows(rows: LabelledRows) -> LabelledRows:
    """A sample of the rows that have any weight."""
    return rows.take(
        np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))[:ROWS_CHECKED]
    )


def fit_on(model: TableModel, problem: Problem, rows: LabelledRows) -> TableModel:
    model.fit(rows.X, rows.y, **problem.fit_params(rows))
    forget_optimizer_state(model)
    return model


def _lowest_valid_score(fold_scores: Sequence[float], constant: float) -> float:
    """Half of the way from the cross-validation score to a constant's, and beyond its noise."""
    mean, spread = float(np.mean(fold_scores)), float(np.std(fold_scores))
    return mean - max(abs(mean - constant) / 2, 2 * spread, 0.05 * abs(mean))


def _training_warnings(fitted: TableModel) -> list[str]:
    network = fitted.network
    if not network.cut_short_:
        return network.warnings_
    return [
        *network.warnings_,
        f"Training reached its limit of {len(network.history_['loss'])} epochs before early "
        f"stopping ended it. The weights of epoch {network.kept_epoch_ + 1} were kept; more "
        "epochs may do better.",
    ]

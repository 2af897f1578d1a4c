"""Training a candidate on all training rows, and making sure that it came out well."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from hpsearch.cancellation import cancel_when
from hpsearch.errors import Diverged
from hpsearch.estimators import forget_optimizer_state
from hpsearch.models import TableModel
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.model import ENCODER_PARAMS, candidate_model
from hpsearch.runs.scoring import Scorer

MAX_SEEDS = 3
MAX_CANDIDATES_TRIED = 5
ROWS_CHECKED = 5000


class Refit(NamedTuple):
    model: TableModel
    rank: int  # the candidate's row of cv_results.csv, from 1
    warnings: list[str]


def refit_best(
    template: TableModel,
    candidates: list[CandidateRecord],
    problem: Problem,
    scorer: Scorer,
    budget: Budget,
) -> Refit:
    """The best candidate that refits soundly. `candidates` come best first."""
    for rank, candidate in enumerate(candidates[:MAX_CANDIDATES_TRIED], start=1):
        if candidate.status != "finished" or (rank > 1 and budget.left() <= 0):
            break
        model = candidate_model(template, candidate.params)
        if found := refit_soundly(
            model, problem, problem.train, scorer, candidate.fold_scores, budget
        ):
            fitted, warnings = found
            if rank > 1:
                warnings.append(
                    f"The best estimator is the candidate of rank {rank}: each one above it "
                    "collapsed or diverged when it was trained on all training rows."
                )
            return Refit(fitted, rank, warnings)
    # This repeats a fit of the search, which is known to have come out well.
    rows = problem.train.take(problem.folds[int(np.argmax(candidates[0].fold_scores))][0])
    warning = (
        "Training on all training rows collapsed or diverged, so the best estimator is the "
        f"winner as trained on one fold's {len(rows):,} rows. Search lower learning rates."
    )
    return Refit(
        fit_on(candidate_model(template, candidates[0].params), problem, rows), 1, [warning]
    )


def run_jobs(jobs: Iterable[Callable[[], Any]], n_threads: int) -> list[Any]:
    """Each job's result. If one fails, or the user interrupts, the others stop too.

    A job starts as soon as it is yielded, so a generator can work out later ones meanwhile.
    """
    if n_threads == 1:
        return [job() for job in jobs]
    cancelled = Event()

    def cancellable(job: Callable[[], Any]) -> Any:
        with cancel_when(cancelled.is_set):
            return job()

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            return list(pool.map(cancellable, jobs))
        finally:
            cancelled.set()


def refit_soundly(
    model: TableModel,
    problem: Problem,
    rows: LabelledRows,
    scorer: Scorer,
    fold_scores: Sequence[float],
    budget: Budget,
) -> tuple[TableModel, list[str]] | None:
    """The fitted model and any warnings, or None if it collapses from every seed.

    A network can collapse from one start and not from another. Its own training rows show that,
    so it is tried again without a look at the hold-out.
    """
    checked = _checked_rows(rows)
    floor = _lowest_sound_score(fold_scores, scorer.of_a_constant(checked))
    weights = problem.fit_params(checked).get("sample_weight")
    for attempt in range(MAX_SEEDS):
        started, seed = monotonic(), model.network.random_state + attempt
        with suppress(Diverged):
            fitted = fit_on(clone(model).set_params(network__random_state=seed), problem, rows)
            if not scorer(fitted, checked.X, checked.y, weights) < floor:
                retried = [f"The refit collapsed, and was trained again with the seed {seed}."]
                return fitted, (retried if attempt else []) + _epoch_limit_warnings(fitted)
        if monotonic() - started > budget.left():
            break
    return None


def refit_member(
    member: TableModel,
    position: int,
    problem: Problem,
    rows: LabelledRows,
    scorer: Scorer,
    budget: Budget,
) -> tuple[TableModel, list[str]] | None:
    """`refit_soundly` for a member of an ensemble. Its position gives it a seed of its own, since
    nothing else sets models of the same rows apart."""
    encoding = {name: getattr(member.encoder, name) for name in ENCODER_PARAMS}
    seed = member.network.random_state + MAX_SEEDS * position
    model = TableModel(
        clone(problem.encoder).set_params(**encoding),
        clone(member.network).set_params(random_state=seed),
        targets=member.targets,
        positive_class=member.positive_class,
        scored_by=problem.task.scored_by,
    )
    checked = _checked_rows(rows)
    before = scorer(member, checked.X, checked.y, problem.fit_params(checked).get("sample_weight"))
    return refit_soundly(model, problem, rows, scorer, [before], budget)


def _checked_rows(rows: LabelledRows) -> LabelledRows:
    """A sample of the rows that have any weight."""
    return rows.take(
        np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))[:ROWS_CHECKED]
    )


def fit_on(model: TableModel, problem: Problem, rows: LabelledRows) -> TableModel:
    model.fit(rows.X, rows.y, **problem.fit_params(rows))
    forget_optimizer_state(model)
    return model


def _lowest_sound_score(fold_scores: Sequence[float], constant: float) -> float:
    """Half of the way from the cross-validation score to a constant's, and beyond its noise."""
    mean, spread = float(np.mean(fold_scores)), float(np.std(fold_scores))
    return mean - max(abs(mean - constant) / 2, 2 * spread, 0.05 * abs(mean))


def _epoch_limit_warnings(fitted: TableModel) -> list[str]:
    if not fitted.network.cut_short_:
        return []
    return [
        f"Training reached its limit of {len(fitted.network.history_['loss'])} epochs before early "
        "stopping ended it. The best weights were kept; more epochs may do better."
    ]

"""Training a candidate on all training rows, and making sure that it came out well."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from hpsearch.errors import Diverged
from hpsearch.estimators import forget_optimizer_state
from hpsearch.models import Predictor, TableModel
from hpsearch.models.ensemble import Ensemble, new_ensemble
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.jobs import run_jobs
from hpsearch.runs.model import ENCODER_PARAMS, model_for
from hpsearch.runs.scoring import Scorer
from hpsearch.search import SearchResult
from hpsearch.search.workers.dataset import SearchData

MAX_SEEDS = 3
MAX_CANDIDATES_TRIED = 5
ROWS_CHECKED = 5000


class Refit(NamedTuple):
    model: TableModel
    rank: int  # the candidate's row of cv_results.csv, from 1
    warnings: list[str]


class Refitter:
    """Trains models on the same rows. Those with equal encoders share one encoded matrix."""

    def __init__(self, problem: Problem, rows: LabelledRows, budget: Budget | None = None) -> None:
        self._problem, self._budget = problem, budget or Budget(None, monotonic())
        everything: Any = slice(None)  # which, unlike positions, takes the rows without a copy
        self._data = SearchData(
            rows.X, rows.y, problem.fit_params(rows), [(everything, everything)]
        )
        counted = np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))
        self._checked, self._scorer = rows.take(counted[:ROWS_CHECKED]), Scorer(problem.task)

    def fit(self, model: TableModel) -> TableModel:
        """A fitted clone."""
        fitted, _ = self._data.train(model, fold=0)
        forget_optimizer_state(fitted)
        return fitted

    def best(self, result: SearchResult) -> Refit:
        """The best candidate that trains on the rows without collapsing."""
        for rank, candidate in enumerate(result.ranked[:MAX_CANDIDATES_TRIED], start=1):
            if candidate.status != "finished" or (rank > 1 and self._budget.left() <= 0):
                break
            if found := self.checked(candidate.build(), candidate.fold_scores.tolist()):
                fitted, warnings = found
                if rank > 1:
                    warnings.append(
                        f"The best estimator is the candidate of rank {rank}: each one above it "
                        "collapsed or diverged when it was trained on all training rows."
                    )
                return Refit(fitted, rank, warnings)
        # This repeats a fit of the search, which is known to have come out well.
        problem = self._problem
        rows = problem.train.take(problem.folds[int(result.best.fold_scores.argmax())][0])
        warning = (
            "Training on all training rows collapsed or diverged, so the best estimator is the "
            f"winner as trained on one fold's {len(rows):,} rows. Search lower learning rates."
        )
        return Refit(Refitter(problem, rows).fit(result.best.build()), 1, [warning])

    def checked(
        self, model: TableModel, fold_scores: Sequence[float]
    ) -> tuple[TableModel, list[str]] | None:
        """The fitted model and any warnings, or None if it collapses from every seed.

        A network can collapse from one start and not from another. Its own training rows show
        that, so it is tried again without a look at the hold-out.
        """
        floor = _lowest_valid_score(fold_scores, self._scorer.of_a_constant(self._checked))
        for attempt in range(MAX_SEEDS):
            started, seed = monotonic(), model.network.random_state + attempt
            with suppress(Diverged):
                fitted = self.fit(clone(model).set_params(network__random_state=seed))
                if not self._scorer.of_model(fitted, self._checked) < floor:
                    retried = [f"The refit collapsed, and was trained again with the seed {seed}."]
                    return fitted, (retried if attempt else []) + _training_warnings(fitted)
            if monotonic() - started > self._budget.left():
                break
        return None

    def member(self, member: TableModel, position: int) -> tuple[TableModel, list[str]] | None:
        """`checked` for a member of an ensemble. Its position gives it a seed of its own, since
        nothing else sets models of the same rows apart."""
        encoding = {name: getattr(member.encoder, name) for name in ENCODER_PARAMS}
        seed = member.network.random_state + MAX_SEEDS * position
        encoder = clone(self._problem.encoder).set_params(**encoding)
        network = clone(member.network).set_params(random_state=seed)
        before = self._scorer.of_model(member, self._checked)
        return self.checked(model_for(self._problem.task, encoder, network), [before])


def refit_members(
    model: Predictor, problem: Problem, rows: LabelledRows
) -> tuple[Predictor, list[str]] | None:
    """The model with each of its networks trained on `rows`, unless one of them collapses."""
    members, refitter = [member for _, member in model.weighted_members], Refitter(problem, rows)
    jobs = [partial(refitter.member, member, at) for at, member in enumerate(members)]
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

"""Training a candidate on all training rows, and making sure that it came out well."""

from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from hpsearch.errors import Diverged, NoCandidateFitted
from hpsearch.estimators import forget_optimizer_state
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.targets import Labelled
from hpsearch.runs.scoring import Scorer

ATTEMPTS = 3
ROWS_CHECKED = 5000


class Refit(NamedTuple):
    model: Pipeline
    warnings: list[str]


def refit(
    model: Pipeline,
    problem: Problem,
    rows: Labelled,
    scorer: Scorer,
    fold_scores: Sequence[float],
    deadline: float = inf,
) -> Refit:
    """A network can collapse from one start and not another. Its own training rows show that, so
    it is tried again from another seed without a look at the hold-out."""
    checked = rows.take(np.random.default_rng(0).permutation(len(rows))[:ROWS_CHECKED])
    floor = _lowest_sound_score(fold_scores, scorer.of_guessing(checked.X, checked.y))
    tried: list[tuple[float, Pipeline]] = []
    started = monotonic()
    for attempt in range(ATTEMPTS):
        if tried and monotonic() + (monotonic() - started) / attempt > deadline:
            break
        seed = model[-1].random_state + attempt
        fitted = clone(model).set_params(network__random_state=seed)
        try:
            with threadpool_limits(1, user_api="blas"):
                fitted.fit(rows.X, rows.y, **problem.fit_params(rows))
        except Diverged:
            continue
        forget_optimizer_state(fitted)
        tried.append((scorer(fitted, checked.X, checked.y), fitted))
        if tried[-1][0] >= floor:
            retried = [f"The refit collapsed, and was trained again with the seed {seed}."]
            return Refit(fitted, retried * (attempt > 0) + _cut_short(fitted))
    if not tried:
        raise NoCandidateFitted(
            "The best candidate diverged when it was trained on all rows. Search lower learning "
            "rates."
        )
    score, fitted = max(tried, key=lambda pair: pair[0])
    collapsed = (
        f"The refit collapsed: it scores {score:.4g} on its own training rows, against "
        f"{np.mean(fold_scores):.4g} in cross-validation. Use ensemble.joblib, or search lower "
        "learning rates."
    )
    return Refit(fitted, [collapsed])


def _lowest_sound_score(fold_scores: Sequence[float], guessing: float) -> float:
    """Half of the way from the cross-validation score back to guessing, and beyond its noise."""
    mean, spread = float(np.mean(fold_scores)), float(np.std(fold_scores))
    return mean - max(abs(mean - guessing) / 2, 2 * spread, 0.05 * abs(mean))


def _cut_short(fitted: Pipeline) -> list[str]:
    network = fitted[-1]
    if not network.cut_short_:
        return []
    return [
        f"Training reached its limit of {len(network.history_['loss'])} epochs before early "
        "stopping ended it. The best weights were kept; more epochs may do better."
    ]

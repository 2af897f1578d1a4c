"""The table of candidates, ready for the template."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from hpsearch.report.ranking import Candidates
from hpsearch.runs.folder.schemas import CandidateRecord

MAX_ROWS = 200
MAX_REASONS = 5


class Row(NamedTuple):
    rank: int | None
    standing: str  # "best", "within noise", "behind", or the status of one that did not finish
    score: float
    deviation: float
    folds: list[float]
    marks: list[float]  # the lowest fold, the mean and the highest, from 0 to 100 along one scale
    train_score: float
    n_weights: int | None
    seconds: float
    params: dict[str, Any]


def candidates_table(candidates: Candidates, listed: list[CandidateRecord]) -> dict[str, Any]:
    shown = range(min(len(candidates.params), MAX_ROWS))
    scale = _scale(candidates)
    return {
        "rows": [_row(candidates, at, listed[at], scale) for at in shown],
        "has_sizes": any(each.n_weights for each in listed),
        "has_train_scores": any(not np.isnan(each.train_score) for each in listed),
        "statuses": Counter(candidates.status.tolist()),
        "n_close": int(candidates.within_noise.sum()) - 1,
        "failures": Counter(filter(None, (each.failure for each in listed))).most_common(
            MAX_REASONS
        ),
    }


def _row(
    candidates: Candidates,
    at: int,
    entry: CandidateRecord,
    scale: tuple[float, float],
) -> Row:
    folds = candidates.metric.sign * candidates.fold_scores[at]
    score, finished = candidates.metric.sign * candidates.means[at], candidates.finished[at]
    marks = np.interp([folds.min(), score, folds.max()], scale, (0, 100))
    return Row(
        rank=1 + int(np.sum(candidates.means > candidates.means[at])) if finished else None,
        standing=_standing(candidates, at),
        score=score,
        deviation=folds.std() if finished else np.nan,
        folds=folds.tolist(),
        marks=marks.round(1).tolist() if finished else [],
        train_score=candidates.metric.sign * entry.train_score,
        n_weights=entry.n_weights,
        seconds=entry.fit_seconds,
        params=candidates.params[at],
    )


def _standing(candidates: Candidates, at: int) -> str:
    if not candidates.finished[at]:
        return str(candidates.status[at])
    if at == candidates.best:
        return "best"
    return "within noise" if candidates.within_noise[at] else "behind"


def _scale(candidates: Candidates) -> tuple[float, float]:
    """It spans the folds of the better three quarters, which a wild candidate cannot squeeze."""
    folds = candidates.metric.sign * candidates.fold_scores[candidates.finished][:MAX_ROWS]
    better = folds[: max(1, round(0.75 * len(folds)))]
    return better.min(), better.max()

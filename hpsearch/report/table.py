"""The table of candidates, ready for the template."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hpsearch.report.numbers.candidates import Candidates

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
    seconds: float
    params: dict[str, Any]


def candidates_table(candidates: Candidates, results: pd.DataFrame) -> dict[str, Any]:
    """Candidates and results are both in the order of cv_results.csv, best first."""
    shown = range(min(len(candidates.params), MAX_ROWS))
    scale = _scale(candidates)
    return {
        "rows": [_row(candidates, at, results.iloc[at], scale) for at in shown],
        "has_train_scores": "mean_train_score" in results,
        "statuses": Counter(candidates.status.tolist()),
        "n_close": int(candidates.within_noise.sum()) - 1,
        "failures": Counter(results["failure"].dropna()).most_common(MAX_REASONS),
    }


def _row(candidates: Candidates, at: int, result: pd.Series, scale: tuple[float, float]) -> Row:
    folds = candidates.sign * candidates.fold_scores[at]
    score, finished = candidates.sign * candidates.means[at], candidates.finished[at]
    marks = np.interp([folds.min(), score, folds.max()], scale, (0, 100))
    return Row(
        rank=1 + int(np.sum(candidates.means > candidates.means[at])) if finished else None,
        standing=_standing(candidates, at),
        score=score,
        deviation=folds.std() if finished else np.nan,
        folds=folds.tolist(),
        marks=marks.round(1).tolist() if finished else [],
        train_score=candidates.sign * result.get("mean_train_score", np.nan),
        seconds=result["mean_fit_time"],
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
    folds = candidates.sign * candidates.fold_scores[candidates.finished][:MAX_ROWS]
    better = folds[: max(1, round(0.75 * len(folds)))]
    return better.min(), better.max()

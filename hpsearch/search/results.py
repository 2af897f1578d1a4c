"""`cv_results_`, laid out as scikit-learn lays it out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import rankdata

from hpsearch.search.candidates import Candidate, Params
from hpsearch.search.plans import Row
from hpsearch.search.workers.workload import Outcome


def cv_results(
    rows: list[Row], metrics: list[str], n_folds: int, error_score: float, with_train: bool
) -> dict[str, Any]:
    """A fit that failed has `error_score`; one that was never made, NaN."""
    candidates = [candidate for _, candidate in rows]
    unfinished = np.array([candidate.status == "unfinished" for candidate in candidates])
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results |= _times(candidates, name)
    results |= _param_columns([params for params, _ in rows])
    for metric in metrics:
        for part in ("test", "train") if with_train else ("test",):
            table = np.array([_scores(c, part, metric, n_folds, error_score) for c in candidates])
            results |= _score_columns(table, f"{part}_{metric}", unfinished)
            if part == "test":
                results[f"rank_test_{metric}"] = _ranks(results[f"mean_test_{metric}"])
    return results


def finishing_time(candidate: Candidate) -> float:
    if candidate.status == "unfinished":
        return np.nan
    return max(outcome.finished_at for outcome in candidate.outcomes.values())


def _times(candidates: list[Candidate], name: str) -> dict[str, np.ndarray]:
    times = [[getattr(o, name) for o in c.outcomes.values()] or [np.nan] for c in candidates]
    summaries: dict[str, Callable[..., Any]] = {"mean": np.mean, "std": np.std}
    return {
        f"{label}_{name}": np.array([summarise(each) for each in times])
        for label, summarise in summaries.items()
    }


def _scores(
    candidate: Candidate, part: str, metric: str, n_folds: int, error_score: float
) -> list[float]:
    def score(outcome: Outcome | None) -> float:
        if outcome is None:
            return np.nan
        by_snapshot = getattr(outcome, part)
        value = by_snapshot[candidate.snapshot].get(metric) if by_snapshot else None
        return value if isinstance(value, float) else float(error_score)

    return [score(candidate.outcomes.get(fold)) for fold in range(n_folds)]


def _score_columns(table: np.ndarray, name: str, unfinished: np.ndarray) -> dict[str, np.ndarray]:
    columns = {f"split{fold}_{name}": scores for fold, scores in enumerate(table.T)}
    # A candidate may have every score and be unfinished, for want of time to refit it.
    counted = np.where(unfinished[:, np.newaxis], np.nan, table)
    with np.errstate(invalid="ignore", over="ignore"):
        return columns | {f"mean_{name}": counted.mean(axis=1), f"std_{name}": counted.std(axis=1)}


def _ranks(means: np.ndarray) -> np.ndarray:
    return rankdata(np.where(np.isfinite(means), -means, np.inf), method="min").astype(np.int32)


def _param_columns(listed: list[Params]) -> dict[str, Any]:
    columns = {}
    for name in dict.fromkeys(name for params in listed for name in params):
        values = {row: params[name] for row, params in enumerate(listed) if name in params}
        column = np.ma.masked_all(len(listed), dtype=_column_type(list(values.values())))
        for row, value in values.items():
            column[row] = value
        columns[f"param_{name}"] = column
    return {**columns, "params": listed}


def _column_type(values: list[Any]) -> Any:
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
    return np.array(values).dtype if numeric else object

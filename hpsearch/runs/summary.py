"""The entries of summary.json about the data and the search."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np

from hpsearch import __version__
from hpsearch.features import count_shared_rows
from hpsearch.runs.data.overview import holdout_method
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.refitting import Refit
from hpsearch.runs.request.request import Request
from hpsearch.runs.request.settings import Settings

LIBRARIES = ("keras", "numba", "numpy", "optuna", "pandas", "scikit-learn", "scipy")


def describe_data(settings: Settings, problem: Problem, best: Refit) -> dict[str, Any]:
    task, train, test, offered = problem.task, problem.train, problem.test, problem.columns.used
    used = best.model.used_columns
    return {
        "task": task.name,
        "data": settings.data,
        "targets": task.targets,
        **task.summarise(np.concatenate([train.y, test.y])),
        "n_rows": problem.n_rows,
        "n_rows_without_target": problem.n_without_target,
        "n_train": len(train),
        "fold_share": problem.fold_share,
        "n_repeats": problem.n_repeats,
        "n_holdout": len(test),
        "n_holdout_rows_also_in_train": count_shared_rows(train.X[[*offered]], test.X[[*offered]]),
        "holdout_method": holdout_method(settings),
        "features": {
            "used": used,
            "screened_out": {name: kind for name, kind in offered.items() if name not in used},
            "dropped": problem.columns.dropped,
        },
        "notes": problem.notes,
    }


def describe_search(
    request: Request, search: Any, candidates: list[dict[str, Any]], best: Refit
) -> dict[str, Any]:
    chosen, metric = candidates[best.rank - 1], search.scoring.metric
    return {
        "strategy": request.settings.strategy,
        "n_candidates": len(candidates),
        "n_folds": search.n_splits_,
        "fits": search.fits_,
        "fixed_params": request.space.fixed,
        "best_params": chosen["params"],
        "best_rank": best.rank,
        "scoring": metric.scoring,
        "metric": metric.name,
        "cv_value": metric.sign * np.mean(chosen["fold_scores"]),
        "cv_score": np.mean(chosen["fold_scores"]),
        "cv_score_std": np.std(chosen["fold_scores"]),
    }


def versions() -> dict[str, str]:
    ours = {"hpsearch": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}

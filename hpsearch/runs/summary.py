"""Scoring the hold-out, once, and saying what came of the run."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np

from hpsearch import __version__
from hpsearch.features import count_shared_rows
from hpsearch import metrics
from hpsearch.runs import baselines
from hpsearch.runs.data.overview import class_counts, holdout_method
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.model import plain
from hpsearch.runs.request.request import Request
from hpsearch.runs.scoring import LOG_LOSS, RMSE, Scorer

LIBRARIES = ("keras", "numba", "numpy", "optuna", "pandas", "scikit-learn", "scipy")


def describe_data(request: Request, problem: Problem) -> dict[str, Any]:
    settings, used = request.settings, list(problem.columns.used)
    counts = None if problem.classes is None else class_counts(problem)
    return {
        "task": settings.task,
        "data": settings.data,
        "targets": problem.roles.targets,
        "classes": problem.classes,
        "class_counts": None if counts is None else counts.reindex(problem.classes).to_numpy(),
        "n_rows": problem.n_rows,
        "n_rows_without_target": problem.n_without_target,
        "n_train": len(problem.train),
        "n_holdout": len(problem.test),
        "n_holdout_rows_also_in_train": count_shared_rows(
            problem.train.X[used], problem.test.X[used]
        ),
        "holdout_method": holdout_method(settings),
        "features": {"used": problem.columns.used, "dropped": problem.columns.dropped},
        "notes": problem.notes,
    }


def describe_search(request: Request, search: Any) -> dict[str, Any]:
    return {
        "strategy": request.settings.strategy,
        "n_candidates": len(search.status_),
        "n_folds": search.n_splits_,
        "fits": search.fits_,
        "fixed_params": request.space.fixed,
        "best_params": plain(search.best_params_),
        "scoring": search.scoring.name,
        "cv_score": search.best_score_,
        "cv_score_std": search.cv_results_["std_test_score"][search.best_index_],
    }


def score_holdout(
    outputs: dict[str, np.ndarray], problem: Problem, scorer: Scorer, seed: int
) -> dict[str, Any]:
    test, scores, bounds = problem.test, {}, {}
    groups = test.X[problem.roles.group].to_numpy() if problem.roles.group in test.X else None
    for name, values in outputs.items():
        measured = metrics.all_metrics(test.y, values, problem.classes)
        scores[name] = metrics.measure_all(measured, test.weights)
        if name not in baselines.NAMES:
            bounds[name] = metrics.intervals(measured, test.weights, groups, seed)
        if scorer.name not in (LOG_LOSS, RMSE, *measured):
            scores[name][scorer.name] = _searched_score(values, problem, scorer)
    verdict = _verdict(scores, scorer)
    return {"holdout": scores, "holdout_intervals": bounds, "verdict": verdict}


def versions() -> dict[str, str]:
    ours = {"hpsearch": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}


def _searched_score(outputs: np.ndarray, problem: Problem, scorer: Scorer) -> float:
    try:
        return scorer.of_outputs(outputs, problem.test.X, problem.test.y)
    except ValueError:  # such as a logarithmic error of a negative prediction
        return np.nan


def _verdict(scores: dict[str, dict[str, float]], scorer: Scorer) -> str | None:
    """A sentence if a baseline beats the best estimator, by the metric that was searched for."""
    metric = {LOG_LOSS: "log_loss", RMSE: "rmse"}.get(scorer.name, scorer.name)
    sign = 1 if metric == scorer.name else -1
    merit = {name: sign * each[metric] for name, each in scores.items()}
    rival = max(baselines.NAMES, key=merit.__getitem__)
    if not merit[rival] > merit["best_estimator"]:
        return None
    both = merit[rival] > merit["ensemble"]
    ours = max(("ensemble", "best_estimator"), key=merit.__getitem__) if both else "best_estimator"
    beaten = "both the best network and the ensemble" if both else "the best single network"
    theirs, our = (scores[name][metric] for name in (rival, ours))
    return (
        f"On the hold-out, {baselines.NAMES[rival]} beat {beaten}: {metric} {theirs:.4g} against "
        f"{our:.4g}.{'' if both else ' The ensemble holds its own.'}"
    )

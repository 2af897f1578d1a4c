"""What the network has to beat: a linear model and boosted trees, untuned, on the same rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.targets import Labelled
from hpsearch.runs.request.settings import Settings

NAMES = {"linear": "a linear model", "boosted_trees": "boosted trees"}

# Under --time, the baselines get about a sixth of it. A cell is a row, column and set of trees.
CELLS_A_SECOND_OF_BUDGET = 60_000
MAX_CELLS = 20_000_000


def baseline_rows(problem: Problem, settings: Settings) -> Labelled:
    """The training rows, or a sample of them if all would take too long."""
    n_classes = 0 if problem.classes is None else len(problem.classes)
    n_tree_sets = n_classes if n_classes > 2 else len(problem.roles.targets)
    cells = min(MAX_CELLS, (settings.time or np.inf) * CELLS_A_SECOND_OF_BUDGET)
    n_rows = max(2000, int(cells / (len(problem.columns.used) * n_tree_sets)))
    if n_rows >= len(problem.train):
        return problem.train
    rows = np.random.default_rng(settings.seed).permutation(len(problem.train))[:n_rows]
    if problem.classes is not None:  # no class is lost
        rows = np.append(rows, np.flatnonzero(~pd.Series(problem.train.y).duplicated()))
    return problem.train.take(np.unique(rows))


def fit_baselines(problem: Problem, rows: Labelled, settings: Settings) -> dict[str, Pipeline]:
    if not rows.weights.all():  # a class of no weight cannot be balanced
        rows = rows.take(np.flatnonzero(rows.weights))
    encoder = clone(problem.encoder)
    matrix = encoder.fit_transform(rows.X, rows.y, rows.units)
    weights = problem.fit_params(rows).get("network__sample_weight")
    # OpenMP's threads spin, which makes the trees many times slower on a busy machine.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return {
            name: Pipeline([("encoder", encoder), (name, model.fit(matrix, rows.y, weights))])
            for name, model in zip(NAMES, _models(rows.y, settings), strict=True)
        }


def _models(y: np.ndarray, settings: Settings) -> tuple[Any, Any]:
    if settings.classifies:
        # Its early stopping splits by class, which fails for a class of one row.
        stops = "auto" if pd.Series(y).value_counts().min() > 1 else False
        return (
            LogisticRegression(max_iter=500, class_weight=settings.class_weight),
            HistGradientBoostingClassifier(
                class_weight=settings.class_weight, early_stopping=stops, random_state=settings.seed
            ),
        )
    trees = HistGradientBoostingRegressor(random_state=settings.seed)
    return Ridge(), MultiOutputRegressor(trees) if y.ndim > 1 else trees

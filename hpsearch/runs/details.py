"""What the report shows that needs the data, worked out while the data is at hand."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.errors import Diverged
from hpsearch.models import Predictor, TableModel
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.importance import column_importance
from hpsearch.runs.model import candidate_model, plain
from hpsearch.runs.scoring import Scorer
from hpsearch.runs.searching import best_first

IMPORTANCE_WORK = 3e9  # weights × rows, over all columns: a fraction of a second
MIN_IMPORTANCE_ROWS, MAX_IMPORTANCE_ROWS = 30, 2000
MAX_POINTS = 500
MAX_CURVES = 4


class Finished(NamedTuple):
    """A run whose search is over and whose final models are trained."""

    search: Any
    problem: Problem
    best: TableModel
    ensemble: Predictor
    outputs: dict[str, np.ndarray]  # for the hold-out, of "best_estimator" and "ensemble"
    budget: Budget
    seed: int


def for_report(run: Finished) -> dict[str, Any]:
    """The entries of details.json that only the report reads."""
    return {
        "importance": holdout_importance(run.best, run.problem, run.seed),
        "fitted_curves": fitted_curves(run.search, run.problem),
    }


def validation_curve(search: Any, problem: Problem, budget: Budget) -> dict[str, Any] | None:
    """The winner trained on the last fold again, with that fold's scored rows to validate on.

    None if the winner has a validation set of its own, or if this fit diverges or ends too late.
    """
    kept = search.fold_models_.models(search.best_index_)[:1]
    if all("val_loss" in model.network.history_ for model in kept):
        return None
    train, scored = (problem.train.take(rows) for rows in problem.folds[-1])
    if (labels := problem.task.fold_strata(train.y)) is not None:
        scored = scored.take(np.flatnonzero(pd.Series(scored.y).isin(set(labels))))
    model = candidate_model(search.estimator, plain(search.best_params_))
    encoder = clone(model.encoder).fit(train.X, train.y, groups=train.groups)
    params = problem.fit_params(train)
    params["network__validation_data"] = encoder.transform(scored.X), scored.y
    try:
        with cancel_when(lambda: budget.left() <= 0):
            model.fit(train.X, train.y, **params)
    except (Diverged, Cancelled):
        return None
    return learning_curve(model, source="fold")


def learning_curve(model: TableModel, source: str) -> dict[str, Any]:
    """A regression's history also gets its RMSE, in the target's units if there is one target."""
    network = model.network
    history, scaling = dict(network.history_), network.fitted_.target_scaling
    unit = scaling.deviation.item() if scaling and scaling.deviation.size == 1 else 1.0
    for side in ("", "val_"):
        if f"{side}mse" in history:
            history[f"{side}rmse"] = unit * np.sqrt(history.pop(f"{side}mse"))
    return {"source": source, "history": history, "kept_epoch": network.kept_epoch_}


def holdout_importance(model: TableModel, problem: Problem, seed: int) -> dict[str, float]:
    """How much the hold-out's log loss or RMSE grows when one column is shuffled."""
    affordable = IMPORTANCE_WORK / (model.network.n_weights_ * len(model.used_columns))
    n_rows = int(np.clip(affordable, MIN_IMPORTANCE_ROWS, MAX_IMPORTANCE_ROWS))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(problem.test.weights))
    rows = problem.test.take(np.resize(order, n_rows))  # repeats a small hold-out
    scorer = Scorer(problem.task.loss, problem.task)
    return column_importance(
        model, rows.X, lambda model, X: scorer(model, X, rows.y, rows.weights), 1, seed
    )


def fitted_curves(search: Any, problem: Problem) -> dict[str, Any] | None:
    """For one number against another: the training points, and the best candidates' curves."""
    kinds = [
        *problem.columns.used.values(),
        *(problem.task.target_kind for _ in problem.task.targets),
    ]
    if kinds != ["number", "number"]:
        return None
    (name,) = problem.columns.used
    rows = np.random.default_rng(0).permutation(len(problem.train))[:MAX_POINTS]
    x, points = problem.train.X[name], problem.train.take(rows)
    grid = pd.DataFrame({name: np.linspace(x.min(), x.max(), 200)})
    curves = [
        {
            "row": best_first(search).tolist().index(row),  # of cv_results.csv
            "y": np.mean([each.outputs(grid) for each in models], axis=0),
        }
        for row in list(search.fold_models_.by_row)[:MAX_CURVES]
        if (models := search.fold_models_.models(row))
    ]
    scatter = {"x": points.X[name].to_numpy(float), "y": points.y}
    return {"feature": name, "points": scatter, "x": grid[name].to_numpy(), "curves": curves}

"""What the report shows that needs the data, worked out while the data is at hand."""

import pickle
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.errors import Diverged
from hpsearch import metrics
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.model import plain_name
from hpsearch.runs.searching import best_first

IMPORTANCE_WORK = 5e9  # weights × rows over all columns: well under a second
MAX_POINTS = 500
CURVES = 4


def validates(search: Any) -> bool:
    """Whether the winner keeps rows back to watch, so that its refit has a validation curve."""
    kept = search.fold_models_.pickled[search.best_index_].values()
    return all("val_loss" in pickle.loads(model)[-1].history_ for model in list(kept)[:1])


def curve_on_a_fold(model: Pipeline, problem: Problem, deadline: float) -> dict[str, Any] | None:
    """The candidate trained on the last fold again, and watched on that fold's scored rows."""
    train, scored = (problem.train.take(rows) for rows in problem.folds[-1])
    if problem.classes is not None:
        scored = scored.take(np.flatnonzero(pd.Series(scored.y).isin(set(train.y))))
    encoder, network = clone(model[0]), clone(model[-1])
    matrix = encoder.fit_transform(train.X, train.y, train.units)
    routed = problem.fit_params(train)
    params = {plain_name(name): routed[name] for name in routed if name.startswith("network__")}
    watched = encoder.transform(scored.X), scored.y
    try:
        with cancel_when(lambda: monotonic() > deadline):
            network.fit(matrix, train.y, validation_data=watched, **params)
    except (Diverged, Cancelled):
        return None  # the report then shows the refit's training curve alone
    return learning_curve(network, source="fold")


def learning_curve(network: Any, source: str) -> dict[str, Any]:
    """A regression's history also gets its RMSE, in the target's units if there is one target."""
    history, scaling = dict(network.history_), network.fitted_.target_scaling
    unit = scaling.deviation.item() if scaling and scaling.deviation.size == 1 else 1.0
    for side in ("", "val_"):
        if f"{side}mse" in history:
            history[f"{side}rmse"] = unit * np.sqrt(history.pop(f"{side}mse"))
    return {"source": source, "history": history, "kept_epoch": network.kept_epoch_}


def column_importance(model: Pipeline, problem: Problem, seed: int) -> dict[str, float]:
    """How much the hold-out's log loss or RMSE grows when one column is shuffled."""
    encoder, network, test, classes = model[0], model[-1], problem.test, problem.classes
    widths = {name: len(coding.suffixes) for name, coding in encoder.codings_.items()}
    n_rows = int(np.clip(IMPORTANCE_WORK / (network.n_weights_ * len(widths)), 30, 2000))
    rng = np.random.default_rng(seed)
    sample = test.take(np.resize(rng.permutation(len(test)), n_rows))  # repeats a small hold-out
    matrix, truth = encoder.transform(sample.X), metrics.truth_of(sample.y, classes)

    def error(inputs: np.ndarray) -> float:
        outputs = metrics.outputs_of(network, inputs, classes)
        return float(metrics.main_metric(classes)(truth, outputs)(sample.weights))

    intact, importance, start = error(matrix), dict.fromkeys(encoder.kinds_, 0.0), 0
    for name, width in widths.items():
        shuffled = matrix.copy()
        shuffled[:, start : start + width] = matrix[rng.permutation(n_rows), start : start + width]
        importance[name], start = error(shuffled) - intact, start + width
    return importance


def fitted_curves(search: Any, problem: Problem) -> dict[str, Any] | None:
    """For one number against another: the training points, and the best candidates' curves."""
    if problem.classes is not None or problem.train.y.ndim > 1:
        return None
    if list(problem.columns.used.values()) != ["number"]:
        return None
    (name,) = problem.columns.used
    rows = np.random.default_rng(0).permutation(len(problem.train))[:MAX_POINTS]
    x, points = problem.train.X[name], problem.train.take(rows)
    grid = pd.DataFrame({name: np.linspace(x.min(), x.max(), 200)})
    curves = [
        {
            "row": best_first(search).tolist().index(row),  # of cv_results.csv
            "y": np.mean([pickle.loads(each).predict(grid) for each in folds.values()], axis=0),
        }
        for row, folds in list(search.fold_models_.pickled.items())[:CURVES]
        if folds
    ]
    scatter = {"x": points.X[name].to_numpy(float), "y": points.y}
    return {"feature": name, "points": scatter, "x": grid[name].to_numpy(), "curves": curves}

"""A fitted search or estimator as the report's numbers."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hpsearch.errors import InputError
from hpsearch.estimators import resolve
from hpsearch.metrics import Metric
from hpsearch.report.figures.style import SERIES
from hpsearch.report.numbers.candidates import Candidates
from hpsearch.report.numbers.predictions import Classified, Regressed
from hpsearch.runs.data.targets import positive_class
from hpsearch.runs.tasks import Task, task_of


def candidates_of(search: Any, metric: str | None) -> Candidates:
    if not hasattr(search, "cv_results_"):
        raise InputError(f"This {type(search).__name__} has no cv_results_. Give a fitted search.")
    results, key = search.cv_results_, _metric_key(search, metric)
    scores = np.array([results[f"split{k}_test_{key}"] for k in range(search.n_splits_)], float).T
    complete = np.isfinite(scores).all(axis=1)
    if not complete.any():
        raise InputError("No candidate of this search has a score on every fold.")
    return Candidates(
        params=[resolve(search.estimator, params).active for params in results["params"]],
        fold_scores=scores,
        status=getattr(search, "status_", np.where(complete, "finished", "failed")),
        finished_at=getattr(search, "finished_at_", None),
        metric=Metric(_scoring_name(search, key)),
    )


def network_of(estimator: Any) -> Any:
    """The wrapper inside any searches and pipelines."""
    if hasattr(estimator, "best_estimator_"):
        return network_of(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return network_of(estimator[-1])
    if not hasattr(estimator, "kept_epoch_"):
        raise InputError(
            f"This {type(estimator).__name__} has no training history. Give a fitted "
            "KerasClassifier or KerasRegressor, or a pipeline or refitted search around one."
        )
    return estimator


def classified(
    estimator: Any, X: Any, y: Any, positive: Any = None, contrasted: bool = False
) -> Classified:
    """`contrasted` asks for rows of more than one class."""
    check_is_fitted(estimator)
    check_consistent_length(X, y)
    if not hasattr(estimator, "predict_proba") or np.size(y) != len(y):
        raise InputError(
            "This figure needs a classifier with predict_proba, and one label per row."
        )
    known, labels = pd.Index(estimator.classes_), pd.Index(np.ravel(y))
    if contrasted and labels.nunique() < 2:
        raise InputError(f"Every row of y is {labels[0]!r}. This figure needs two classes or more.")
    classes = known.append(labels.difference(known, sort=False))  # a model may not have seen all
    probabilities = np.pad(estimator.predict_proba(X), ((0, 0), (0, len(classes) - len(known))))
    if positive is None and len(classes) == 2:
        positive = getattr(estimator, "positive_class", None)
    chosen = positive_class(classes.to_numpy(), labels.to_numpy(), positive)
    position = 1 if chosen is None else classes.tolist().index(chosen)
    return Classified(list(map(str, classes)), classes.get_indexer(labels), probabilities, position)


def regressed(estimator: Any, X: Any, y: Any, target: int) -> Regressed:
    check_consistent_length(X, y)
    if is_classifier(estimator):
        raise InputError("This figure needs a regressor. For classes, try confusion_matrix.")
    names = _names(y, "target")
    if target not in range(len(names)):
        raise InputError(f"target is {target!r}. Give a position from 0 to {len(names) - 1}.")
    actual, predicted = (_columns(each)[:, target] for each in (y, estimator.predict(X)))
    return Regressed(names[target], actual, predicted)


def curves(estimator: Any, X: Any, y: Any, top: int) -> tuple[Any, ...]:
    """The arguments of the figure `fitted_curves`."""
    names = *_names(X, "feature"), *_names(y, "target")
    if len(names) != 2 or is_classifier(estimator):
        raise InputError("Fitted curves need a regressor with one feature and one target.")
    if top not in range(1, len(SERIES) + 1):
        raise InputError(f"top is {top!r}. Give a number from 1 to {len(SERIES)}.")
    x = _columns(X)
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 200)[:, None]
    inputs = pd.DataFrame(grid, columns=X.columns) if isinstance(X, pd.DataFrame) else grid
    is_search = hasattr(estimator, "cv_results_")
    models = _top_models(estimator, X, y, top) if is_search else [("predicted", estimator)]
    return names, (x, y), grid, [(label, each.predict(inputs)) for label, each in models]


def task_for(estimator: Any, y: Any) -> Task:
    """The estimator's task, with every class that it or `y` has."""
    check_is_fitted(estimator)
    task = task_of(estimator)
    if not is_classifier(estimator):
        return task
    return task.for_split(np.ravel(y), estimator.classes_)


def _top_models(search: Any, X: Any, y: Any, top: int) -> list[tuple[str, Any]]:
    candidates, listed = candidates_of(search, None), search.cv_results_["params"]
    rows = np.argsort(-candidates.means, kind="stable")[: min(top, candidates.finished.sum())]
    return [
        (candidates.label(r), resolve(search.estimator, listed[r]).build().fit(X, y)) for r in rows
    ]


def _metric_key(search: Any, metric: str | None) -> str:
    prefix = "mean_test_"
    keys = [key.removeprefix(prefix) for key in search.cv_results_ if key.startswith(prefix)]
    if metric is None:
        return search.refit if search.refit in keys else keys[0]
    if metric not in keys:
        raise InputError(f"metric is {metric!r}, and this search has: {', '.join(keys)}.")
    return metric


def _scoring_name(search: Any, key: str) -> str:
    scoring = search.scoring.get(key) if isinstance(search.scoring, dict) else search.scoring
    return scoring if isinstance(scoring, str) else key


def _columns(values: Any) -> np.ndarray:
    return np.asarray(values, float).reshape(len(values), -1)


def _names(values: Any, default: str) -> list[str]:
    if isinstance(values, pd.DataFrame):
        return list(map(str, values.columns))
    return [str(getattr(values, "name", None) or default)] * _columns(values).shape[1]

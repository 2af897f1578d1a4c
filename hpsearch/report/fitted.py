"""A fitted search or estimator as the report's numbers."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators import resolve
from hpsearch.inspection.probe import MAX_GRID_LABELS, Effect, Probe, can_probe, number_grid
from hpsearch.metrics import Metric
from hpsearch.models import Predictor
from hpsearch.models.tasks import Task, task_of
from hpsearch.models.tasks.labels import find_positive_class
from hpsearch.report.chart import SERIES
from hpsearch.report.numbers.predictions import Classified, Regressed, spaced
from hpsearch.report.ranking import Candidates
from hpsearch.runs.details import MAX_EFFECT_ROWS, MAX_INTERVALS, classes_to_draw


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
        n_repeats=getattr(search.cv, "n_repeats", 1),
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
    chosen = find_positive_class(classes.to_numpy(), labels.to_numpy(), positive)
    position = 1 if chosen is None else classes.tolist().index(chosen)
    threshold = None
    if len(classes) == 2 and (own := getattr(estimator, "threshold", None)) is not None:
        own_position = 0 if estimator.positive_class == known[0] else 1
        threshold = own if position == own_position else 1 - own
    actual = classes.get_indexer(labels)
    return Classified(list(map(str, classes)), actual, probabilities, position, threshold)


def regressed(estimator: Any, X: Any, y: Any, target: int) -> Regressed:
    check_consistent_length(X, y)
    if is_classifier(estimator):
        raise InputError("This figure needs a regressor. For classes, try confusion_matrix.")
    names = _names(y, "target")
    _check_target(target, len(names))
    actual, predicted = (_columns(each)[:, target] for each in (y, estimator.predict(X)))
    return Regressed(names[target], actual, predicted)


def intervals(estimator: Any, X: Any, y: Any, level: float, target: int) -> tuple[Any, ...]:
    """The arguments of the figure `prediction_intervals`."""
    if not isinstance(estimator, Predictor):
        raise InputError("This figure needs a regression run's best estimator, or its ensemble.")
    name, actual, predicted = regressed(estimator, X, y, target)
    rows = predicted.argsort(kind="stable")[spaced(len(predicted), MAX_INTERVALS)]
    low, high = (_columns(each)[rows, target] for each in estimator.predict_interval(X, level))
    return name, actual[rows], low, high


def effect(estimator: Any, X: Any, column: Any, target: int) -> tuple[Effect, list[str]]:
    """The partial dependence on a column, of the outputs worth drawing, and their names."""
    model = getattr(estimator, "best_estimator_", estimator)
    check_is_fitted(model)
    frame = pd.DataFrame(X)
    if column not in frame.columns:
        hint = did_you_mean(str(column), list(map(str, frame.columns)))
        raise InputError(f"X has no column {column!r}.{hint}")
    frame = frame.sample(min(len(frame), MAX_EFFECT_ROWS), random_state=0)
    if can_probe(model) and str(column) in model.used_columns:
        # An ensemble's members share the rows out, so each needs enough of them.
        rows = np.resize(np.arange(len(frame)), len(frame) * len(model.weighted_members))
        effects = Probe(model, frame.iloc[rows]).effects([str(column)])
    else:
        effects = _effects_on_any(model, frame, column, isinstance(X, pd.DataFrame))
    if not effects:
        raise InputError(f"Every value of {column!r} is missing. Give rows that have some.")
    found, task = effects[0], task_of(model)
    n_outputs = found.means.shape[1]
    if is_classifier(model):
        names, positive = list(map(str, model.classes_)), task.positive_class
        if positive is None and len(names) == 2:
            positive = model.classes_[1]
        drawn = classes_to_draw([found], model.classes_, positive)
    else:
        _check_target(target, n_outputs)
        names, drawn = task.targets or ["prediction"] * n_outputs, [target]
    return found._replace(means=found.means[:, drawn]), [names[at] for at in drawn]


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


def _effects_on_any(model: Any, frame: pd.DataFrame, column: Any, named: bool) -> list[Effect]:
    """As `Probe.effects`, for an estimator that has no `TableEncoder`."""
    if is_classifier(model) and not hasattr(model, "predict_proba"):
        raise InputError("This figure needs a regressor, or a classifier with predict_proba.")
    original = frame[column]
    if original.dtype.kind in "iuf":
        kind, values = "number", number_grid(original.to_numpy(float, na_value=np.nan)).tolist()
    else:
        kind, values = "category", original.value_counts().index[:MAX_GRID_LABELS].tolist()
    means = []
    for value in values:
        frame[column] = pd.Series(value, frame.index).astype(original.dtype)
        outputs = task_of(model).outputs(model, frame if named else frame.to_numpy())
        means.append(np.ravel(outputs.mean(axis=0)))
    return [Effect(str(column), kind, values, np.array(means))] if values else []


def _check_target(target: int, n_targets: int) -> None:
    if target not in range(n_targets):
        raise InputError(f"target is {target!r}. Give a position from 0 to {n_targets - 1}.")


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

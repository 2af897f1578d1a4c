"""The report's figures, from a fitted search or estimator.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. A search may be
hpsearch's or scikit-learn's. Where a model is wanted, a search stands for its best estimator.
A finished run stands for its search, or for its model.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.text import Text
from numpy.typing import ArrayLike
from sklearn import inspection, metrics
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibrationDisplay
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hpsearch.api.finished import FinishedRun
from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators import resolve
from hpsearch.inspection import effects
from hpsearch.inspection.probe import Probe
from hpsearch.metrics import Metric
from hpsearch.models import Predictor
from hpsearch.models.predictor import encoder_of
from hpsearch.models.tasks import Classification, Regression, task_of
from hpsearch.models.tasks.regression import target_at
from hpsearch.report import axes, ranking
from hpsearch.report.chart import SERIES, Chart, spaced
from hpsearch.report.figures import model, predictions
from hpsearch.report.figures import search as search_figures
from hpsearch.runs.details import MAX_INTERVALS
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.scoring import Scorer

N_SHUFFLES = 5

Model: TypeAlias = BaseEstimator | FinishedRun  # fitted
Search: TypeAlias = BaseEstimator | FinishedRun  # with `cv_results_`
Rows: TypeAlias = pd.DataFrame | np.ndarray

__all__ = [
    "best_over_time",
    "calibration",
    "column_importance",
    "confusion_matrix",
    "fitted_curves",
    "learning_curve",
    "param_importance",
    "partial_dependence",
    "precision_recall",
    "predicted_vs_actual",
    "prediction_intervals",
    "residuals",
    "roc_curve",
    "score_by_param",
    "sorted_predictions",
    "threshold_tradeoff",
]


def param_importance(search: Search, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """How much of the candidates' order each parameter explains. A pale bar could be chance."""
    if not (found := ranking.param_importance(_ranking(search, metric))):
        raise InputError(f"Importance needs {ranking.MIN_CANDIDATES} candidates that differ.")
    return _draw(search_figures.param_importance(found), ax)


def score_by_param(
    search: Search, name: str, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each candidate's score against its value of the parameter `name`."""
    candidates = _ranking(search, metric)
    known = {each for params in candidates.params for each in params}
    if name not in known:
        raise InputError(f"No candidate uses a parameter {name!r}.{did_you_mean(name, known)}")
    return _draw(search_figures.score_by_param(candidates, name), ax)


def best_over_time(search: Search, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """The best score so far: by seconds, or by candidate for a search that kept no times."""
    return _draw(search_figures.best_over_time(_ranking(search, metric)), ax)


def learning_curve(estimator: Model, metric: str = "loss", *, ax: Axes | None = None) -> Axes:
    """A key of `history_` by epoch, in training and validation, with the kept epoch marked."""
    network = _model(estimator.best_estimator if isinstance(estimator, FinishedRun) else estimator)
    while isinstance(network, Pipeline):
        network = _model(network[-1])
    if not hasattr(network, "kept_epoch_"):
        raise InputError(
            f"This {type(network).__name__} has no training history. Give a fitted "
            "KerasClassifier or KerasRegressor, or a pipeline or refitted search around one."
        )
    if metric not in network.history_:
        raise InputError(f"The history has no {metric!r}, only: {', '.join(network.history_)}.")
    return _draw(model.learning_curve(network.history_, network.kept_epoch_, metric), ax)


def confusion_matrix(estimator: Model, X: Rows, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Rows counted by actual class and predicted class."""
    answers = _classified(estimator, X, y)
    display = metrics.ConfusionMatrixDisplay(answers.confusion, display_labels=answers.labels)
    with _axes(ax) as ax:
        return display.plot(ax=ax, cmap="Blues", colorbar=False, values_format=",d").ax_


def roc_curve(
    estimator: Model, X: Rows, y: ArrayLike, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """For the positive class of two, or for up to five of many, each against the rest.

    By default, `positive` is the model's own; or 1, true or yes; or else the rarer class in `y`.
    """
    return _curves(metrics.RocCurveDisplay, _classified(estimator, X, y, positive), ax)


def precision_recall(
    estimator: Model, X: Rows, y: ArrayLike, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """For the same classes as `roc_curve`."""
    return _curves(metrics.PrecisionRecallDisplay, _classified(estimator, X, y, positive), ax)


def threshold_tradeoff(
    estimator: Model, X: Rows, y: ArrayLike, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """Precision, recall, F1 and the share of rows flagged, against the threshold. For two classes.

    Examples
    --------
    >>> plots.threshold_tradeoff(run.best_estimator, X_test, y_test)
    """
    answers = _classified(estimator, X, y, positive)
    if not (answers.is_binary and answers.against_the_rest()):
        raise InputError(f"A threshold needs two classes, and there are {len(np.unique(y))} in y.")
    return _draw(predictions.threshold_tradeoff(answers), ax)


def calibration(
    estimator: Model, X: Rows, y: ArrayLike, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """How often a predicted probability comes true."""
    answers = _classified(estimator, X, y, positive)
    claims, came_true = answers.claims()
    with _axes(ax) as ax:
        CalibrationDisplay.from_predictions(came_true, claims, n_bins=answers.n_bands, ax=ax)
        ax.set(xlabel=f"predicted probability of {answers.subject}", ylabel="share that came true")
        return ax


def predicted_vs_actual(
    estimator: Model, X: Rows, y: ArrayLike, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """`target` is a position among the columns of `y`. A skewed one gets log axes."""
    return _draw(predictions.predicted_vs_actual(_regressed(estimator, X, y, target)), ax)


def residuals(
    estimator: Model, X: Rows, y: ArrayLike, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """Actual less predicted, against predicted. For a skewed target, their ratio."""
    return _draw(predictions.residuals(_regressed(estimator, X, y, target)), ax)


def sorted_predictions(
    estimator: Model, X: Rows, y: ArrayLike, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """Predictions along the rows, sorted by their actual value."""
    return _draw(predictions.sorted_predictions(_regressed(estimator, X, y, target)), ax)


def prediction_intervals(
    estimator: Model,
    X: Rows,
    y: ArrayLike,
    *,
    level: float = 0.9,
    target: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The intervals of a run's model around up to 100 rows, and the values that they miss.

    Examples
    --------
    >>> plots.prediction_intervals(run.ensemble, X_test, y_test, level=0.8)
    """
    if not isinstance(estimator := _unwrapped(estimator), Predictor):
        raise InputError("This figure needs a regression run's best estimator, or its ensemble.")
    name, actual, predicted = _regressed(estimator, X, y, target)
    rows = predicted.argsort(kind="stable")[spaced(len(predicted), MAX_INTERVALS)]
    low, high = (_columns(each)[rows, target] for each in estimator.predict_interval(X, level))
    return _draw(predictions.prediction_intervals(name, actual[rows], low, high), ax)


def fitted_curves(
    estimator: Model, X: Rows, y: ArrayLike, *, top: int = 4, ax: Axes | None = None
) -> Axes:
    """With one feature: a model's curve over the points.

    Given a search, it trains the `top` candidates (five at most) on `X` and `y`, for a curve each.
    """
    estimator, names = _unwrapped(estimator), [*_names(X, "feature"), *_names(y, "target")]
    refusal = "Fitted curves need a regressor with one feature and one target."
    task_of(estimator).required_as(Regression, refusal)
    if len(names) != 2:
        raise InputError(refusal)
    if top not in range(1, len(SERIES) + 1):
        raise InputError(f"top is {top!r}. Give a number from 1 to {len(SERIES)}.")
    models = [("predicted", estimator)]
    if hasattr(estimator, "cv_results_"):
        found, listed = _ranking(estimator, None), estimator.cv_results_["params"]
        rows = found.order[:top]
        trained = (resolve(estimator.estimator, listed[row]).build().fit(X, y) for row in rows)
        models = list(zip(found.labels(rows), trained, strict=True))
    x = _columns(X)
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 200)[:, None]
    inputs = pd.DataFrame(grid, columns=X.columns) if isinstance(X, pd.DataFrame) else grid
    curves = [(label, each.predict(inputs)) for label, each in models]
    return _draw(predictions.fitted_curves(names, (x, y), grid, curves), ax)


def column_importance(
    estimator: Model, X: Rows, y: ArrayLike, *, scoring: str | None = None, ax: Axes | None = None
) -> Axes:
    """How much worse the score gets when one column is shuffled.

    By default the score is that of the model's run or search, or else the log loss or RMSE. If `X`
    has the run's column of weights, the rows count by those.
    """
    fitted, truth = _model(estimator), np.ravel(y) if _is_one_column(y) else np.asarray(y)
    task = task_of(fitted)
    task = task.for_split(truth, task.classes)
    if isinstance(given := scoring or getattr(estimator, "scoring", None), str):
        task = replace(task, scoring=Metric.named(given).scoring)
    # scikit-learn's scorers know no threshold of a run, and no positive class but 1.
    names_a_class = task.positive_class is not None and task.metric.is_about_positive_class
    is_ours = isinstance(fitted, Predictor) or (names_a_class and hasattr(fitted, "predict_proba"))
    scorer = Scorer(task) if is_ours else task.metric.scoring
    weights = (
        np.asarray(X[task.weight], float) if task.weight in getattr(X, "columns", ()) else None
    )
    try:
        shuffles = inspection.permutation_importance(
            fitted,
            X,
            truth,
            scoring=scorer,
            n_repeats=N_SHUFFLES,
            random_state=0,
            sample_weight=weights,
        )
    except (ValueError, AttributeError) as error:
        raise InputError(f"These rows cannot be scored by {task.metric.name}: {error}") from error
    names = getattr(X, "columns", [f"x{at}" for at in range(len(shuffles.importances))])
    found = dict(zip(map(str, names), shuffles.importances_mean, strict=True))
    return _draw(model.column_importance(found, task.metric, task.unit_free_label), ax)


def partial_dependence(
    estimator: Model, X: Rows, column: str | int, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """The mean prediction when every row is given one value of `column`: a name or a position.

    `target` is a position among several targets. Of many classes, those that move most are drawn.

    Examples
    --------
    >>> plots.partial_dependence(run.ensemble, houses, "rooms")
    """
    fitted, frame = _model(estimator), pd.DataFrame(X)
    if column not in frame.columns:
        hint = did_you_mean(str(column), list(map(str, frame.columns)))
        raise InputError(f"X has no column {column!r}.{hint}")
    if (frame := frame.dropna(subset=[column])).empty:
        raise InputError(f"Every value of {column!r} is missing. Give rows that have some.")
    frame = frame.sample(min(len(frame), effects.MAX_ROWS), random_state=0)
    found, task = _effect(fitted, frame, column), task_of(fitted)
    shown = task.outputs_about(target, found.means.shape[1])
    [found], outputs = effects.most_moved([found], shown)
    y = model.effect_axis([found], outputs, task)
    return _draw(model.partial_dependence(found, outputs, y), ax)


def _effect(fitted: BaseEstimator, frame: pd.DataFrame, column: str | int) -> effects.Effect:
    members = fitted.weighted_members if isinstance(fitted, Predictor) else []
    if not members or not all(encoder_of(member) for _, member in members):
        return effects.effect_on_any(fitted, frame, column)
    if str(column) not in fitted.needed_columns:
        raise InputError(f"The model does not use {column!r}. Give one of its features.")
    rows = pd.concat([frame] * len(members))  # each member predicts only its share of the rows
    return effects.partial_dependence(Probe(fitted, rows), [str(column)])[0]


def _unwrapped(estimator: Model) -> BaseEstimator:
    return estimator.model if isinstance(estimator, FinishedRun) else estimator


def _model(estimator: Model) -> BaseEstimator:
    fitted = getattr(estimator, "best_estimator_", _unwrapped(estimator))
    check_is_fitted(fitted)
    return fitted


def _ranking(search: Search, metric: str | None) -> ranking.Ranking:
    """From `cv_results_`, which every search has."""
    if isinstance(search, FinishedRun):
        folder = search.own_folder()
        summary = folder.read_summary()
        if metric not in (None, summary.metric, summary.scoring):
            raise InputError(f"metric is {metric!r}, and this run has: {summary.metric}.")
        records = folder.read_details().candidates
        return ranking.Ranking(records, Metric(summary.scoring), summary.n_repeats)
    if not hasattr(search, "cv_results_"):
        raise InputError(f"This {type(search).__name__} has no cv_results_. Give a fitted search.")
    results, prefix = search.cv_results_, "mean_test_"
    keys = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
    key = metric or (search.refit if search.refit in keys else keys[0])
    if key not in keys:
        raise InputError(f"metric is {metric!r}, and this search has: {', '.join(keys)}.")
    scores = np.array([results[f"split{k}_test_{key}"] for k in range(search.n_splits_)], float).T
    complete = np.isfinite(scores).all(axis=1)
    if not complete.any():
        raise InputError("No candidate of this search has a score on every fold.")
    status = getattr(search, "status_", np.where(complete, "finished", "failed").tolist())
    seconds = getattr(search, "finished_at_", np.full(len(scores), np.nan))
    candidates = [
        CandidateRecord(
            params=resolve(search.estimator, params).active,
            status=status[row],
            fold_scores=scores[row],
            finished_at=seconds[row],
        )
        for row, params in enumerate(results["params"])
    ]
    scoring = search.scoring.get(key) if isinstance(search.scoring, dict) else search.scoring
    searched = Metric(scoring if isinstance(scoring, str) else key)
    return ranking.Ranking(candidates, searched, getattr(search.cv, "n_repeats", 1))


def _classified(
    estimator: Model, X: Rows, y: ArrayLike, positive: Any = None
) -> predictions.Classified:
    fitted, labels = _model(estimator), np.ravel(y)
    check_consistent_length(X, y)
    refusal = "This figure needs a classifier with predict_proba."
    own = task_of(fitted).required_as(Classification, refusal)
    if not hasattr(fitted, "predict_proba"):
        raise InputError(refusal)
    if not _is_one_column(y):
        raise InputError("This figure needs one label for each row.")
    task = own if np.isin(labels, own.classes).all() else Classification()  # else y has a new class
    task = task if positive is None else replace(task, positive_class=positive)
    task = task.for_split(labels, own.classes)
    if task.threshold is not None and task.positive != own.positive:
        task = task.deciding_at(1 - task.threshold)
    return predictions.Classified(task, task.as_numbers(labels), task.outputs(fitted, X))


def _regressed(estimator: Model, X: Rows, y: ArrayLike, target: int) -> predictions.Regressed:
    check_consistent_length(X, y)
    refusal = "This figure needs a regressor. For classes, try confusion_matrix."
    task_of(fitted := _model(estimator)).required_as(Regression, refusal)
    name = target_at(_names(y, "target"), target)
    return predictions.Regressed(
        name, *(_columns(each)[:, target] for each in (y, fitted.predict(X)))
    )


def _curves(
    display: type[metrics.RocCurveDisplay | metrics.PrecisionRecallDisplay],
    answers: predictions.Classified,
    ax: Axes | None,
) -> Axes:
    if not (curves := answers.against_the_rest()):
        raise InputError("Every row of y has one class. This figure needs two classes or more.")
    with _axes(ax) as ax:
        for label, is_member, probabilities in curves:
            display.from_predictions(is_member, probabilities, name=f"class {label}", ax=ax)
        # scikit-learn adds "(Positive label: True)", and the legend names the real classes.
        ax.set(xlabel=ax.get_xlabel().split(" (")[0], ylabel=ax.get_ylabel().split(" (")[0])
        return ax


def _draw(chart: Chart, ax: Axes | None) -> Axes:
    with _axes(ax) as ax:
        axes.render(chart, ax)
        return ax


@contextmanager
def _axes(ax: Axes | None) -> Iterator[Axes]:
    """The axes to draw on. Afterwards their text is made literal, as a name may hold a `$`."""
    if ax is None:
        ax = pyplot.figure(figsize=(5.6, 4), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    yield ax
    for text in ax.findobj(Text):
        text.set_parse_math(False)


def _is_one_column(y: ArrayLike) -> bool:
    return np.size(y) == np.shape(y)[0]


def _columns(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, float).reshape(np.shape(values)[0], -1)


def _names(values: ArrayLike, default: str) -> list[str]:
    if isinstance(values, pd.DataFrame):
        return list(map(str, values.columns))
    return [str(getattr(values, "name", None) or default)] * _columns(values).shape[1]

"""The report's figures, from a fitted search or estimator.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. A search may be
hpsearch's or scikit-learn's. Where a model is wanted, a search stands for its best estimator.
"""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from sklearn.base import is_classifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer

from hpsearch.errors import InputError, did_you_mean
from hpsearch.metrics import Metric
from hpsearch.report import axes, fitted
from hpsearch.report.chart import Chart
from hpsearch.report.figures import classes, model, regression
from hpsearch.report.figures import search as search_figures
from hpsearch.report.numbers import param_importance as importance
from hpsearch.runs.scoring import Scorer

N_SHUFFLES = 5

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


def param_importance(search: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """How much of the candidates' order each parameter explains. A pale bar could be chance."""
    found = importance.param_importance(fitted.candidates_of(search, metric))
    if not found:
        raise InputError(
            f"Importance needs at least {importance.MIN_CANDIDATES} candidates that differ."
        )
    return _draw(search_figures.param_importance(found), ax)


def score_by_param(
    search: Any, name: str, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each candidate's score against its value of the parameter `name`."""
    candidates = fitted.candidates_of(search, metric)
    known = {each for params in candidates.params for each in params}
    if name not in known:
        raise InputError(f"No candidate uses a parameter {name!r}.{did_you_mean(name, known)}")
    return _draw(search_figures.score_by_param(candidates, name), ax)


def best_over_time(search: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """The best score so far: by seconds, or by candidate for a search that kept no times."""
    return _draw(search_figures.best_over_time(fitted.candidates_of(search, metric)), ax)


def learning_curve(estimator: Any, metric: str = "loss", *, ax: Axes | None = None) -> Axes:
    """A key of `history_` by epoch, in training and validation, with the kept epoch marked."""
    network = fitted.network_of(estimator)
    if metric not in network.history_:
        raise InputError(f"The history has no {metric!r}, only: {', '.join(network.history_)}.")
    return _draw(model.learning_curve(network.history_, network.kept_epoch_, metric), ax)


def confusion_matrix(estimator: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Rows counted by actual class and predicted class."""
    return _draw(classes.confusion_matrix(fitted.classified(estimator, X, y)), ax)


def roc_curve(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """For the positive class of two, or for up to five of many, each against the rest.

    By default, `positive` is the model's own; or 1, true or yes; or else the rarer class in `y`.
    """
    answers = fitted.classified(estimator, X, y, positive, contrasted=True)
    return _draw(classes.roc_curve(answers), ax)


def precision_recall(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """For the same classes as `roc_curve`."""
    answers = fitted.classified(estimator, X, y, positive, contrasted=True)
    return _draw(classes.precision_recall(answers), ax)


def threshold_tradeoff(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """Precision, recall, F1 and the share of rows flagged, against the threshold. For two classes.

    Examples
    --------
    >>> plots.threshold_tradeoff(run.best_estimator, X_test, y_test)
    """
    answers = fitted.classified(estimator, X, y, positive, contrasted=True)
    if not answers.is_binary:
        raise InputError(f"A threshold needs two classes, and there are {len(answers.labels)}.")
    return _draw(classes.threshold_tradeoff(answers), ax)


def calibration(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """How often a predicted probability comes true."""
    return _draw(classes.calibration(fitted.classified(estimator, X, y, positive)), ax)


def predicted_vs_actual(
    estimator: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """`target` is a position among the columns of `y`."""
    return _draw(regression.predicted_vs_actual(fitted.regressed(estimator, X, y, target)), ax)


def sorted_predictions(
    estimator: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """Predictions along the rows, sorted by their actual value."""
    return _draw(regression.sorted_predictions(fitted.regressed(estimator, X, y, target)), ax)


def residuals(estimator: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None) -> Axes:
    """Actual less predicted, against predicted."""
    return _draw(regression.residuals(fitted.regressed(estimator, X, y, target)), ax)


def prediction_intervals(
    estimator: Any, X: Any, y: Any, *, level: float = 0.9, target: int = 0, ax: Axes | None = None
) -> Axes:
    """The intervals of a run's model around up to 100 rows, and the values that they miss.

    Examples
    --------
    >>> plots.prediction_intervals(run.ensemble, X_test, y_test, level=0.8)
    """
    rows = fitted.intervals(estimator, X, y, level, target)
    return _draw(regression.prediction_intervals(*rows), ax)


def fitted_curves(estimator: Any, X: Any, y: Any, *, top: int = 4, ax: Axes | None = None) -> Axes:
    """With one feature: a model's curve over the points.

    Given a search, it trains the `top` candidates (five at most) on `X` and `y`, for a curve each.
    """
    return _draw(regression.fitted_curves(*fitted.curves(estimator, X, y, top)), ax)


def column_importance(
    estimator: Any, X: Any, y: Any, *, scoring: str | None = None, ax: Axes | None = None
) -> Axes:
    """How much worse the score gets when one column is shuffled; by default, log loss or RMSE."""
    task = fitted.task_for(estimator, y)
    metric = Metric.named(scoring) if scoring else task.loss
    truth = np.ravel(y) if np.size(y) == len(y) else np.asarray(y)

    def score(model: Any, X: Any, truth: Any) -> float:
        if is_classifier(model) and not hasattr(model, "predict_proba"):
            return get_scorer(metric.scoring)(model, X, y)
        return Scorer(metric, task)(model, X, truth)

    shuffles = permutation_importance(
        estimator, X, truth, scoring=score, n_repeats=N_SHUFFLES, random_state=0
    )
    names = getattr(X, "columns", [f"x{at}" for at in range(len(shuffles.importances))])
    found = dict(zip(map(str, names), shuffles.importances_mean, strict=True))
    change = f"{'rise' if metric.sign < 0 else 'fall'} in {metric.label}"
    return _draw(model.column_importance(found, change), ax)


def partial_dependence(
    estimator: Any, X: Any, column: Any, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """The mean prediction when every row is given one value of `column`: a name or a position.

    Examples
    --------
    >>> plots.partial_dependence(run.ensemble, houses, "rooms")
    """
    effect, outputs = fitted.effect(estimator, X, column, target)
    y = model.effect_axis(outputs, is_classifier(estimator))
    return _draw(model.partial_dependence(effect, outputs, y), ax)


def _draw(chart: Chart, ax: Axes | None) -> Axes:
    if ax is None:
        ax = pyplot.figure(figsize=(5.6, 4), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    axes.render(chart, ax)
    return ax

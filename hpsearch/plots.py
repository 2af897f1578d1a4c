"""The report's figures, from a fitted search or estimator.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. A search may be
hpsearch's or scikit-learn's. Where a model is wanted, a search stands for its best estimator.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from hpsearch.errors import InputError, did_you_mean
from hpsearch.metrics import Metric
from hpsearch.report import fitted
from hpsearch.report.figures import classes, model, regression
from hpsearch.report.figures import search as search_figures
from hpsearch.report.numbers import param_importance as importance
from hpsearch.runs.importance import column_importance as permutation_importance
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
    "precision_recall",
    "predicted_vs_actual",
    "residuals",
    "roc_curve",
    "score_by_param",
    "sorted_predictions",
]


def param_importance(search: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """How much of the candidates' order each parameter explains. A pale bar could be chance."""
    found = importance.param_importance(fitted.candidates_of(search, metric))
    if not found:
        raise InputError(
            f"Importance needs at least {importance.MIN_CANDIDATES} candidates that differ."
        )
    return _draw(ax, search_figures.param_importance, found)


def score_by_param(
    search: Any, name: str, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each candidate's score against its value of the parameter `name`."""
    candidates = fitted.candidates_of(search, metric)
    known = {each for params in candidates.params for each in params}
    if name not in known:
        raise InputError(f"No candidate uses a parameter {name!r}.{did_you_mean(name, known)}")
    return _draw(ax, search_figures.score_by_param, candidates, name)


def best_over_time(search: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """The best score so far: by seconds, or by candidate for a search that kept no times."""
    return _draw(ax, search_figures.best_over_time, fitted.candidates_of(search, metric))


def learning_curve(estimator: Any, metric: str = "loss", *, ax: Axes | None = None) -> Axes:
    """A key of `history_` by epoch, in training and validation, with the kept epoch marked."""
    network = fitted.network_of(estimator)
    if metric not in network.history_:
        raise InputError(f"The history has no {metric!r}, only: {', '.join(network.history_)}.")
    return _draw(ax, model.learning_curve, network.history_, network.kept_epoch_, metric)


def confusion_matrix(estimator: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Rows counted by actual class and most probable class."""
    return _draw(ax, classes.confusion_matrix, fitted.classified(estimator, X, y))


def roc_curve(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """For the positive class of two, or for up to five of many, each against the rest.

    By default, `positive` is the model's own; or 1, true or yes; or else the rarer class in `y`.
    """
    return _draw(
        ax, classes.roc_curve, fitted.classified(estimator, X, y, positive, contrasted=True)
    )


def precision_recall(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """For the same classes as `roc_curve`."""
    return _draw(
        ax, classes.precision_recall, fitted.classified(estimator, X, y, positive, contrasted=True)
    )


def calibration(
    estimator: Any, X: Any, y: Any, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """How often a predicted probability comes true."""
    return _draw(ax, classes.calibration, fitted.classified(estimator, X, y, positive))


def predicted_vs_actual(
    estimator: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """`target` is a position among the columns of `y`."""
    return _draw(ax, regression.predicted_vs_actual, fitted.regressed(estimator, X, y, target))


def sorted_predictions(
    estimator: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None
) -> Axes:
    """Predictions along the rows, sorted by their actual value."""
    return _draw(ax, regression.sorted_predictions, fitted.regressed(estimator, X, y, target))


def residuals(estimator: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None) -> Axes:
    """Actual less predicted, against predicted."""
    return _draw(ax, regression.residuals, fitted.regressed(estimator, X, y, target))


def fitted_curves(estimator: Any, X: Any, y: Any, *, top: int = 4, ax: Axes | None = None) -> Axes:
    """With one feature: a model's curve over the points.

    Given a search, it trains the `top` candidates (five at most) on `X` and `y`, for a curve each.
    """
    return _draw(ax, regression.fitted_curves, *fitted.curves(estimator, X, y, top))


def column_importance(
    estimator: Any, X: Any, y: Any, *, scoring: str | None = None, ax: Axes | None = None
) -> Axes:
    """How much worse the score gets when one column is shuffled; by default, log loss or RMSE."""
    task = fitted.task_for(estimator, y)
    metric = Metric.named(scoring) if scoring else task.loss
    truth = np.ravel(y) if np.size(y) == len(y) else np.asarray(y)

    def score(model: Any, X: Any) -> float:
        if is_classifier(model) and not hasattr(model, "predict_proba"):
            return get_scorer(metric.scoring)(model, X, y)
        return Scorer(metric, task)(model, X, truth)

    found = permutation_importance(estimator, X, score, N_SHUFFLES, seed=0)
    change = f"{'rise' if metric.sign < 0 else 'fall'} in {metric.label}"
    return _draw(ax, model.column_importance, found, change)


def _draw(ax: Axes | None, figure: Callable[..., None], *numbers: Any) -> Axes:
    if ax is None:
        ax = pyplot.figure(figsize=(5.6, 4), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    figure(ax, *numbers)
    return ax

"""The scorer of a run: any of scikit-learn's, on any labels, with the rows' weights."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from hpsearch.errors import InputError, did_you_mean
from hpsearch import metrics
from hpsearch.runs.data.problem import Problem

LOG_LOSS, RMSE = "neg_log_loss", "neg_root_mean_squared_error"
ALIASES = {
    "rmse": RMSE,
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "auc": "roc_auc",
}
# Ours are quicker, and the log loss also copes with a fold that lacks a class.
_OWN_ERRORS = {LOG_LOSS: metrics.log_loss, RMSE: metrics.rmse}


@dataclass(frozen=True)
class Scorer:
    name: str
    classes: np.ndarray | None
    weight_column: str | None

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, model: Any, X: pd.DataFrame, y: np.ndarray) -> float:
        return self.of_outputs(metrics.outputs_of(model, X, self.classes), X, y)

    def of_outputs(self, outputs: np.ndarray, X: pd.DataFrame, y: np.ndarray) -> float:
        truth = metrics.truth_of(y, self.classes)
        weights = X[self.weight_column].to_numpy(float) if self.weight_column else None
        if error := _OWN_ERRORS.get(self.name):
            return -float(error(truth, outputs)(np.ones(len(y)) if weights is None else weights))
        answers = _Values() if self.classes is None else _Probabilities(len(self.classes))
        return float(get_scorer(self.name)(answers, outputs, truth, sample_weight=weights))

    def of_guessing(self, X: pd.DataFrame, y: np.ndarray) -> float:
        """The score of a model that ignores the features."""
        truth = metrics.truth_of(y, self.classes)
        if self.classes is None:
            guess = truth.mean(axis=0)
        else:
            guess = np.bincount(truth, minlength=len(self.classes)) / len(y)
        with warnings.catch_warnings(action="ignore"):  # precision, with no positive predicted
            return self.of_outputs(np.broadcast_to(guess, (len(y), *guess.shape)), X, y)


class _Values(RegressorMixin, BaseEstimator):
    """Hands a scorer the outputs that it is given as features."""

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


class _Probabilities(ClassifierMixin, BaseEstimator):
    """The same for classes, numbered so that a scorer's positive label, 1, is always one."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.classes_ = np.arange(n_classes)

    def predict_proba(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)


def make_scorer(given: str | None, problem: Problem) -> Scorer:
    default = RMSE if problem.classes is None else LOG_LOSS
    scorer = Scorer(_full_name(given) if given else default, problem.classes, problem.roles.weight)
    for number, (_, scored) in enumerate(problem.folds if given else [], start=1):
        rows = problem.train.take(scored)
        try:
            if not np.isfinite(scorer.of_guessing(rows.X, rows.y)):
                raise ValueError(f"it has no value on the rows of fold {number}.")
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            suitable = "rmse, mae or r2" if default == RMSE else "log_loss, accuracy or f1_macro"
            reason = str(error) if isinstance(error, ValueError) else "it is for another task."
            raise InputError(
                f"--scoring {given} does not suit this target: {reason.rstrip('.')}. "
                f"Try {suitable}."
            ) from None
    return scorer


def _full_name(given: str) -> str:
    names = {name.removeprefix("neg_"): name for name in get_scorer_names()} | ALIASES
    short = given.lower().removeprefix("neg_")
    if short not in names:
        raise InputError(
            f"There is no scoring {given!r}.{did_you_mean(short, names)} Any of scikit-learn's "
            "will do, such as log_loss, accuracy, roc_auc, f1_macro, rmse, mae or r2."
        )
    return names[short]

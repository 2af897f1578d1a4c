"""Building the ensemble of a fitted search from the models of its folds."""

import math
import pickle
from time import monotonic
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import indexable
from threadpoolctl import threadpool_limits

from hpsearch.errors import InputError
from hpsearch.estimators import forget_optimizer_state
from hpsearch.models.ensemble import EnsembleClassifier, EnsembleRegressor
from hpsearch.search import leaders
from hpsearch.search.base import FoldModels
from hpsearch.search.blending import greedy_weights, log_loss, squared_error
from hpsearch.search.candidates import Template
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.scoring import estimator_params
from hpsearch.search.workers.workload import Dataset

MAX_MEMBERS = 50
MAX_ROWS = 20_000  # twenty weights need no more

Ensemble = EnsembleClassifier | EnsembleRegressor


def make_ensemble(
    search: Any, X: Any, y: Any, *, time_budget: float | None = None, **fit_params: Any
) -> Ensemble:
    """Average the fold models of several candidates, weighted on out-of-fold predictions.

    `X`, `y` and `fit_params` are those that the search was fitted on. Only folds whose models the
    search did not keep are trained again. Candidates are weighed best first, and with a
    `time_budget` in seconds, only as many as it allows.
    """
    deadline = monotonic() + (math.inf if time_budget is None else time_budget)
    data = _data_of(search, X, y, fit_params)
    ensemble = _empty_ensemble(search.estimator, data.y)
    folds = _folds_to_use(search.fold_models_)
    held_out = _HeldOut(data, folds, fit_params)
    models, outputs = {}, []
    with threadpool_limits(1, user_api="blas"):  # as in the search, for the same models
        for row in search.fold_models_.pickled:
            started = monotonic()
            models[row] = {fold: _fold_model(search, data, row, fold) for fold in folds}
            outputs.append(held_out.outputs(ensemble, models[row]))
            if monotonic() + (monotonic() - started) > deadline:
                break
        weights = held_out.weigh(ensemble, outputs, MAX_MEMBERS // len(folds))
    chosen = {row: float(weight) for row, weight in zip(models, weights, strict=True) if weight}
    # Forward-in-time folds differ in size, and a model that saw more rows deserves more say.
    sizes = np.array([len(data.folds[fold][0]) for fold in folds])
    ensemble.candidates_ = chosen
    ensemble.members_ = [models[row][fold] for row in chosen for fold in folds]
    ensemble.weights_ = np.outer(list(chosen.values()), sizes / sizes.sum()).ravel()
    return ensemble


def _data_of(search: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> Dataset:
    if not hasattr(search, "fold_models_"):
        raise InputError(
            "make_ensemble needs a fitted GridSearchCV, RandomizedSearchCV or AdaptiveSearchCV "
            f"from hpsearch. This {type(search).__name__} is unfitted, or from elsewhere."
        )
    X, y = indexable(X, y)
    params = estimator_params(search, fit_params)
    if fingerprint(X, y, params) != search.fold_models_.data_digest:
        raise InputError(
            "This is not the data that the search was fitted on. Pass the same X, y and fit "
            "parameters, with the rows in the same order."
        )
    return Dataset(X, y, params, search.fold_models_.folds)


def _empty_ensemble(estimator: Any, y: Any) -> Ensemble:
    if is_regressor(estimator):
        return EnsembleRegressor()
    if not is_classifier(estimator) or np.shape(y)[1:] not in [(), (1,)]:
        raise InputError("An ensemble needs a regressor, or a classifier of a single target.")
    ensemble = EnsembleClassifier()
    ensemble.classes_ = np.unique(np.asarray(y))
    return ensemble


def _folds_to_use(kept: FoldModels) -> list[int]:
    """All folds or, where there are very many or their models are huge, an even selection."""
    affordable = max(1, leaders.MAX_BYTES // max(1, kept.bytes_a_fold))
    count = min(len(kept.folds), MAX_MEMBERS, affordable)
    return sorted(np.linspace(len(kept.folds) - 1, 0, count).round().astype(int).tolist())


def _fold_model(search: Any, data: Dataset, row: int, fold: int) -> Any:
    if pickled := search.fold_models_.pickled[row].get(fold):
        return pickle.loads(pickled)
    estimator = Template(search.estimator, search.seed_).build(search.cv_results_["params"][row])
    model = data.train(estimator, fold)
    forget_optimizer_state(model)
    return model


class _HeldOut:
    """The folds' test rows, end to end. A row may be among them never, or more than once."""

    def __init__(self, data: Dataset, folds: list[int], fit_params: dict[str, Any]) -> None:
        self._data = data
        rng, most = np.random.default_rng(0), MAX_ROWS // len(folds)
        self._rows = {fold: np.sort(rng.permutation(data.folds[fold][1])[:most]) for fold in folds}
        rows = np.concatenate(list(self._rows.values()))
        self._truth = np.asarray(data.y)[rows].reshape(len(rows), -1)
        self._row_weights = _row_weights(fit_params, data.n_rows)[rows]

    def outputs(self, ensemble: Ensemble, models: dict[int, Any]) -> np.ndarray:
        outputs = [
            ensemble.output_of(model, self._data.features(model, self._rows[fold], fold))
            for fold, model in models.items()
        ]
        return np.concatenate(outputs).reshape(len(self._truth), -1)

    def weigh(self, ensemble: Ensemble, outputs: list[np.ndarray], most: int) -> np.ndarray:
        if isinstance(ensemble, EnsembleRegressor):
            residuals = np.array(outputs) - self._truth.astype(np.float64)
            return greedy_weights(residuals, squared_error, self._row_weights, most)
        truth = np.searchsorted(ensemble.classes_, self._truth)
        of_truth = [np.take_along_axis(output, truth, axis=1)[:, 0] for output in outputs]
        return greedy_weights(np.array(of_truth), log_loss, self._row_weights, most)


def _row_weights(fit_params: dict[str, Any], n_rows: int) -> np.ndarray:
    for name, weights in fit_params.items():
        if name.rpartition("__")[2] == "sample_weight" and weights is not None:
            return np.broadcast_to(np.asarray(weights, dtype=np.float64), n_rows)
    return np.ones(n_rows)

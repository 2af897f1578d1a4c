"""A fold model's predictions, made once for the scorers and for the ensemble."""

from copy import copy
from functools import wraps
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from hpsearch.models import EnsembleClassifier, EnsembleRegressor
from hpsearch.models.tasks import task_of
from hpsearch.search.snapshots import Shares, last_step
from hpsearch.search.workers.dataset import Dataset, has_table_encoder

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# A blend has few weights, which more predictions would hardly change. Up to here, a run's
# out-of-fold predictions need not be made again.
MAX_ROWS = 50_000
MAX_VALUES = 200_000  # rows times outputs

Ensemble = EnsembleClassifier | EnsembleRegressor


class Predictions:
    """Stands in for a fitted model. Whatever `X` it is given, it predicts `inputs`, once."""

    def __init__(self, model: Any, inputs: Any, known: dict[str, Any]) -> None:
        self._model = model
        self._inputs = inputs
        self._known = known

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._model)

    def score(self, X: Any, *args: Any, **kwargs: Any) -> Any:
        return self._model.score(self._inputs, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        if name not in _METHODS:
            return attribute

        @wraps(attribute)  # scikit-learn goes by the method's name
        def predict(X: Any) -> Any:
            if name not in self._known:
                self._known[name] = attribute(self._inputs)
            return copy(self._known[name])

        return predict


def predictions_of(
    model: Any, snapshots: list[Any], shares: Shares, data: Dataset, X: Any, fold: int, part: int
) -> list[Predictions]:
    """A stand-in for each of the model's `snapshots` on `X`, which is this part of the fold."""
    if not (shares or has_table_encoder(model)):
        return [Predictions(model, X, {})]
    network, inputs = last_step(model), data.last_inputs(model, X, fold, part)
    if not shares:
        return [Predictions(network, inputs, {})]
    method = "predict_proba" if is_classifier(network) else "predict"
    outputs = network.snapshot_outputs(inputs)
    return [
        Predictions(last_step(snapshot), inputs, {method: output})
        for snapshot, output in zip(snapshots, outputs, strict=True)
    ]


def empty_ensemble(estimator: Any, y: Any) -> Ensemble | None:
    """An ensemble without members; None unless the task is regression, or one target's classes."""
    if y is None:
        return None
    if is_regressor(estimator):
        return EnsembleRegressor()
    if not is_classifier(estimator) or np.shape(y)[1:] not in [(), (1,)]:
        return None
    ensemble = EnsembleClassifier()
    ensemble.classes_ = np.unique(np.asarray(y))
    return ensemble


class BlendSample:
    """The test rows on which a blend is chosen: all of them, or a fixed sample of each fold's."""

    def __init__(self, ensemble: Ensemble, data: Dataset) -> None:
        self.ensemble = ensemble
        self._task = task_of(ensemble)
        targets = np.prod(np.shape(data.y)[1:], dtype=int)
        width = len(ensemble.classes_) if isinstance(ensemble, EnsembleClassifier) else targets
        per_fold = max(1, min(MAX_ROWS, MAX_VALUES // max(1, width)) // len(data.folds))
        rng = np.random.default_rng(0)
        self.positions = [np.sort(rng.permutation(len(test))[:per_fold]) for _, test in data.folds]

    def outputs(self, model: Any, X: Any) -> np.ndarray:
        """What the model brings to the average, with a column per class or target."""
        outputs = self._task.outputs(model, X)
        dtype = np.float32 if isinstance(self.ensemble, EnsembleClassifier) else np.float64
        return outputs.reshape(len(outputs), -1).astype(dtype)

    def sampled_outputs(self, models: list[Any], X: Any, fold: int) -> np.ndarray:
        """Each model's outputs on the sampled rows of `X`, the fold's test rows."""
        return np.array([self.outputs(model, X)[self.positions[fold]] for model in models])

"""A fold model's predictions, made once for the scorers and for the ensemble."""

from copy import copy
from functools import wraps
from math import prod
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from hpsearch.estimators import KerasClassifier, KerasRegressor
from hpsearch.models import TableModel
from hpsearch.models.tasks import Task, task_for
from hpsearch.search.snapshots import Shares, last_step
from hpsearch.search.workers.dataset import SearchData, has_table_encoder

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# A blend has few weights, which more rows would hardly change. On a table within these limits, the
# predictions that a search keeps are also the run's out-of-fold predictions.
MAX_ROWS = 50_000
MAX_VALUES = 200_000  # rows times outputs


class StandIn:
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
    model: Any, snapshots: list[Any], shares: Shares, data: SearchData, X: Any, fold: int, part: int
) -> list[StandIn]:
    """A stand-in for each of the model's `snapshots` on `X`, which is this part of the fold."""
    if not (_last_step_answers(model) and (shares or has_table_encoder(model))):
        return [StandIn(each, X, {}) for each in snapshots]
    network, inputs = last_step(model), data.last_inputs(model, X, fold, part)
    known: list[dict[str, Any]] = [{} for _ in snapshots]
    if shares and not _extends_a_wrapper(network):
        method = "predict_proba" if hasattr(network, "predict_proba") else "predict"
        known = [{method: outputs} for outputs in network.snapshot_outputs(inputs)]
    return [StandIn(last_step(s), inputs, k) for s, k in zip(snapshots, known, strict=True)]


def _last_step_answers(model: Any) -> bool:
    """Whether its predictions are known to be its last step's. A subclass may change them."""
    if type(model) is TableModel:
        return model.threshold is None
    return type(model) is Pipeline or not isinstance(model, Pipeline)


def _extends_a_wrapper(network: Any) -> bool:
    """Such a class may have its own `predict`, of which `snapshot_outputs` knows nothing."""
    wrappers = KerasClassifier, KerasRegressor
    return isinstance(network, wrappers) and type(network) not in wrappers


class BlendSample:
    """The test rows on which a blend is chosen: all of them, or a fixed sample of each fold's."""

    def __init__(self, task: Task, data: SearchData) -> None:
        self.task = task
        self.row_shape = task.ideal_outputs(np.asarray(data.y)[:1]).shape[1:]
        n_rows = min(MAX_ROWS, MAX_VALUES // max(1, prod(self.row_shape)))
        per_fold, rng = max(1, n_rows // len(data.folds)), np.random.default_rng(0)
        tests = [test for _, test in data.folds]
        self._positions = [np.sort(rng.permutation(len(test))[:per_fold]) for test in tests]
        self.rows = [test[at] for test, at in zip(tests, self._positions, strict=True)]

    @classmethod
    def of(cls, estimator: Any, data: SearchData) -> "BlendSample | None":
        """None where the outputs of such estimators cannot be averaged."""
        task = task_for(estimator, data.y)
        return None if task is None else cls(task, data)

    def outputs(self, model: Any, X: Any) -> np.ndarray:
        """What the model brings to the average, with a column per class or target."""
        outputs = self.task.outputs(model, X)
        return outputs.reshape(len(outputs), -1).astype(self.task.output_type)

    def sampled_outputs(self, models: list[Any], X: Any, fold: int) -> np.ndarray:
        """Each model's outputs on the sampled rows of `X`, the fold's test rows."""
        return np.array([self.outputs(model, X)[self._positions[fold]] for model in models])

"""One fit: train an estimator on one fold and score it. This is all that a worker does."""

import pickle
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import wraps
from math import prod
from time import perf_counter
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from hpsearch.estimators import (
    KerasClassifier,
    KerasRegressor,
    forget_optimizer_state,
    sharing_builds,
)
from hpsearch.estimators.user_models.user_builders import BuildCache
from hpsearch.models import TableModel
from hpsearch.models.tasks import Task, task_for
from hpsearch.search.scoring import SOLE_METRIC
from hpsearch.search.snapshots import Shares, last_step, snapshot_arguments, snapshot_models
from hpsearch.search.workers.dataset import TEST, TRAIN, SearchData, has_table_encoder

Scores = dict[str, float | str]  # by metric; where one could not be computed, the reason

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# A blend has few weights, which more rows would hardly change. On a table within these limits, the
# predictions that a search keeps are also the run's out-of-fold predictions.
MAX_ROWS = 50_000
MAX_VALUES = 200_000  # rows times outputs


@dataclass
class FitOutcome:
    """The scores and times of one fit, or its failure. Plain data, as it is stored."""

    test: list[Scores] = field(default_factory=list)  # by snapshot; one without snapshots
    train: list[Scores] = field(default_factory=list)
    failure: str = ""
    transient: bool = False  # another try might succeed
    fit_time: float = 0.0
    encode_time: float = 0.0  # the part of `fit_time` that later candidates are spared
    score_time: float = 0.0
    model_bytes: int = 0
    n_weights: int | None = None  # of a network
    finished_at: float = 0.0

    @property
    def scoring_errors(self) -> list[str]:
        scores = (score for each in (*self.test, *self.train) for score in each.values())
        return [score for score in scores if isinstance(score, str)]


@dataclass
class FoldModel:
    """What an ensemble needs of one fit. Either part may be missing, and is then made again."""

    snapshots: list[Any] | bytes | None  # the fitted models, or their pickle
    predictions: np.ndarray | None = None  # by snapshot, row of the `BlendSample`, and output

    @property
    def is_whole(self) -> bool:
        return self.snapshots is not None and self.predictions is not None

    def load(self) -> list[Any] | None:
        return pickle.loads(self.snapshots) if isinstance(self.snapshots, bytes) else self.snapshots

    def to_plain(self) -> dict[str, Any]:
        """The models stay a pickle until they are needed: most never are."""
        if isinstance(self.snapshots, list):
            return vars(self) | {"snapshots": cloudpickle.dumps(self.snapshots)}
        return vars(self)

    __getstate__ = to_plain


class FitResult(NamedTuple):
    outcome: FitOutcome
    model: FoldModel | None = None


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
    model: Any, snapshots: list[Any], shares: Shares, data: SearchData, X: Any, fold: int, side: int
) -> list[StandIn]:
    """A stand-in for each of the model's `snapshots` on `X`, which is this side of the fold."""
    if not (_last_step_answers(model) and (shares or has_table_encoder(model))):
        return [StandIn(each, X, {}) for each in snapshots]
    network, inputs = last_step(model), data.last_inputs(model, X, fold, side)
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


@dataclass(frozen=True)
class Workload:
    """What every fit of a search shares. A worker receives it once."""

    data: SearchData
    scorer: Any
    score_params: dict[str, Any]
    predictions_only: bool  # the scorer needs no real model
    score_train: bool
    shares: Shares
    sample: BlendSample | None
    raise_errors: bool
    max_model_bytes: int
    builds: BuildCache  # the untrained networks of a user's builder
    sklearn_config: dict[str, Any] = field(default_factory=get_config)

    def run(
        self, estimator: Any, fold: int, keep_objects: bool, allow_keras: bool = True
    ) -> FitResult:
        """Without `keep_objects` the models are pickled, which also frees what Keras holds.

        Without `allow_keras`, a user's model that cannot train compiled raises `NeedsKeras`.
        """
        outcome, started = FitOutcome(), perf_counter()
        with config_context(**self.sklearn_config), sharing_builds(self.builds, allow_keras):
            try:
                extra = snapshot_arguments(estimator, self.shares)
                model, outcome.encode_time = self.data.train(estimator, fold, **extra)
                snapshots = snapshot_models(model, self.shares)
                outcome.fit_time = perf_counter() - started
                # Where the scorer's predictions cannot be shared, a live model can wait until an
                # ensemble asks. Snapshots predict faster together, and a pickle is slow to open.
                for_blend = self.predictions_only or bool(self.shares) or not keep_objects
                outcome.test, predictions = self._score(model, snapshots, fold, TEST, for_blend)
                outcome.score_time = perf_counter() - started - outcome.fit_time
                if self.score_train:
                    outcome.train, _ = self._score(model, snapshots, fold, TRAIN)
            except Exception as error:
                if self.raise_errors:
                    raise
                return FitResult(_failed(error, perf_counter() - started))
        outcome.n_weights = getattr(last_step(model), "n_weights_", None)
        kept, outcome.model_bytes = _pack(snapshots, keep_objects)
        too_large = outcome.model_bytes > self.max_model_bytes
        return FitResult(outcome, FoldModel(None if too_large else kept, predictions))

    def _score(
        self, model: Any, snapshots: list[Any], fold: int, side: int, for_blend: bool = False
    ) -> tuple[list[Scores], np.ndarray | None]:
        """Each snapshot's scores on one side of the fold and, `for_blend`, its predictions."""
        X, *y = self.data.arguments(model, fold, side)
        keywords = self.data.keywords(self.score_params, fold, side)
        stand_ins, predictions = [], None
        if self.predictions_only:
            stand_ins = predictions_of(model, snapshots, self.shares, self.data, X, fold, side)
        scores = [
            _as_scores(self.scorer(each, X, *y, **keywords)) for each in stand_ins or snapshots
        ]
        if self.sample and for_blend:
            with suppress(Exception):  # The scores stand; an ensemble would predict again.
                if not stand_ins:
                    X = self.data.features(model, fold, side)  # the scorer may have changed them
                    stand_ins = predictions_of(
                        model, snapshots, self.shares, self.data, X, fold, side
                    )
                predictions = self.sample.sampled_outputs(stand_ins, X, fold)
        return scores, predictions


def _as_scores(scores: Any) -> Scores:
    if not isinstance(scores, dict):
        return {SOLE_METRIC: float(scores)}
    # Among several metrics, scikit-learn gives one that failed as its traceback.
    return {
        name: score.strip().splitlines()[-1] if isinstance(score, str) else float(score)
        for name, score in scores.items()
    }


def _failed(error: Exception, seconds: float) -> FitOutcome:
    kind = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    machine_at_fault = (
        isinstance(error, MemoryError | OSError | ImportError)
        or kind == "ResourceExhaustedError"  # TensorFlow's MemoryError
    )
    reason = f"{kind}: {error}".removesuffix(": ")
    return FitOutcome(failure=reason, transient=machine_at_fault, fit_time=seconds)


def _pack(models: list[Any], keep_objects: bool) -> tuple[list[Any] | bytes | None, int]:
    """The models as they are kept, and their size in bytes."""
    own = [last_step(model) if has_table_encoder(model) else model for model in models]
    for model in own:
        forget_optimizer_state(model)
    try:
        if not keep_objects:
            pickled = cloudpickle.dumps(models)
            return pickled, len(pickled)
        if hasattr(own[-1], "n_weights_"):  # a network is little but its weights, in float32
            return models, len(models) * 4 * own[-1].n_weights_
        # Measured on one snapshot, without copying the weights, and without the shared encoder.
        arrays: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(own[-1], protocol=5, buffer_callback=arrays.append)
        return models, len(models) * (len(rest) + sum(array.raw().nbytes for array in arrays))
    except Exception:  # The scores stand; an ensemble would train the model again.
        return None, 0

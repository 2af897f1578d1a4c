"""One fit: train an estimator on one fold and score it. This is all that a worker does."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from sklearn import config_context, get_config

from hpsearch.estimators import forget_optimizer_state, sharing_builds
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.scoring import SOLE_METRIC
from hpsearch.search.snapshots import Shares, last_step, snapshot_arguments, snapshot_models
from hpsearch.search.workers.dataset import TEST, TRAIN, SearchData, SharedCache, has_table_encoder
from hpsearch.search.workers.predictions import BlendSample, predictions_of

Scores = dict[str, float | str]  # by metric; where one could not be computed, the reason

MAX_BUILD_BYTES = 100_000_000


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


class Builds:
    """The untrained networks of a user's builder, by all that they depend on."""

    def __init__(self) -> None:
        self._cache = SharedCache(MAX_BUILD_BYTES)

    def __call__(self, inputs: tuple[object, ...], build: Callable[[], Any]) -> Any:
        return self._cache.get(fingerprint(inputs), build)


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
    sklearn_config: dict[str, Any] = field(default_factory=get_config)
    builds: Builds = field(default_factory=Builds)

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
        self, model: Any, snapshots: list[Any], fold: int, part: int, for_blend: bool = False
    ) -> tuple[list[Scores], np.ndarray | None]:
        """Each snapshot's scores on a part of the fold and, `for_blend`, its predictions."""
        X, *y = self.data.arguments(model, fold, part)
        keywords = self.data.keywords(self.score_params, fold, part)
        stand_ins, predictions = [], None
        if self.predictions_only:
            stand_ins = predictions_of(model, snapshots, self.shares, self.data, X, fold, part)
        scores = [
            _as_scores(self.scorer(each, X, *y, **keywords)) for each in stand_ins or snapshots
        ]
        if self.sample and for_blend:
            with suppress(Exception):  # The scores stand; an ensemble would predict again.
                if not stand_ins:
                    X = self.data.features(model, fold, part)  # the scorer may have changed them
                    stand_ins = predictions_of(
                        model, snapshots, self.shares, self.data, X, fold, part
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

"""One fit: train an estimator on one fold and score it. This is all that a worker does."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import cloudpickle
import numpy as np
from sklearn import clone, config_context, get_config
from sklearn.utils import _safe_indexing as take_rows  # public, despite its underscore
from sklearn.utils import get_tags, indexable

from hpsearch.estimators import forget_optimizer_state
from hpsearch.search.scoring import SOLE_METRIC

Fold = tuple[np.ndarray, np.ndarray]
Scores = dict[str, float | str]  # where a metric could not be computed, the reason


@dataclass
class Outcome:
    """What a fit came to. Plain data, as it is stored."""

    test: Scores = field(default_factory=dict)
    train: Scores = field(default_factory=dict)
    failure: str = ""
    transient: bool = False  # another try might succeed
    fit_time: float = 0.0
    score_time: float = 0.0
    model_bytes: int = 0
    finished_at: float = 0.0

    @property
    def has_errors(self) -> bool:
        scores = (*self.test.values(), *self.train.values())
        return bool(self.failure) or any(isinstance(score, str) for score in scores)


Result = tuple[Outcome, bytes | None]  # with the pickled model, if it can be kept


@dataclass(frozen=True)
class Dataset:
    """The rows of a search, and its folds."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    folds: list[Fold]

    @property
    def n_rows(self) -> int:
        return _length(self.X)

    def features(self, estimator: Any, rows: np.ndarray, fold: int) -> Any:
        if get_tags(estimator).input_tags.pairwise:
            return self.X[np.ix_(rows, self.folds[fold][0])]
        return take_rows(self.X, rows)

    def arguments(self, estimator: Any, rows: np.ndarray, fold: int) -> tuple[Any, ...]:
        """`(X, y)` for these rows, or `(X,)` where there is no target."""
        X = self.features(estimator, rows, fold)
        return (X,) if self.y is None else (X, take_rows(self.y, rows))

    def keywords(self, params: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
        """`params`, with those that hold a value a row cut down to these rows."""
        return {
            name: take_rows(indexable(value)[0], rows) if _length(value) == self.n_rows else value
            for name, value in params.items()
        }

    def train(self, estimator: Any, fold: int) -> Any:
        model, rows = clone(estimator), self.folds[fold][0]
        model.fit(*self.arguments(model, rows, fold), **self.keywords(self.fit_params, rows))
        return model


@dataclass(frozen=True)
class Workload:
    """What every fit of a search shares. A worker receives it once."""

    data: Dataset
    scorer: Any
    score_params: dict[str, Any]
    score_train: bool
    raise_errors: bool
    max_model_bytes: int
    sklearn_config: dict[str, Any] = field(default_factory=get_config)

    def run(self, estimator: Any, fold: int) -> Result:
        outcome, started = Outcome(), perf_counter()
        with config_context(**self.sklearn_config):
            try:
                model = self.data.train(estimator, fold)
                outcome.fit_time = perf_counter() - started
                outcome.test = self._score(model, self.data.folds[fold][1], fold)
                outcome.score_time = perf_counter() - started - outcome.fit_time
                if self.score_train:
                    outcome.train = self._score(model, self.data.folds[fold][0], fold)
            except Exception as error:
                if self.raise_errors:
                    raise
                return _failed(error, perf_counter() - started), None
        pickled = _pickle(model)
        outcome.model_bytes = len(pickled or b"")
        return outcome, pickled if outcome.model_bytes <= self.max_model_bytes else None

    def _score(self, model: Any, rows: np.ndarray, fold: int) -> Scores:
        arguments = self.data.arguments(model, rows, fold)
        scores = self.scorer(model, *arguments, **self.data.keywords(self.score_params, rows))
        if not isinstance(scores, dict):
            return {SOLE_METRIC: float(scores)}
        # Among several metrics, scikit-learn gives one that failed as its traceback.
        return {
            name: score.strip().splitlines()[-1] if isinstance(score, str) else float(score)
            for name, score in scores.items()
        }


def _failed(error: Exception, seconds: float) -> Outcome:
    kind = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    machine_at_fault = (
        isinstance(error, MemoryError | OSError | ImportError)
        or kind == "ResourceExhaustedError"  # TensorFlow's MemoryError
    )
    reason = f"{kind}: {error}".removesuffix(": ")
    return Outcome(failure=reason, transient=machine_at_fault, fit_time=seconds)


def _pickle(model: Any) -> bytes | None:
    forget_optimizer_state(model)
    try:
        return cloudpickle.dumps(model)
    except Exception:  # Its scores stand; an ensemble would train it again.
        return None


def _length(value: Any) -> int:
    """The number of rows of an array, table or list; -1 for anything else."""
    if getattr(value, "shape", None):
        return value.shape[0]
    if isinstance(value, list | tuple):
        return len(value)
    return len(np.atleast_1d(value)) if hasattr(value, "__array__") and np.ndim(value) else -1

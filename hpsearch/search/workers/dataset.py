"""The rows of a search and its folds, each encoded once for all candidates."""

import math
import pickle
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from hashlib import sha256
from threading import Lock
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable

from hpsearch.estimators import DNN, KerasClassifier, KerasRegressor
from hpsearch.features import TableEncoder
from hpsearch.models import TableModel
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.scoring import routed_groups

Entry = TypeVar("Entry")
Fold = tuple[np.ndarray, np.ndarray]
TRAIN, TEST = 0, 1  # the sides of a fold
MAX_CACHE_BYTES = 250_000_000


class SharedCache:
    """The most recently used entries, as far as their `nbytes` fit. Threads share it."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()
        self._key_locks: defaultdict[Hashable, Lock] = defaultdict(Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedCache, (self._max_bytes,)  # another process fills its own

    def get(self, key: Hashable, make: Callable[[], Entry]) -> Entry:
        with self._lock:
            key_lock = self._key_locks[key]
        with key_lock:  # a second thread waits for the first one's result
            with self._lock:
                if key in self._entries:
                    self._entries.move_to_end(key)
                    return self._entries[key][0]
            entry = make()
            size = getattr(entry, "nbytes", 0)
            with self._lock:
                self._entries[key] = entry, size
                self._bytes += size
                # One entry beyond the limit stays, or each fit would encode a huge table again.
                largest = max(size for _, size in self._entries.values())
                allowed = self._max_bytes + (largest if largest > self._max_bytes / 2 else 0)
                while self._bytes > allowed:
                    self._bytes -= self._entries.popitem(last=False)[1][1]
        return entry

    def by_content(self, inputs: tuple[object, ...], make: Callable[[], Entry]) -> Entry:
        """`get`, for an entry that depends only on these inputs."""
        return self.get(fingerprint(inputs), make)


class Encoded(NamedTuple):
    encoder: TableEncoder
    matrix: Any  # an array, or a frame after `set_output`

    @property
    def nbytes(self) -> int:
        return 4 * math.prod(self.matrix.shape)


def _inputs_for(step: Any, matrix: Any) -> Any:
    """The cached matrix for our own networks, and a copy for others, which may write to it.

    A copy keeps the memory order, which decides how sums round, and which pandas 2 would change.
    """
    if type(step) in (KerasClassifier, KerasRegressor) and step.model is DNN:
        return matrix
    if isinstance(matrix, pd.DataFrame):
        return pd.DataFrame(np.copy(matrix), matrix.index, matrix.columns, copy=False)
    return deepcopy(matrix)


def has_table_encoder(model: Any) -> bool:
    """Whether the model is a `TableEncoder` and an estimator, and does nothing in between."""
    return (
        type(model) in (Pipeline, TableModel)
        and len(model.steps) == 2
        and type(model.steps[0][1]) is TableEncoder
        and model.memory is None
        and model.transform_input is None
    )


def _encoder_key(encoder: TableEncoder, fold: int) -> tuple[int, bytes]:
    """Equal for encoders that learn the same from the fold."""
    return fold, sha256(pickle.dumps(encoder.get_params(deep=False))).digest()


class _CachedEncoder:
    """Takes an encoder's place during a pipeline's `fit`, which still routes the arguments.

    It is given all rows, and copies the fold's out of them only if they are yet to be encoded.
    """

    def __init__(self, model: Pipeline, cache: SharedCache, fold: int, rows: np.ndarray) -> None:
        (_, self.encoder), (_, self._last_step) = model.steps
        self.seconds = 0.0
        self._cache, self._rows = cache, rows
        self._key = _encoder_key(self.encoder, fold)

    def fit_transform(self, X: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        def encode() -> Encoded:
            matrix = self.encoder.fit_transform(take_rows(X, self._rows), *args, **kwargs)
            return Encoded(self.encoder, matrix)

        started = perf_counter()
        self.encoder, matrix = self._cache.get((self._key, "fit"), encode)
        self.seconds = perf_counter() - started
        return _inputs_for(self._last_step, matrix)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.encoder, name)


@dataclass(frozen=True)
class SearchData:
    """The rows of a search, the arguments of `fit` that go with them, and its folds."""

    X: Any
    y: Any
    fit_params: dict[str, Any]
    folds: list[Fold]
    cache: SharedCache = field(default_factory=lambda: SharedCache(MAX_CACHE_BYTES))

    @property
    def n_rows(self) -> int:
        return _length(self.X)

    @property
    def is_forward(self) -> bool:
        """Whether each fold is tested on rows after its training rows, as in time order."""
        return all(len(test) and train.max(initial=-1) < test.min() for train, test in self.folds)

    def with_empty_cache(self) -> "SearchData":
        """For a holder that outlives the fits, so that their encodings are freed."""
        return replace(self, cache=SharedCache(MAX_CACHE_BYTES))

    def features(self, estimator: Any, fold: int, side: int) -> Any:
        rows = self.folds[fold][side]
        if get_tags(estimator).input_tags.pairwise:
            return self.X[np.ix_(rows, self.folds[fold][TRAIN])]
        return take_rows(self.X, rows)

    def arguments(self, estimator: Any, fold: int, side: int) -> tuple[Any, ...]:
        """`(X, y)` for one side of a fold, or `(X,)` where there is no target."""
        X = self.features(estimator, fold, side)
        return (X,) if self.y is None else (X, take_rows(self.y, self.folds[fold][side]))

    def keywords(self, params: dict[str, Any], fold: int, side: int) -> dict[str, Any]:
        """`params`, with those that hold one value per row cut down to one side of a fold."""
        rows = self.folds[fold][side]
        return {
            name: take_rows(indexable(value)[0], rows) if _length(value) == self.n_rows else value
            for name, value in params.items()
        }

    def train(self, estimator: Any, fold: int, **extra: Any) -> tuple[Any, float]:
        """A clone fitted on the fold, and the seconds of that which went to encoding."""
        model, rows = clone(estimator), self.folds[fold][TRAIN]
        keywords = routed_groups(model, self.keywords(self.fit_params, fold, TRAIN)) | extra
        if not has_table_encoder(model):
            model.fit(*self.arguments(model, fold, TRAIN), **keywords)
            return model, 0.0
        name, cached = model.steps[0][0], _CachedEncoder(model, self.cache, fold, rows)
        model.steps[0] = name, cached
        model.fit(self.X, None if self.y is None else take_rows(self.y, rows), **keywords)
        model.steps[0] = name, cached.encoder
        return model, cached.seconds

    def last_inputs(self, model: Any, X: Any, fold: int, side: int) -> Any:
        """What a fitted model's last step receives for `X`, which is this side of the fold."""
        if has_table_encoder(model):
            encoder = model.steps[0][1]
            key = _encoder_key(encoder, fold), side
            encoded = self.cache.get(key, lambda: Encoded(encoder, encoder.transform(X)))
            return _inputs_for(model.steps[1][1], encoded.matrix)
        return model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """`_safe_indexing` is public. It takes longer to tell an array's type than to index it."""
    return table[rows] if type(table) is np.ndarray else _safe_indexing(table, rows)


def _length(value: Any) -> int:
    """The number of rows of an array, table or list; -1 for anything else."""
    if getattr(value, "shape", None):
        return value.shape[0]
    if isinstance(value, list | tuple):
        return len(value)
    return len(np.atleast_1d(value)) if hasattr(value, "__array__") and np.ndim(value) else -1

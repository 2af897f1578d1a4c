"""The ensemble of a fitted search's fold models, and their out-of-fold predictions."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from itertools import cycle, islice
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import indexable
from threadpoolctl import threadpool_limits

from hpsearch.errors import InputError
from hpsearch.estimators import forget_optimizer_state, resolve
from hpsearch.models import EnsembleClassifier
from hpsearch.search import blending, tracker
from hpsearch.search.base import FoldModels
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.scoring import estimator_params
from hpsearch.search.snapshots import prefix_of, snapshot_arguments, snapshot_models
from hpsearch.search.workers.dataset import TEST, TRAIN, Dataset, has_table_encoder
from hpsearch.search.workers.predictions import BlendSample, Ensemble, empty_ensemble

MAX_MEMBERS = 40  # not counting refits
MIN_MEMBERS_PER_PART = 5  # where it has that many folds
REFIT_VOTES = 2  # for each row, where a fold model has one: a third of all, beside five folds
MIN_REFIT_SAY = 0.5  # where all of its part's fold models have 1, however many they are


class Part(NamedTuple):
    """A candidate, by its row of `cv_results_`, at one of its snapshots."""

    row: int
    snapshot: int


class OutOfFold(NamedTuple):
    """Predictions of the folds' test rows, each by models that were not trained on it.

    Attributes
    ----------
    rows : ndarray of int
        Positions in `X`, fold after fold. A splitter may test a row never, or more than once.
    predictions : ndarray
        A classifier's probabilities, with a column for each of the sorted labels; or a
        regressor's predictions, with a column per target if there are several.
    """

    rows: np.ndarray
    predictions: np.ndarray


def make_ensemble(
    search: Any,
    X: Any,
    y: Any,
    *,
    loss: blending.Loss | None = None,
    time_budget: float | None = None,
    **fit_params: Any,
) -> Ensemble:
    """Average the fold models of several candidates, weighted on out-of-fold predictions.

    Parameters
    ----------
    search : fitted GridSearchCV, RandomizedSearchCV or AdaptiveSearchCV
    X, y, **fit_params
        What the search was fitted on. Only folds whose models it did not keep are trained again.
    loss : callable, optional
        `loss(truth, blends)` gives each row's loss, of shape (blends, rows). `truth` has the shape
        (rows, outputs), one-hot for classes, and `blends` (blends, rows, outputs). The default is
        the log loss, or the squared error.
    time_budget : float, optional
        Seconds for training and predicting what the search did not keep, best candidates first.

    Returns
    -------
    EnsembleClassifier or EnsembleRegressor

    Examples
    --------
    >>> ensemble = make_ensemble(search.fit(X, y), X, y)
    >>> ensemble.predict(new_rows)
    """
    blender = Blender(search, X, y, **fit_params)
    return blender.ensemble(blender.choose(loss, time_budget))


class Blender:
    """The steps of `make_ensemble`, for a caller who also wants out-of-fold predictions.

    Parameters
    ----------
    search, X, y, **fit_params
        As for `make_ensemble`.

    Examples
    --------
    >>> blender = Blender(search, X, y)
    >>> blend = blender.choose()
    >>> ensemble = blender.ensemble(blend)
    >>> rows, of_ensemble = blender.out_of_fold(blend)
    >>> rows, of_best = blender.out_of_fold()
    """

    def __init__(self, search: Any, X: Any, y: Any, **fit_params: Any) -> None:
        self._search = search
        self._data = _data_of(search, X, y, fit_params)
        if (empty := empty_ensemble(search.estimator, self._data.y)) is None:
            raise InputError("An ensemble needs a regressor, or a classifier of a single target.")
        self._sample = BlendSample(empty, self._data)
        self._kept: FoldModels = search.fold_models_
        self._folds = _folds_to_use(self._kept)
        self._row_weights = _row_weights(fit_params, self._data.n_rows)
        self._models: dict[tuple[int, int], list[Any]] = {}

    def choose(
        self, loss: blending.Loss | None = None, time_budget: float | None = None
    ) -> dict[Part, float]:
        """The blend: the weight of each part. The arguments are those of `make_ensemble`."""
        rows = list(self._affordable_rows(time_budget))
        parts = [Part(row, index) for row, offers in rows for index in range(len(offers))]
        with threadpool_limits(1, user_api="blas"):  # the same sums on any machine load
            trials = self._trials((offer for _, offers in rows for offer in offers), loss)
            weights = blending.greedy_weights(trials, len(parts), self._max_parts())
        return {part: float(weight) for part, weight in zip(parts, weights, strict=True) if weight}

    def ensemble(
        self, blend: dict[Part, float], refits: Mapping[Part, Any] | None = None
    ) -> Ensemble:
        """The ensemble of the fold models of a blend's parts, and of `refits`: for some of those
        parts, a model that was trained on all rows."""
        ensemble = copy(self._sample.ensemble)
        ensemble.candidates_ = {}
        members, weights = [], []
        n_folds_each = min(len(self._folds), max(1, MAX_MEMBERS // len(blend)))
        in_turn = cycle(self._folds)
        for part, weight in blend.items():
            folds = sorted(islice(in_turn, n_folds_each))
            ensemble.candidates_[part.row] = ensemble.candidates_.get(part.row, 0.0) + weight
            members += [self.fold_model(part, fold) for fold in folds]
            # Forward-in-time folds differ in size, and a model that saw more rows has more say.
            votes: list[float] = [len(self._data.folds[fold][TRAIN]) for fold in folds]
            if refits and part in refits:
                members.append(refits[part])
                votes.append(max(REFIT_VOTES * self._data.n_rows, MIN_REFIT_SAY * sum(votes)))
            weights += [weight * (each / sum(votes)) for each in votes]
        ensemble.members_, ensemble.weights_ = members, np.array(weights)
        return ensemble

    def fold_model(self, part: Part, fold: int) -> Any:
        return self._snapshots(part.row, fold)[part.snapshot]

    def out_of_fold(
        self, blend: dict[Part, float] | None = None, sampled: bool = False
    ) -> OutOfFold:
        """The predictions of a blend or, by default, of the best candidate.

        `sampled` keeps to the rows that blends are chosen on, whose predictions the search kept.
        """
        if blend is None:
            leader = next(iter(self._kept.by_row))  # several metrics without `refit` have no best
            best = int(getattr(self._search, "best_index_", leader))
            blend = {Part(best, self._kept.best_snapshots.get(best, 0)): 1.0}
        rows = [test for _, test in self._data.folds]
        if sampled:
            rows = [test[at] for test, at in zip(rows, self._sample.positions, strict=True)]
        outputs = self._sampled_outputs if sampled else self._all_outputs
        by_fold = [
            sum(np.float64(weight) * outputs(part, fold) for part, weight in blend.items())
            for fold in range(len(rows))
        ]
        predictions = np.concatenate(by_fold)
        if isinstance(self._sample.ensemble, EnsembleClassifier):
            predictions /= predictions.sum(axis=1, keepdims=True)
        elif predictions.shape[1] == 1:
            predictions = predictions[:, 0]
        return OutOfFold(np.concatenate(rows), predictions)

    def _max_parts(self) -> int:
        """Where folds are repeated, parts take turns at them, so that as many parts have room."""
        tested = np.concatenate([self._data.folds[fold][TEST] for fold in self._folds])
        n_folds, n_repeats = len(self._folds), int(np.bincount(tested).max())
        return MAX_MEMBERS // max(n_folds // n_repeats, min(n_folds, MIN_MEMBERS_PER_PART))

    def _affordable_rows(self, time_budget: float | None) -> Iterator[tuple[int, np.ndarray]]:
        """Rows with each snapshot's sampled predictions. Those that were kept take no time."""
        deadline = monotonic() + (math.inf if time_budget is None else time_budget)
        seconds_per_row = 0.0
        for number, row in enumerate(self._kept.by_row):
            started = monotonic()
            is_kept = all(self._kept.is_whole(row, fold) for fold in self._folds)
            if is_kept or number == 0 or started + seconds_per_row < deadline:
                yield (
                    row,
                    np.concatenate([self._outputs(row, fold) for fold in self._folds], axis=1),
                )
                seconds_per_row = max(seconds_per_row, monotonic() - started)

    def _trials(self, offers: Iterable[np.ndarray], loss: blending.Loss | None) -> blending.Trials:
        folds, positions = self._data.folds, self._sample.positions
        rows = np.concatenate([folds[fold][TEST][positions[fold]] for fold in self._folds])
        y, weights = np.asarray(self._data.y)[rows].reshape(len(rows), -1), self._row_weights[rows]
        if isinstance(self._sample.ensemble, EnsembleClassifier):
            is_true = y == self._sample.ensemble.classes_
            if loss is None:
                cells = np.flatnonzero(is_true)
                return blending.log_loss_trials(np.array([o.take(cells) for o in offers]), weights)
            y = is_true
        stacked, truth = np.array(list(offers)), y.astype(np.float64)
        if loss is None:
            return blending.squared_error_trials(stacked, truth, weights)
        if (shape := np.shape(loss(truth, stacked[:1]))) != (1, len(rows)):
            raise InputError(
                f"loss must give one value per blend and row: the shape {(1, len(rows))}, not "
                f"{shape}. Reduce over the last axis only."
            )
        return blending.loss_trials(loss, stacked, truth, weights)

    def _outputs(self, row: int, fold: int) -> np.ndarray:
        """Each snapshot's predictions of the fold's sampled rows."""
        kept = self._kept.by_row.get(row, {}).get(fold)
        if kept and kept.predictions is not None:
            return kept.predictions
        models = self._snapshots(row, fold)
        return self._sample.sampled_outputs(
            models, self._data.features(models[0], fold, TEST), fold
        )

    def _sampled_outputs(self, part: Part, fold: int) -> np.ndarray:
        return self._outputs(part.row, fold)[part.snapshot]

    def _all_outputs(self, part: Part, fold: int) -> np.ndarray:
        if len(self._sample.positions[fold]) == len(self._data.folds[fold][TEST]):
            return self._sampled_outputs(part, fold)
        model = self.fold_model(part, fold)
        X = self._data.features(model, fold, TEST)
        if has_table_encoder(model):
            return self._sample.outputs(model[-1], self._data.last_inputs(model, X, fold, TEST))
        return self._sample.outputs(model, X)

    def _snapshots(self, row: int, fold: int) -> list[Any]:
        """The row's models of a fold, unpickled or trained again at most once."""
        if (row, fold) not in self._models:
            kept = self._kept.by_row.get(row, {}).get(fold)
            self._models[row, fold] = (kept.load() if kept else None) or self._train(row, fold)
        return self._models[row, fold]

    def _train(self, row: int, fold: int) -> list[Any]:
        search, shares = self._search, self._kept.shares
        estimator = resolve(search.estimator, search.cv_results_["params"][row]).build(search.seed_)
        if shares:
            estimator.set_params(**{f"{prefix_of(estimator)}stop_at": 1.0})
        with threadpool_limits(1, user_api="blas"):  # as in the search, for the same models
            model, _ = self._data.train(estimator, fold, **snapshot_arguments(estimator, shares))
        models = snapshot_models(model, shares)
        for each in models:
            forget_optimizer_state(each)
        return models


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


def _folds_to_use(kept: FoldModels) -> list[int]:
    """All folds or, where there are very many or their models are huge, an even selection."""
    affordable = max(1, tracker.MAX_MODEL_BYTES // max(1, kept.bytes_per_model))
    count = min(len(kept.folds), MAX_MEMBERS, affordable)
    return sorted(np.linspace(len(kept.folds) - 1, 0, count).round().astype(int).tolist())


def _row_weights(fit_params: dict[str, Any], n_rows: int) -> np.ndarray:
    for name, weights in fit_params.items():
        if name.rpartition("__")[2] == "sample_weight" and weights is not None:
            return np.broadcast_to(np.asarray(weights, dtype=np.float64), n_rows)
    return np.ones(n_rows)

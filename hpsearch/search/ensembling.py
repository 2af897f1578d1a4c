"""The ensemble of a fitted search's fold models, and their out-of-fold predictions."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle, islice
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import indexable

from hpsearch.errors import InputError
from hpsearch.estimators import forget_optimizer_state
from hpsearch.metrics import LOG_LOSS
from hpsearch.models.ensemble import Ensemble, new_ensemble
from hpsearch.process import one_blas_thread
from hpsearch.search import blending, tracker
from hpsearch.search.base import SearchCV
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.results import CandidateResult, SearchResult
from hpsearch.search.scoring import estimator_params, routed_groups
from hpsearch.search.snapshots import prefix_of, snapshot_arguments, snapshot_models
from hpsearch.search.workers.dataset import TEST, TRAIN, SearchData, has_table_encoder
from hpsearch.search.workers.workload import BlendSample

MAX_FOLD_MODELS = 40  # in an ensemble
MIN_FOLDS_PER_MEMBER = 5  # where the search has that many
# A member's weight is shared among its models by their training rows, and a refit's rows count
# twice. Beside five folds it then gets a third of the weight, and beside more it gets no less.
REFIT_ROW_FACTOR = 2
MIN_REFIT_SHARE = 1 / 3
MAX_REFITS = 5  # the members of a blend that are trained on all rows


class BlendMember(NamedTuple):
    """A candidate, by its row of `cv_results_`, at one of its snapshots.

    A blend gives each member a weight, which its fold models and its refit then share.
    """

    row: int
    snapshot: int

    @classmethod
    def of(cls, candidate: CandidateResult) -> "BlendMember":
        """The candidate at its best snapshot."""
        return cls(candidate.row, candidate.snapshot)


Blend = dict[BlendMember, float]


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
    search: SearchCV,
    X: Any,
    y: Any,
    *,
    loss: blending.Loss | None = None,
    time_budget: float | None = None,
    **fit_params: Any,
) -> Ensemble:
    """Average the fold models of several candidates, weighted on out-of-fold predictions.

    If the folds go forward in time, as `TimeSeriesSplit`'s do, each candidate is trained on all
    rows instead.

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
        As for `make_ensemble`. Or a search's `result_` alone, which has the rows until it is
        pickled.

    Examples
    --------
    >>> blender = Blender(search, X, y)
    >>> blend = blender.choose()
    >>> ensemble = blender.ensemble(blend)
    >>> rows, of_ensemble = blender.out_of_fold(blend)
    >>> rows, of_best = blender.out_of_fold()
    """

    def __init__(
        self, search: SearchCV | SearchResult, X: Any = None, y: Any = None, **fit_params: Any
    ) -> None:
        result = search if isinstance(search, SearchResult) else _result(search, X, y, fit_params)
        self._result, self._data = result, result.data.with_empty_cache()
        self._best = result.candidates[getattr(search, "best_index_", result.best.row)]
        if (sample := BlendSample.of(self._best.estimator, self._data)) is None:
            raise InputError("An ensemble needs a regressor, or a classifier of a single target.")
        self._sample = sample
        self._folds = _folds_to_use(result)
        self.needs_refits = len(self._data.folds) > 1 and self._data.is_forward
        self._models: dict[tuple[int, int], list[Any]] = {}

    def choose(self, loss: blending.Loss | None = None, time_budget: float | None = None) -> Blend:
        """The weight of each member. The arguments are those of `make_ensemble`."""
        outputs = dict(self._affordable_outputs(time_budget))
        with one_blas_thread():
            trials = self._trials(outputs.values(), loss)
            weights = blending.greedy_weights(trials, len(outputs), self._max_members())
        return {member: float(w) for member, w in zip(outputs, weights, strict=True) if w}

    def ensemble(self, blend: Blend, refits: Mapping[BlendMember, Any] | None = None) -> Ensemble:
        """The members' fold models, and for some of them `refits`: models of all rows.

        In time order a fold model knows only the early rows, so each member is its refit alone.
        """
        models, weights, by_row = [], [], dict[int, float]()
        n_folds_each = min(len(self._folds), max(1, MAX_FOLD_MODELS // len(blend)))
        next_folds = cycle(self._folds)  # where there are many, members get different ones
        for member, weight in blend.items():
            folds = [] if self.needs_refits else sorted(islice(next_folds, n_folds_each))
            by_row[member.row] = by_row.get(member.row, 0.0) + weight
            models += [self.fold_model(member, fold) for fold in folds]
            sizes: list[float] = [len(self._data.folds[fold][TRAIN]) for fold in folds]
            if (refit := (refits or {}).get(member)) is not None or self.needs_refits:
                models.append(self._refit(member) if refit is None else refit)
                least = sum(sizes) * MIN_REFIT_SHARE / (1 - MIN_REFIT_SHARE)
                sizes.append(max(REFIT_ROW_FACTOR * self._data.n_rows, least))
            weights += [weight * (each / sum(sizes)) for each in sizes]
        ensemble = new_ensemble(self._sample.task, models, weights)
        ensemble.candidates_ = by_row
        return ensemble

    def fold_model(self, member: BlendMember, fold: int) -> Any:
        return self._snapshots(member.row, fold)[member.snapshot]

    def out_of_fold(self, blend: Blend | None = None, sampled: bool = False) -> OutOfFold:
        """The predictions of a blend or, by default, of the best candidate.

        `sampled` keeps to the rows that blends are chosen on, whose predictions the search kept.
        """
        blend = blend or {BlendMember.of(self._best): 1.0}
        rows = self._sample.rows if sampled else [test for _, test in self._data.folds]
        by_fold = [
            sum(np.float64(w) * self._outputs(each, fold, len(test)) for each, w in blend.items())
            for fold, test in enumerate(rows)
        ]
        average = np.concatenate(by_fold).reshape(-1, *self._sample.row_shape)
        return OutOfFold(np.concatenate(rows), self._sample.task.finished(average))

    def _max_members(self) -> int:
        """The limit on a blend's size. With repeated folds, a member counts for one repeat."""
        if self.needs_refits or len(self._data.folds) == 1:
            return MAX_REFITS
        tested = np.concatenate([self._data.folds[fold][TEST] for fold in self._folds])
        n_folds, n_repeats = len(self._folds), int(np.bincount(tested).max())
        return MAX_FOLD_MODELS // max(n_folds // n_repeats, min(n_folds, MIN_FOLDS_PER_MEMBER))

    def _affordable_outputs(
        self, time_budget: float | None
    ) -> Iterator[tuple[BlendMember, np.ndarray]]:
        """The possible members, with their sampled outputs. What the search kept takes no time."""
        deadline = monotonic() + (math.inf if time_budget is None else time_budget)
        slowest = 0.0
        for number, leader in enumerate(self._result.leaders):
            started, row, kept = monotonic(), leader.row, leader.kept
            is_kept = all(fold in kept and kept[fold].is_whole for fold in self._folds)
            if is_kept or number == 0 or started + slowest < deadline:
                outputs = np.concatenate([self._sampled(row, fold) for fold in self._folds], axis=1)
                slowest = max(slowest, monotonic() - started)
                yield from ((BlendMember(row, at), each) for at, each in enumerate(outputs))

    def _trials(self, outputs: Iterable[np.ndarray], loss: blending.Loss | None) -> blending.Trials:
        task, rows = self._sample.task, np.concatenate([self._sample.rows[k] for k in self._folds])
        truth = task.ideal_outputs(np.asarray(self._data.y)[rows]).reshape(len(rows), -1)
        weights = _row_weights(self._data)[rows]
        if self.needs_refits:  # a later fold is more like the refits, and like the rows to come
            weights = weights * (rows + 1) / self._data.n_rows
        if loss is None and task.loss == LOG_LOSS:
            cells = np.flatnonzero(truth)
            return blending.log_loss_trials(np.array([o.take(cells) for o in outputs]), weights)
        stacked = np.array(list(outputs))
        if loss is None:
            return blending.squared_error_trials(stacked, truth, weights)
        if (shape := np.shape(loss(truth, stacked[:1]))) != (1, len(rows)):
            raise InputError(
                f"loss must give one value per blend and row: the shape {(1, len(rows))}, not "
                f"{shape}. Reduce over the last axis only."
            )
        return blending.loss_trials(loss, stacked, truth, weights)

    def _sampled(self, row: int, fold: int) -> np.ndarray:
        """Each snapshot's outputs for the fold's sampled rows."""
        kept = self._result.candidates[row].kept.get(fold)
        if kept and kept.predictions is not None:
            return kept.predictions
        models = self._snapshots(row, fold)
        X = self._data.features(models[0], fold, TEST)
        return self._sample.sampled_outputs(models, X, fold)

    def _outputs(self, member: BlendMember, fold: int, n_rows: int) -> np.ndarray:
        """For the fold's sampled rows if `n_rows` is their number, or else for all test rows."""
        if n_rows == len(self._sample.rows[fold]):
            return self._sampled(member.row, fold)[member.snapshot]
        model = self.fold_model(member, fold)
        X = self._data.features(model, fold, TEST)
        if has_table_encoder(model):
            return self._sample.outputs(model[-1], self._data.last_inputs(model, X, fold, TEST))
        return self._sample.outputs(model, X)

    def _snapshots(self, row: int, fold: int) -> list[Any]:
        """The row's models of a fold, unpickled or trained again at most once."""
        if (row, fold) not in self._models:
            kept = self._result.candidates[row].kept.get(fold)
            self._models[row, fold] = (kept.load() if kept else None) or self._train(row, fold)
        return self._models[row, fold]

    def _refit(self, member: BlendMember) -> Any:
        data, model = self._data, clone(self.fold_model(member, self._folds[-1]))
        with one_blas_thread():
            model.fit(data.X, data.y, **routed_groups(model, data.fit_params))
        forget_optimizer_state(model)
        return model

    def _train(self, row: int, fold: int) -> list[Any]:
        shares = self._result.shares
        estimator = self._result.candidates[row].build(self._result.seed)
        if shares:
            estimator.set_params(**{f"{prefix_of(estimator)}stop_at": 1.0})
        with one_blas_thread():  # as in the search, for the same models
            model, _ = self._data.train(estimator, fold, **snapshot_arguments(estimator, shares))
        models = snapshot_models(model, shares)
        for each in models:
            forget_optimizer_state(each)
        return models


def _result(search: SearchCV, X: Any, y: Any, fit_params: dict[str, Any]) -> SearchResult:
    """The search's result with these rows, if they are those that it was fitted on."""
    if not isinstance(search, SearchCV) or not hasattr(search, "result_"):
        raise InputError(
            "make_ensemble needs a fitted GridSearchCV, RandomizedSearchCV or AdaptiveSearchCV "
            f"from hpsearch. This {type(search).__name__} is unfitted, or from elsewhere."
        )
    result, (X, y) = search.result_, indexable(X, y)
    # The folds are made, so the groups need not be given again.
    params = estimator_params(search, fit_params, result.data.fit_params.get("groups"))
    if fingerprint(X, y, params) != result.data_digest:
        raise InputError(
            "This is not the data that the search was fitted on. Pass the same X, y and fit "
            "parameters, with the rows in the same order."
        )
    return replace(result, data=SearchData(X, y, params, result.data.folds))


def _folds_to_use(result: SearchResult) -> list[int]:
    """All folds or, where there are very many or their models are huge, an even selection."""
    affordable = max(1, tracker.MAX_MODEL_BYTES // max(1, result.bytes_per_model))
    n_folds = len(result.data.folds)
    count = min(n_folds, MAX_FOLD_MODELS, affordable)
    return sorted(np.linspace(n_folds - 1, 0, count).round().astype(int).tolist())


def _row_weights(data: SearchData) -> np.ndarray:
    for name, weights in data.fit_params.items():
        if name.rpartition("__")[2] == "sample_weight" and weights is not None:
            return np.broadcast_to(np.asarray(weights, dtype=np.float64), data.n_rows)
    return np.ones(data.n_rows)

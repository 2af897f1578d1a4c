"""One call of a search's `fit`: its settings become a workload, a store, workers and a loop."""

import multiprocessing
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral, Real
from os import PathLike
from time import monotonic
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state, indexable

from hpsearch.engine import compiled_loop
from hpsearch.errors import InputError
from hpsearch.estimators import DeclaredSpace, products_of, with_seed, with_task_of
from hpsearch.libraries import library_version, source_hash
from hpsearch.search import tracker
from hpsearch.search.budget import Clock, TimeBudget, read_budget
from hpsearch.search.candidates import Candidate, Params, Template
from hpsearch.search.fingerprint import fingerprint, refers_to_users_code
from hpsearch.search.loop import FitLoop
from hpsearch.search.plans.listed import Plan
from hpsearch.search.progress import Listener, listening
from hpsearch.search.results import CandidateResult, ScoreLayout, SearchResult
from hpsearch.search.scoring import (
    check_refit,
    describe_score,
    leading_metric,
    names_several,
    route,
    uses_predictions_only,
)
from hpsearch.search.snapshots import check_snapshots, read_snapshots
from hpsearch.search.space import Space
from hpsearch.search.store import Store, StoreKey, open_store
from hpsearch.search.workers.dataset import Fold, SearchData, SharedCache
from hpsearch.search.workers.local import Inline, Threads, Workers
from hpsearch.search.workers.workload import BlendSample, Workload

# Taken at import, since the files may be edited while this process runs the earlier code.
SOURCE_HASH = source_hash()
TRAINING_LIBRARIES = (
    "keras",
    "llvmlite",
    "numba",
    "numpy",
    "pandas",
    "scipy",
    "sklearn",
    "tensorflow",
)
MAX_BUILD_BYTES = 100_000_000


@dataclass(eq=False, repr=False)
class SearchSettings:
    """The arguments that all three searches take. `GridSearchCV` documents them."""

    estimator: BaseEstimator
    _: KW_ONLY
    scoring: Any = None
    n_jobs: int | None = None
    refit: Any = True
    cv: Any = None
    verbose: int = 0
    pre_dispatch: int | str = "2*n_jobs"
    error_score: float | str = np.nan
    return_train_score: bool = False
    store: str | PathLike[str] | None = None
    time_budget: float | TimeBudget | None = None
    progress: bool | Listener = False
    snapshots: Sequence[float] | None = None

    # Set by a run. The store then counts the search as unfinished until this stack closes, and a
    # user's model that the run could not save at its end is refused.
    run_scope: ExitStack | None = None


class Session:
    """Checks a search's settings and splits its data; `run` then does the fits."""

    def __init__(self, search: SearchSettings, X: Any, y: Any, params: dict[str, Any]) -> None:
        started = monotonic()
        self._search = search
        budget = read_budget(search.time_budget, search.refit)
        self._raise_errors = _raises_errors(search.error_score)
        self._scorer = check_scoring(search.estimator, search.scoring, raise_exc=self._raise_errors)
        if names_several(search.scoring):
            check_refit(list(search.scoring), search.refit)
        X, y = indexable(X, y)
        self._routed = route(search, params)
        self.data = SearchData(X, y, self._routed.fit, _split(search, X, y, self._routed.split))
        self.data_digest = fingerprint(X, y, self._routed.fit)
        estimator = with_task_of(clone(search.estimator), y)
        seed, self._builds = _seed(search), SharedCache(MAX_BUILD_BYTES).by_content
        declared = DeclaredSpace.all_in(with_seed(estimator, seed), self._fit_first, self._builds)
        shares = read_snapshots(search.snapshots)
        self.template = Template(estimator, seed, shares, declared)
        self.clock = Clock(budget, started, self.data)
        self.n_folds = len(self.data.folds)
        self.leaders: list[Candidate] = []

    def space(self, given: Any, as_lists: bool = False) -> Space:
        """The given grids, with the hyperparameters that builders declare and they leave out."""
        space = Space({} if given is None and self.template.declared else given)
        if shares := space.take_run_defaults(self.template.estimator):
            self.template = replace(self.template, shares=self.template.shares or shares)
        for declared in self.template.declared:
            space.grids = [declared.completed(grid, as_lists) for grid in space.grids]
        return space

    def check(self, space: Space, initial: list[Params]) -> None:
        """Refuse an invalid space. The candidates probed also decide on threads or processes."""
        self._probes, self._choices = space.check(self.template, initial), space.choices()
        for probe in self._probes if self.template.shares else ():
            check_snapshots(probe.build())

    def run(self, plan: Plan) -> None:
        """Do the fits of a plan whose space has been checked."""
        search = self._search
        with ExitStack() as stack:
            store = (search.run_scope or stack).enter_context(self._open_store())
            found = tracker.Tracker(
                store, self.clock, self._choices, search.refit, self._raise_errors
            )
            workers = stack.enter_context(closing(self._start_workers(found)))
            describe = partial(describe_score, search.scoring, search.refit)
            listener = stack.enter_context(
                listening(search.progress or search.verbose > 0, describe)
            )
            try:
                FitLoop(plan, self.n_folds, workers, found, self.clock, listener).run()
            finally:
                found.load_models()
                self._fits, self.leaders = found.fits, found.leaders

    def result(self, plan: Plan) -> SearchResult:
        """What `run` found, once a candidate has finished."""
        search, template, best = self._search, self.template, self.leaders[0]
        metrics = list(best.outcomes[0].test[0])
        layout = ScoreLayout(
            template.estimator,
            metrics,
            leading_metric(metrics, search.refit),
            self.n_folds,
            np.nan if self._raise_errors else float(search.error_score),
            search.return_train_score,
        )
        rows = [row for _, row in sorted(plan.rows.items()) if row[1].folds_begun]
        records = [
            CandidateResult.of(candidate, number, blueprint, layout)
            for number, (blueprint, candidate) in enumerate(rows)
        ]
        candidates = [candidate for _, candidate in rows]
        leading_rows = [candidates.index(leader) for leader in self.leaders]
        for row in leading_rows:
            records[row].kept = candidates[row].models
        return SearchResult(
            records,
            leading_rows,
            self.data.with_empty_cache(),
            self.data_digest,
            template.shares,
            template.seed,
            self._fits,
            best.model_bytes // self.n_folds // max(1, len(template.shares)),
        )

    def _open_store(self) -> AbstractContextManager[Store | None]:
        search, template = self._search, self.template
        if search.store is None:
            return nullcontext()
        scoring = search.scoring, self._routed.score
        context = fingerprint(
            (SOURCE_HASH, sys.version, [library_version(name) for name in TRAINING_LIBRARIES]),
            (with_seed(template.estimator, template.seed), template.seed),
            (self.data_digest, self.data.folds),
            (scoring, bool(search.return_train_score), template.shares),
        )
        runs_users_code = refers_to_users_code(scoring, self._routed.fit)

        def key_of(candidate: Candidate) -> StoreKey:
            products = products_of(candidate.estimator, self._fit_first, self._builds)
            if search.run_scope:
                products.check_storable()
            functions, made = products
            is_complete = not (
                made is None
                or runs_users_code
                or refers_to_users_code(candidate.estimator, made, apart_from=functions)
            )
            return StoreKey(fingerprint(context, candidate.key, functions, made), is_complete)

        return open_store(search.store, key_of)

    def _fit_first(self, estimator: BaseEstimator) -> None:
        self.data.train(estimator, 0)

    def _workload(self) -> Workload:
        search, sample = self._search, None
        with suppress(TypeError):  # from labels that cannot be sorted, which the fits will report
            sample = BlendSample.of(search.estimator, self.data)
        return Workload(
            self.data,
            self._scorer,
            self._routed.score,
            uses_predictions_only(search.scoring),
            search.return_train_score,
            self.template.shares,
            sample,
            self._raise_errors,
            max_model_bytes=tracker.MAX_MODEL_BYTES // self.n_folds,
            builds=self._builds,
        )

    def _start_workers(self, found: tracker.Tracker) -> Workers:
        fit_params, probes = self.data.fit_params, self._probes
        on_threads = all(probe.runs_on_threads(fit_params) for probe in probes)
        workload = self._workload()
        backend, _ = get_active_backend()
        if client := getattr(backend, "client", None):
            from hpsearch.search.workers.dask import DaskWorkers

            return DaskWorkers(client, workload, on_threads)
        slots = effective_n_jobs(self._search.n_jobs)
        if on_threads:
            self._load_engine()
            return Threads(workload, slots)
        may_have_children = not multiprocessing.current_process().daemon
        if may_have_children and (slots > 1 or self.clock.limited):
            from hpsearch.search.workers.processes import Processes

            threads_first = all(probe.may_run_on_threads(fit_params) for probe in probes)
            if threads_first and self.clock.limited:
                self._load_engine()
            return Processes(workload, slots, threads_first, must_be_killable=self.clock.limited)
        return Inline(workload, lambda: found.best is not None and self.clock.left() <= 0)

    def _load_engine(self) -> None:
        with self.clock.paused():  # or a machine's first search would spend its budget on this
            compiled_loop()


def _raises_errors(error_score: Any) -> bool:
    if not isinstance(error_score, Real) and error_score != "raise":
        raise InputError(f"error_score must be a number or 'raise', not {error_score!r}.")
    return error_score == "raise"


def _split(search: SearchSettings, X: Any, y: Any, params: dict[str, Any]) -> list[Fold]:
    splitter = check_cv(search.cv, y, classifier=is_classifier(search.estimator))
    folds = [(_indices(train), _indices(test)) for train, test in splitter.split(X, y, **params)]
    if not folds:
        raise InputError(f"cv={search.cv!r} gave no folds. A generator can be used only once.")
    return folds


def _indices(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return (np.flatnonzero(rows) if rows.dtype == bool else rows).astype(np.int32)


def _seed(search: SearchSettings) -> int:
    """A grid has no `random_state`, and a search with a store must repeat itself to resume."""
    state = getattr(search, "random_state", 0)
    if state is None and search.store is not None:
        return 0
    if isinstance(state, Integral):
        return int(state)
    # A copy, so that the candidates drawn from this state stay scikit-learn's.
    return int(deepcopy(check_random_state(state)).randint(2**31 - 1))

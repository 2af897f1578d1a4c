"""A whole run, from a request to a finished folder. Start reading at `Run.execute`."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache, partial
from threading import Event, Thread
from time import monotonic

from pydantic_core import to_json
from sklearn import config_context
from threadpoolctl import ThreadpoolController

from hpsearch import engine
from hpsearch.cancellation import cancel_when
from hpsearch.errors import InputError, NoCandidateFitted
from hpsearch.evaluation.baselines import Baselines
from hpsearch.process import one_blas_thread
from hpsearch.runs import decisions, searching
from hpsearch.runs.budget import Budget, closing_seconds
from hpsearch.runs.data import overview
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.details import Finished
from hpsearch.runs.final_models import train_final_models
from hpsearch.runs.folder import files, writing
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.identity import describe_run
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.jobs import limited_jobs
from hpsearch.runs.model import build_model
from hpsearch.runs.publishing import Publisher
from hpsearch.runs.request.request import Request
from hpsearch.runs.scoring import check_metric, predict_baselines
from hpsearch.search import CandidateResult, SearchResult, cluster, fingerprint
from hpsearch.tables import write_csv

log = logging.getLogger("hpsearch")

LONGER = 1.3  # a fit that took this many times as long was no mere slow repeat


class Run:
    """Construction reads the data and refuses bad input. Only `execute` writes or trains.

    `command` is kept in the summary. `started` is when `--time` began, on the monotonic clock.
    """

    def __init__(self, request: Request, command: str = "", started: float | None = None) -> None:
        started = monotonic() if started is None else started
        self.settings = settings = request.settings
        self.command = command
        self.problem = problem = prepare(settings)
        request = request.suited_to(len(problem.columns.used), problem.train.y)
        if problem.is_large:
            request = request.for_large_table(len(problem.columns.used))
        self.request = request
        self.budget = Budget(
            settings.time, started, closing_seconds(problem), settings.holds_out_latest
        )
        if request.is_default and not problem.n_validation:
            self.budget.hold_back_for_student(problem)
        if request.grows:
            self.budget.hold_back_for_baselines()
        check_metric(problem)
        self.rule = decisions.read_threshold(settings.threshold, problem)
        self.record = describe_run(request, problem)
        digest, out = fingerprint(to_json(self.record.identity)), settings.out
        named = RunFolder.named_after(self.record, settings.data, problem.n_rows, digest)
        self.folder = RunFolder(out) if out else named
        writing.check_folder(self.folder, settings.data, settings.test)
        self.model = build_model(settings, problem.task, problem.encoder, request.space.fixed)
        self.search = searching.build_search(request, self.model, problem)
        self.warnings = overview.data_warnings(problem)

    def execute(self) -> RunFolder:
        """Search, train the final models, score the hold-out, and publish the results."""
        settings = self.settings
        with ExitStack() as stack:
            if settings.scheduler:
                stack.enter_context(cluster(settings.scheduler))
            claim = stack.enter_context(writing.claim(self.folder, self.record, settings.overwrite))
            for line in overview.describe(self.problem, settings):
                log.info("%s", line)
            for warning in self.warnings:
                log.info("Warning: %s", warning)
            if settings.engine != "keras":
                with self.budget.excusing_compilation():
                    engine.compiled_loop()  # here and not in a worker, so that Ctrl-C is heard
            stack.enter_context(one_blas_thread())
            stack.enter_context(limited_jobs(settings.n_jobs))
            # The run sends weights and groups to the steps itself.
            stack.enter_context(config_context(enable_metadata_routing=False))
            baselines = cache(partial(self._start_baselines, stack))
            # A growing search times its trials, and its refits take much memory. So they go first.
            if not self.request.grows:
                baselines()
            try:
                with ExitStack() as self.search.run_scope:
                    result = self._search(claim)
                    if self._holds_longer_search(claim, result):
                        return self.folder
                    self._finish(claim, result, baselines)
            except KeyboardInterrupt:
                if hasattr(self.search, "result_"):
                    table = searching.results_frame(self.search.result_, self.problem.task)
                    write_csv(table, claim.interrupted_results)
                    log.warning("What finished is in %s.", claim.interrupted_results)
                raise
        return self.folder

    def _start_baselines(self, stack: ExitStack) -> Future[Baselines]:
        """On a thread of their own, so that the search does not wait for them."""
        import sklearn.ensemble  # noqa: F401  # loads OpenMP, whose idle threads would spin unless limited

        pools, ended, result = ThreadpoolController(), Event(), Future[Baselines]()

        def work() -> None:
            try:
                with pools.select(user_api="openmp").limit(limits=1), cancel_when(ended.is_set):
                    seconds = self.budget.for_baselines()
                    result.set_result(predict_baselines(self.problem, seconds, self.settings.seed))
            except BaseException as error:
                result.set_exception(error)

        thread = Thread(target=work, name="baselines", daemon=True)
        thread.start()
        stack.callback(thread.join, timeout=1.0)  # scikit-learn cannot stop in the midst of a fit
        stack.callback(ended.set)
        return result

    def _search(self, claim: writing.Claim) -> SearchResult:
        train = self.problem.train
        time_budget = self.budget.for_search(len(self.problem.folds), bool(self.settings.order_by))
        self.search.set_params(store=claim.store, time_budget=time_budget)
        try:
            self.search.fit(train.X, train.y, **self.problem.fit_params(train))
        except NoCandidateFitted:
            claim.mark_fitted_nothing()
            raise
        if failures := [reason for reason in self.search.failures_ if reason]:
            self.warnings.append(
                f"{len(failures)} of {len(self.search.failures_)} candidates failed, as "
                f"{files.CV_RESULTS} shows. The first: {failures[0]}"
            )
        return self.search.result_

    def _holds_longer_search(self, claim: writing.Claim, result: SearchResult) -> bool:
        """Whether the folder holds a longer search of the same run, with as good a winner."""
        models = (self.folder / name for name in (files.BEST_ESTIMATOR, files.ENSEMBLE))
        is_same_run = claim.workplace == self.folder and all(path.exists() for path in models)
        if self.settings.overwrite or not is_same_run:
            return False
        try:
            published = self.folder.read_summary()
            earlier = self.folder.read_details().candidates
        except InputError:  # unfinished or damaged, so there is nothing to keep
            return False
        is_as_good = sum(earlier[0].fold_scores) >= sum(result.best.fold_scores.tolist())
        is_longer = _count_finished(earlier) > _count_finished(result.candidates) and is_as_good
        if published.n_folds != len(self.problem.folds):  # scores on other rows do not compare
            is_longer = published.n_folds > len(self.problem.folds)
        elif self.request.grows:  # more time goes to longer fits, not to more of them
            is_longer = is_as_good and earlier[0].fit_seconds > LONGER * result.best.fit_times[0]
        if not is_longer:
            return False
        if published.threshold_rule != self.settings.threshold:
            raise InputError(
                f"{self.folder.path} holds a longer search, of {len(earlier)} candidates, with "
                "another --threshold. Give that search's --n-iter or --time, or add --overwrite."
            )
        log.warning(
            "Kept the results in %s: they come from a longer search, of %d candidates, "
            "and this one found nothing better. --overwrite replaces them.",
            self.folder.path,
            len(earlier),
        )
        return True

    def _finish(
        self, claim: writing.Claim, result: SearchResult, baselines: Callable[[], Future[Baselines]]
    ) -> None:
        settings, problem, budget = self.settings, self.problem, self.budget
        budget.hold_back_for_all_rows()
        final = train_final_models(result, problem, budget, self.rule, settings.n_jobs)
        run = Finished(result, problem, final, {}, {}, budget, settings.seed)
        with claim.publishing() as new:
            Publisher(new, run, self.request, self.warnings).publish(baselines(), self.command)


def _count_finished(candidates: list[CandidateRecord] | list[CandidateResult]) -> int:
    return sum(candidate.status == "finished" for candidate in candidates)

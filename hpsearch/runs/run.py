"""A whole run, from a request to a finished folder."""

import logging
import warnings
from contextlib import nullcontext
from math import inf
from time import monotonic
from typing import Any

from pydantic_core import to_json
from threadpoolctl import threadpool_limits

from hpsearch import engine
from hpsearch.runs import details as evidence
from hpsearch.runs import searching, summary
from hpsearch.runs.baselines import baseline_rows, fit_baselines
from hpsearch.runs.data import overview
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.final_models import FinalModels, final_models
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder, save_model
from hpsearch.runs.folder.identity import describe_run
from hpsearch.metrics import outputs_of
from hpsearch.runs.model import build_pipeline
from hpsearch.runs.request.request import Request
from hpsearch.runs.predicting import predictions_table
from hpsearch.runs.scoring import make_scorer
from hpsearch.search import TimeBudget, cluster, fingerprint
from hpsearch.tables import write_csv

log = logging.getLogger("hpsearch")

# What --time holds back from the search: seconds for weighing, scoring and the report; the refit.
CLOSING_SECONDS = 3.0
CLOSING_SECONDS_A_HOLDOUT_ROW = 2e-5
CLOSING_REFITS = 1.2
MIN_SEARCH_SECONDS = 2.0  # a model that comes late is better than none


class Run:
    """Construction reads the data and refuses bad input. Only `execute` writes or trains."""

    def __init__(self, request: Request, command: str = "", started: float | None = None) -> None:
        self.settings, self.command = request.settings, command
        self.started = monotonic() if started is None else started
        self.problem = prepare(self.settings)
        self.request = request = request.suited_to(len(self.problem.columns.used))
        closing = CLOSING_SECONDS + CLOSING_SECONDS_A_HOLDOUT_ROW * len(self.problem.test)
        self.deadline = self.started + (self.settings.time or inf) - closing
        self.scorer = make_scorer(self.settings.scoring, self.problem)
        self.record = describe_run(request, self.problem, self.scorer.name)
        digest, out = fingerprint(to_json(self.record["identity"])), self.settings.out
        self.folder = RunFolder(out) if out else RunFolder.named_after(self.settings.data, digest)
        self.folder.check_spares(self.settings.data, self.settings.test)
        pipeline = build_pipeline(self.settings, request.space.fixed, self.problem.encoder)
        store = self.folder / files.STORE
        self.search = searching.build_search(request, pipeline, self.problem, self.scorer, store)
        self.warnings = overview.data_warnings(self.problem)

    def execute(self) -> RunFolder:
        settings = self.settings
        with (
            cluster(settings.scheduler) if settings.scheduler else nullcontext(),
            self.folder.claimed(self.record, settings.overwrite),
        ):
            for line in overview.describe(self.problem, settings):
                log.info("%s", line)
            for warning in self.warnings:
                log.info("Warning: %s", warning)
            self._compile()
            baselines = self._fit_baselines()
            try:
                self._search()
                with threadpool_limits(1, user_api="blas"):
                    final = final_models(self.search, self.problem, self.deadline, settings.n_jobs)
                self._publish(final, baselines)
            except KeyboardInterrupt:
                self._save_interrupted()
                raise
        return self.folder

    def _compile(self) -> None:
        """Here and not in a worker, so that Ctrl-C is heard. --time does not count it."""
        if self.settings.engine != "keras":
            started = monotonic()
            engine.compiled_loop()
            self.deadline += monotonic() - started

    def _fit_baselines(self) -> dict[str, Any]:
        rows = baseline_rows(self.problem, self.settings)
        if len(rows) < len(self.problem.train):
            self.warnings.append(f"To save time, the baselines learnt from {len(rows):,} rows.")
        return fit_baselines(self.problem, rows, self.settings)

    def _search(self) -> None:
        if self.settings.time:
            seconds = max(self.deadline - monotonic(), self.settings.time / 4, MIN_SEARCH_SECONDS)
            self.search.set_params(time_budget=TimeBudget(seconds, CLOSING_REFITS))
        train = self.problem.train
        with warnings.catch_warnings(action="ignore"):  # failures get their rows, and a line below
            self.search.fit(train.X, train.y, **self.problem.fit_params(train))
        if failures := [reason for reason in self.search.failures_ if reason]:
            self.warnings.append(
                f"{len(failures)} of {len(self.search.failures_)} candidates failed, as "
                f"{files.CV_RESULTS} shows. The first: {failures[0]}"
            )

    def _save_interrupted(self) -> None:
        if hasattr(self.search, "cv_results_"):
            finished = (self.folder / files.SUMMARY).exists()  # its files stay a matching set
            path = self.folder / (files.INTERRUPTED_RESULTS if finished else files.CV_RESULTS)
            write_csv(searching.results_table(self.search), path)
            log.warning("What finished is in %s.", path)

    def _publish(self, final: FinalModels, baselines: dict[str, Any]) -> None:
        problem, test = self.problem, self.problem.test
        models = {"best_estimator": final.best, "ensemble": final.ensemble, **baselines}
        with threadpool_limits(1, user_api="openmp"):  # as when the trees were fitted
            outputs = {
                name: outputs_of(model, test.X, problem.classes) for name, model in models.items()
            }
        predictions = predictions_table(
            test.X.index, outputs["best_estimator"], problem.roles.targets, problem.classes, test.y
        )
        with self.folder.new_results() as draft:
            write_csv(searching.results_table(self.search), draft / files.CV_RESULTS)
            write_csv(predictions, draft / files.PREDICTIONS)
            save_model(final.best, draft / files.BEST_ESTIMATOR)
            save_model(final.ensemble, draft / files.ENSEMBLE)
            draft.write_json(files.DETAILS, self._details(final))
            draft.write_json(files.SUMMARY, self._summary(final, outputs))

    def _details(self, final: FinalModels) -> dict[str, Any]:
        return {
            "candidates": searching.candidate_details(self.search),
            "learning_curve": final.learning_curve,
            "importance": evidence.column_importance(final.best, self.problem, self.settings.seed),
            "fitted_curves": evidence.fitted_curves(self.search, self.problem),
        }

    def _summary(self, final: FinalModels, outputs: dict[str, Any]) -> dict[str, Any]:
        return {
            **summary.describe_data(self.request, self.problem),
            **summary.describe_search(self.request, self.search),
            "ensemble_size": len(final.ensemble.members_),
            **summary.score_holdout(outputs, self.problem, self.scorer, self.settings.seed),
            "warnings": self.warnings + final.warnings,
            "command": self.command,
            "seed": self.settings.seed,
            "versions": summary.versions(),
            "seconds": round(monotonic() - self.started, 2),
        }

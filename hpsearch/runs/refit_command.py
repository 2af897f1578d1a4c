"""The `refit` command: training a finished run's model again, from what its folder holds."""

from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.base import clone

from hpsearch.errors import Diverged, InputError, NoCandidateFitted
from hpsearch.estimators import resolve
from hpsearch.features import ColumnPlan
from hpsearch.models import Predictor, TableModel, load_model
from hpsearch.process import one_blas_thread
from hpsearch.runs import decisions
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem, restore
from hpsearch.runs.data.roles import Roles, named_dataset
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.data.splits import make_folds
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.schemas import CandidateRecord, RunRecord, RunSummary
from hpsearch.runs.model import build_model, candidate_model
from hpsearch.runs.predicting import model_name
from hpsearch.runs.refitting import MAX_SEEDS, fit_on, refit_checked, refit_member, run_jobs
from hpsearch.runs.request.settings import Settings, table_settings, validated
from hpsearch.runs.scoring import Scorer, make_scorer
from hpsearch.tables import FRAME_NAME, Formats, Source


class Refitted(NamedTuple):
    model: Predictor
    warnings: list[str]


def refit_run(
    run: Path,
    which: str | None,
    rank: int | None,
    all_rows: bool,
    tables: dict[str, Source | None],
) -> Refitted:
    """Train the ensemble again, or a candidate: by default, that of the best estimator.

    `tables` has the run's "data" and "test", if they have moved or were DataFrames.
    """
    folder, name = RunFolder.finished(run), model_name(which)
    record, summary = folder.read_record(), folder.read_summary()
    if name == "ensemble" and rank is not None:
        raise InputError("--rank chooses one candidate, and --model all of the ensemble. Give one.")
    rank = summary.best_rank if rank is None else rank
    candidate = _candidate(folder.read_details().candidates, rank)
    settings = _settings(folder, record, summary, tables)
    problem = stored_problem(folder, settings)
    rows = problem.train.followed_by(problem.test) if all_rows else problem.train
    scorer = make_scorer(settings.scoring, problem)
    with one_blas_thread():  # as in the search, for the same model
        if name == "ensemble":
            refitted = _ensemble(load_model(folder / files.ENSEMBLE), problem, rows, scorer)
        else:
            template = build_model(settings, problem.task, problem.encoder, record.fixed_params)
            model = candidate_model(template, candidate.params)
            scores = [score for score in candidate.fold_scores if not np.isnan(score)]
            found = refit_checked(model, problem, rows, scorer, scores, Budget(None, monotonic()))
            refitted = _or_refuse(found, f"The candidate of rank {rank}")
            saved = load_model(folder / files.BEST_ESTIMATOR) if rank == summary.best_rank else None
            if saved is not None and (
                saved.error_profile or saved.calibrations or saved.threshold is not None
            ):
                refitted.model.threshold = saved.threshold
                refitted.model.calibrations = saved.calibrations
                refitted.model.error_profile = saved.error_profile
            else:
                _calibrate(refitted.model, model, problem, summary.threshold_rule)
    decisions.note_training_rows(refitted.model, problem.task, rows)
    return refitted


def _candidate(candidates: list[CandidateRecord], rank: int) -> CandidateRecord:
    if not 1 <= rank <= len(candidates):
        raise InputError(f"--rank is {rank}, and the run has ranks 1 to {len(candidates)}.")
    candidate = candidates[rank - 1]
    if candidate.status == "failed" or np.isnan(candidate.fold_scores).all():
        raise InputError(
            f"The candidate of rank {rank} has no score, as {files.CV_RESULTS} shows. "
            "Choose another."
        )
    return candidate


def _settings(
    folder: RunFolder,
    record: RunRecord,
    summary: RunSummary,
    tables: dict[str, Source | None],
) -> Settings:
    given = record.settings | table_settings(tables)
    if summary.positive_class is not None:
        given["positive"] = summary.positive_class
    settings = validated(Settings, given, where=str(folder / files.RUN))
    for key, source in (("data", settings.source), ("test", settings.test_source)):
        if not isinstance(source, str) or named_dataset(source):
            continue
        if source == FRAME_NAME:
            raise InputError(f"The run was given a DataFrame. Give that table again, with --{key}.")
        if not Path(source).expanduser().exists():
            raise InputError(f"The run's table is not at {source}. Give its place with --{key}.")
    return settings


def stored_problem(folder: RunFolder, settings: Settings) -> Problem:
    """The run's own rows, columns and folds, from its table as `settings` names that."""
    record = folder.read_record()
    identity, formats = record.identity, record.formats
    if "columns" not in formats:  # the run left them to its models
        formats = {**load_model(folder / files.BEST_ESTIMATOR).formats, **formats}
    roles = Roles(identity["target"], identity["group"], identity["order_by"], identity["weight"])
    columns, read_split = (
        ColumnPlan(identity["features"], {}),
        partial(folder.read_arrays, files.SPLIT),
    )
    problem = restore(settings, roles, columns, cast(Formats, formats), read_split)
    if (problem.digest, problem.n_rows) != (identity["data"], folder.read_summary().n_rows):
        raise InputError(
            f"{settings.data} has changed since the run. Give the original with --data, or "
            "search again on the new rows."
        )
    # A run that did not keep its folds gets new ones, of the same rows and groups.
    return replace(
        problem, folds=problem.folds or make_folds(problem.train, problem.task, settings)
    )


def _or_refuse(found: tuple[TableModel, list[str]] | None, subject: str) -> Refitted:
    if found is None:
        raise NoCandidateFitted(
            f"{subject} collapsed or diverged from each of {MAX_SEEDS} seeds, so nothing was "
            "saved. Choose another candidate with --rank."
        )
    return Refitted(*found)


def _ensemble(saved: Any, problem: Problem, rows: LabelledRows, scorer: Scorer) -> Refitted:
    """Each member on all of `rows`. The weights, threshold and intervals stay those of the run."""

    def train(position: int, member: TableModel) -> Refitted:
        found = refit_member(member, position, problem, rows, scorer, Budget(None, monotonic()))
        return _or_refuse(found, "A member of the ensemble")

    jobs = [partial(train, *each) for each in enumerate(saved.members_)]
    trained = run_jobs(jobs, _n_threads(saved.members_))
    ensemble = copy(saved)
    ensemble.members_ = [each.model for each in trained]
    if saved.classes is not None:
        ensemble.classes_ = trained[0].model.classes  # the hold-out may bring one more
    return Refitted(ensemble, list(dict.fromkeys(w for each in trained for w in each.warnings)))


def _calibrate(fitted: Predictor, model: TableModel, problem: Problem, given: str | None) -> None:
    """By cross-validating `model`. `given` is the run's --threshold."""
    task, rule = problem.task, decisions.read_threshold(given, problem)
    if rule is None and not task.has_intervals:
        return

    jobs = [
        partial(fit_on, clone(model), problem, problem.train.take(rows))
        for rows, _ in problem.folds
    ]
    try:
        by_fold = run_jobs(jobs, _n_threads([model]))
    except Diverged:
        raise NoCandidateFitted(
            "The candidate diverged on a fold, so nothing was saved. Try another --rank."
        ) from None

    def predict_fold(fold: int, X: pd.DataFrame) -> np.ndarray:
        return task.outputs(by_fold[fold], X)

    scored = [rows for _, rows in problem.folds]
    outputs = [predict_fold(fold, problem.train.X.iloc[rows]) for fold, rows in enumerate(scored)]
    held_out = decisions.HeldOut.of(problem.train, np.concatenate(scored), np.concatenate(outputs))
    decisions.calibrate(fitted, held_out, problem, rule, predict_fold)


def _n_threads(models: list[TableModel]) -> int:
    return cpu_count() if all(resolve(model, {}).runs_on_threads() for model in models) else 1

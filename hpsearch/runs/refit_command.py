"""The `refit` command: training a finished run's model again, from what its folder holds."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from hpsearch.errors import Diverged, InputError, NoCandidateFitted
from hpsearch.features import ColumnPlan
from hpsearch.models import Predictor, TableModel, load_model
from hpsearch.process import one_blas_thread
from hpsearch.runs import decisions
from hpsearch.runs.data.problem import Problem, restore
from hpsearch.runs.data.roles import Roles, named_dataset
from hpsearch.runs.data.splits import make_folds
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.schemas import CandidateRecord, RunRecord, RunSummary
from hpsearch.runs.jobs import run_jobs
from hpsearch.runs.main_model import student_of, train_again
from hpsearch.runs.model import build_model, candidate_model
from hpsearch.runs.refitting import MAX_SEEDS, Refitter
from hpsearch.runs.request.settings import Settings, table_settings, validated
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
    """Train one of a run's models again, or the candidate of a rank.

    `tables` has the run's "data" and "test", if they have moved or were DataFrames.
    """
    folder = RunFolder.finished(run)
    record, summary, name = folder.read_record(), folder.read_summary(), folder.model_name(which)
    if name == "ensemble" and rank is not None:
        raise InputError("--rank chooses one candidate, and --model all of the ensemble. Give one.")
    source = summary.model.source if summary.model and name == "model" and rank is None else name
    rank = summary.best_rank if rank is None else rank
    candidate = _candidate(folder.read_details().candidates, rank)
    settings = _settings(folder, record, summary, tables)
    problem = stored_problem(folder, settings)
    rows = problem.train.followed_by(problem.test) if all_rows else problem.train
    with one_blas_thread():  # as in the search, for the same model
        if source in ("student", "ensemble"):
            ensemble, student = load_model(folder / files.ENSEMBLE), None
            if summary.model and source == "student":
                student = summary.model.student_seconds, summary.seed
            if student and not all_rows:
                return Refitted(student_of(ensemble, problem, *student), [])
            found = train_again(ensemble, problem, rows, student)
            return _or_refuse(found, "A member of the ensemble")
        template = build_model(settings, problem.task, problem.encoder, record.fixed_params)
        model = candidate_model(template, candidate.params)
        scores = [score for score in candidate.fold_scores if not np.isnan(score)]
        found = Refitter(problem, rows).checked(model, scores)
        refitted = _or_refuse(found, f"The candidate of rank {rank}")
        saved = load_model(folder / files.BEST_ESTIMATOR) if rank == summary.best_rank else None
        if not (
            saved and (saved.error_profile or saved.calibrations or saved.threshold is not None)
        ):
            _calibrate(refitted.model, model, problem, summary.threshold_rule)
            saved = refitted.model
        decisions.carry_over(saved, refitted.model, problem, rows)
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


def _or_refuse(found: tuple[Predictor, list[str]] | None, subject: str) -> Refitted:
    if found is None:
        raise NoCandidateFitted(
            f"{subject} collapsed or diverged from each of {MAX_SEEDS} seeds, so nothing was "
            "saved. Choose another candidate with --rank."
        )
    return Refitted(*found)


def _calibrate(fitted: Predictor, model: TableModel, problem: Problem, given: str | None) -> None:
    """By cross-validating `model`. `given` is the run's --threshold."""
    task, rule = problem.task, decisions.read_threshold(given, problem)
    if rule is None and not task.has_intervals:
        return

    jobs = [
        partial(Refitter(problem, problem.train.take(rows)).fit, model) for rows, _ in problem.folds
    ]
    try:
        by_fold = run_jobs(jobs, [model])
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

"""`refit`: any candidate of a finished run, trained again and ready to be saved."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.runs.data.problem import Problem, prepare
from hpsearch.runs.data.roles import named_dataset
from hpsearch.runs.data.targets import Labelled
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.model import build_pipeline, candidate_model
from hpsearch.runs.refitting import Refit, refit
from hpsearch.runs.request.settings import Settings
from hpsearch.runs.scoring import make_scorer


def refit_candidate(run: Path, rank: int, all_rows: bool, data: str | None = None) -> Refit:
    """`rank` counts the rows of cv_results.csv from 1. `data` is the run's table, if it moved."""
    folder = RunFolder.finished(run)
    record = folder.read_json(files.RUN)
    candidate = _candidate(folder.read_json(files.DETAILS)["candidates"], rank)
    settings = Settings(**record["settings"] | ({"data": data} if data else {}))
    if not (named_dataset(settings.data) or Path(settings.data).exists()):
        raise InputError(f"The run's table is not at {settings.data}. Give its place with --data.")
    problem = prepare(settings)
    if problem.digest != record["identity"]["data"]:
        raise InputError(
            f"{settings.data} has changed since the run. Give the original with --data, or "
            "search again on the new rows."
        )
    pipeline = build_pipeline(settings, record["fixed_params"], problem.encoder)
    model = candidate_model(pipeline, candidate["params"])
    rows = _all_rows(problem) if all_rows else problem.train
    scores = [score for score in candidate["fold_scores"] if score is not None]
    return refit(model, problem, rows, make_scorer(settings.scoring, problem), scores)


def _candidate(candidates: list[dict[str, Any]], rank: int) -> dict[str, Any]:
    if not 1 <= rank <= len(candidates):
        raise InputError(f"--rank is {rank}, and the run has ranks 1 to {len(candidates)}.")
    candidate = candidates[rank - 1]
    if candidate["status"] == "failed" or all(s is None for s in candidate["fold_scores"]):
        raise InputError(
            f"The candidate of rank {rank} has no score, as {files.CV_RESULTS} shows. "
            "Choose another."
        )
    return candidate


def _all_rows(problem: Problem) -> Labelled:
    train, test = problem.train, problem.test
    units = None
    if train.units is not None:
        own_units = train.units.max() + 1 + np.arange(len(test))  # for a test file, which has none
        units = np.append(train.units, own_units if test.units is None else test.units)
    return Labelled(
        pd.concat([train.X, test.X], join="inner", ignore_index=True),
        np.concatenate([train.y, test.y]),
        np.concatenate([train.weights, test.weights]),
        units,
    )

"""The content of run.json: what tells a run from another, and what repeats it."""

from dataclasses import asdict
from pathlib import Path

from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.roles import named_dataset
from hpsearch.runs.folder.schemas import RunRecord
from hpsearch.runs.request.request import Request
from hpsearch.runs.request.settings import NOT_IDENTITY
from hpsearch.search import fingerprint
from hpsearch.tables import FRAME_NAME

# The identity holds the rows and columns that these settings select, and not the settings. So a
# moved file, or another spelling of a name, is still the same run.
_SELECTING = {"data", "test", "target", "drop", "keep", "categorical", "text", "group", "weight"}
_FILES = ("data", "test", "model")


def describe_run(request: Request, problem: Problem) -> RunRecord:
    settings, roles = request.settings, problem.roles
    unlisted = NOT_IDENTITY | _SELECTING | {"positive", "split_duplicates", "repeats"}
    identity = settings.model_dump(exclude=unlisted, exclude_defaults=True) | {
        "data": problem.digest,
        "target": roles.targets,
        "features": problem.columns.used,
        "group": roles.group,
        "order_by": roles.order,
        "weight": roles.weight,
        "scoring": problem.task.metric.scoring,
        "model": settings.model and _builder_digest(settings.model),
        "space": asdict(request.space),
    }
    if problem.task.metric.is_about_positive_class:
        identity["positive_class"] = problem.task.positive_class
    if problem.is_large:
        identity["cv"] = 1
    if problem.n_repeats > 1:
        identity["repeats"] = problem.n_repeats
    if problem.train.copies is not None:
        identity["split_duplicates"] = False
    repeatable = settings.model_dump(exclude=NOT_IDENTITY, exclude_defaults=True)
    for key in repeatable.keys() & _FILES:
        if repeatable[key] != FRAME_NAME and not (key == "data" and named_dataset(settings.data)):
            repeatable[key] = str(Path(repeatable[key]).expanduser().absolute())
    return RunRecord(
        identity=identity,
        settings=repeatable,
        fixed_params=request.space.fixed,
        formats=dict(problem.formats),
    )


def _builder_digest(model: str) -> str:
    file, _, function = model.rpartition(":")
    return fingerprint(Path(file).read_bytes(), function)

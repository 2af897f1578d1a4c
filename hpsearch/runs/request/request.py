"""Flags and a search file become one request, checked before any data is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError, TooLarge, did_you_mean
from hpsearch.estimators import candidate_problem, check_candidate, unusable_params
from hpsearch.features import TableEncoder
from hpsearch.runs.model import ENCODER_PARAMS, build_pipeline, plain_name, routed
from hpsearch.runs.request.param_flags import parse_params
from hpsearch.runs.request.search_file import SearchFile, Table, read_search
from hpsearch.runs.request.settings import Settings, Task, merge_settings
from hpsearch.runs.request.space import Space, extremes

CANDIDATES_PROBED = 40
MANY_COLUMNS = 20  # among fewer, screening gains an ensemble too little for its time


@dataclass(frozen=True)
class Request:
    settings: Settings
    space: Space
    may_screen: bool = False  # the default space is sampled, and the user left `screen` open

    def suited_to(self, n_columns: int) -> "Request":
        if self.may_screen and n_columns >= MANY_COLUMNS:
            return replace(self, space=self.space.searching({"screen": [True, False]}))
        return self


def read_request(
    task: Task, flags: dict[str, Any], search: str | None = None, param_flags: Sequence[str] = ()
) -> Request:
    file = read_search(search, task) if search else SearchFile(task=task, data="")
    settings = merge_settings(task, file.stated_settings(), flags)
    if settings.class_weight and not settings.classifies:
        raise InputError("--class-weight needs classes. For regress, use --weight COL.")
    params = parse_params(param_flags)
    may_screen = False
    if file.space or settings.model or (params and settings.strategy == "grid"):
        stated = Space.of(file)
        space = stated.searching(params)
        if params:  # a flag also wins over what it leaves without effect
            overruled = _unusable(settings, space) - _unusable(settings, stated) - params.keys()
            space = space.without(overruled)
    else:
        space = _default_space(settings, file, params)
        may_screen = settings.strategy != "grid" and "screen" not in {*file.fixed, *params}
    _check_values(settings, space)
    if unusable := _unusable(settings, space):
        raise InputError(
            f"No candidate can use {', '.join(sorted(unusable))}: beside the other settings it "
            "has no effect. Remove it, or search a setting that it applies to."
        )
    return Request(settings, space, may_screen)


def _default_space(settings: Settings, file: SearchFile, params: Table) -> Space:
    """The default search, less what the user's own settings leave without effect."""
    name = "default-grid" if settings.strategy == "grid" else f"default-{settings.task}"
    default = read_search(name, settings.task)
    default = default.model_copy(update={"start": file.start or default.start})
    space = Space.of(default).fixing(file.fixed).searching(params)
    return space.without(_unusable(settings, space) - {*file.fixed, *params})


def _unusable(settings: Settings, space: Space) -> set[str]:
    candidates = [routed(space.fixed | each) for each in [*_sample(space), *space.starts]]
    names = unusable_params(build_pipeline(settings, {}, TableEncoder()), candidates)
    return {plain_name(name) for name in names}


def _sample(space: Space) -> Iterator[Table]:
    for grid in space.distributions():
        for seed in range(CANDIDATES_PROBED // len(space.grids) + 1):
            yield from ParameterSampler(grid, 1, random_state=seed)


def _check_values(settings: Settings, space: Space) -> None:
    """A value is wrong if it fails by itself, and also beside others that it may depend on."""
    pipeline = build_pipeline(settings, {}, TableEncoder())
    for start in space.starts:
        if problem := _problem(pipeline, space.fixed | start):
            raise InputError(problem)
    for grid in space.grids:
        alone = [{name: value} for name in grid for value in extremes(grid[name])] or [{}]
        for params in alone:
            problem = _problem(pipeline, space.fixed | params)
            others = _sample(Space({}, [grid], []))
            if problem and all(_problem(pipeline, space.fixed | each | params) for each in others):
                raise InputError(problem)
    failures = (candidate_problem(pipeline, routed(space.fixed | each)) for each in _sample(space))
    if (first := next(failures)) and all(failures):
        raise InputError(first)


def _problem(pipeline: Pipeline, params: Table) -> str | None:
    if params.get("random_state", 0) is None:
        return "random_state is none, so the run could not be repeated or resumed. Use --seed."
    try:
        of_encoder = {name: params[name] for name in ENCODER_PARAMS if name in params}
        TableEncoder({"column_1": "number"}, **of_encoder).fit(np.zeros((1, 1)), [0])
        check_candidate(pipeline, routed(params))
    except TooLarge:
        return None  # one row of the results will say so
    except InputError as error:
        misspelt = (name for name in params if name not in ENCODER_PARAMS and name in str(error))
        return str(error) + "".join(did_you_mean(name, ENCODER_PARAMS) for name in misspelt)
    return None

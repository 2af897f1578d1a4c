"""Flags and a search file become one request, checked before any data is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hpsearch.runs.model import blank_model, plain_name, routed
from hpsearch.runs.request.param_flags import parse_params
from hpsearch.runs.request.search_file import Params, SearchFile, read_search
from hpsearch.runs.request.settings import Settings, TaskName, merge_settings
from hpsearch.runs.request.space import SpaceSpec
from hpsearch.search import check_space, params_without_effect

MANY_COLUMNS = 20  # among fewer, screening gains an ensemble too little for its time
# Whoever gives one of these decides the length of training, which snapshots would overrule.
LENGTH_PARAMS = {"epochs", "stop_at", "patience", "validation_split", "callbacks"}


@dataclass(frozen=True)
class Request:
    """All that a run is asked to do."""

    settings: Settings
    space: SpaceSpec
    may_screen: bool = False  # the default space is sampled, and the user left `screen` open

    def suited_to(self, n_columns: int) -> "Request":
        if self.may_screen and n_columns >= MANY_COLUMNS:
            return replace(self, space=self.space.searching({"screen": [True, False]}))
        return self


def read_request(
    task: TaskName,
    flags: dict[str, Any],
    search: str | None = None,
    param_flags: Sequence[str] = (),
) -> Request:
    file = read_search(search, task) if search else SearchFile(task=task, data="")
    settings = merge_settings(task, file.given_settings(), flags)
    params = parse_params(param_flags)
    may_screen = False
    if file.space or settings.model or (params and settings.strategy == "grid"):
        given = SpaceSpec.of(file)
        space = given.searching(params)
        if params:  # a flag also wins over what it leaves without effect
            overruled = (
                _without_effect(settings, space) - _without_effect(settings, given) - params.keys()
            )
            space = space.without(overruled)
    else:
        default = _default_search(settings)
        space = _default_space(settings, default, file, params)
        if "snapshots" not in file.model_fields_set and not LENGTH_PARAMS & {*file.fixed, *params}:
            settings = settings.model_copy(update={"snapshots": default.snapshots})
        may_screen = settings.strategy != "grid" and "screen" not in {*file.fixed, *params}
    check_space(*_as_a_search_takes_it(settings, space), strict=True)
    return Request(settings, space, may_screen)


def _default_search(settings: Settings) -> SearchFile:
    name = "default-grid" if settings.strategy == "grid" else f"default-{settings.task}"
    return read_search(name, settings.task)


def _default_space(
    settings: Settings, default: SearchFile, file: SearchFile, params: Params
) -> SpaceSpec:
    """The default search, less what the user's own settings leave without effect."""
    default = default.model_copy(update={"start": file.start or default.start})
    space = SpaceSpec.of(default).fixing(file.fixed).searching(params)
    return space.without(_without_effect(settings, space) - {*file.fixed, *params})


def _without_effect(settings: Settings, space: SpaceSpec) -> set[str]:
    return set(map(plain_name, params_without_effect(*_as_a_search_takes_it(settings, space))))


def _as_a_search_takes_it(
    settings: Settings, space: SpaceSpec
) -> tuple[Any, list[Params], list[Params]]:
    """The estimator, the grids and the first candidates, each with the fixed parameters."""
    fixed = {name: [value] for name, value in space.fixed.items()}
    grids = [routed(fixed | grid) for grid in space.distributions()]
    return blank_model(settings), grids, [routed(space.fixed | start) for start in space.starts]

"""Flags and a search file become one request, checked before any data is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from scipy.stats import skew

from hpsearch.metrics import RMSE, Metric
from hpsearch.runs.model import blank_model, plain_name, routed
from hpsearch.runs.request.search_file import Params, SearchFile, read_search
from hpsearch.runs.request.settings import Settings, TaskName, merge_settings
from hpsearch.runs.request.space import SpaceSpec, parse_params
from hpsearch.search import check_space, params_without_effect

MANY_COLUMNS = 20  # among fewer, screening gains an ensemble too little for its time
# Whoever gives one of these decides the length of training, which snapshots would overrule.
LENGTH_PARAMS = {"epochs", "stop_at", "patience", "validation_split", "callbacks"}
# Whoever gives one of these decides how the target is learnt.
TARGET_PARAMS = {"log_target", "loss", "scale_target", "activation_out"}
MIN_SKEW = 1.0

PLAIN: Params = {"log_target": False}
LOG: Params = {"log_target": True}
POISSON: Params = {"log_target": False, "loss": "poisson"}

_RELATIVE_METRICS = ("rmsle", "mean_squared_log_error", "mape", "mean_gamma_deviance")
_MEDIAN_METRICS = ("mae", "median_absolute_error", "d2_absolute_error_score")


@dataclass(frozen=True)
class Request:
    """All that a run is asked to do."""

    settings: Settings
    space: SpaceSpec
    may_screen: bool = False  # the default space is sampled, and the user left `screen` open
    may_transform: bool = False  # the same for a regression's TARGET_PARAMS

    def suited_to(self, n_columns: int, y: np.ndarray | None = None) -> "Request":
        """With what a table of so many columns, and with these training targets, calls for."""
        space = self.space
        if self.may_screen and n_columns >= MANY_COLUMNS:
            space = space.searching({"screen": [False, True]})
            # Screening a fold takes as long as a fit or two, so the first starts do without.
            # A regression screens more often: its many bins would fit a useless column's noise.
            screens = cycle([False, False, True, self.settings.task == "regress"])
            starts = [start | {"screen": next(screens)} for start in space.starts]
            space = replace(space, starts=starts)
        if self.may_transform and y is not None:
            scoring = self.settings.scoring
            if variants := target_variants(y, Metric.named(scoring) if scoring else RMSE):
                space = space.varying(variants)
        return replace(self, space=space)


def read_request(
    task: TaskName,
    flags: dict[str, Any],
    search: str | None = None,
    param_flags: Sequence[str] | Params = (),
) -> Request:
    file = read_search(search, task) if search else SearchFile(task=task, data="")
    settings = merge_settings(task, file.given_settings(), flags)
    params = parse_params(param_flags)
    may_screen = may_transform = False
    if file.space or settings.model or (params and settings.strategy == "grid"):
        given = SpaceSpec.of(file.model_copy(update={"order_by": settings.order_by}))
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
        may_transform = (
            task == "regress"
            and settings.strategy != "grid"
            and not file.start
            and not TARGET_PARAMS
            & {name.removeprefix("model__") for name in (*file.fixed, *params)}
        )
    check_space(*_as_a_search_takes_it(settings, space), strict=True)
    return Request(settings, space, may_screen, may_transform)


def target_variants(y: np.ndarray, metric: Metric) -> list[Params]:
    """Which of a log target and a Poisson loss a default search tries.

    The likeliest to win comes first, and one that is listed twice is tried twice as often.
    """
    if y.min() < 0:
        return []
    if metric.name in _RELATIVE_METRICS:
        return [LOG, LOG, PLAIN]
    if metric.name == "poisson":
        return [POISSON, POISSON, PLAIN]
    if np.min(skew(y / y.max())) < MIN_SKEW:
        return []
    # A log target leads towards the median, and a Poisson loss towards the mean.
    return [LOG, PLAIN, POISSON] if metric.name in _MEDIAN_METRICS else [PLAIN, POISSON, PLAIN, LOG]


def _default_search(settings: Settings) -> SearchFile:
    name = "default-grid" if settings.strategy == "grid" else f"default-{settings.task}"
    return read_search(name, settings.task)


def _default_space(
    settings: Settings, default: SearchFile, file: SearchFile, params: Params
) -> SpaceSpec:
    """The default search, less what the user's own settings leave without effect."""
    own_starts = file.model_dump(include={"start", "start_in_order", "start_base"})
    update = {"order_by": settings.order_by, **(own_starts if file.start else {})}
    space = SpaceSpec.of(default.model_copy(update=update))
    if LENGTH_PARAMS & {*file.fixed, *params} == {"validation_split"}:
        space = space.without({"patience", "weight_averaging"})  # those rows are for stopping early
    space = space.fixing(file.fixed).searching(params)
    return space.without(_without_effect(settings, space) - {*file.fixed, *params})


def _without_effect(settings: Settings, space: SpaceSpec) -> set[str]:
    return set(map(plain_name, params_without_effect(*_as_a_search_takes_it(settings, space))))


def _as_a_search_takes_it(
    settings: Settings, space: SpaceSpec
) -> tuple[Any, list[Params], list[Params]]:
    """The estimator, the grids and the first candidates, each with the fixed parameters."""
    whole = space.with_fixed_in_grids()
    grids = [routed(grid) for grid in whole.distributions()]
    return blank_model(settings), grids, [routed(start) for start in whole.starts]

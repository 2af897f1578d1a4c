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
TRIAL_COLUMNS = 25  # a wider table's trials are shorter in proportion

PLAIN: Params = {"log_target": False}
LOG: Params = {"log_target": True}
POISSON: Params = {"log_target": False, "loss": "poisson"}

_MEDIAN_METRICS = ("mae", "median_absolute_error", "d2_absolute_error_score")


@dataclass(frozen=True)
class Request:
    """All that a run is asked to do."""

    settings: Settings
    space: SpaceSpec
    is_default: bool = False  # the user left the networks and their training to us
    may_screen: bool = False  # the default space is sampled, and the user left `screen` open
    may_transform: bool = False  # the same for a regression's TARGET_PARAMS
    grows: bool = False  # it begins with short trials, and trains their best for longer

    def suited_to(self, n_columns: int, y: np.ndarray | None = None) -> "Request":
        """With what a table of so many columns, and with these training targets, calls for."""
        space = self.space
        if self.may_screen and n_columns >= MANY_COLUMNS:
            space = space.searching({"screen": [False, True]})
            # Screening a fold takes as long as a fit or two, so the first two starts skip it.
            # A regression screens more often: its many bins would fit a useless column's noise.
            screens = cycle([False, False, True, self.settings.task == "regress"])
            starts = [start | {"screen": next(screens)} for start in space.starts]
            space = replace(space, starts=starts)
        if self.may_transform and y is not None:
            scoring = self.settings.scoring
            if variants := target_variants(y, Metric.named(scoring) if scoring else RMSE):
                space = space.varying(variants)
        return replace(self, space=space)

    def for_large_table(self, n_columns: int) -> "Request":
        """Unless the user chose what to search or how many, the default search grows."""
        settings = self.settings
        if not self.is_default or settings.n_iter or settings.order_by:
            return self
        large = SpaceSpec.of(read_search("default-large", settings.task))
        first = self.space.starts[0]  # which has the likeliest of the target's variants
        of_target = next((each for each in (LOG, POISSON) if each.items() <= first.items()), {})
        share = min(1.0, TRIAL_COLUMNS / n_columns)
        trials = [
            trial | of_target | {"row_visits": round(share * trial["row_visits"])}
            for trial in large.starts
        ]
        space = replace(self.space.fixing(large.fixed), starts=[*trials, *self.space.starts])
        settings = settings.model_copy(update={"strategy": "adaptive"})
        return replace(self, settings=settings, space=space, grows=True)


def read_request(
    task: TaskName,
    flags: dict[str, Any],
    search: str | None = None,
    param_flags: Sequence[str] | Params = (),
) -> Request:
    file = read_search(search, task) if search else SearchFile(task=task, data="")
    settings = merge_settings(task, file.given_settings(), flags)
    params = parse_params(param_flags)
    if not (file.space or settings.model or (params and settings.strategy == "grid")):
        return _default_request(settings, file, params)
    given = SpaceSpec.of(file.model_copy(update={"order_by": settings.order_by}))
    space = given.searching(params)
    if params:  # drop those of the file's parameters that --param makes inactive
        overruled = _without_effect(settings, space) - _without_effect(settings, given)
        space = space.without(overruled - params.keys())
    check_space(*_as_a_search_takes_it(settings, space), strict=True)
    return Request(settings, space)


def _default_request(settings: Settings, file: SearchFile, params: Params) -> Request:
    """The default search, less what the user's own parameters leave without effect."""
    is_sampled, given = settings.strategy != "grid", {*file.fixed, *params}
    default = read_search(f"default-{settings.task if is_sampled else 'grid'}", settings.task)
    own_starts = file.model_dump(include={"start", "start_in_order", "start_base"})
    update = {"order_by": settings.order_by, **(own_starts if file.start else {})}
    space = SpaceSpec.of(default.model_copy(update=update))
    if "snapshots" not in file.model_fields_set and not LENGTH_PARAMS & given:
        settings = settings.model_copy(update={"snapshots": default.snapshots})
    if LENGTH_PARAMS & given == {"validation_split"}:
        space = space.without({"patience", "weight_averaging"})  # those rows are for stopping early
    if given or file.start:  # unchanged, it is known to be valid, and the checks take time
        space = space.fixing(file.fixed).searching(params)
        space = space.without(_without_effect(settings, space) - given)
        check_space(*_as_a_search_takes_it(settings, space), strict=True)
    sets_target = file.start or TARGET_PARAMS & {name.removeprefix("model__") for name in given}
    may_transform = is_sampled and settings.task == "regress" and not sets_target
    is_default = is_sampled and not (given or file.start) and settings.engine != "keras"
    return Request(settings, space, is_default, is_sampled and "screen" not in given, may_transform)


def target_variants(y: np.ndarray, metric: Metric) -> list[Params]:
    """Which of a log target and a Poisson loss a default search tries.

    The likeliest to win comes first, and one that is listed twice is tried twice as often.
    """
    if y.min() < 0:
        return []
    if metric.is_relative:
        return [LOG, LOG, PLAIN]
    if metric.name == "poisson":
        return [POISSON, POISSON, PLAIN]
    if np.min(skew(y / y.max())) < MIN_SKEW:
        return []
    # A log target leads towards the median, and a Poisson loss towards the mean.
    return [LOG, PLAIN, POISSON] if metric.name in _MEDIAN_METRICS else [PLAIN, POISSON, PLAIN, LOG]


def _without_effect(settings: Settings, space: SpaceSpec) -> set[str]:
    """A few draws will do, since no default parameter depends on a rare combination."""
    names = params_without_effect(*_as_a_search_takes_it(settings, space), n_draws=20)
    return set(map(plain_name, names))


def _as_a_search_takes_it(
    settings: Settings, space: SpaceSpec
) -> tuple[Any, list[Params], list[Params]]:
    """The estimator, the grids and the first candidates, each with the fixed parameters."""
    whole = space.with_fixed_in_grids()
    grids = [routed(grid) for grid in whole.distributions()]
    return blank_model(settings), grids, [routed(start) for start in whole.starts]

"""Optuna's TPE, and a search space as it sees it: as indices into lists, and as quantiles."""

from collections.abc import Iterator
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from hpsearch.search.candidates import Params
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.space import Space, is_distribution

Point = dict[str, Any]

GRID = "grid"  # the axis that picks one of the space's grids
QUANTILES = (1e-6, 1 - 1e-6)  # the quantiles 0 and 1 may be infinite
# A proposal's cost grows with the history, so a long one is cut to its best and latest results.
MAX_HISTORY = 250
BEST_KEPT = 25
LATEST_KEPT = 125


class ListAxis:
    """An axis of listed values. Numbers are sorted, so that neighbouring indices are alike."""

    def __init__(self, values: Any, may_order: bool = True) -> None:
        numeric = all(isinstance(each, Real) and not isinstance(each, bool) for each in values)
        self.ordered = may_order and numeric and len(values) > 2
        self.values = sorted(values) if self.ordered else values

    def draw(self, rng: np.random.Generator) -> int:
        return int(rng.integers(len(self.values)))

    def value_at(self, index: int) -> Any:
        return self.values[index]

    def locate(self, value: Any) -> int | None:
        wanted = fingerprint(value)
        for index, each in enumerate(self.values):
            numbers = isinstance(each, Real) and isinstance(value, Real)
            if fingerprint(each) == wanted or (numbers and _same_number(each, value)):
                return index
        return None


def _same_number(one: Any, other: Any) -> bool:
    """1 is 1.0, but not True, which as a penalty's strength stands for 0.01."""
    return one == other and (one == 0 or isinstance(one, bool) == isinstance(other, bool))


class QuantileAxis:
    """An axis along a distribution."""

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self._inverse = getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None)
        self._mass = getattr(distribution, "pmf", None)
        self._discrete = bool(self._inverse and self._mass and self._mass(self._inverse(0.5)) > 0)

    def draw(self, rng: np.random.Generator) -> float:
        return rng.uniform(*QUANTILES)

    def value_at(self, quantile: float) -> Any:
        if self._inverse is None:  # It can only be sampled, so there is no order to learn.
            return self._distribution.rvs(random_state=np.random.RandomState(int(quantile * 2**32)))
        if isinstance(value := self._inverse(quantile), int):
            return value
        value = float(value)
        return int(value) if self._discrete and value.is_integer() else value

    def locate(self, value: Any) -> float | None:
        if not isinstance(value, Real) or not hasattr(self._distribution, "support"):
            return None
        low, high = self._distribution.support()
        if not low <= value <= high:
            return None
        half_step = self._distribution.pmf(value) / 2 if self._discrete else 0
        return float(np.clip(self._distribution.cdf(value) - half_step, *QUANTILES))


class Coordinates:
    """The axes of a space. Grids that offer a parameter the same values share its axis."""

    def __init__(self, space: Space) -> None:
        grids = ListAxis(range(len(space.grids)), may_order=False)
        self.axes: dict[str, ListAxis | QuantileAxis] = {GRID: grids}
        self._grids: list[dict[str, str]] = []  # the axis of each parameter
        labels: dict[str, str] = {}
        for grid in space.grids:
            self._grids.append({})
            for name, values in sorted(grid.items()):
                label = labels.setdefault(fingerprint(name, values), f"{name} {len(labels)}")
                self.axes[label] = (
                    QuantileAxis(values) if is_distribution(values) else ListAxis(values)
                )
                self._grids[-1][name] = label

    def draw(self, rng: np.random.Generator) -> Point:
        return {label: axis.draw(rng) for label, axis in self.axes.items()}

    def nudge(self, point: Point, rng: np.random.Generator) -> Point:
        """`point`, drawn again along one axis."""
        labels = [GRID, *self._grids[point[GRID]].values()]
        label = labels[rng.integers(len(labels))]
        return point | {label: self.axes[label].draw(rng)}

    def params_at(self, point: Point) -> Params:
        grid = self._grids[point[GRID]]
        return {name: self.axes[label].value_at(point[label]) for name, label in grid.items()}

    def locate(self, params: Params) -> Point:
        """The coordinates that `params` has, in the grid that it matches best. Possibly none."""
        matches = [self._locate_in(grid, params) for grid in self._grids]
        best = max(matches, key=len)
        return best | {GRID: matches.index(best)} if best else {}

    def _locate_in(self, grid: dict[str, str], params: Params) -> Point:
        shared = {label: params[name] for name, label in grid.items() if name in params}
        found = {label: self.axes[label].locate(value) for label, value in shared.items()}
        return {label: place for label, place in found.items() if place is not None}

    def listed_points(self) -> Iterator[Point]:
        """The points of those grids that hold only lists, without the axes of other grids."""
        for number, grid in enumerate(self._grids):
            axes = [self.axes[label] for label in grid.values()]
            ranges = [range(len(axis.values)) for axis in axes if isinstance(axis, ListAxis)]
            if len(ranges) == len(axes):
                for indices in product(*ranges):
                    yield dict(zip(grid.values(), indices, strict=True)) | {GRID: number}


class Tpe:
    """Optuna is imported at the first `ask`, which a short search never reaches."""

    def __init__(self, coordinates: Coordinates, seed: int) -> None:
        self._axes = coordinates.axes
        self._seed = seed
        self._history: list[tuple[Point, float]] = []
        self._sampler: Any = None
        self._study: Any = None
        self._n_in_study = 0

    @property
    def n_results(self) -> int:
        return len(self._history)

    def tell(self, point: Point, score: float) -> None:
        self._history.append((point, score))
        if len(self._history) > MAX_HISTORY:
            best = sorted(self._history[:-LATEST_KEPT], key=lambda result: result[1])[-BEST_KEPT:]
            self._history = [*best, *self._history[-LATEST_KEPT:]]
            self._study, self._n_in_study = None, 0

    def ask(self) -> Point:
        from optuna.trial import TrialState, create_trial

        self._study = self._study or self._new_study()
        ranges = {label: _range_of(axis) for label, axis in self._axes.items()}
        for point, score in self._history[self._n_in_study :]:
            self._study.add_trial(create_trial(params=point, distributions=ranges, value=score))
        self._n_in_study = len(self._history)
        trial = self._study.ask(ranges)
        # The search may try another point instead, so results come as trials of their own.
        self._study.tell(trial, state=TrialState.FAIL)
        return trial.params

    def _new_study(self) -> Any:
        import optuna

        self._sampler = self._sampler or optuna.samplers.TPESampler(
            seed=self._seed, n_startup_trials=0, multivariate=True, constant_liar=False
        )
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            return optuna.create_study(direction="maximize", sampler=self._sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)


def _range_of(axis: ListAxis | QuantileAxis) -> Any:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(axis, QuantileAxis):
        return FloatDistribution(*QUANTILES)
    if axis.ordered:
        return IntDistribution(0, len(axis.values) - 1)
    return CategoricalDistribution(range(len(axis.values)))

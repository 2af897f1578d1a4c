"""A search space, and its check before anything is trained."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators import Blueprint, ProblemKind, never_active
from hpsearch.features import TableEncoder
from hpsearch.search.candidates import Params, Template
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.snapshots import Shares, last_step, prefix_of

MAX_VALUES_PROBED = 30
DRAWS_BEFORE_REFUSAL = 300
DRAWS_PER_VALUE = 40  # of the other parameters, with which a value must fail to count as wrong


def is_distribution(values: Any) -> bool:
    return hasattr(values, "rvs") or hasattr(values, "icdf")  # SciPy's older and newer kinds


def _draw(values: Any, rng: np.random.RandomState) -> Any:
    if hasattr(values, "rvs"):
        return values.rvs(random_state=rng)
    if hasattr(values, "icdf"):
        return values.icdf(rng.uniform()).item()
    return values[rng.randint(len(values))]


class RunDefaults(list[float]):
    """The values of `stop_at` in `default_space`, with a run's first candidates attached.

    Our searches take the values as `snapshots`, and try those candidates first. The candidates
    are attached to a value, and not to the space's dict, so that they survive a copy or an edit.
    """

    def __init__(self, shares: Sequence[float], grid: Params, starts: list[Params]) -> None:
        super().__init__(shares)
        self._digests = {name: fingerprint(values) for name, values in grid.items()}
        self._starts = starts

    def starts_in(self, grid: Params) -> list[Params]:
        """The first candidates, with the grid's own values for what was edited in it."""
        removed, rng = self._digests.keys() - grid.keys(), np.random.RandomState(0)
        edited = [name for name in grid if fingerprint(grid[name]) != self._digests.get(name)]
        return [
            {name: value for name, value in start.items() if name not in removed}
            | {name: _nth(grid[name], index, rng) for name in edited}
            for index, start in enumerate(self._starts)
        ]


class Space:
    """One or more grids, each of which maps names to lists of values or to distributions."""

    def __init__(self, grids: Any) -> None:
        self.starts: list[Params] = []  # those of `RunDefaults`
        self.grids: list[Any] = [grids] if isinstance(grids, Mapping) else grids
        is_list = isinstance(self.grids, Sequence) and len(self.grids) > 0
        if not is_list or not all(isinstance(grid, Mapping) for grid in self.grids):
            raise InputError(f"The search space must be a dict or a list of dicts, not {grids!r}.")
        for name, values in self._entries():
            listed = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
            if not is_distribution(values) and not (listed and len(values)):
                raise InputError(
                    f"{name!r} needs a list of at least one value, or a distribution, "
                    f"not {values!r}."
                )

    def take_run_defaults(self, estimator: Any) -> Shares:
        """Take any `RunDefaults` out of the grids, and give the snapshots that they ask for."""
        prefix, shares = prefix_of(estimator), list[float]()
        self.grids = [dict(grid) for grid in self.grids]
        for grid in self.grids:
            if isinstance(grid.get(f"{prefix}stop_at"), RunDefaults):
                shares = defaults = grid.pop(f"{prefix}stop_at")
                self.starts = self.starts or defaults.starts_in(grid)
        # Where the user's own patience or callbacks may stop a fit, those choose its length.
        trains_to_the_end = (
            f"{prefix}callbacks" not in grid and repr(grid.get(f"{prefix}patience")) == "[None]"
            for grid in self.grids
        )
        if not shares or not all(trains_to_the_end) or last_step(estimator).callbacks:
            return ()
        return tuple(shares)

    def _entries(self) -> Iterator[tuple[str, Any]]:
        return chain.from_iterable(grid.items() for grid in self.grids)

    def choices(self) -> set[tuple[str, str]]:
        """Every listed value, as its parameter's name and its `repr`."""
        listed = ((name, values) for name, values in self._entries() if not is_distribution(values))
        return {(name, repr(value)) for name, values in listed for value in values}

    def probes(self) -> list[Params]:
        """A few candidates that, between them, hold every value of the shorter lists."""
        rng, probes = np.random.RandomState(0), []
        for grid in self.grids:
            lengths = [len(values) for values in grid.values() if not is_distribution(values)]
            for index in range(min(max(lengths, default=1), MAX_VALUES_PROBED)):
                probes.append({name: _nth(values, index, rng) for name, values in grid.items()})
        return probes

    def sample(self) -> Iterator[Params]:
        """Random candidates, each once."""
        rng, seen = np.random.RandomState(0), set()
        for index in range(DRAWS_BEFORE_REFUSAL):
            grid = self.grids[index % len(self.grids)]
            params = {name: _draw(values, rng) for name, values in grid.items()}
            if (spelling := fingerprint(params)) not in seen:
                seen.add(spelling)
                yield params

    def check(self, template: Template, initial: Sequence[Params]) -> list[Blueprint]:
        """`check_space`, when it is not strict."""
        probes = [template.probe(params) for params in (*initial, *self.probes())]
        valid = [probe for probe in probes if not probe.problems]
        known = {name for probe in valid for name in probe.params}  # a grid may replace a step
        for probe in probes:
            unknown = (each for each in probe.problems if each.kind is ProblemKind.UNKNOWN_NAME)
            if any(known.isdisjoint(problem.names) for problem in unknown):
                raise InputError(_explain(template.estimator, probe))
        sampled = (each for each in map(template.probe, self.sample()) if not each.problems)
        if not (valid := valid or list(islice(sampled, 1))):
            raise InputError(f"No candidate is valid. {probes[0].message}")
        if names := never_active(probes, map(template.probe, self.sample())):
            raise InputError(
                f"No candidate can use {', '.join(map(repr, names))}: beside the other "
                "parameters, it has no effect. Take it out, or add the value that it depends on."
            )
        return valid


def _nth(values: Any, index: int, rng: np.random.RandomState) -> Any:
    return _draw(values, rng) if is_distribution(values) else values[index % len(values)]


def check_space(
    estimator: Any, space: Any, initial_candidates: Sequence[Params] = (), *, strict: bool = False
) -> list[Blueprint]:
    """Refuse a space with an unknown name, no valid candidate, or a parameter without effect.

    Parameters
    ----------
    estimator : estimator
    space : dict or list of dicts
        From names to lists of values or to distributions. Give a fixed value as a list of one.
    initial_candidates : list of dict
    strict : bool, default=False
        Also refuse what a search would record as a failed row: a wrong initial candidate, and a
        listed value or an end of a range that is wrong beside any values of the other parameters.
        A network that is merely too large passes. A `random_state` of None does not.

    Returns
    -------
    list of Blueprint
        A few valid candidates.

    Examples
    --------
    >>> check_space(KerasRegressor(), {"dropout_rate": [0.1, 7]}, strict=True)
    Traceback (most recent call last):
    InputError: ...
    """
    space, template = Space(space), Template(estimator)
    if strict:
        _check_every_value(template, space, initial_candidates)
    return space.check(template, initial_candidates)


def params_without_effect(
    estimator: Any,
    space: Any,
    initial_candidates: Sequence[Params] = (),
    n_draws: int | None = None,
) -> list[str]:
    """The parameters that have no effect in any candidate. Arguments are as for `check_space`.

    `n_draws` limits the random candidates that are looked at, beside one for each listed value.
    """
    space, template = Space(space), Template(estimator)
    probes = [template.probe(params) for params in (*initial_candidates, *space.probes())]
    return never_active(probes, map(template.probe, islice(space.sample(), n_draws)))


def _explain(estimator: Any, blueprint: Blueprint) -> str:
    """The blueprint's problems. For an unknown name, the encoders' names are suggested too."""
    known = [name for encoder in _encoders(estimator).values() for name in encoder.get_params()]
    lines = []
    for problem in blueprint.problems:
        is_unknown = problem.kind is ProblemKind.UNKNOWN_NAME
        hint = did_you_mean(problem.names[0].rpartition("__")[2], known) if is_unknown else ""
        lines.append(problem.message + hint)
    return "\n".join(lines)


def _encoders(estimator: Any) -> dict[str, TableEncoder]:
    steps = getattr(estimator, "steps", [])
    return {f"{name}__": step for name, step in steps if isinstance(step, TableEncoder)}


def _check_every_value(template: Template, space: Space, initial: Sequence[Params]) -> None:
    for params in initial:
        if reason := _why_wrong(template, params):
            raise InputError(reason)
    for grid in space.grids:
        listed = {name: _values_to_check(values) for name, values in grid.items()}
        fixed = {name: values[0] for name, values in listed.items() if len(values) == 1}
        varied = [{name: each} for name in listed if name not in fixed for each in listed[name]]
        # A valid candidate clears all of its values at once, which leaves few to check singly.
        valid = [each for each in Space(listed).probes() if not _why_wrong(template, each)]
        for one in varied or [{}]:
            if any(all(each[name] is one[name] for name in one) for each in valid):
                continue
            if reason := _why_wrong(template, fixed | one):
                others = islice(Space(grid).sample(), DRAWS_PER_VALUE)
                if all(_why_wrong(template, each | one) for each in others):
                    raise InputError(reason)


def _values_to_check(values: Any) -> list[Any]:
    """Enough values to stand for all: a short list whole, and of a range its ends and a few."""
    if is_distribution(values):
        ends, rng = values.support() if hasattr(values, "support") else (), np.random.RandomState(0)
        finite = [np.asarray(end).item() for end in ends if np.isfinite(end)]
        return [*finite, _draw(values, rng), _draw(values, rng)]
    if len(values) > MAX_VALUES_PROBED and all(isinstance(each, Real) for each in values):
        return [min(values), values[len(values) // 2], max(values)]
    return list(values)


def _why_wrong(template: Template, params: Params) -> str:
    """Empty if the candidate is valid, or only too large."""
    if any(name.rpartition("__")[2] == "random_state" and params[name] is None for name in params):
        return (
            "random_state is none, so the search could not be repeated or resumed. "
            "Leave it out, and give the search a seed (--seed)."
        )
    estimator, blueprint = template.estimator, template.probe(params)
    if any(problem.kind is not ProblemKind.TOO_LARGE for problem in blueprint.problems):
        return _explain(estimator, blueprint)
    for prefix in _encoders(estimator):
        own = {
            name.removeprefix(prefix): params[name] for name in params if name.startswith(prefix)
        }
        try:  # An encoder checks its settings when it is fitted.
            encoder = TableEncoder(**own).set_params(kinds={"column_1": "number"})
            encoder.fit(np.zeros((1, 1)), [0])
        except InputError as error:
            return str(error)
    return ""

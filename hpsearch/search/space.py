"""Checking a search space before anything is trained."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators import candidate_problem, unusable_params
from hpsearch.search.candidates import Params

MAX_VALUES_PROBED = 30
DRAWS_BEFORE_REFUSAL = 500


def is_distribution(values: Any) -> bool:
    return hasattr(values, "rvs") or hasattr(values, "icdf")


def draw(values: Any, rng: np.random.RandomState) -> Any:
    if hasattr(values, "rvs"):
        return values.rvs(random_state=rng)
    if hasattr(values, "icdf"):
        return values.icdf(rng.uniform()).item()
    return values[rng.randint(len(values))]


class Space:
    """One or more grids, each of which maps names to lists of values or to distributions."""

    def __init__(self, grids: Any) -> None:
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
        rng = np.random.RandomState(0)
        for index in range(DRAWS_BEFORE_REFUSAL):
            grid = self.grids[index % len(self.grids)]
            yield {name: draw(values, rng) for name, values in grid.items()}


def _nth(values: Any, index: int, rng: np.random.RandomState) -> Any:
    return draw(values, rng) if is_distribution(values) else values[index % len(values)]


def check_space(estimator: Any, space: Space, extra: Sequence[Params]) -> list[Params]:
    """Refuse a space that is wrong as a whole. Returns a few of its valid candidates."""
    probes = [*extra, *space.probes()]
    problems = [candidate_problem(estimator, params) for params in probes]
    valid = [params for params, problem in zip(probes, problems, strict=True) if not problem]
    known = {name for params in valid for name in params}
    for params, problem in zip(probes, problems, strict=True):
        if problem and any(_is_unknown(estimator, params, name) for name in params.keys() - known):
            raise InputError(problem + _spelling_hint(estimator, params, problem))
    sampled = (params for params in space.sample() if not candidate_problem(estimator, params))
    if not (valid := valid or list(islice(sampled, 1))):
        raise InputError(f"No candidate is valid. {problems[0]}")
    _check_usable(estimator, space, probes)
    return valid


def _is_unknown(estimator: Any, params: Params, name: str) -> bool:
    """Whether the candidate's problem comes with this name, whatever its value."""
    problem = candidate_problem(estimator, params)
    others = {other: value for other, value in params.items() if other != name}
    holds_others = any(other.startswith(f"{name}__") for other in others)
    return (
        not holds_others
        and candidate_problem(estimator, others) != problem
        and candidate_problem(estimator, {**params, name: object()}) == problem
    )


def _spelling_hint(estimator: Any, params: Params, problem: str) -> str:
    """Our wrappers offer the likely spelling themselves; scikit-learn does not."""
    known = estimator.get_params()
    hints = (did_you_mean(name, known) for name in params if name not in known)
    return "".join(hints) if problem.startswith("Invalid parameter") else ""


def _check_usable(estimator: Any, space: Space, probes: list[Params]) -> None:
    # A parameter may matter only beside a certain value of another, so look wider before refusing.
    if unusable_params(estimator, probes) and (
        names := unusable_params(estimator, [*probes, *space.sample()])
    ):
        raise InputError(
            f"No candidate can use {', '.join(map(repr, names))}: beside the other parameters, "
            "it has no effect. Take it out, or add the value that it depends on."
        )

"""Finding the hyperparameters of a `build(hp)`, by running it down each of its branches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from hpsearch.errors import InputError
from hpsearch.estimators.user_models.hyperparameters import (
    Declared,
    HyperParameters,
    Options,
    covering,
    listed,
)

FEW_VALUES = 6  # exploring tries each value of a range with no more, and else its ends and middle
QUIET_RUNS = 3  # random runs in a row that show nothing new, before exploring ends
MAX_RUNS = 200

Choose = Callable[[str, Declared], Any]
Run = tuple[HyperParameters, Exception | None]  # what the builder asked for, and its error


def explore(
    run: Callable[[Choose], Run], given: Iterable[tuple[str, Any]]
) -> Iterator[dict[str, Declared]]:
    """After each run, yield all that the builder has declared so far.

    Each value of a choice is tried once, after the values that first led to that choice. So is
    each `given` value, and each that a conditional scope names. Random runs then look for
    hyperparameters that need several values at once.
    """
    rng = np.random.default_rng(0)
    found: dict[str, Declared] = {}
    first_seen: dict[str, Declared] = {}
    wanted = [(name, value) for name, value in given if isinstance(value, int | float | str)]
    tried: list[tuple[str, Any]] = []
    paths: dict[str, dict[str, Any]] = {}
    path: dict[str, Any] = {}

    def untried() -> Iterator[tuple[str, Any]]:
        return (each for each in wanted if each not in tried)

    def choose(name: str, declared: Declared) -> Any:
        if name not in first_seen:
            first_seen[name] = declared
            is_few = isinstance(declared, Options) or declared.size <= FEW_VALUES
            values = listed(declared, int(declared.size) if is_few else 3)
            wanted.extend((name, value) for value in reversed(values))
        if name in path:
            return path[name]
        left = [value for each, value in untried() if each == name]
        return left[0] if left and declared == first_seen[name] else declared.ppf(rng.uniform())

    n_quiet = 0
    errors: list[Exception | None] = []
    while n_quiet < QUIET_RUNS and len(errors) < MAX_RUNS:
        pending = next(({name: value} for name, value in untried() if name in paths), {})
        path = paths[next(iter(pending))] | pending if pending else {}
        hp, error = run(choose)
        errors.append(error)
        tried += [*pending.items(), *hp.values.items()]
        wanted += [each for each in hp.conditions if each not in wanted]
        n_quiet = 0 if hp.declared.keys() - found.keys() else n_quiet + (not pending)
        before: dict[str, Any] = {}
        for name, declared in hp.declared.items():
            paths.setdefault(name, dict(before))
            before[name] = hp.values[name]
            found[name] = covering(found.get(name, declared), declared)
        yield found
    if all(errors):
        first = errors[0]
        raise InputError(f"The builder fails: {type(first).__name__}: {first}") from first

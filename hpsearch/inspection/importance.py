"""Permutation importance: how much worse a model scores when one column is shuffled."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hpsearch.inspection.probe import Change, Probe


def permutation_importance(
    probe: Probe, names: Sequence[str], score: Callable[[np.ndarray], float], seed: int
) -> dict[str, float]:
    """How much `score(outputs)` falls when each of these columns is shuffled."""
    intact, *shuffled = map(score, _shuffled(probe, [[name] for name in names], seed))
    return {name: intact - value for name, value in zip(names, shuffled, strict=True)}


def shortlist(probe: Probe, names: Sequence[str], most: int, seed: int) -> list[str]:
    """Up to `most` of very many columns: those that move the outputs most.

    Each round shuffles them in `most` groups, and keeps the best third of the groups.
    """
    remaining = list(names)
    while len(remaining) > most:
        groups = [remaining[start::most] for start in range(most)]
        intact, *shuffled = _shuffled(probe, groups, seed)
        order = np.argsort([-np.mean((each - intact) ** 2) for each in shuffled], kind="stable")
        ranked = [name for at in order for name in groups[at]]
        remaining = ranked[: max(most, len(ranked) // 3)]
    return remaining


def _shuffled(probe: Probe, groups: list[list[str]], seed: int) -> Iterator[np.ndarray]:
    """The outputs as they are, then with each group of columns shuffled."""
    rng = np.random.default_rng(seed)
    return probe.outputs([Change(group, rng.permutation(probe.n_rows)) for group in [[], *groups]])

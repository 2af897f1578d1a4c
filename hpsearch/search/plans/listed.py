"""A plan tells the fit loop what to try next. This one works through a list."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Protocol

from sklearn.model_selection import ParameterGrid

from hpsearch.estimators import Blueprint
from hpsearch.search.candidates import Candidate, Params, Template

PlanRow = tuple[Blueprint, Candidate]  # rows that are the same work share the candidate
Numbered = tuple[int, Params]  # with its row of `cv_results_`

REORDERED = 8  # candidates, at the end of a list


class Plan(Protocol):
    """Proposes candidates, and says how far each may go."""

    rows: dict[int, PlanRow]  # by their order in `cv_results_`
    n_rows: int | None  # when the plan is complete; None if it has no end

    def propose(self) -> Candidate | None:
        """A new candidate; None if there is no more, or none until earlier ones are done."""

    def folds_allowed(self, candidate: Candidate) -> int:
        """How many of its folds may be begun by now; 0 if it is to go no further."""


class ListPlan:
    """Every fold of every candidate. Rows that are the same work share a candidate."""

    def __init__(
        self,
        template: Template,
        listed: Iterable[Numbered],
        n_rows: int,
        n_folds: int,
        cheapest_last: bool,
    ) -> None:
        self.rows: dict[int, PlanRow] = {}
        self.n_rows: int | None = n_rows
        resolved = (
            (row, template.candidate(params, order)) for order, (row, params) in enumerate(listed)
        )
        self._queue = _cheapest_last(resolved, n_rows) if cheapest_last else resolved
        self._n_folds = n_folds
        self._by_key: dict[str, Candidate] = {}

    def propose(self) -> Candidate | None:
        for row, candidate in self._queue:
            first = self._by_key.setdefault(candidate.key, candidate)
            self.rows[row] = candidate.blueprint, first
            if first is candidate:
                return candidate
        self.n_rows = len(self.rows)
        return None

    def folds_allowed(self, candidate: Candidate) -> int:
        return self._n_folds


def spread_over(grid: ParameterGrid) -> Iterator[Numbered]:
    """The whole grid, in strides of the golden ratio, so that any start of it is a fair sample."""
    size = len(grid)
    stride = round(size * 0.618)
    while math.gcd(stride, size) != 1:
        stride += 1
    for step in range(size):
        number = step * stride % size
        yield number, dict(sorted(grid[number].items()))


def _cheapest_last(
    queue: Iterator[tuple[int, Candidate]], size: int
) -> Iterator[tuple[int, Candidate]]:
    """End with the quick candidates, so that no worker waits on another's long last fit."""
    yield from islice(queue, max(0, size - REORDERED))
    yield from sorted(queue, key=lambda entry: -(entry[1].cost or 0))

"""A plan tells the fit loop what to try next. This one works through a list."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, Protocol

from sklearn.model_selection import ParameterGrid

from hpsearch.estimators import candidate_problem, relative_cost
from hpsearch.search.candidates import Candidate, Params, Template

Row = tuple[Params, Candidate]
Numbered = tuple[int, Params]

REORDERED = 8  # candidates, at one end of the list


class Entry(NamedTuple):
    turn: int
    row: int
    params: Params


class Plan(Protocol):
    rows: dict[int, Row]  # by their order in `cv_results_`
    n_rows: int | None  # when the plan is complete; None if it has no end

    def propose(self) -> Candidate | None:
        """A new candidate; None if there is no more, or none until earlier ones settle."""

    def folds_allowed(self, candidate: Candidate) -> int:
        """How many of its folds may be begun by now; 0 if it is to go no further."""


class ListPlan:
    """Every fold of every candidate. Rows that are the same work share a candidate."""

    def __init__(
        self, template: Template, listed: Iterable[Entry], n_rows: int, n_folds: int
    ) -> None:
        self.rows: dict[int, Row] = {}
        self.n_rows: int | None = n_rows
        self._template = template
        self._listed = iter(listed)
        self._n_folds = n_folds
        self._by_key: dict[str, Candidate] = {}

    def propose(self) -> Candidate | None:
        for turn, row, params in self._listed:
            candidate = self._template.candidate(params)
            first = self._by_key.setdefault(candidate.key, candidate)
            self.rows[row] = params, first
            if first is candidate:
                candidate.turn = turn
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


def cheapest_first(listed: Iterator[Entry], template: Template) -> Iterator[Entry]:
    """Open with a quick candidate, so that even a short budget ends with a model."""
    head = list(islice(listed, REORDERED))
    costs = [_cost(template, entry.params) for entry in head]
    yield head.pop(costs.index(min(costs)))
    yield from head
    yield from listed


def cheapest_last(listed: Iterator[Entry], template: Template, size: int) -> Iterator[Entry]:
    """Close with the quick candidates, so that no worker waits on another's long last fit."""
    yield from islice(listed, max(0, size - REORDERED))
    yield from sorted(listed, key=lambda entry: -_cost(template, entry.params))


def _cost(template: Template, params: Params) -> float:
    if candidate_problem(template.estimator, params):
        return math.inf
    return relative_cost(template.build(params))

"""The clock of a search: when to stop, and which candidates are too slow to finish."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from time import monotonic
from typing import Any

from hpsearch.errors import InputError
from hpsearch.search.candidates import Candidate
from hpsearch.search.workers.workload import Dataset

REFIT_MARGIN = 1.25  # early stopping makes the length of a fit vary


@dataclass(frozen=True)
class TimeBudget:
    """A `time_budget` that leaves time for what the caller does after the search.

    The search ends early enough for `refits` fits of its best candidate on all rows to be done
    within `seconds` too. A plain number stands for `refits=1`, or 0 with `refit=False`.
    """

    seconds: float
    refits: float = 0.0


def read_budget(time_budget: Any, refit: Any) -> TimeBudget:
    if time_budget is None:
        return TimeBudget(math.inf)
    stated = isinstance(time_budget, TimeBudget)
    budget = time_budget if stated else TimeBudget(time_budget, refits=float(bool(refit)))
    if not isinstance(budget.seconds, Real) or not float(budget.seconds) > 0:
        raise InputError(f"time_budget must be seconds above 0, or None, not {budget.seconds!r}.")
    return budget


class Clock:
    def __init__(self, budget: TimeBudget, started: float, data: Dataset) -> None:
        self.seconds = budget.seconds
        self._started = started
        self._n_folds = len(data.folds)
        rows_a_fold = sum(len(train) for train, _ in data.folds) / self._n_folds
        self._refit_in_fits = budget.refits * REFIT_MARGIN * data.n_rows / max(rows_a_fold, 1)

    @property
    def limited(self) -> bool:
        return math.isfinite(self.seconds)

    def elapsed(self) -> float:
        return monotonic() - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        stopped = monotonic()
        yield
        self._started += monotonic() - stopped

    def left(self, leader: Candidate | None = None) -> float:
        """Seconds left, less those held back for refitting `leader`."""
        held_back = self._refit_in_fits * leader.fit_time if leader else 0.0
        return self.seconds - self.elapsed() - held_back

    def too_slow(self, candidate: Candidate, slots: int) -> bool:
        """Whether, going by its fits so far, its other folds and its refit would end too late."""
        rounds = (self._n_folds - candidate.folds_begun) / slots
        return rounds * candidate.fit_time > self.left(candidate)

    def overdue(self, running_for: float, slots: int) -> bool:
        """Whether a candidate's first fit has taken so long that the rest cannot follow.

        A first fit may include loading and compiling, so at most one more like it is expected.
        """
        rounds = math.ceil(self._n_folds / slots) - 1 + self._refit_in_fits
        return running_for * min(rounds, 1.0) > self.left()

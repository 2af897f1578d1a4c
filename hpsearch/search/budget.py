"""The clock of a search: when to stop, and which candidates are too slow to finish."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from time import monotonic
from typing import Any

from hpsearch.errors import InputError
from hpsearch.search.candidates import Candidate
from hpsearch.search.workers.dataset import SearchData
from hpsearch.search.workers.workload import FitOutcome

REFIT_MARGIN = 1.25  # early stopping makes the length of a fit vary
FIXED_SECONDS = 0.02  # of any fit, whatever its cost
FITS_REMEMBERED = 100


@dataclass(frozen=True)
class TimeBudget:
    """A `time_budget` that leaves time for what the caller does after the search.

    Parameters
    ----------
    seconds : float
    refits : float, default=0
        The search ends early enough for this many fits of its best candidate on all rows to be
        done within `seconds` too. A plain number stands for `refits=1`, or 0 with `refit=False`.

    Examples
    --------
    >>> GridSearchCV(model, space, refit=False, time_budget=TimeBudget(60, refits=1))
    """

    seconds: float
    refits: float = 0.0


def read_budget(time_budget: Any, refit: Any) -> TimeBudget:
    if time_budget is None:
        return TimeBudget(math.inf)
    is_budget = isinstance(time_budget, TimeBudget)
    budget = time_budget if is_budget else TimeBudget(time_budget, refits=1.0 if refit else 0.0)
    if not isinstance(budget.seconds, Real) or not float(budget.seconds) > 0:
        raise InputError(f"time_budget must be seconds above 0, or None, not {budget.seconds!r}.")
    return budget


class Clock:
    """The time left of a budget, and the time that fits take. `now` is its time source."""

    def __init__(
        self,
        budget: TimeBudget,
        started: float,
        data: SearchData,
        now: Callable[[], float] = monotonic,
    ) -> None:
        self.now = now
        self.limited = math.isfinite(budget.seconds)
        self._seconds = budget.seconds
        self._started = started
        self._n_folds = len(data.folds)
        rows_per_fold = sum(len(train) for train, _ in data.folds) / self._n_folds
        self._refit_in_fits = budget.refits * REFIT_MARGIN * data.n_rows / max(rows_per_fold, 1)
        self._seconds_per_cost: deque[float] = deque(maxlen=FITS_REMEMBERED)

    def elapsed(self) -> float:
        return self.now() - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        stopped = self.now()
        yield
        self._started += self.now() - stopped

    def left(self, leader: Candidate | None = None) -> float:
        """Seconds left, less those held back for refitting `leader`."""
        held_back = 0.0
        if leader:
            share = next(iter(leader.length.values()), 1.0)
            held_back = self._refit_in_fits * leader.fit_time * share
        return self._seconds - self.elapsed() - held_back

    def observe(self, candidate: Candidate, outcome: FitOutcome) -> None:
        """Learn from a fit how many seconds a unit of cost takes."""
        if candidate.cost and not outcome.failure:
            training = outcome.fit_time - outcome.encode_time - FIXED_SECONDS
            self._seconds_per_cost.append(max(0.0, training) / candidate.cost)

    def predicted_fit_time(self, candidate: Candidate) -> float:
        """Seconds for one more of its fits; 0 if nothing is known.

        Costs are rough, so the estimate is low on purpose: trying a candidate that proves too slow
        wastes only one fit.
        """
        if candidate.outcomes:
            return candidate.fit_time
        if not (candidate.cost and self._seconds_per_cost):
            return 0.0
        rates = sorted(self._seconds_per_cost)
        return candidate.cost * rates[len(rates) // 4]

    def has_time_for(
        self, candidate: Candidate, leader: Candidate | None, backlog: float, slots: int
    ) -> bool:
        """Whether a new candidate can finish behind `backlog` seconds of other fits."""
        fit_time = self.predicted_fit_time(candidate)
        needed = max(fit_time, (backlog + self._n_folds * fit_time) / slots)
        return needed < min(self.left(leader), self.left() - self._refit_in_fits * fit_time)

    def too_slow(self, candidate: Candidate, slots: int) -> bool:
        """Whether, going by its fits so far, its other folds and its refit would end too late."""
        rounds = (self._n_folds - candidate.folds_begun) / slots
        return rounds * candidate.fit_time > self.left(candidate)

    def overdue(self, started_at: float, slots: int) -> bool:
        """Whether a candidate's first fit has taken so long that the rest cannot follow.

        A first fit may include loading and compiling, so all that remains is assumed to take no
        longer than it has.
        """
        rounds = math.ceil(self._n_folds / slots) - 1 + self._refit_in_fits
        return (self.now() - started_at) * min(rounds, 1.0) > self.left()

"""The one fit loop under all three searches.

The calling thread owns the plan, the store, the clock and progress. Workers only fit.
"""

import math
from dataclasses import dataclass, field

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.search.budget import Clock
from hpsearch.search.candidates import Candidate, Status
from hpsearch.search.plans.listed import Plan
from hpsearch.search.progress import Listener, Progress
from hpsearch.search.tracker import Tracker
from hpsearch.search.workers.local import Job, Workers

TICK_SECONDS = 0.05
PASS_OVER_SECONDS = 0.01  # a pause after skipping a slow candidate, to yield the GIL
JOBS_PER_SLOT = 2  # one running and one waiting, so that a worker never waits for this thread
CHEAPEST_AMONG = 8  # under a budget, the cheapest of this many candidates goes first


@dataclass
class FitLoop:
    """Hands the plan's candidates to the workers fold by fold, and their results to the tracker."""

    plan: Plan
    n_folds: int
    workers: Workers
    tracker: Tracker
    clock: Clock
    listener: Listener
    _open: list[Candidate] = field(default_factory=list)  # oldest first
    _jobs: dict[Job, Candidate] = field(default_factory=dict)
    _passing_over: bool = False  # the latest candidate was too slow, but a later one may fit

    def run(self) -> None:
        """Work until the plan or the time is used up; raise if no candidate could be fitted."""
        try:
            if self.clock.limited:
                self._open_with_cheapest()
            self._hand_out_work()
            while (self._jobs or self._passing_over) and not self._out_of_time():
                self.listener(self._progress())
                if job := self.workers.next_done(self._timeout()):
                    self._receive(job)
                self._abandon_overdue()
                self._hand_out_work()
        finally:
            for candidate in list(self._open):
                self._close(candidate, "unfinished")
        self.listener(self._progress(ended=True))
        if self.tracker.best is None:
            raise self.tracker.why_none_finished()

    def _out_of_time(self) -> bool:
        """Never before one candidate has finished: a late model is better than none."""
        if self.tracker.best is None or any(each.is_budgeted for each in self._open):
            return False
        return self.clock.left(self.tracker.best) <= 0

    @property
    def _fallback(self) -> Candidate | None:
        """Until a budgeted search has a model, its oldest candidate runs even past the budget."""
        wanted = self.clock.limited and self.tracker.best is None
        return self._open[0] if wanted and self._open else None

    def _timeout(self) -> float:
        if self._passing_over and len(self._jobs) < self.workers.slots:
            return PASS_OVER_SECONDS if self._jobs else 0.0
        left = self.clock.left(self.tracker.best)
        return min(TICK_SECONDS, left) if left > 0 else TICK_SECONDS

    def _open_with_cheapest(self) -> None:
        while len(self._open) < CHEAPEST_AMONG and self._admit_next():
            pass
        if self._open:
            cheapest = min(self._open, key=lambda candidate: candidate.cost or math.inf)
            self._open.sort(key=lambda candidate: candidate is not cheapest)

    def _hand_out_work(self) -> None:
        """Older candidates come first, so that a search cut short leaves few half done."""
        self._passing_over = False
        while self.clock.left() > 0 or self.tracker.best is None:
            raise_if_cancelled()
            if len(self._jobs) >= JOBS_PER_SLOT * self.workers.slots:
                return
            if candidate := self._oldest_with_work():
                if not self._begin_fold(candidate):
                    self._pass_over(candidate)
                    return
            elif (self._open and self.clock.left() <= 0) or not self._admit_next():
                return

    def _oldest_with_work(self) -> Candidate | None:
        for candidate in list(self._open):
            is_fallback = candidate is self._fallback
            allowed = self.n_folds if is_fallback else self.plan.folds_allowed(candidate)
            if allowed == 0:
                self._close(candidate, "dropped")
            elif candidate.folds_begun < allowed:
                return candidate
        return None

    def _admit_next(self) -> bool:
        candidate = None if self.tracker.hopeless else self.plan.propose()
        if candidate and candidate.blueprint.problems:
            self.tracker.refuse(candidate, self.n_folds)
        elif candidate:
            self._open.append(candidate)
        return candidate is not None

    def _begin_fold(self, candidate: Candidate) -> bool:
        """Reuse or submit its next fold. False if that is its first, and there is no time."""
        fold = candidate.folds_begun
        if not self.tracker.reuse(candidate, fold):
            if fold == 0 and not self._has_time_for(candidate):
                return False
            job = Job(candidate.estimator, fold)
            self._jobs[job] = candidate
            self.workers.submit(job)
        candidate.folds_begun += 1
        if len(candidate.outcomes) == self.n_folds:
            self._close(candidate, "finished")
        return True

    def _pass_over(self, candidate: Candidate) -> None:
        if self.tracker.best:  # until one has finished, keep this one in reserve
            self._close(candidate, "unfinished")
            self._passing_over = True

    def _has_time_for(self, candidate: Candidate) -> bool:
        if not self.clock.limited or candidate is self._fallback or candidate.is_budgeted:
            return True
        backlog, now = 0.0, self.clock.now()
        for job, owner in self._jobs.items():
            spent = 0.0 if job.started_at is None else now - job.started_at
            backlog += max(0.0, self.clock.predicted_fit_time(owner) - spent)
        return self.clock.has_time_for(candidate, self.tracker.best, backlog, self.workers.slots)

    def _receive(self, job: Job) -> None:
        if job.cancelled:
            return
        candidate = self._jobs.pop(job)
        if job.error:
            raise job.error
        assert job.result
        self.tracker.record(candidate, job.fold, job.result)
        if self._would_overrun(candidate):
            self._close(candidate, "unfinished")
        elif len(candidate.outcomes) == self.n_folds:
            self._close(candidate, "finished")

    def _would_overrun(self, candidate: Candidate) -> bool:
        best = self.tracker.best
        if best is None or candidate.is_budgeted:
            return False
        beaten = len(candidate.scores) == self.n_folds and candidate.score < best.score
        return not beaten and self.clock.too_slow(candidate, self.workers.slots)

    def _abandon_overdue(self) -> None:
        """Keep one slow candidate from taking the whole budget while others wait."""
        for job, candidate in list(self._jobs.items()):
            if job.started_at is None or job.cancelled or candidate.outcomes:
                continue
            if self._may_abandon(candidate) and self.clock.overdue(
                job.started_at, self.workers.slots
            ):
                self._close(candidate, "unfinished")

    def _may_abandon(self, candidate: Candidate) -> bool:
        if candidate.is_budgeted:
            return False
        if self.tracker.best:
            return len(self._open) > 1 or len(self.plan.rows) != self.plan.n_rows
        # Nothing has finished yet. If costs are unknown, a waiting candidate may be quicker.
        return candidate.cost is None and len(self._open) > 1 and self.clock.left() > 0

    def _close(self, candidate: Candidate, status: Status) -> None:
        for job in [job for job, owner in self._jobs.items() if owner is candidate]:
            job.cancelled = True
            del self._jobs[job]
        self._open.remove(candidate)
        self.tracker.close(candidate, status)

    def _progress(self, ended: bool = False) -> Progress:
        best, fits = self.tracker.best, self.tracker.fits
        done, total = sum(fits.values()), None
        estimates = [self.clock.left(best)] if self.clock.limited else []
        if self.plan.n_rows is not None:
            total = self.plan.n_rows * self.n_folds
            to_come = sum(self.n_folds - len(candidate.outcomes) for candidate in self._open)
            done = len(self.plan.rows) * self.n_folds - to_come
            if fits["trained"]:
                estimates.append(self.clock.elapsed() * (total - done) / (done - fits["reused"]))
        left = 0.0 if ended else max(0.0, min(estimates)) if estimates else None
        return Progress(done, total, best.score if best else None, left)

"""The one fit loop under all three searches.

The calling thread owns the plan, the store, the clock and progress. Workers only fit.
"""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.search.budget import Clock
from hpsearch.search.candidates import Candidate, Status, Template
from hpsearch.search.plans.listed import Plan
from hpsearch.search.progress import Listener, Progress
from hpsearch.search.tracker import Ledger
from hpsearch.search.workers.threads import Job, Workers

TICK_SECONDS = 0.05
JOBS_PER_SLOT = 2  # one running and one waiting, so that a worker never waits for this thread


@dataclass
class FitLoop:
    plan: Plan
    template: Template
    n_folds: int
    workers: Workers
    ledger: Ledger
    clock: Clock
    listener: Listener
    _open: dict[Candidate, Any] = field(default_factory=dict)  # with its estimator, oldest first
    _jobs: dict[Job, Candidate] = field(default_factory=dict)
    _abandoned_any: bool = False

    def run(self) -> None:
        """Work until the plan or the time is used up; raise if no candidate has finished."""
        try:
            self._hand_out_work()
            while self._jobs and self.clock.left(self.ledger.leaders.best) > 0:
                self.listener(self._progress())
                if job := self.workers.next_done(min(TICK_SECONDS, max(self.clock.left(), 0))):
                    self._receive(job)
                self._abandon_overdue()
                self._hand_out_work()
        finally:
            for candidate in list(self._open):
                self._settle(candidate, "unfinished")
        self.listener(self._progress(ended=True))
        if self.ledger.leaders.best is None:
            raise self.ledger.why_none_finished(self._abandoned_any or self.clock.left() <= 0)

    def _hand_out_work(self) -> None:
        """Older candidates come first, so that a search cut short leaves few half done."""
        while self.clock.left() > 0:
            raise_if_cancelled()
            if len(self._jobs) >= JOBS_PER_SLOT * self.workers.slots:
                return
            if candidate := self._oldest_with_work():
                self._begin_fold(candidate)
            elif not self.ledger.hopeless and (candidate := self.plan.propose()):
                self._admit(candidate)
            else:
                return

    def _oldest_with_work(self) -> Candidate | None:
        for candidate in list(self._open):
            allowed = self.plan.folds_allowed(candidate)
            if allowed == 0:
                self._settle(candidate, "dropped")
            elif candidate.folds_begun < allowed:
                return candidate
        return None

    def _admit(self, candidate: Candidate) -> None:
        if candidate.problem:
            self.ledger.refuse(candidate, self.n_folds)
            self.ledger.settle(candidate, "failed")
        else:
            self._open[candidate] = None

    def _begin_fold(self, candidate: Candidate) -> None:
        fold = candidate.folds_begun
        candidate.folds_begun += 1
        if self.ledger.reuse(candidate, fold):
            if len(candidate.outcomes) == self.n_folds:
                self._settle(candidate, "finished")
            return
        if self._open[candidate] is None:
            self._open[candidate] = self.template.build(candidate.params)
        job = Job(self._open[candidate], fold)
        self._jobs[job] = candidate
        self.workers.submit(job)

    def _receive(self, job: Job) -> None:
        if job.cancelled:
            return
        candidate = self._jobs.pop(job)
        if job.error:
            raise job.error
        assert job.result
        self.ledger.record(candidate, job.fold, job.result)
        if self._would_overrun(candidate):
            self._settle(candidate, "unfinished")
        elif len(candidate.outcomes) == self.n_folds:
            self._settle(candidate, "finished")

    def _would_overrun(self, candidate: Candidate) -> bool:
        best = self.ledger.leaders.best
        if best is None:  # A model that comes late is better than none.
            return False
        beaten = len(candidate.scores) == self.n_folds and candidate.score < best.score
        return not beaten and self.clock.too_slow(candidate, self.workers.slots)

    def _abandon_overdue(self) -> None:
        """Keep one slow candidate from taking the whole budget while others wait."""
        for job, candidate in list(self._jobs.items()):
            if job.started_at is None or job.cancelled or candidate.outcomes:
                continue
            others_wait = len(self._open) > 1 or len(self.plan.rows) != self.plan.n_rows
            if others_wait and self.clock.overdue(monotonic() - job.started_at, self.workers.slots):
                self._abandoned_any = True
                self._settle(candidate, "unfinished")

    def _settle(self, candidate: Candidate, status: Status) -> None:
        for job in [job for job, owner in self._jobs.items() if owner is candidate]:
            job.cancelled = True
            del self._jobs[job]
        del self._open[candidate]
        self.ledger.settle(candidate, status)

    def _progress(self, ended: bool = False) -> Progress:
        best, fits = self.ledger.leaders.best, self.ledger.fits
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

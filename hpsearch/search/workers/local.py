"""The interface of all workers, and those in this process: threads, or the calling thread."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from math import inf
from queue import Empty, PriorityQueue, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, Protocol

from joblib import parallel_config

from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.process import one_blas_thread
from hpsearch.search.workers.workload import FitResult, Workload

CLOSING_SECONDS = 1.0


@dataclass(eq=False)
class Job:
    """One fit, on its way to a worker and back."""

    estimator: Any
    fold: int
    started_at: float | None = None
    cancelled: bool = False
    result: FitResult | None = None
    error: BaseException | None = None


class Workers(Protocol):
    """Runs the jobs that the fit loop submits, in order."""

    slots: int  # fits that run at once

    def submit(self, job: Job) -> None: ...

    def next_done(self, timeout: float) -> Job | None:
        """A job with its result or error. One that was cancelled may never come back."""

    def close(self) -> None:
        """Release the workers. Every unfinished job has been cancelled by then."""


class Inline:
    """One fit at a time in the calling thread, as scikit-learn does with `n_jobs=1`."""

    slots = 1

    def __init__(self, workload: Workload, out_of_time: Callable[[], bool]) -> None:
        self._workload = workload
        self._out_of_time = out_of_time
        self._waiting: list[Job] = []

    def submit(self, job: Job) -> None:
        self._waiting.append(job)

    def next_done(self, timeout: float) -> Job | None:
        if not self._waiting:
            return None
        job = self._waiting.pop(0)
        if not job.cancelled:
            with suppress(Cancelled), cancel_when(self._out_of_time):
                job.result = self._workload.run(job.estimator, job.fold, keep_objects=False)
        return job if job.result else None

    def close(self) -> None:
        self._waiting.clear()


class Threads:
    """For fits that release the GIL and heed `cancel_when`. They share the data.

    The threads are daemons, unlike those of `concurrent.futures`: a fit that cannot be cancelled
    for a while, as during compilation, must not hold up the exit after Ctrl-C.
    """

    def __init__(self, workload: Workload, slots: int) -> None:
        self.slots = slots
        self._workload = workload
        self._while_open = ExitStack()
        self._while_open.enter_context(one_blas_thread())
        self._waiting: PriorityQueue[tuple[float, int, Job | None]] = PriorityQueue()
        self._numbers = count()
        self._done: SimpleQueue[Job] = SimpleQueue()
        self._threads = [Thread(target=self._serve, args=[at], daemon=True) for at in range(slots)]
        for thread in self._threads:
            thread.start()

    def _serve(self, slot: int) -> None:
        while job := self._waiting.get()[-1]:
            if job.cancelled:
                continue
            try:
                job.result = self._run(slot, job)
            except BaseException as error:
                job.error = error
            self._done.put(job)

    def _run(self, slot: int, job: Job) -> FitResult:
        return self._run_here(job, keep_objects=True)

    def _run_here(self, job: Job, **how: bool) -> FitResult:
        job.started_at = monotonic()
        with cancel_when(lambda: job.cancelled), parallel_config(backend="sequential"):
            return self._workload.run(job.estimator, job.fold, **how)

    def submit(self, job: Job) -> None:
        self._waiting.put((self._rank(job), next(self._numbers), job))

    def _rank(self, job: Job) -> int:
        """Waiting jobs of a lower rank go first."""
        return 0

    def next_done(self, timeout: float) -> Job | None:
        try:
            return self._done.get(timeout=timeout)
        except Empty:
            return None

    def close(self) -> None:
        for _ in self._threads:
            self._waiting.put((inf, next(self._numbers), None))
        deadline = monotonic() + CLOSING_SECONDS
        with self._while_open:
            for thread in self._threads:
                thread.join(max(0.0, deadline - monotonic()))

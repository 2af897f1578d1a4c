"""Worker processes, for fits that hold the GIL or cannot be asked to stop.

Each has an executor to itself, so one that dies or is killed takes only its own fit with it.
"""

import os
import signal
import time
import warnings
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any

import cloudpickle
from joblib import ParallelBackendBase, cpu_count, parallel_config
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from hpsearch.interruption import Stopped
from hpsearch.search.workers import Job, Pool
from hpsearch.search.workload import Outcome, Result, Workload

POLL_SECONDS = 0.05
WORKER_DIED = "The worker process died, perhaps for lack of memory."
_THREAD_LIMITS = [*ParallelBackendBase.MAX_NUM_THREADS_VARS, "TF_NUM_INTRAOP_THREADS"]

_workload: Workload  # of this process, if it is a worker


class Processes(Pool):
    def __init__(self, workload: Workload, slots: int) -> None:
        threads = str(max(1, cpu_count() // slots))
        environment = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
        self._processes = [_Process(workload, environment) for _ in range(slots)]
        super().__init__([process.run for process in self._processes])

    def close(self) -> None:
        super().close()
        for process in self._processes:
            process.kill()


class _Process:
    """Starts with its first job, and again after it was killed."""

    def __init__(self, workload: Workload, environment: dict[str, str]) -> None:
        self._workload = workload
        self._environment = environment
        self._executor: ProcessPoolExecutor | None = None
        self._warned: dict[Any, Any] = {}

    def run(self, job: Job) -> Result:
        try:
            executor = self._executor or self._start(job)
            job.started_at = time.monotonic()
            fit = executor.submit(_run, cloudpickle.dumps(job.estimator), job.fold)
            result, caught = self._wait_for(fit, job)
        except BrokenProcessPool:
            self.kill()
            if self._workload.raise_errors:
                raise
            return Outcome(failure=WORKER_DIED, transient=True), None
        for text, category, file, line in caught:  # so that the caller's filters apply
            warnings.warn_explicit(text, category, file, line, registry=self._warned)
        return result

    def _start(self, job: Job) -> ProcessPoolExecutor:
        # Ctrl-C reaches the whole process group, and is the calling process's to answer.
        self._executor = executor = ProcessPoolExecutor(
            max_workers=1,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
            env=self._environment,
        )
        self._wait_for(executor.submit(_install, self._workload, os.getpid()), job)
        return executor

    def _wait_for(self, future: Future[Any], job: Job) -> Any:
        while not wait([future], POLL_SECONDS).done:
            if job.called_off:
                self.kill()
                raise Stopped
        return future.result()

    def kill(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)


def _install(workload: Workload, parent: int) -> None:
    global _workload
    _workload = workload
    Thread(target=_exit_with, args=[parent], daemon=True).start()


def _exit_with(parent: int) -> None:
    """A search that is killed outright cannot end its workers, so they watch for it."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(estimator: bytes, fold: int) -> tuple[Result, list[tuple[str, type[Warning], str, int]]]:
    with warnings.catch_warnings(record=True) as caught, parallel_config(backend="sequential"):
        result = _workload.run(cloudpickle.loads(estimator), fold)
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught]

"""Fits on a Dask cluster.

joblib's Dask backend scatters data, which is lost with the worker that holds it. So only its
client is used, and the data is the result of a task, which the scheduler can run again.
"""

import warnings
from queue import Empty, SimpleQueue
from secrets import token_hex
from threading import Lock
from time import monotonic

import cloudpickle
from distributed import Client, Future, KilledWorker, get_worker
from joblib import parallel_config

from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.errors import InputError
from hpsearch.estimators import with_builders_loaded
from hpsearch.libraries import source_hash
from hpsearch.process import one_blas_thread
from hpsearch.search.workers.connection import REINSTALL, check_workers
from hpsearch.search.workers.local import Job
from hpsearch.search.workers.processes import WORKER_DIED
from hpsearch.search.workers.workload import FitOutcome, FitResult, Workload

POLL_SECONDS = 1.0
NO_WORKER_SECONDS = 60.0  # before a cluster that has no worker left is given up
SCHEDULER_LOST = "The Dask scheduler went away, or cancelled the search's fits."


class DaskWorkers:
    """The workers of a Dask cluster, those that join later included."""

    def __init__(self, client: Client, workload: Workload, on_threads: bool) -> None:
        check_workers(client)
        self._client = client
        self._workload = workload
        self._on_threads = on_threads
        self._shared: Future | None = None
        self._jobs: dict[Future, Job] = {}
        self._done: SimpleQueue[Future] = SimpleQueue()
        self._counted_at = self._had_workers_at = monotonic()
        self.slots = 1
        self._count_slots()

    def submit(self, job: Job) -> None:
        self._shared = self._shared or self._share()
        estimator = cloudpickle.dumps(with_builders_loaded(job.estimator))  # no disk is shared
        future = self._client.submit(
            _run,
            self._shared,
            estimator,
            job.fold,
            self._on_threads,
            source_hash(),
            key=_key("fit"),
        )
        self._jobs[future] = job
        future.add_done_callback(self._done.put)

    def _share(self) -> Future:
        pickled = cloudpickle.dumps(self._workload)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(cloudpickle.loads, pickled, key=_key("data"))

    def next_done(self, timeout: float) -> Job | None:
        self._update()
        try:
            future = self._done.get(timeout=timeout)
        except Empty:
            return None
        if future not in self._jobs:
            return None
        if future.cancelled():
            raise ConnectionError(SCHEDULER_LOST)
        return self._fetch(future)

    def _fetch(self, future: Future) -> Job | None:
        job = self._jobs[future]
        try:
            job.result = future.result(timeout=POLL_SECONDS)
        except Exception as error:
            if isinstance(error, TimeoutError) and future.status != "error":
                future.add_done_callback(self._done.put)  # its worker died, and Dask is redoing it
                return None
            if isinstance(error, KilledWorker) and not self._workload.raise_errors:
                job.result = FitResult(FitOutcome(failure=WORKER_DIED, transient=True))
            else:
                job.error = error
        del self._jobs[future]
        future.release()
        return job

    def _update(self) -> None:
        """Release the cancelled jobs, note which have started, and count the workers."""
        for future in [future for future, job in self._jobs.items() if job.cancelled]:
            del self._jobs[future]
            future.release()
        if self._shared and self._shared.done():
            for job in list(self._jobs.values())[: self.slots]:
                job.started_at = job.started_at or monotonic()
        if monotonic() - self._counted_at > POLL_SECONDS:
            self._count_slots()

    def _count_slots(self) -> None:
        try:
            threads = self._client.nthreads()
        except OSError as error:
            raise ConnectionError(SCHEDULER_LOST) from error
        self._counted_at = monotonic()
        if threads:
            self._had_workers_at = self._counted_at
            self.slots = sum(threads.values()) if self._on_threads else len(threads)
        elif self._counted_at - self._had_workers_at > NO_WORKER_SECONDS:
            raise ConnectionError(
                f"The Dask cluster has had no worker for {NO_WORKER_SECONDS:g} s."
            )

    def close(self) -> None:
        for future in filter(None, [*self._jobs, self._shared]):
            future.release()


def _key(kind: str) -> str:
    return f"hpsearch_{kind}-{token_hex(16)}"


_ONE_AT_A_TIME = Lock()  # Keras keeps its seeds and its session in the process


def _run(
    workload: Workload, estimator: bytes, fold: int, on_threads: bool, code: str
) -> FitResult | None:
    worker = get_worker()
    if code != source_hash():  # it joined after the check, or was not restarted after an upgrade
        raise InputError(f"The Dask worker {worker.address} runs another hpsearch. {REINSTALL}")
    task = worker.state.tasks[worker.get_current_task()]
    with (
        one_blas_thread() if on_threads else _ONE_AT_A_TIME,
        parallel_config(backend="sequential"),
        cancel_when(lambda: task.state == "cancelled"),
    ):
        try:
            return workload.run(cloudpickle.loads(estimator), fold, keep_objects=False)
        except Cancelled:
            return None

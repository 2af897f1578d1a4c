"""Worker processes, for fits that hold the GIL or cannot be asked to stop.

Each has a pipe to itself, so one that dies or is killed takes only its own fit with it. loky's
executor will not do: it takes the import of TensorFlow for a leak, and replaces the worker.
"""

import os
import signal
import time
import warnings
from contextlib import suppress
from importlib import import_module
from multiprocessing import current_process
from multiprocessing.connection import Connection
from threading import Lock, Thread
from traceback import format_exc
from typing import Any

import cloudpickle
import psutil
from joblib import cpu_count, parallel_config
from joblib.externals.loky.backend import get_context
from joblib.parallel import ParallelBackendBase

from hpsearch.cancellation import Cancelled
from hpsearch.estimators import NeedsKeras
from hpsearch.search.workers.local import Job, Threads
from hpsearch.search.workers.workload import FitOutcome, FitResult, Workload

POLL_SECONDS = 0.05
WORKER_DIED = "The worker process died, perhaps for lack of memory."
_THREAD_LIMITS = [*ParallelBackendBase.MAX_NUM_THREADS_VARS, "TF_NUM_INTRAOP_THREADS"]


class Processes(Threads):
    """One worker process per slot, each driven by a thread of this process.

    With `threads_first`, as for a user's builder, the threads train until a fit needs Keras. While
    the processes then import TensorFlow, one fit at a time still trains here, unless fits
    `must_be_killable`.
    """

    def __init__(
        self, workload: Workload, slots: int, threads_first: bool, must_be_killable: bool
    ) -> None:
        modules = ["hpsearch.keras_side"] if threads_first else []
        self._processes = [_Process(workload, slots, modules) for _ in range(slots)]
        self._must_be_killable = must_be_killable or not threads_first
        self._tries_threads = threads_first
        self._training_here = Lock()
        super().__init__(workload, slots)

    def _rank(self, job: Job) -> int:
        """First folds go first, so that the next model is built while other folds train."""
        return 0 if self._must_be_killable else min(job.fold, 1)

    def _run(self, slot: int, job: Job) -> FitResult:
        if self._tries_threads:
            with suppress(NeedsKeras):
                return self._run_here(job, keep_objects=True, allow_keras=False)
            self._tries_threads, job.started_at = False, None
        process = self._processes[slot]
        while not (self._must_be_killable or job.cancelled or process.has_started()):
            if self._training_here.acquire(timeout=POLL_SECONDS):
                try:
                    return self._run_here(job, keep_objects=False)
                finally:
                    self._training_here.release()
        if job.cancelled:
            raise Cancelled
        return process.run(job)

    def close(self) -> None:
        try:
            super().close()
        finally:
            for process in self._processes:
                process.kill()


class _Process:
    """A worker process. It starts with its first job, and again after it was killed."""

    def __init__(self, workload: Workload, slots: int, modules: list[str]) -> None:
        """It imports the `modules` before it counts as started."""
        threads = str(max(1, cpu_count() // slots))
        self._environment = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
        self._workload = workload
        self._modules = modules
        self._process: Any = None
        self._has_workload = False
        self._warned: dict[Any, Any] = {}

    def has_started(self) -> bool:
        """Whether a job would not have to wait. If the process is not on its way, start it."""
        if self._process is None:
            self._start()
        return self._has_workload or self._pipe.poll()

    def run(self, job: Job) -> FitResult:
        try:
            if self._process is None:
                self._start()
            if not self._has_workload:
                self._receive(job)  # sending would block until the worker is ready
                self._pipe.send_bytes(cloudpickle.dumps(self._workload))
                self._has_workload = True
            job.started_at = time.monotonic()
            self._pipe.send_bytes(cloudpickle.dumps((job.estimator, job.fold)))
            answer = self._receive(job)
        except (EOFError, ConnectionError):
            self.kill()
            if self._workload.raise_errors:
                raise ChildProcessError(WORKER_DIED) from None
            return FitResult(FitOutcome(failure=WORKER_DIED, transient=True))
        result, caught = cloudpickle.loads(answer)
        for text, category, file, line in caught:  # so that the caller's filters apply
            warnings.warn_explicit(text, category, file, line, registry=self._warned)
        if isinstance(result, BaseException):
            raise result
        return result

    def _start(self) -> None:
        # Nested, so that it travels by value and runs before the slow imports.
        def begin(pipe: Connection, parent: int, modules: list[str]) -> None:
            # Ctrl-C reaches the whole process group, and is the calling process's to answer.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            current_process().daemon = False  # an estimator may start processes of its own
            import_module(__name__).serve(pipe, parent, modules)

        context = get_context("loky")  # which does not run the user's script again
        self._pipe, theirs = context.Pipe()
        with theirs:
            process = context.Process(
                target=begin,
                args=(theirs, os.getpid(), self._modules),
                daemon=True,
                env=self._environment,
            )
            process.start()
        self._process, self._has_workload = process, False

    def _receive(self, job: Job) -> bytes:
        while not self._pipe.poll(POLL_SECONDS):
            if job.cancelled:
                self.kill()
                raise Cancelled
        return self._pipe.recv_bytes()

    def kill(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(process.pid)
            for each in [worker, *worker.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.join()


def serve(pipe: Connection, parent: int, modules: list[str]) -> None:
    """A worker's main function: receive the workload, then run one fit after another."""
    Thread(target=_exit_with, args=[parent], daemon=True).start()
    for module in modules:
        import_module(module)
    with suppress(EOFError, ConnectionError), parallel_config(backend="sequential"):
        pipe.send_bytes(b"ready")
        fitter = _Fitter(pipe.recv_bytes())
        while True:
            pipe.send_bytes(fitter.answer(pipe.recv_bytes()))


class _Fitter:
    def __init__(self, pickled_workload: bytes) -> None:
        self._workload: Any = pickled_workload

    def answer(self, request: bytes) -> bytes:
        """Run a fit, and pickle its result or its error with its warnings."""
        with warnings.catch_warnings(record=True) as caught:
            try:
                if isinstance(self._workload, bytes):  # opened here, so that an error is reported
                    self._workload = cloudpickle.loads(self._workload)
                result = self._workload.run(*cloudpickle.loads(request), keep_objects=False)
            except BaseException as error:
                error.add_note(f"In the worker process:\n{format_exc()}")
                result = error
        plain = [(str(each.message), each.category, each.filename, each.lineno) for each in caught]
        return bytes(cloudpickle.dumps((result, plain)))


def _exit_with(parent: int) -> None:
    """A search that is killed outright cannot end its workers, so they watch for it."""
    with suppress(psutil.NoSuchProcess):  # not by `getppid`, which never changes on Windows
        search = psutil.Process(parent)
        while search.is_running() and search.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)

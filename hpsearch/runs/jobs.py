"""The threads on which a run trains, labels and examines its final models."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Event
from typing import Any

from joblib import effective_n_jobs

from hpsearch.cancellation import cancel_when, raise_if_cancelled
from hpsearch.estimators import resolve
from hpsearch.models import TableModel

_n_jobs = ContextVar("n_jobs", default=-1)


@contextmanager
def job_pool(n_threads: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives `start(function, *arguments)`. An error or Ctrl-C in the block stops all jobs.

    With one thread, a job runs at once in the caller's thread, where Keras too hears Ctrl-C.
    """
    cancelled = Event()

    def cancellable(function: Callable[..., Any], *arguments: Any) -> Any:
        with cancel_when(cancelled.is_set):
            raise_if_cancelled()
            return function(*arguments)

    def at_once(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        done = Future[Any]()
        done.set_result(function(*arguments))
        return done

    def on_a_thread(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # In the caller's context, so that cancelling a job also stops the jobs that it started.
        return pool.submit(copy_context().run, cancellable, function, *arguments)

    with ThreadPoolExecutor(n_threads) as pool:
        try:
            yield at_once if n_threads == 1 else on_a_thread
        finally:
            cancelled.set()


@contextmanager
def limited_jobs(n_jobs: int) -> Iterator[None]:
    """Within the block and the jobs that it starts, `run_jobs` obeys this `--n-jobs`."""
    token = _n_jobs.set(n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


def run_jobs(jobs: Iterable[Callable[[], Any]], models: Iterable[TableModel]) -> list[Any]:
    """Each job's result. The jobs use these models: in parallel, unless one needs Keras."""
    on_threads = all(resolve(model, {}).runs_on_threads() for model in models)
    with job_pool(effective_n_jobs(_n_jobs.get()) if on_threads else 1) as start:
        return [each.result() for each in [start(job) for job in jobs]]

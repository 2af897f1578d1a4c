"""Settings of the whole process that hpsearch changes for a while, on any number of threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from threading import Lock
from typing import Any

Setting = Callable[[], AbstractContextManager[Any]]


def shared(setting: Setting) -> Setting:
    """The same context manager, for blocks that may overlap: the first enters it, the last leaves.

    If each restored what it found, the one that ends last would restore the other's change.
    """
    lock, entered, n_blocks = Lock(), ExitStack(), 0

    @contextmanager
    def block() -> Iterator[None]:
        nonlocal n_blocks
        with lock:
            if not n_blocks:
                entered.enter_context(setting())
            n_blocks += 1
        try:
            yield
        finally:
            with lock:
                n_blocks -= 1
                if not n_blocks:
                    entered.close()

    return block


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, so that results repeat and our own threads have the cores."""
    with _limit_of_the_process(), _blas_limit():  # MKL's limit is each thread's own
        yield


@shared
@contextmanager
def _limit_of_the_process() -> Iterator[None]:
    """OpenBLAS has one limit, which threadpoolctl lets only the thread that set it restore."""
    with ThreadPoolExecutor(1) as owner:
        limit = owner.submit(_blas_limit).result()
        try:
            yield
        finally:
            owner.submit(limit.__exit__, None, None, None).result()


def _blas_limit() -> AbstractContextManager[Any]:
    from threadpoolctl import threadpool_limits  # here, to keep `--help` quick

    return threadpool_limits(1, user_api="blas")

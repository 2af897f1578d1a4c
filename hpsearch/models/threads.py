"""An ensemble's members predict many rows side by side."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import RLock
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_limits

MIN_ROWS = 2000  # fewer do not repay the threads' start
MAX_THREADS = 4  # NumPy holds the GIL between its loops, so more would wait for each other

Map = Callable[..., Iterator[Any]]

# BLAS's limit is the whole process's, so two callers at once would not restore it.
_limiting = RLock()


@contextmanager
def on_threads() -> Iterator[Map]:
    """A `map` that uses the cores. BLAS's own threads are off, as they would fight with it."""
    pool = ThreadPoolExecutor(min(MAX_THREADS, cpu_count()))
    with _limiting, threadpool_limits(1, user_api="blas"), pool:
        yield pool.map

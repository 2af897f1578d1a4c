"""Connecting to a Dask cluster, and making sure that it can do the work."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from joblib import parallel_config

from hpsearch.errors import InputError

CONNECT_SECONDS = 4
WORKER_SECONDS = 4  # for the first worker to join, and again for all to answer
REINSTALL = "Install the same hpsearch there, and restart the worker."


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """Within the block, searches run on the workers of a Dask scheduler.

    Parameters
    ----------
    address : str
        The scheduler's address.

    Examples
    --------
    >>> with cluster("tcp://HOST:8786"):
    ...     search.fit(X, y)
    """
    with _hide_disconnection_logs(), _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        check_workers(client)
        with parallel_config(backend="dask", client=client):
            yield client


@contextmanager
def _hide_disconnection_logs() -> Iterator[None]:
    """The search reports a lost connection itself, in one line."""

    def is_about_something_else(record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        return not isinstance(error, OSError | asyncio.CancelledError)

    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed.client", "distributed.batched")):
            logger.addFilter(is_about_something_else)
            stack.callback(logger.removeFilter, is_about_something_else)
        yield


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise InputError('A cluster needs Dask. In the checkout, run: pip install ".[dask]"')
    from distributed import Client

    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop already
            thread.submit(asyncio.run, asyncio.wait_for(_greet(address), CONNECT_SECONDS)).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Another kind of server may answer with anything.
        cause = str(error) or f"no answer in {CONNECT_SECONDS} s"
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {cause}. The address looks like "
            "tcp://HOST:8786, and `dask scheduler` must be running there."
        ) from None


async def _greet(address: str) -> None:
    """A `Client` would wait for ever on a port that accepts it and then says nothing."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
        if (kind := (await server.identity())["type"]) != "Scheduler":
            raise ConnectionError(f"a Dask {kind.lower()} answers there")


def check_workers(client: Any) -> None:
    """Refuse a cluster on which any worker would run other code than this process does."""

    # Nested, so that it travels by value: a worker may have no hpsearch to import it from.
    def installed() -> str:
        try:
            from hpsearch import __version__
            from hpsearch.libraries import source_hash
        except ImportError:
            return "no hpsearch, or an older one"
        return f"hpsearch {__version__} (source {source_hash()[:8]})"

    async def ask() -> dict[str, str | Exception]:
        return await asyncio.wait_for(client.run(installed, on_error="return"), WORKER_SECONDS)

    try:
        answers = client.sync(ask)
    except TimeoutError:
        raise InputError(
            f"A Dask worker did not answer within {WORKER_SECONDS} s. Restart it."
        ) from None
    ours = installed()
    for worker, theirs in sorted(answers.items()):
        if theirs != ours and not isinstance(theirs, OSError):  # OSError: the worker has just died
            raise InputError(
                f"The Dask worker {worker} has {theirs}, and this is {ours}. {REINSTALL}"
            )

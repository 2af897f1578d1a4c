"""Stopping a fit from outside. A thread cannot be killed, so long work asks whether to go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_should_stop: ContextVar[Callable[[], bool]] = ContextVar("should_stop", default=lambda: False)


class Stopped(BaseException):
    """The fit was called off. Not an `Exception`, so nothing mistakes it for a failed fit."""


@contextmanager
def stop_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Within the block, this thread's training raises `Stopped` soon after `condition` holds."""
    outer = _should_stop.get()
    token = _should_stop.set(lambda: condition() or outer())
    try:
        yield
    finally:
        _should_stop.reset(token)


def checkpoint() -> None:
    if _should_stop.get()():
        raise Stopped

"""Stopping a fit from outside. A thread cannot be killed, so long work asks whether to go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


class Cancelled(BaseException):
    """The fit was cancelled. Not an `Exception`, so nothing mistakes it for a failed fit."""


@contextmanager
def cancel_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Within the block, this thread's training raises `Cancelled` soon after `condition` holds."""
    outer = _is_cancelled.get()
    token = _is_cancelled.set(lambda: condition() or outer())
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def raise_if_cancelled() -> None:
    if _is_cancelled.get()():
        raise Cancelled

"""Showing hpsearch's log on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hpsearch.process import shared
from hpsearch.wording import printable_lines

_level = ContextVar("level", default=logging.WARNING)  # each thread's call may be quiet or not


def note(text: str) -> None:
    # Not click's stream: while the progress bar shows, this one prints above it.
    print(printable_lines(text), file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= _level.get():
            note(record.getMessage())


@contextmanager
def showing_notes(quiet: bool = False) -> Iterator[None]:
    """Within the block, hpsearch's log goes to standard error."""
    token = _level.set(logging.WARNING if quiet else logging.INFO)
    try:
        with _logging_to_notes():
            yield
    finally:
        _level.reset(token)


@shared
@contextmanager
def _logging_to_notes() -> Iterator[None]:
    logger = logging.getLogger("hpsearch")
    handlers, propagate, level = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)

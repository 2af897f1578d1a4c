"""Showing hpsearch's log on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hpsearch.wording import printable_lines


def note(text: str) -> None:
    # Not click's stream: while the progress bar shows, this one prints above it.
    print(printable_lines(text), file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def showing_notes(quiet: bool = False) -> Iterator[None]:
    """Within the block, hpsearch's log goes to standard error. The logger is then put back."""
    logger = logging.getLogger("hpsearch")
    handlers, propagate, level = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)

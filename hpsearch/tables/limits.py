"""Sizes past which a table is refused, before memory runs out."""

from contextlib import suppress
from pathlib import Path

import psutil

from hpsearch.errors import InputError

MAX_BYTES = 1_000_000_000  # of a file other than Parquet, and of what it unpacks to
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 30_000_000  # a workbook's cells pass through Python objects
MAX_ENCODED_WIDTH = 20_000
MAX_ENCODED_CELLS = 500_000_000
# The least that a table takes in memory: its values and one copy, or its text and the values.
BYTES_PER_CELL, BYTES_PER_TEXT_BYTE = 16, 3
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_limit(subject: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(
            f"{subject} has {amount:,} {unit}, and the limit is {limit:,}. "
            "Use fewer rows or columns."
        )


def check_cells(subject: str, n_cells: int, unit: str = "cells") -> None:
    check_limit(subject, n_cells, MAX_CELLS, unit)
    check_memory(subject, BYTES_PER_CELL * n_cells)


def check_memory(subject: str, n_bytes: int) -> None:
    """Refuse now what the system would later kill without a word."""
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # outside a container, or in one without a limit
        free = min(free, int(CONTAINER_LIMIT.read_text()))
    if n_bytes > free:
        raise InputError(
            f"{subject} needs {n_bytes / 1e9:.2g} GB of memory or more, and {free / 1e9:.2g} GB "
            "are free. Use fewer rows or columns, or a machine with more memory."
        )

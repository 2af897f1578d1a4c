"""Sizes past which a table is refused, before memory runs out."""

from hpsearch.errors import InputError

MAX_BYTES = 1_000_000_000  # of a file, and of what it unpacks to
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_SHEET_CELLS = 30_000_000  # a workbook's cells pass through Python objects
MAX_ENCODED_WIDTH = 20_000
MAX_ENCODED_CELLS = 500_000_000


def check_limit(subject: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(
            f"{subject} has {amount:,} {unit}, and the limit is {limit:,}. "
            "Use fewer rows or columns."
        )

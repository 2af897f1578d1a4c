"""Writing a file so that a reader sees all of it or none of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

DRAFT_PREFIX = ".draft-"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A path to write to, with the same suffix, that replaces `path` if the block succeeds."""
    draft = path.with_name(f"{DRAFT_PREFIX}{token_hex(6)}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

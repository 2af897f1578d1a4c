"""Writing a file so that a reader sees all of it or none of it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

DRAFT_PREFIX = ".draft-"
_DRAFT_NAME = re.compile(rf"{re.escape(DRAFT_PREFIX)}[0-9a-f]{{12}}(\.\w+)?")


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


def is_draft(path: Path) -> bool:
    """Whether `atomic_path` made this file. A killed process may leave one behind."""
    return bool(_DRAFT_NAME.fullmatch(path.name))

"""Finding the bundled files, and writing safely: whole or not at all, and not over a user's."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import takewhile
from pathlib import Path
from secrets import token_hex

from hpsearch.errors import InputError

DRAFT_PREFIX = ".draft-"
_DRAFT_NAME = re.compile(rf"{re.escape(DRAFT_PREFIX)}[0-9a-f]{{12}}(\.\w+)?")

SIGNATURE = b"hpsearch"  # an exported archive's comment
HEAD_BYTES = 1 << 20  # enough for the header of a table of predictions
_OWN_BEGINNINGS = re.compile(
    rb"\x80.{,16}hpsearch.{,8}(TableModel|Ensemble)"  # a pickled model
    rb"|\x08.\x12\x08hpsearch"  # an ONNX file's version and producer
    # The header of `explain`, and a first row of nothing but floats.
    rb'|row,"?base[,_][^\n]*\n\d+(,-?\d+(\.\d+|(\.\d+)?e[-+]?\d+))+\n'
    rb'|\{\n  "model": "[^\n]*\n  "data": "[^\n]*\n  "n_rows"',  # the scores of `evaluate`
    re.DOTALL,
)
_ANSWER_COLUMN = re.compile(r"(predicted|proba|low|high|reason)(_.*)?", re.DOTALL)


def bundled_folder(name: str) -> Path:
    """`data` or `searches`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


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


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Refuse to write over a file that hpsearch did not write, unless `overwrite` allows it."""
    if path.exists() and not path.is_file():
        raise InputError(f"--out is {path}, which is a folder or a device. Give a file name.")
    if path.exists() and not (overwrite or _is_own_output(path)):
        raise InputError(
            f"--out would replace {path}, which is not a file as hpsearch writes it. Give another "
            "name, or add --overwrite."
        )


def _is_own_output(path: Path) -> bool:
    """Judged by its first bytes, since opening a model could run its code."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if not head or _OWN_BEGINNINGS.match(head):  # an empty file holds nothing to lose
        return True
    if head.startswith(b"row,"):
        # Copied columns stand before the answers. A column after them is the user's addition.
        try:
            names = next(csv.reader(StringIO(head.decode(errors="replace"), newline="")))
        except csv.Error:
            return False
        answers = list(takewhile(_ANSWER_COLUMN.fullmatch, reversed(names)))
        return any(name.startswith("predicted") for name in answers)
    with path.open("rb") as file:  # an archive ends with its comment
        file.seek(max(0, path.stat().st_size - len(SIGNATURE)))
        return head.startswith(b"PK") and file.read() == SIGNATURE

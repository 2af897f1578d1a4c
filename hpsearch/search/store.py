"""A folder of finished fits, from which a search resumes.

`<key>-<fold>.fit` holds the scores of one fit as JSON; `<key>.models`, the fold models of a
leading candidate and their predictions. Each file opens with a checksum, and one that fails it
counts as absent.
"""

import hashlib
import json
import pickle
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from hpsearch.errors import InputError
from hpsearch.files import DRAFT_PREFIX, atomic_path
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.opened_files import are_unchanged
from hpsearch.search.workers.workload import FitOutcome, FoldModel

_KEY_PATTERN = "[0-9a-f]" * 32


class Store:
    """The part of a folder that belongs to one `context`: data, folds, estimator and scorer."""

    def __init__(self, folder: Path, context: str) -> None:
        self._folder = folder
        self._context = context

    def outcome(self, key: str, fold: int) -> FitOutcome | None:
        content = _read(self._path(key, f"-{fold}.fit"))
        if content is None:
            return None
        outcome = FitOutcome(**json.loads(content))
        if are_unchanged(outcome.files):
            return outcome
        self.discard_models(key)
        return None

    def save_outcome(self, key: str, fold: int, outcome: FitOutcome) -> None:
        _write(self._path(key, f"-{fold}.fit"), json.dumps(asdict(outcome)).encode())

    def models(self, key: str) -> dict[int, FoldModel]:
        content = _read(self._path(key, ".models"))
        return {} if content is None else pickle.loads(content)

    def save_models(self, key: str, models: dict[int, FoldModel]) -> None:
        _write(self._path(key, ".models"), pickle.dumps(models))

    def discard_models(self, key: str) -> None:
        self._path(key, ".models").unlink(missing_ok=True)

    def keep_only_models(self, keys: Collection[str]) -> None:
        kept = {self._path(key, ".models") for key in keys}
        for path in set(self._folder.glob(f"{_KEY_PATTERN}.models")) - kept:
            path.unlink()

    def _path(self, key: str, ending: str) -> Path:
        return self._folder / f"{fingerprint(self._context, key)}{ending}"


@contextmanager
def open_store(folder: str | PathLike[str], context: str) -> Iterator[Store]:
    """The store, locked against other searches. The lock ends with its process, however it dies."""
    from filelock import FileLock, Timeout  # slow to import, for its asyncio

    path = Path(folder).expanduser().absolute()
    lock = FileLock(path / ".lock", blocking=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another search is writing to {folder}. Wait for it to end, or use another folder."
        ) from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"The store must be a folder that can be written, and {folder} is not: "
            f"{error.strerror}."
        ) from None
    try:
        for ending in ("fit", "models"):
            for draft in path.glob(f"{DRAFT_PREFIX}*.{ending}"):
                draft.unlink()
        yield Store(path, context)
    finally:
        lock.release()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _write(path: Path, content: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(_checksum(content) + b"\n" + content)


def _read(path: Path) -> bytes | None:
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return content if checksum == _checksum(content) else None

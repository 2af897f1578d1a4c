"""A folder of finished fits, from which a search resumes.

`<key>-<fold>.fit` holds the scores of one fit as JSON; `<key>.models`, the fold models of a
leading candidate and their predictions. Each file opens with a checksum, and one that fails it
counts as absent.

A key holds the source of the user's functions, and what their builder made. It cannot hold what a
scorer or a layer of their own reads as it runs, so such fits last only until their search finishes.
"""

import hashlib
import json
import pickle
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from hpsearch.errors import InputError, NoCandidateFitted
from hpsearch.files import DRAFT_PREFIX, atomic_path
from hpsearch.search.candidates import Candidate
from hpsearch.search.workers.workload import FitOutcome, FoldModel

_KEY_PATTERN = "[0-9a-f]" * 32


class StoreKey(NamedTuple):
    digest: str
    is_complete: bool  # whether it covers all that the candidate's fits depend on


class Store:
    """The fits of one search in a folder, which may hold those of others too."""

    def __init__(self, folder: Path, key_of: Callable[[Candidate], StoreKey]) -> None:
        self._folder = folder
        self._key_of = key_of
        self._keys: dict[str, StoreKey] = {}

    def outcome(self, candidate: Candidate, fold: int) -> FitOutcome | None:
        content = _read(self._path(candidate, f"-{fold}.fit"))
        return None if content is None else FitOutcome(**json.loads(content))

    def save_outcome(self, candidate: Candidate, fold: int, outcome: FitOutcome) -> None:
        """A failure that the user may mend without changing the key is not kept."""
        if not outcome.transient and (self._key(candidate).is_complete or not outcome.failure):
            _write(self._path(candidate, f"-{fold}.fit"), json.dumps(asdict(outcome)).encode())

    def models(self, candidate: Candidate) -> dict[int, FoldModel]:
        content = _read(self._path(candidate, ".models"))
        return {} if content is None else pickle.loads(content)

    def save_models(self, candidate: Candidate) -> None:
        _write(self._path(candidate, ".models"), pickle.dumps(candidate.models))

    def discard_models(self, candidate: Candidate) -> None:
        self._path(candidate, ".models").unlink(missing_ok=True)

    def keep_only_models(self, candidates: Collection[Candidate]) -> None:
        kept = {self._path(candidate, ".models") for candidate in candidates}
        for path in set(self._folder.glob(f"{_KEY_PATTERN}.models")) - kept:
            path.unlink()

    def discard_incomplete(self) -> None:
        """Remove the fits whose keys are not complete."""
        digests = {key.digest for key in self._keys.values() if not key.is_complete}
        for path in self._folder.glob(f"{_KEY_PATTERN}*"):
            if path.name[:32] in digests:
                path.unlink()

    def _key(self, candidate: Candidate) -> StoreKey:
        if candidate.key not in self._keys:
            self._keys[candidate.key] = self._key_of(candidate)
        return self._keys[candidate.key]

    def _path(self, candidate: Candidate, ending: str) -> Path:
        return self._folder / f"{self._key(candidate).digest}{ending}"


@contextmanager
def open_store(
    folder: str | PathLike[str], key_of: Callable[[Candidate], StoreKey]
) -> Iterator[Store]:
    """The store, locked against other searches. The lock ends with its process, however it dies."""
    from filelock import FileLock, Timeout  # slow to import, for its asyncio

    path = Path(folder).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another search is writing to {folder}. Wait for it to end, or use another folder."
        ) from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"The store must be a folder that can be written, and {folder} is not: "
            f"{error.strerror}."
        ) from None
    with lock:
        for ending in ("fit", "models"):
            for draft in path.glob(f"{DRAFT_PREFIX}*.{ending}"):
                draft.unlink()
        store = Store(path, key_of)
        try:
            yield store
        except NoCandidateFitted:
            store.discard_incomplete()
            raise
        store.discard_incomplete()  # not reached if the search is interrupted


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

"""The files that a user's code reads during a fit, such as pretrained weights.

A stored fit holds their digests, and counts only while they are unchanged.
"""

import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import Any

from hpsearch.libraries import is_library

SYSTEM_STATE = ("/proc/", "/sys/", "/dev/")  # which libraries read, and which never stays the same
OTHER_READERS = ("importlib", "linecache", "hpsearch.")  # linecache quotes source for a warning

_log: ContextVar["OpenedFiles | None"] = ContextVar("opened_files", default=None)


class OpenedFiles:
    """What all fits of a search have read in this process, since they may share a built model."""

    def __init__(self) -> None:
        self._read: dict[str, str] = {}
        self._written: set[str] = set()  # logs and checkpoints, which come from the fit itself

    @property
    def digests(self) -> dict[str, str]:
        read = self._read.copy()  # another thread may add to it
        return {path: read[path] for path in read if path not in self._written}

    @contextmanager
    def recording(self) -> Iterator[None]:
        _listen_to_python()
        _listen_to_h5py()
        token = _log.set(self)
        try:
            yield
        finally:
            _log.reset(token)

    def add(self, path: Path, is_written: bool) -> None:
        if is_written:
            self._written.add(str(path))
        elif (
            str(path) not in self._read
            and not str(path).startswith(SYSTEM_STATE)
            and _is_users_doing()
        ):
            self._read[str(path)] = _digest(path)


def are_unchanged(digests: Mapping[str, str]) -> bool:
    return all(_digest(Path(path)) == digest for path, digest in digests.items())


def _digest(path: Path) -> str:
    """Empty for a file that is not there: the code may have fallen back on something else."""
    try:
        status = path.stat()
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return _content_digest(path, stamp) if path.is_file() else ""
    except (OSError, ValueError):
        return ""


@lru_cache(1000)
def _content_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _note(file: Any, is_written: bool) -> None:
    if (log := _log.get()) is None or not isinstance(file, str | bytes | os.PathLike):
        return
    path = Path(os.fsdecode(file)).absolute()
    token = _log.set(None)  # since a digest opens the file too
    try:
        log.add(path, is_written)
    finally:
        _log.reset(token)


def _is_users_doing() -> bool:
    """Whether the user's own code asked for the file, and none of `OTHER_READERS` did."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__") or "__main__"
        if module.startswith(OTHER_READERS) and module != __name__:
            return False
        if not is_library(module):
            return True
    return False


@cache
def _listen_to_python() -> None:
    def listen(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            file, _, flags = arguments
            _note(file, is_written=bool(flags & (os.O_WRONLY | os.O_RDWR)))
        elif event == "import" and "h5py" in sys.modules:  # a builder may import Keras itself
            _listen_to_h5py()

    sys.addaudithook(listen)


def _listen_to_h5py() -> None:
    """Keras keeps weights in HDF5 files, which h5py opens in C, unheard by Python."""
    file_type = getattr(sys.modules.get("h5py"), "File", None)
    if file_type is None or hasattr(file_type.__init__, "is_heard"):
        return
    initialize = file_type.__init__

    @wraps(initialize)
    def heard(self: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
        _note(name, is_written=mode != "r")
        initialize(self, name, mode, *args, **kwargs)

    vars(heard)["is_heard"] = True
    file_type.__init__ = heard

"""Compiling the training loop, once for each machine and version of the engine."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pickle import UnpicklingError
from threading import Lock
from typing import Any

from hpsearch.engine.workspace import Workspace, smallest_workspace
from hpsearch.libraries import source_hash

Loop = Callable[[Workspace, int], None]

_loading = Lock()


class _NotCached(Exception):
    """Numba was about to compile."""


def compiled_loop() -> Loop:
    """The loop, from Numba's cache where it can be. It runs a workspace for some batches."""
    with _loading:
        return _load()


def is_compiled() -> bool:
    """Whether the loop is loaded, or is in the cache. This never compiles it."""
    with _loading, suppress(RuntimeError, OSError):
        return bool(_load.cache_info().currsize) or not _load_from_cache(_cached_loop())
    return False


@cache
def _cached_loop() -> Any:
    return _new_loop(cache=True)


@cache
def _load() -> Loop:
    with suppress(RuntimeError, OSError):  # Numba has no folder that it can write its cache to
        loop = _cached_loop()
        if remark := _load_from_cache(loop):
            _announce(remark)
            _fill_cache()
        return _ready(loop)
    _announce("To keep it, set NUMBA_CACHE_DIR to a folder.")
    return _ready(_new_loop(cache=False))


def _new_loop(cache: bool) -> Any:
    # Imported here because loading a model and predicting need no Numba.
    from hpsearch.engine.kernels.loop import make_loop

    return make_loop(source_hash("description", "engine"), cache)


def _ready(loop: Any) -> Loop:
    """A first call loads the loop, or else compiles it."""
    loop(smallest_workspace(), 0)
    return loop


def _load_from_cache(loop: Any) -> str | None:
    """If the cache cannot give it, what to tell the user."""
    from numba.core import event

    class Refusal(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is loop:
                raise _NotCached

        def on_end(self, ended: event.Event) -> None:
            pass

    try:
        with event.install_listener("numba:compile", Refusal()):
            _ready(loop)
    except _NotCached:
        return "This happens once."
    except (EOFError, UnpicklingError, ValueError):
        loop.recompile()  # which empties the cache
        return "Its cache was damaged."
    return None


def _fill_cache() -> None:
    """In another process. The one that compiles runs other copies of the kernels than it caches,
    which add in another order, so a machine's first search would not repeat exactly."""
    from numba import config

    code = f"from {__name__} import _new_loop, _ready; _ready(_new_loop(cache=True))"
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": config.CACHE_DIR}
    command = [sys.executable, "-P", "-c", code]
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)


def _announce(remark: str) -> None:
    logging.getLogger("hpsearch").warning(
        "Compiling the training engine for this machine. %s", remark
    )

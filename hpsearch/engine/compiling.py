"""Compiling the training loop, once for each machine and version of the engine."""

import logging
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


def compiled_loop() -> Loop:
    """The loop, from Numba's cache where it can be. It runs a workspace for some batches."""
    with _loading:
        return _load()


@cache
def _load() -> Loop:
    # Imported here because loading a model and predicting need no Numba.
    from hpsearch.engine.kernels.loop import make_loop

    digest = source_hash("description", "engine")
    with suppress(RuntimeError, OSError):  # Numba has no folder that it can write its cache to
        loop = make_loop(digest, cache=True)
        try:
            return _compiled(loop, "This happens once.")
        except (EOFError, UnpicklingError, ValueError):  # a damaged cache
            loop.recompile()  # which empties it
            return _compiled(loop, "Its cache was damaged.")
    return _compiled(make_loop(digest, cache=False), "To keep it, set NUMBA_CACHE_DIR to a folder.")


def _compiled(loop: Any, remark: str) -> Loop:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is loop:
                logging.getLogger("hpsearch").warning(
                    "Compiling the training engine for this machine. %s", remark
                )

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        loop(smallest_workspace(), 0)
    return loop

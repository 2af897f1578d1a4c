"""Compiling the training loop, once for each machine and version of the engine."""

import logging
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import Lock

from hpsearch.engine.workspace import Workspace, smallest_workspace

Loop = Callable[[Workspace, int], None]

SOURCE_DIGEST = sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()[:16]

_loading = Lock()


def compiled_loop() -> Loop:
    """The loop, from Numba's cache where it can be. It runs a workspace for some batches."""
    with _loading:
        return _load(SOURCE_DIGEST)


@cache
def _load(source_digest: str) -> Loop:
    # Imported here because loading a model and predicting need no Numba.
    from numba.core import event

    from hpsearch.engine.kernels.loop import cached_loop

    loop: Loop = cached_loop(source_digest)

    class Announcer(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is loop:
                logging.getLogger("hpsearch").warning(
                    "Compiling the training engine for this machine. This happens once."
                )

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        loop(smallest_workspace(), 0)
    return loop

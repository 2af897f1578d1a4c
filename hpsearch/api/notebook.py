"""The progress bar of a search in Jupyter."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from time import monotonic

from hpsearch.search import Progress, SearchCV
from hpsearch.wording import counted

SECONDS_BETWEEN_UPDATES = 0.25


@contextmanager
def progress_bar(search: SearchCV) -> Iterator[None]:
    """In a kernel, a search that would draw a bar on a terminal draws it under the cell."""
    ipython = sys.modules.get("IPython")
    if not (search.progress and ipython and hasattr(ipython.get_ipython(), "kernel")):
        yield
        return
    started, shown_at = monotonic(), 0.0
    handle = ipython.display.display(_bar("Searching", None), raw=True, display_id=True)

    def show(progress: Progress) -> None:
        nonlocal shown_at
        if (now := monotonic()) - shown_at < SECONDS_BETWEEN_UPDATES:
            return
        shown_at, parts, share = now, [counted(progress.fits_done, "fit")], None
        if progress.seconds_left is not None:
            parts.append(f"{progress.seconds_left:.0f} s left")
            share = (now - started) / (now - started + progress.seconds_left)
        if progress.best_score is not None:
            parts.append(f"best {search.scoring.describe(progress.best_score)}")
        handle.update(_bar(f"Searching: {', '.join(parts)}", share), raw=True)

    search.set_params(progress=show)
    outcome = "Stopped"
    try:
        yield
        outcome = "Finished"
    finally:
        handle.update(_bar(f"{outcome} after {monotonic() - started:.0f} s", 1.0), raw=True)


def _bar(text: str, share: float | None) -> dict[str, str]:
    value = "" if share is None else f' value="{share:.3f}"'
    return {"text/plain": text, "text/html": f"<progress{value}></progress> {escape(text)}"}

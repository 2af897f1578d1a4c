"""How far a search has come, and the bar that shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich import progress as bars
from rich.console import Console


@dataclass(frozen=True)
class Progress:
    """Where a search stands. A function given as `progress` receives one after each fit.

    Attributes
    ----------
    fits_done : int
        Folds that a dropped candidate skips count, if the total is known.
    fits_total, best_score, seconds_left : number or None
        None while unknown.
    """

    fits_done: int
    fits_total: int | None
    best_score: float | None
    seconds_left: float | None


Listener = Callable[[Progress], object]


@contextmanager
def listening(
    progress: bool | Listener, describe_score: Callable[[float], str]
) -> Iterator[Listener]:
    """The listener that a search's `progress` asks for. A bar is drawn only on a terminal."""
    if callable(progress):
        yield progress
        return
    if not (progress and (console := Console(stderr=True)).is_terminal):
        yield lambda _: None
        return
    bar = bars.Progress(
        "Searching",
        bars.BarColumn(bar_width=24),
        bars.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    task = bar.add_task("", total=None)

    def show(progress: Progress) -> None:
        text = _describe(progress, describe_score)
        if progress.seconds_left is None:
            bar.update(task, description=text)
        else:
            spent = bar.tasks[0].elapsed or 0.0
            bar.update(task, description=text, completed=spent, total=spent + progress.seconds_left)

    with bar:
        yield show


def _describe(progress: Progress, describe_score: Callable[[float], str]) -> str:
    total = "" if progress.fits_total is None else f"/{progress.fits_total}"
    parts = [f"{progress.fits_done}{total} fits"]
    if progress.seconds_left is not None:
        parts.append(f"{timedelta(seconds=round(progress.seconds_left))} left")
    if progress.best_score is not None:
        parts.append(f"best {describe_score(progress.best_score)}")
    return ", ".join(parts)

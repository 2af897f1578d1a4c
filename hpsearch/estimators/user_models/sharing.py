"""What a search tells its fits: to share a user's built model, and to keep off Keras on a thread.

Building and reading a Keras model takes longer than many a compiled fit. A builder never sees the
rows, so the folds of a candidate, which have one seed, can all start from one build.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from hpsearch.estimators.params.builders import InitialNetwork

# Takes all that a build depends on, and calls the function unless it has the result already.
BuildCache = Callable[
    [tuple[object, ...], Callable[[], InitialNetwork | None]], InitialNetwork | None
]


class NeedsKeras(BaseException):
    """The fit would run Keras, and was told not to. Not an `Exception`, since it has not failed."""


@dataclass(frozen=True)
class Sharing:
    cache: BuildCache
    allow_keras: bool


SHARING: ContextVar[Sharing | None] = ContextVar("sharing", default=None)


@contextmanager
def sharing_builds(cache: BuildCache, allow_keras: bool = True) -> Iterator[None]:
    """Within the block, this thread's fits take their untrained networks from `cache`.

    Without `allow_keras`, a fit that cannot do without its Keras model raises `NeedsKeras`.
    """
    token = SHARING.set(Sharing(cache, allow_keras))
    try:
        yield
    finally:
        SHARING.reset(token)

"""The finished candidates that keep their fold models, for an ensemble: the best and the earliest.

The best of a long search are near copies, which err on the same rows. The earliest were proposed
before any result was known, so they differ.
"""

from itertools import accumulate

from hpsearch.search.candidates import Candidate
from hpsearch.search.store import Store

MAX_BEST = 10
MAX_EARLIEST = 10
MAX_BYTES = 100_000_000


class Leaders:
    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._ranked: list[Candidate] = []
        self._kept: list[Candidate] = []

    @property
    def best(self) -> Candidate | None:
        return self._ranked[0] if self._ranked else None

    def consider(self, candidate: Candidate) -> None:
        # Ties go by key, so that the order in which candidates finish does not matter.
        ranked = sorted([*self._ranked, candidate], key=lambda each: (-each.score, each.key))
        earliest = sorted(ranked, key=lambda each: each.turn)[:MAX_EARLIEST]
        chosen = {*ranked[:MAX_BEST], *earliest}
        self._ranked = [each for each in ranked if each in chosen]
        sizes = accumulate(leader.model_bytes for leader in self._ranked)
        before = self._kept
        self._kept = self._ranked[: max(1, sum(size <= MAX_BYTES for size in sizes))]
        for displaced in {*before, candidate} - {*self._kept}:
            displaced.models = {}
            if self._store:
                self._store.discard_models(displaced.key)
        if self._store and candidate.models:
            self._store.save_models(candidate.key, candidate.models)

    def collect(self) -> list[Candidate]:
        """The leaders, best first, with the models that an earlier run stored for them."""
        if self._store:
            for leader in self._kept:
                leader.models = leader.models or self._store.models(leader.key)
            self._store.keep_only_models([leader.key for leader in self._kept])
        return self._kept

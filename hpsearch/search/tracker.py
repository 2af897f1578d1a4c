"""What a running search has found: each fit's outcome, the leaders, and whether to give up."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

from hpsearch.errors import Diverged, InputError, NoCandidateFitted
from hpsearch.search.budget import Clock
from hpsearch.search.candidates import Candidate, Status
from hpsearch.search.store import Store
from hpsearch.search.workers.workload import FitOutcome, FitResult

# A search in which every candidate fails gives up after MIN_FAILURES, provided that each listed
# value has been tried, since one bad value may happen to come first. Otherwise, after MAX_FAILURES.
MIN_FAILURES = 5
MAX_FAILURES = 100
# Failures for several reasons, or by divergence, say less about the candidates still to come.
MIN_MIXED_FAILURES = 20

MAX_BEST = 10
MAX_EARLIEST = 28
MAX_MODEL_BYTES = 100_000_000


@dataclass
class Tracker:
    """Enters each fit in its candidate and in the store, and counts the fits and failures.

    Its `leaders` keep their fold models. They are the best and the earliest finished candidates:
    the best of a long search are near copies, which err on the same rows, while the earliest were
    proposed before any result was known, and give an ensemble its variety.
    """

    store: Store | None
    clock: Clock
    untried: set[tuple[str, str]]  # the listed values that no failed candidate had
    refit: object
    raise_errors: bool
    fits: dict[str, int] = field(default_factory=lambda: {"trained": 0, "reused": 0, "failed": 0})
    leaders: list[Candidate] = field(default_factory=list)  # best first
    _ranked: list[Candidate] = field(default_factory=list)  # the leaders, were memory no limit
    _failures: Counter[str] = field(default_factory=Counter)
    _earlier_seconds: float = 0.0  # of the runs whose work this one reuses

    @property
    def best(self) -> Candidate | None:
        return self.leaders[0] if self.leaders else None

    def reuse(self, candidate: Candidate, fold: int) -> bool:
        """Enter the fit from the store, if it is there."""
        outcome = self.store.outcome(candidate, fold) if self.store else None
        if outcome is None or (self.raise_errors and (outcome.failure or outcome.scoring_errors)):
            return False
        self._earlier_seconds = max(self._earlier_seconds, outcome.finished_at)
        self._enter(candidate, fold, outcome, "reused")
        return True

    def record(self, candidate: Candidate, fold: int, result: FitResult) -> None:
        outcome, model = result
        outcome.finished_at = self._earlier_seconds + self.clock.elapsed()
        if self.store:
            self.store.save_outcome(candidate, fold, outcome)
        if model:
            candidate.models[fold] = model
        self._enter(candidate, fold, outcome, "trained")

    def refuse(self, candidate: Candidate, n_folds: int) -> None:
        """Enter an invalid candidate as one whose every fit failed."""
        if self.raise_errors:
            raise InputError(candidate.blueprint.message)
        outcome = FitOutcome(failure=candidate.blueprint.message)
        outcome.finished_at = self._earlier_seconds + self.clock.elapsed()
        for fold in range(n_folds):
            self._enter(candidate, fold, outcome, "failed")
        candidate.folds_begun = n_folds
        self.close(candidate, "failed")

    def _enter(self, candidate: Candidate, fold: int, outcome: FitOutcome, count_as: str) -> None:
        candidate.add(fold, outcome, self.refit)
        self.clock.observe(candidate, outcome)
        self.fits["failed" if fold in candidate.failures else count_as] += 1

    def close(self, candidate: Candidate, status: Status) -> None:
        """Mark the candidate as done."""
        candidate.status = "failed" if candidate.failure else status
        candidate.done, candidate.estimator = True, None
        if candidate.status == "finished":
            self._rank(candidate)
        else:
            candidate.models = {}
        if candidate.status == "failed":
            self._failures[candidate.failure] += 1
            params = candidate.blueprint.params
            self.untried -= {(name, repr(value)) for name, value in params.items()}

    @property
    def hopeless(self) -> bool:
        """Whether so many candidates have failed, and none finished, that no more are begun."""
        reasons = list(self._failures)
        mixed = len(reasons) > 1 or any(each.startswith(Diverged.__name__) for each in reasons)
        fewest = MIN_MIXED_FAILURES if mixed else MIN_FAILURES
        enough = MAX_FAILURES if self.untried else fewest
        return self.best is None and self._failures.total() >= enough

    def why_none_finished(self) -> NoCandidateFitted:
        [(reason, count)] = self._failures.most_common(1)
        return NoCandidateFitted(
            f"No candidate could be fitted. Of {self._failures.total()} that failed, {count} did "
            f"so with: {reason}"
        )

    def _rank(self, candidate: Candidate) -> None:
        # Ties go by key, so that the order in which candidates finish does not matter.
        ranked = sorted([*self._ranked, candidate], key=lambda each: (-each.score, each.key))
        earliest = sorted(ranked, key=lambda each: each.order)[:MAX_EARLIEST]
        chosen = {*ranked[:MAX_BEST], *earliest}
        self._ranked = [each for each in ranked if each in chosen]
        sizes = accumulate(leader.model_bytes for leader in self._ranked)
        before = self.leaders
        self.leaders = self._ranked[: max(1, sum(size <= MAX_MODEL_BYTES for size in sizes))]
        for displaced in {*before, candidate} - {*self.leaders}:
            displaced.models = {}
            if self.store:
                self.store.discard_models(displaced)
        if self.store and candidate.models:
            self.store.save_models(candidate)

    def load_models(self) -> None:
        """Give the leaders the models that an earlier run stored, and delete all others."""
        if self.store:
            for leader in self.leaders:
                leader.models = leader.models or self.store.models(leader)
            self.store.keep_only_models(self.leaders)

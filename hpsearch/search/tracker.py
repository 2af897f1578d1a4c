"""The books of a running search: what each fit came to, who leads, and whether to give up."""

from collections import Counter

from hpsearch.errors import Diverged, InputError, NoCandidateFitted
from hpsearch.search.budget import Clock
from hpsearch.search.candidates import Candidate, Status
from hpsearch.search.leaders import Leaders
from hpsearch.search.store import Store
from hpsearch.search.workers.workload import Outcome, Result

# A search with nothing but failures gives up once it has seen this many, and every listed value
# among them: one bad value must not end a search in which it happens to come first.
MIN_FAILURES = 5
MAX_FAILURES = 100
# Failures for several reasons, or by divergence, say less about the candidates still to come.
MIN_MIXED_FAILURES = 20


class Ledger:
    def __init__(
        self,
        store: Store | None,
        clock: Clock,
        choices: set[tuple[str, str]],
        refit: object,
        raise_errors: bool,
    ) -> None:
        self.leaders = Leaders(store)
        self.fits = {"trained": 0, "reused": 0, "failed": 0}
        self._store = store
        self._clock = clock
        self._untried = set(choices)
        self._refit = refit
        self._raise_errors = raise_errors
        self._failures: Counter[str] = Counter()
        self._earlier_seconds = 0.0  # of the runs whose work this one reuses

    def reuse(self, candidate: Candidate, fold: int) -> bool:
        """Enter the fit from the store, if it is there."""
        outcome = self._store.outcome(candidate.key, fold) if self._store else None
        if outcome is None or (self._raise_errors and outcome.has_errors):
            return False
        self._earlier_seconds = max(self._earlier_seconds, outcome.finished_at)
        self._enter(candidate, fold, outcome, "reused")
        return True

    def record(self, candidate: Candidate, fold: int, result: Result) -> None:
        outcome, model = result
        outcome.finished_at = self._earlier_seconds + self._clock.elapsed()
        if self._store and not outcome.transient:
            self._store.save_outcome(candidate.key, fold, outcome)
        if model:
            candidate.models[fold] = model
        self._enter(candidate, fold, outcome, "trained")

    def refuse(self, candidate: Candidate, n_folds: int) -> None:
        """Enter an invalid candidate as one whose every fit failed."""
        if self._raise_errors:
            raise InputError(candidate.problem)
        now = self._earlier_seconds + self._clock.elapsed()
        for fold in range(n_folds):
            self._enter(candidate, fold, Outcome(failure=candidate.problem, finished_at=now), "")

    def _enter(self, candidate: Candidate, fold: int, outcome: Outcome, count_as: str) -> None:
        candidate.add(fold, outcome, self._refit)
        self.fits["failed" if fold in candidate.faults else count_as] += 1

    def settle(self, candidate: Candidate, status: Status) -> None:
        candidate.status = "failed" if candidate.failure else status
        candidate.settled = True
        if candidate.status == "finished":
            self.leaders.consider(candidate)
        else:
            candidate.models = {}
        if candidate.status == "failed":
            self._failures[candidate.failure] += 1
            self._untried -= {(name, repr(value)) for name, value in candidate.params.items()}

    @property
    def hopeless(self) -> bool:
        """Whether to begin no more candidates, unless one that is under way finishes."""
        reasons = list(self._failures)
        mixed = len(reasons) > 1 or any(each.startswith(Diverged.__name__) for each in reasons)
        fewest = MIN_MIXED_FAILURES if mixed else MIN_FAILURES
        enough = MAX_FAILURES if self._untried else fewest
        return self.leaders.best is None and self._failures.total() >= enough

    def why_none_finished(self, out_of_time: bool) -> NoCandidateFitted:
        sentences = []
        if out_of_time:
            sentences.append(
                f"No candidate finished its folds within {self._clock.seconds:.3g} s. "
                "Allow more time, or search smaller models or fewer folds."
            )
        if self._failures:
            [(reason, count)] = self._failures.most_common(1)
            opening = "" if out_of_time else "No candidate could be fitted. "
            total = self._failures.total()
            sentences.append(f"{opening}Of {total} that failed, {count} did so with: {reason}")
        return NoCandidateFitted(" ".join(sentences))

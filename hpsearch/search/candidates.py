"""A candidate while the search runs: one setting of the parameters, and its fits so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Literal

import numpy as np

from hpsearch.estimators import Blueprint, DeclaredSpace, resolve
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.scoring import leading_metric
from hpsearch.search.snapshots import Shares, prefix_of
from hpsearch.search.workers.workload import FitOutcome, FoldModel

Params = dict[str, Any]
Status = Literal["finished", "failed", "dropped", "unfinished"]

UNKNOWN_COST = 1.0  # what a blueprint gives for an estimator that is not ours


@dataclass(eq=False)
class Candidate:
    """Its scores are those of its best snapshot, over the folds that it has finished."""

    blueprint: Blueprint
    key: str  # equal for candidates that are the same work
    estimator: Any = None  # unfitted, and let go of when the candidate is done
    cost: float | None = None  # of a fit, relative to other candidates; None if unknown
    lengths: list[Params] = field(default_factory=list)  # the `stop_at` of each snapshot
    order: int = 0  # its place in the search, before any reordering by cost
    initial: bool = False  # one of an adaptive search's `initial_candidates`
    is_budgeted: bool = False  # its length was fitted to the time left, so it is never cut short
    status: Status = "unfinished"
    done: bool = False  # the search will do no more for it
    folds_begun: int = 0
    outcomes: dict[int, FitOutcome] = field(default_factory=dict)
    snapshot: int = 0  # the index of the best
    scores: dict[int, float] = field(default_factory=dict)  # by fold, on the leading metric
    failures: dict[int, str] = field(default_factory=dict)
    models: dict[int, FoldModel] = field(default_factory=dict)

    def add(self, fold: int, outcome: FitOutcome, refit: Any) -> None:
        self.outcomes[fold] = outcome
        if outcome.failure:
            self.failures[fold] = outcome.failure
            return
        leading = {
            each: [scores[leading_metric(list(scores), refit)] for scores in found.test]
            for each, found in self.outcomes.items()
            if not found.failure and (each == fold or self.lengths)
        }
        # In the folds' order, so that the order in which they end cannot change a rounding.
        table = [[_comparable(score) for score in leading[each]] for each in sorted(leading)]
        # Of equal snapshots the last: a fit of one epoch takes its whole time at any `stop_at`.
        totals = np.sum(table, axis=0)
        self.snapshot = len(totals) - 1 - int(totals[::-1].argmax())
        for each, by_snapshot in leading.items():
            self._set_score(each, by_snapshot[self.snapshot])

    def _set_score(self, fold: int, score: float | str) -> None:
        self.scores.pop(fold, None)
        self.failures.pop(fold, None)
        if isinstance(score, str):
            self.failures[fold] = score
        elif not math.isfinite(score):
            self.failures[fold] = f"The score is {score}."
        else:
            self.scores[fold] = score

    @property
    def failure(self) -> str:
        return self.failures[min(self.failures)] if self.failures else self.blueprint.message

    @property
    def score(self) -> float:
        return fmean(self.scores.values())

    @property
    def fold_scores(self) -> list[float]:
        return [score for _, score in sorted(self.scores.items())]

    @property
    def length(self) -> Params:
        """The best snapshot's `stop_at`, as a parameter. Empty without snapshots or scores."""
        return self.lengths[self.snapshot] if self.lengths and self.scores else {}

    @property
    def fit_time(self) -> float:
        return fmean(outcome.fit_time for outcome in self.outcomes.values())

    @property
    def model_bytes(self) -> int:
        return sum(outcome.model_bytes for outcome in self.outcomes.values())


def _comparable(score: float | str) -> float:
    return score if isinstance(score, float) and math.isfinite(score) else -math.inf


@dataclass(frozen=True)
class Template:
    """The estimator whose parameters are searched, with the search's seed and snapshots."""

    estimator: Any
    seed: int = 0
    shares: Shares = ()
    declared: Sequence[DeclaredSpace] = ()  # by its builders that take `hp`
    _probes: dict[str, Blueprint] = field(default_factory=dict)  # by their parameters' digest

    def probe(self, params: Params) -> Blueprint:
        """A blueprint for checking the space, kept for a candidate with the same parameters."""
        if (digest := fingerprint(params)) not in self._probes:
            self._probes[digest] = resolve(self.estimator, params)
        return self._probes[digest]

    def candidate(self, params: Params, order: int = 0) -> Candidate:
        for space in self.declared:
            params = space.used(params)
        blueprint = self._probes.get(fingerprint(params)) or resolve(self.estimator, params)
        blueprint = replace(blueprint, params=params)  # a probe may hold NumPy scalars
        if blueprint.problems:
            return Candidate(blueprint, fingerprint("invalid", params), order=order)
        estimator, cost = blueprint.build(self.seed), blueprint.cost
        return Candidate(
            blueprint,
            fingerprint(blueprint.canonical),
            estimator,
            cost=None if cost == UNKNOWN_COST else cost,
            lengths=[{f"{prefix_of(estimator)}stop_at": share} for share in self.shares],
            order=order,
        )

"""A candidate: one setting of the parameters, and what is known of it so far."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from hpsearch.estimators import candidate_problem, canonical_params, configure, with_seed
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.scoring import leading_metric
from hpsearch.search.workers.workload import Outcome

Params = dict[str, Any]
Status = Literal["finished", "failed", "dropped", "unfinished"]


@dataclass(eq=False)
class Candidate:
    params: Params
    key: str  # equal for candidates that are the same work
    problem: str = ""  # why it cannot be trained at all
    turn: int = 0  # its place in the search, before any reordering by cost
    status: Status = "unfinished"
    settled: bool = False  # the search will do no more for it
    folds_begun: int = 0
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)  # on the leading metric
    faults: dict[int, str] = field(default_factory=dict)
    models: dict[int, bytes] = field(default_factory=dict)

    def add(self, fold: int, outcome: Outcome, refit: Any) -> None:
        score = outcome.failure or outcome.test[leading_metric(list(outcome.test), refit)]
        if isinstance(score, str):
            self.faults[fold] = score
        elif not math.isfinite(score):
            self.faults[fold] = f"The score is {score}."
        else:
            self.scores[fold] = score
        self.outcomes[fold] = outcome

    @property
    def failure(self) -> str:
        return self.faults[min(self.faults)] if self.faults else self.problem

    @property
    def score(self) -> float:
        return fmean(self.scores.values())

    @property
    def fit_time(self) -> float:
        return fmean(outcome.fit_time for outcome in self.outcomes.values())

    @property
    def model_bytes(self) -> int:
        return sum(outcome.model_bytes for outcome in self.outcomes.values())


@dataclass(frozen=True)
class Template:
    """The estimator whose parameters are searched, and the search's seed."""

    estimator: Any
    seed: int

    def candidate(self, params: Params) -> Candidate:
        if problem := candidate_problem(self.estimator, params):
            return Candidate(params, fingerprint("invalid", params), problem)
        return Candidate(params, fingerprint(canonical_params(self.estimator, params)))

    def build(self, params: Params) -> Any:
        return with_seed(configure(self.estimator, params), self.seed)

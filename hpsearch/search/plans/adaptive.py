"""The plan of the adaptive search.

Each decision about candidate k uses the results of exactly the candidates up to k minus a fixed
lag, and waits for them. So neither the number of workers nor a resume can change it, and the later
candidates keep the workers busy during the wait.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from hpsearch.search.candidates import Candidate, Params, Template
from hpsearch.search.fingerprint import fingerprint
from hpsearch.search.plans.listed import PlanRow
from hpsearch.search.plans.tpe import Coordinates, Point, Tpe
from hpsearch.search.space import Space

PROPOSAL_LAG = 8
RESULTS_BEFORE_TPE = 5  # until then, proposals are random
NUDGES = 20  # tries to find a new candidate near a repeated one
DRAWS = 300  # and then anywhere, before a space with distributions counts as used up

CHECK_AFTER_FOLDS = (1, 2)
LEADERS = 3  # a candidate is measured against the mean of this many of the best
NOISE_SAMPLE = 6  # the noise in a fold's score is estimated from this many of the best
MARGIN = 0.5  # how many standard errors behind the leaders a candidate may be, and go on
# An initial candidate is there for the ensemble's variety, so it must also be this far behind:
INITIAL_MARGIN = 3.0  # in standard errors
INITIAL_SHARE = 0.25  # as a share of the leaders' score
PRUNER_LAG = 3  # the leaders for candidate k are among those up to k - PRUNER_LAG


class Pruner:
    """Tells whether to drop a candidate after its first folds. Higher scores are better.

    Folds differ far more than good candidates do, so those folds are compared only with the same
    folds of the best finished candidates.
    """

    def __init__(self, best: Sequence[Sequence[float]] = ()) -> None:
        self._best = sorted(best, key=sum, reverse=True)[: max(LEADERS, NOISE_SAMPLE)]

    def including(self, scores: Sequence[float]) -> "Pruner":
        return Pruner([*self._best, scores])

    @property
    def can_judge(self) -> bool:
        return len(self._best) >= 2

    def is_hopeless(self, first_scores: Sequence[float], initial: bool = False) -> bool:
        seen, n_folds = len(first_scores), len(self._best[0])
        standard_error = self._noise() * math.sqrt(1 / seen - 1 / n_folds)
        margin = MARGIN * standard_error
        if initial:
            level = abs(float(np.mean(self._best[:LEADERS])))
            margin = max(INITIAL_MARGIN * standard_error, INITIAL_SHARE * level)
        return self._lead(first_scores) < -margin

    def projected_score(self, first_scores: Sequence[float]) -> float:
        """The mean over all folds, were the other folds to go as the first did."""
        return float(np.mean(self._best[:LEADERS])) + self._lead(first_scores)

    def _lead(self, first_scores: Sequence[float]) -> float:
        leaders = np.array(self._best[:LEADERS])[:, : len(first_scores)]
        return float(np.mean(first_scores) - leaders.mean())

    def _noise(self) -> float:
        """The spread of a score that neither its candidate nor its fold accounts for."""
        scores = np.array(self._best[:NOISE_SAMPLE])
        residuals = scores - scores.mean(axis=0)
        residuals -= residuals.mean(axis=1, keepdims=True)
        return math.sqrt(np.sum(residuals**2) / ((scores.shape[0] - 1) * (scores.shape[1] - 1)))


class AdaptivePlan:
    """The initial candidates, then TPE's proposals, each pruned if it falls behind."""

    def __init__(
        self,
        template: Template,
        space: Space,
        initial: list[Params],
        n_iter: int | None,
        n_folds: int,
    ) -> None:
        self.rows: dict[int, PlanRow] = {}
        self.n_rows = n_iter
        self._template = template
        self._initial = iter(initial)
        self._initial_spellings = {fingerprint(params) for params in initial}
        self._n_folds = n_folds
        self._coordinates = Coordinates(space)
        self._listed_points = self._coordinates.listed_points()
        self._rng = np.random.default_rng(template.seed)
        self._tpe = Tpe(self._coordinates, template.seed)
        self._points: dict[int, Point] = {}  # of candidates whose results TPE has not been told
        self._spellings: set[str] = set()
        self._keys: set[str] = set()
        self._pruners = [Pruner()]  # the one at index n knows the first n candidates

    def propose(self) -> Candidate | None:
        number = len(self.rows)
        if number == self.n_rows or self._pruner(number - PROPOSAL_LAG) is None:
            return None
        self._report(number - PROPOSAL_LAG)
        for params, point in chain(self._given(), self._sampled()):
            if candidate := self._if_new(params):
                self.rows[number] = candidate.blueprint, candidate
                if point:
                    self._points[number] = self._coordinates.draw(self._rng) | point
                return candidate
        self.n_rows = number
        return None

    def folds_allowed(self, candidate: Candidate) -> int:
        scored = len(candidate.outcomes)
        checks = [n for n in CHECK_AFTER_FOLDS if n < self._n_folds]
        pruner = self._pruner(candidate.order - PRUNER_LAG)
        if pruner and not pruner.can_judge:
            checks = checks[:1] if candidate.order >= PRUNER_LAG else []
        if scored in checks:
            if candidate.failure:
                return 0
            if pruner is None:
                return scored
            if pruner.can_judge and pruner.is_hopeless(candidate.fold_scores, candidate.initial):
                return 0
        return next((n for n in checks if n > scored), self._n_folds)

    def _pruner(self, last: int) -> Pruner | None:
        """The leaders among the candidates up to `last`; None until those are all done."""
        while (known := len(self._pruners) - 1) <= last:
            _, candidate = self.rows[known]
            if not candidate.done:
                return None
            pruner = self._pruners[-1]
            if candidate.status == "finished":
                pruner = pruner.including(candidate.fold_scores)
            self._pruners.append(pruner)
        return self._pruners[max(0, last + 1)]

    def _report(self, number: int) -> None:
        if point := self._points.pop(number, None):
            _, candidate = self.rows[number]
            score = candidate.score if candidate.status == "finished" else -math.inf
            if candidate.status == "dropped":
                score = self._pruners[number].projected_score(candidate.fold_scores)
            self._tpe.tell(point, score)

    def _given(self) -> Iterator[tuple[Params, Point]]:
        return ((params, self._coordinates.locate(params)) for params in self._initial)

    def _sampled(self) -> Iterator[tuple[Params, Point]]:
        return ((self._coordinates.params_at(point), point) for point in self._points_to_try())

    def _points_to_try(self) -> Iterator[Point]:
        """TPE's choice; should that be a repeat, points ever further from it; at last, any."""
        informed = self._tpe.n_results >= RESULTS_BEFORE_TPE
        point = self._tpe.ask() if informed else self._coordinates.draw(self._rng)
        for _ in range(NUDGES):
            yield point
            point = self._coordinates.nudge(point, self._rng)
        for _ in range(DRAWS):
            yield self._coordinates.draw(self._rng)
        while listed := next(self._listed_points, None):  # `yield from` would close the iterator
            yield listed

    def _if_new(self, params: Params) -> Candidate | None:
        spelling = fingerprint(params)  # far cheaper than the candidate's key
        if spelling in self._spellings:
            return None
        self._spellings.add(spelling)
        candidate = self._template.candidate(params, order=len(self.rows))
        candidate.initial = spelling in self._initial_spellings
        if candidate.key in self._keys:
            return None
        self._keys.add(candidate.key)
        return candidate

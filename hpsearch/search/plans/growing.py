"""The plan for a large table: short trials, whose best is trained again, longer and wider.

It grows for as long as that pays. On a clean table the first gain is large, and the rest of the
budget goes to one long round. On a noisy one the gains soon end, and the adaptive search goes on.
"""

from itertools import chain

from hpsearch.metrics import error_of
from hpsearch.search.budget import Clock
from hpsearch.search.candidates import Candidate, Params, Template
from hpsearch.search.plans.adaptive import AdaptivePlan
from hpsearch.search.snapshots import prefix_of
from hpsearch.search.space import Space

# A gain is the share of the error that the last lengthening removed.
SMALL_GAIN, LARGE_GAIN = 0.02, 0.08
GROWTH = 4  # of the length in a round, after a gain between the two
FEW_EPOCHS = 4  # a network hardly overfits in so few
# Length and size share the work. Up to this many row visits, length alone is the better buy.
VISITS_TO_WIDEN = 6_000_000
WIDTH_POWER, WIDTH_STEP, MAX_WIDTH = 0.4, 16, 256
EPOCHS_TO_DEEPEN, DEEP_LAYERS = 30, 5  # on a clean table, depth then buys more than epochs
TRIALS_WITHOUT_BUDGET = 30  # the work of a round, in the longest trial's
TRIALS_SECONDS = 12  # with so long left, no trial gives way to the time kept for a refit
USABLE_TIME = 0.95
DECAY_FACTORS = (1, 2, 0.5, 4)  # the members of a round differ in these, and in their seeds


class GrowingPlan(AdaptivePlan):
    """The trials are the first initial candidates: those that have `row_visits`.

    A round has one member for each of `n_workers`, so that all cores train to the end.
    """

    def __init__(
        self,
        template: Template,
        space: Space,
        initial: list[Params],
        n_iter: int | None,
        clock: Clock,
        n_rows: int,
        n_workers: int,
    ) -> None:
        super().__init__(template, space, initial, n_iter, n_folds=1)
        self._clock, self._table_rows = clock, n_rows
        self._prefix = prefix_of(template.estimator)
        self._n_members = min(n_workers if clock.limited else 2, len(DECAY_FACTORS))
        self._n_trials = sum(f"{self._prefix}row_visits" in params for params in initial)
        self._round_end = self._n_trials  # the number of candidates once this round is proposed
        self._is_growing, self._is_last_round = True, False

    def propose(self) -> Candidate | None:
        number = len(self.rows)
        if self._is_growing and number == self._round_end:
            candidates = [candidate for _, candidate in self.rows.values()]
            if self._is_last_round or not all(each.done for each in candidates):
                return None
            members = self._next_round([each for each in candidates if each.status == "finished"])
            self._initial = chain(members, self._initial)
            self._round_end, self._is_growing = number + len(members), bool(members)
        if (candidate := super().propose()) and self._is_growing:
            candidate.cost = None  # row visits do not compare with the others' epochs
            candidate.is_budgeted = number >= self._n_trials or self._clock.left() > TRIALS_SECONDS
        return candidate

    def _next_round(self, finished: list[Candidate]) -> list[Params]:
        if not finished:
            return []
        best = max(finished, key=lambda each: each.score)
        visits = self._value(best, "row_visits")
        shorter = [each.score for each in finished if self._value(each, "row_visits") < visits]
        is_longest = all(self._value(each, "row_visits") <= visits for each in finished)
        gain = 1 - error_of(best.score) / error_of(max(shorter)) if shorter and is_longest else 0.0
        affordable = self._affordable_visits(best, finished)
        wanted: float = FEW_EPOCHS * self._table_rows if gain > 0 else 0
        if gain > SMALL_GAIN:
            wanted = affordable if gain > LARGE_GAIN else max(wanted, GROWTH * visits)
        if min(wanted, affordable) < 2 * visits:
            return []
        # What a shorter round left over would be too little for a longer one.
        self._is_last_round = wanted > affordable / 3
        grown = self._grown(best, affordable if self._is_last_round else wanted, gain)
        decay = self._value(best, "optimizer__weight_decay")
        return [
            grown | self._named(optimizer__weight_decay=decay * factor, random_state=seed)
            for seed, factor in enumerate(DECAY_FACTORS[: self._n_members], self._template.seed + 1)
        ]

    def _affordable_visits(self, best: Candidate, finished: list[Candidate]) -> float:
        """In one round, for a network of the best's size."""
        if not self._clock.limited:
            trials = finished[: self._n_trials]
            return TRIALS_WITHOUT_BUDGET * max(self._value(each, "row_visits") for each in trials)
        (outcome,) = best.outcomes.values()
        per_second = self._value(best, "row_visits") / (outcome.fit_time - outcome.encode_time)
        return USABLE_TIME * self._clock.left() * per_second

    def _grown(self, best: Candidate, visits: float, gain: float) -> Params:
        """Parameters that take as long as so many visits of the best's network would."""
        params, width = best.blueprint.params, self._value(best, "neurons")
        factor = max(1.0, visits / VISITS_TO_WIDEN) ** WIDTH_POWER
        neurons = min(MAX_WIDTH, WIDTH_STEP * round(width * factor / WIDTH_STEP))
        category_size = round(self._value(best, "category_size") * (neurons / width) ** 0.5)
        wider = params | self._named(neurons=neurons, category_size=category_size)
        if gain > LARGE_GAIN and visits > EPOCHS_TO_DEEPEN * self._table_rows:
            wider |= self._named(hidden_layers=DEEP_LAYERS)
        visits *= best.blueprint.cost / self._template.probe(wider).cost
        return wider | self._named(row_visits=int(float(f"{visits:.2g}")))

    def _value(self, candidate: Candidate, name: str) -> float:
        return candidate.blueprint.params[self._prefix + name]

    def _named(self, **params: float) -> Params:
        return {self._prefix + name: value for name, value in params.items()}

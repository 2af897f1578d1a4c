"""The default search of a cross-validated table: now and then, the leader is scaled up.

The default space holds quick candidates, so that a short `--time` gets many. More of those gain
little after the first dozen. Longer training of a wider network still gains on a clean table.
"""

from itertools import chain

from hpsearch.search.candidates import Candidate, Params
from hpsearch.search.plans.adaptive import PRUNER_LAG, AdaptivePlan
from hpsearch.search.snapshots import prefix_of

FIRST, EVERY = 10, 4  # the numbers of the candidates that may be a scaled leader
MIN_STOP_AT = 0.8  # a leader whose best snapshot is earlier overfits as it is
LENGTH_FACTOR, WIDTH_FACTOR, MAX_WIDTH = 2, 1.5, 384


class ScalingUpPlan(AdaptivePlan):
    """A leader is scaled up once, so this goes on only while the result takes the lead."""

    def propose(self) -> Candidate | None:
        number = len(self.rows)
        if FIRST <= number != self.n_rows and (number - FIRST) % EVERY == 0:
            known = [self.rows[at][1] for at in range(number - PRUNER_LAG + 1)]
            if not all(each.done for each in known):
                return None
            finished = [each for each in known if each.status == "finished"]
            if finished and (params := self._scaled(max(finished, key=lambda each: each.score))):
                self._initial = chain([params], self._initial)  # it is skipped if it is a repeat
        return super().propose()

    def _scaled(self, leader: Candidate) -> Params | None:
        prefix, params = prefix_of(self._template.estimator), leader.blueprint.params
        length, width = f"{prefix}epoch_scale", f"{prefix}neurons"
        if width not in params or leader.length.get(f"{prefix}stop_at", 1.0) < MIN_STOP_AT:
            return None
        wider = min(MAX_WIDTH, round(params[width] * WIDTH_FACTOR / 16) * 16)
        return params | {length: params[length] * LENGTH_FACTOR, width: wider}

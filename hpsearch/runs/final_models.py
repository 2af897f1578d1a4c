"""The two models that a run saves: the best estimator and the ensemble."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple

from joblib import effective_n_jobs

from hpsearch.estimators import resolve
from hpsearch.models import Predictor, TableModel
from hpsearch.runs import decisions
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.decisions import HeldOut
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.model import routed
from hpsearch.runs.refitting import Refit, refit_best, refit_member, run_jobs
from hpsearch.runs.searching import best_first
from hpsearch.runs.thresholds import ThresholdRule
from hpsearch.search import Blender, Part

MAX_REFITS = 4  # of the ensemble's heaviest parts, beside the best estimator


class FinalModels(NamedTuple):
    best: Refit
    ensemble: Any
    n_parts: int  # of the ensemble
    held_out: dict[str, HeldOut]  # by the models' keys in summary.json

    @property
    def by_name(self) -> dict[str, Predictor]:
        return {"best_estimator": self.best.model, "ensemble": self.ensemble}


def train_final_models(
    search: Any,
    candidates: list[CandidateRecord],
    problem: Problem,
    budget: Budget,
    rule: ThresholdRule | None,
) -> FinalModels:
    """Refit the winner and blend the ensemble, then calibrate each on its out-of-fold outputs."""
    blend = _Blend(search, problem, budget)

    def jobs() -> Iterator[Callable[[], Any]]:
        yield partial(refit_best, search.estimator, candidates, problem, search.scoring, budget)
        for position, part in enumerate(blend.parts_to_refit, start=1):
            yield partial(blend.refit, part, position)

    on_threads = resolve(search.estimator, routed(candidates[0].params)).runs_on_threads()
    best, *others = run_jobs(jobs(), effective_n_jobs(search.n_jobs) if on_threads else 1)
    refits = {
        part: model for part, model in zip(blend.parts_to_refit, others, strict=True) if model
    }
    winner = blend.part_of_rank(best.rank)
    ensemble = blend.blender.ensemble(blend.weights, refits | {winner: copy(best.model)})

    # A threshold needs every row of a rare class.
    of_ensemble = blend.held_out(blend.weights, ensemble, sampled=rule is None)
    of_best = blend.held_out({winner: 1.0}, ensemble, sampled=False)
    decisions.calibrate(ensemble, of_ensemble, problem, rule)
    decisions.calibrate(best.model, of_best, problem, rule)
    held_out = {"best_estimator": of_best, "ensemble": of_ensemble}
    return FinalModels(best, ensemble, len(blend.weights), held_out)


class _Blend:
    """A run's blend. It is chosen on first use, which is while the winner is being refitted."""

    def __init__(self, search: Any, problem: Problem, budget: Budget) -> None:
        self._search, self._problem, self._budget = search, problem, budget

    @cached_property
    def blender(self) -> Blender:
        train = self._problem.train
        return Blender(self._search, train.X, train.y, **self._problem.fit_params(train))

    @cached_property
    def weights(self) -> dict[Part, float]:
        loss = self._search.scoring.metric.blend_loss
        return self.blender.choose(loss, self._budget.for_ensemble())

    @cached_property
    def parts_to_refit(self) -> list[Part]:
        """The heaviest, but for the winner, and for those that would wait for Keras."""
        search, winner = self._search, self.part_of_rank(1)
        return [
            part
            for part in sorted(self.weights, key=self.weights.__getitem__, reverse=True)
            if part != winner
            and resolve(search.estimator, search.cv_results_["params"][part.row]).runs_on_threads()
        ][:MAX_REFITS]

    def part_of_rank(self, rank: int) -> Part:
        row = int(best_first(self._search)[rank - 1])
        return Part(row, self._search.fold_models_.best_snapshots.get(row, 0))

    def refit(self, part: Part, position: int) -> TableModel | None:
        """The part's model of all training rows, if there is time for it and it comes out well."""
        problem = self._problem
        member = self.blender.fold_model(part, len(problem.folds) - 1)
        growth = len(problem.train) / len(problem.folds[-1][0])
        fold_seconds = self._search.cv_results_["mean_fit_time"][part.row] * member.network.stop_at
        if growth * fold_seconds > self._budget.left():
            return None
        scorer = self._search.scoring
        found = refit_member(member, position, problem, problem.train, scorer, self._budget)
        return found[0] if found else None

    def held_out(self, weights: dict[Part, float], ensemble: Any, sampled: bool) -> HeldOut:
        rows, outputs = self.blender.out_of_fold(weights, sampled)
        problem = self._problem
        return HeldOut.of(problem.train, rows, problem.task.widened(outputs, ensemble))

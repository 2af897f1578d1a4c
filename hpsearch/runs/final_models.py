"""The two models that a run saves: the best estimator and the ensemble."""

from typing import Any, NamedTuple

from hpsearch.estimators import resolve
from hpsearch.models import Predictor
from hpsearch.runs import decisions, details
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.decisions import HeldOut
from hpsearch.runs.model import routed
from hpsearch.runs.refitting import Refit, refit_best, run_jobs
from hpsearch.runs.searching import best_first
from hpsearch.runs.thresholds import ThresholdRule
from hpsearch.search import Blender, Part


class FinalModels(NamedTuple):
    best: Refit
    ensemble: Any
    held_out: dict[str, HeldOut]  # by the models' keys in summary.json
    learning_curve: dict[str, Any]

    @property
    def by_name(self) -> dict[str, Predictor]:
        return {"best_estimator": self.best.model, "ensemble": self.ensemble}


def train_final_models(
    search: Any,
    candidates: list[dict[str, Any]],
    problem: Problem,
    budget: Budget,
    rule: ThresholdRule | None,
) -> FinalModels:
    """Refit the winner and blend the ensemble, then calibrate each on its out-of-fold outputs."""
    train, scorer = problem.train, search.scoring

    def held_out(
        blender: Blender, blend: dict[Part, float], ensemble: Any, sampled: bool = False
    ) -> HeldOut:
        rows, outputs = blender.out_of_fold(blend, sampled)
        return HeldOut(train.take(rows), problem.task.widened(outputs, ensemble))

    def alone(rank: int) -> dict[Part, float]:
        row = int(best_first(search)[rank - 1])
        return {Part(row, search.fold_models_.best_snapshots.get(row, 0)): 1.0}

    def blend() -> tuple[Blender, Any, HeldOut, HeldOut]:
        blender = Blender(search, train.X, train.y, **problem.fit_params(train))
        parts = blender.choose(scorer.metric.blend_loss, budget.for_ensemble())
        ensemble = blender.ensemble(parts)
        # A threshold needs every row of a rare class.
        of_ensemble = held_out(blender, parts, ensemble, sampled=rule is None)
        decisions.calibrate(ensemble, of_ensemble, problem, rule)
        return blender, ensemble, of_ensemble, held_out(blender, alone(1), ensemble)

    winner = resolve(search.estimator, routed(candidates[0]["params"]))
    best, (blender, ensemble, of_ensemble, of_best) = run_jobs(
        [lambda: refit_best(search.estimator, candidates, problem, scorer, budget), blend],
        n_threads=2 if search.n_jobs != 1 and winner.runs_on_threads() else 1,
    )
    if best.rank != 1:
        of_best = held_out(blender, alone(best.rank), ensemble)
    decisions.calibrate(best.model, of_best, problem, rule)
    curve = details.validation_curve(search, problem) if best.rank == 1 else None
    curve = curve or details.learning_curve(best.model, "refit")
    return FinalModels(best, ensemble, {"best_estimator": of_best, "ensemble": of_ensemble}, curve)

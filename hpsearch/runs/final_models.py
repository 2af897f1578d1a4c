"""The two models that a run saves: the best estimator and the ensemble."""

from copy import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from hpsearch.evaluation.thresholds import ThresholdRule
from hpsearch.models import Predictor, TableModel
from hpsearch.models.ensemble import Ensemble
from hpsearch.runs import decisions
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.decisions import HeldOut
from hpsearch.runs.jobs import job_pool
from hpsearch.runs.refitting import Refit, Refitter
from hpsearch.runs.time_order import equal_blend
from hpsearch.search import Blend, Blender, BlendMember, SearchResult
from hpsearch.search.ensembling import MAX_REFITS

MIN_FOLD_SHARE = 0.7


class FinalModels(NamedTuple):
    best: Refit
    ensemble: Ensemble
    blend: Blend
    held_out: dict[str, HeldOut]  # by the models' keys in summary.json

    @property
    def by_name(self) -> dict[str, Predictor]:
        return {"best_estimator": self.best.model, "ensemble": self.ensemble}


def train_final_models(
    result: SearchResult,
    problem: Problem,
    budget: Budget,
    rule: ThresholdRule | None,
    n_jobs: int,
) -> FinalModels:
    """Refit the winner and blend the ensemble, then calibrate each on its out-of-fold outputs."""
    blender, train = Blender(result), problem.train
    refitter = Refitter(problem, train, budget)
    blender.needs_refits |= problem.roles.order is not None
    n_fold_rows = len(problem.folds[-1][0])

    def is_affordable(member: BlendMember) -> bool:
        if problem.n_validation and n_fold_rows < MIN_FOLD_SHARE * len(train):
            return False  # the fold is a sample, since all rows would take too much time and memory
        own, whole = (
            blender.fold_model(each, len(problem.folds) - 1).network.current_epoch
            for each in (member, member._replace(snapshot=-1))
        )
        seconds = np.mean(result.candidates[member.row].fit_times) * own / max(whole, 1)
        return bool(seconds * len(train) / n_fold_rows <= budget.left())

    def refit(member: BlendMember, position: int) -> TableModel | None:
        """The member's model of all training rows, if there is time and it comes out well."""
        if not is_affordable(member):
            return None
        fold_model = blender.fold_model(member, len(problem.folds) - 1)
        found = refitter.member(fold_model, position)
        return found[0] if found else None

    n_threads = effective_n_jobs(n_jobs) if result.best.blueprint.runs_on_threads() else 1
    # With one validation set, a winner without time for its refit can serve as it is.
    winner = BlendMember.of(result.best)
    is_refitted = not problem.n_validation or blender.needs_refits or is_affordable(winner)
    with job_pool(n_threads) as start:
        winner_refit = start(refitter.best, result) if is_refitted else None
        if problem.roles.order and not problem.n_validation:
            blend = equal_blend(result)
            members = _members_to_refit(result, blend)
        else:
            blend = blender.choose(problem.task.blend_loss, budget.for_ensemble())  # meanwhile
            members = _members_to_refit(result, blend)[: MAX_REFITS - 1]
        others = {member: start(refit, member, at) for at, member in enumerate(members, start=1)}
        refits = {member: model for member, job in others.items() if (model := job.result())}
        best = winner_refit.result() if winner_refit else None
    if best:
        winner = BlendMember.of(result.ranked[best.rank - 1])
        refits[winner] = copy(best.model)
    else:
        best = Refit(copy(blender.fold_model(winner, 0)), rank=1, warnings=[])
    if blender.needs_refits:  # those that there was no time for are left out
        blend = {member: weight for member, weight in blend.items() if member in refits}
        blend = {member: w / sum(blend.values()) for member, w in blend.items()} or {winner: 1.0}
    ensemble = blender.ensemble(blend, refits)

    def calibrate(model: Predictor, weights: Blend, sampled: bool) -> HeldOut:
        def predict_fold(fold: int, X: pd.DataFrame) -> np.ndarray:
            outputs = [problem.task.outputs(blender.fold_model(each, fold), X) for each in weights]
            return np.average(outputs, axis=0, weights=list(weights.values()))

        rows, outputs = blender.out_of_fold(weights, sampled)
        held_out = HeldOut.of(train, rows, problem.task.widened(outputs, ensemble))
        decisions.calibrate(model, held_out, problem, rule, predict_fold)
        return held_out

    # A threshold needs every row of a rare class.
    of_ensemble = calibrate(ensemble, blend, sampled=rule is None)
    of_best = calibrate(best.model, {winner: 1.0}, sampled=False)
    return FinalModels(best, ensemble, blend, {"best_estimator": of_best, "ensemble": of_ensemble})


def _members_to_refit(result: SearchResult, blend: Blend) -> list[BlendMember]:
    """The heaviest, but for the winner, and for those that would wait for Keras."""
    return [
        member
        for member in sorted(blend, key=blend.__getitem__, reverse=True)
        if member != BlendMember.of(result.best)
        and result.candidates[member.row].blueprint.runs_on_threads()
    ]

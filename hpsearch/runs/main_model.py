"""A run's one answer, model.joblib: the ensemble distilled, or else one of the other two models."""

from typing import NamedTuple

import numpy as np

from hpsearch.errors import Diverged, InputError
from hpsearch.models import Predictor, TableModel
from hpsearch.models.tasks.base import OutOfFoldRows
from hpsearch.runs import decisions
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.distilling import distil, is_affordable, outputs_near, rows_to_check
from hpsearch.runs.final_models import FinalModels
from hpsearch.runs.folder.schemas import ModelSource
from hpsearch.runs.refitting import refit_members

MAX_SHORTFALL = 0.03  # of the teacher's error
# On made-up rows, this share of a student's distance from its teacher counts as error. The rest
# comes from smoothing the teacher's noise, which does no harm.
ERROR_SHARE = 0.4
MIN_GAIN = 0.005  # the share of the best estimator's error that an ensemble must remove
MIN_CHECKED_ROWS = 3


class MainModel(NamedTuple):
    model: Predictor
    source: ModelSource
    reason: str  # completes "The model is ..."


def without_student(
    final: FinalModels, problem: Problem, is_users_search: bool, seconds: float
) -> MainModel | None:
    """The model, unless a student that trains for `seconds` is worth a try."""

    def best_estimator(because: str) -> MainModel:
        return MainModel(final.best.model, "best_estimator", f"the best estimator, {because}")

    if is_users_search:
        return best_estimator("since you chose what to search")
    if len(final.ensemble.members_) == 1:
        return best_estimator("which the ensemble would not improve on")
    if not problem.n_validation or is_affordable(final.ensemble, seconds):
        return None
    if (gain := _gain_of_ensemble(final, problem)) < MIN_GAIN:
        return best_estimator("which the ensemble would hardly improve on")
    reason = f"the ensemble, with {gain:.1%} less error than the best estimator in validation"
    return MainModel(final.ensemble, "ensemble", reason)


def checked_student(final: FinalModels, problem: Problem, seconds: float, seed: int) -> MainModel:
    """The student, or the ensemble if that falls short. The hold-out takes no part."""

    def ensemble(because: str) -> MainModel:
        return MainModel(final.ensemble, "ensemble", f"the ensemble, {because}")

    n_networks, train = len(final.ensemble.members_), problem.train
    held_out, task = final.held_out["ensemble"], problem.task
    unseen = rows_to_check(task, train, seed)
    checked = np.flatnonzero(held_out.rows.X.index.isin(train.X.index[unseen]))
    if len(checked) < MIN_CHECKED_ROWS:
        return ensemble("since the rows are too few to check one network against it")
    try:
        student = student_of(final.ensemble, problem, seconds, seed)
    except (Diverged, InputError, MemoryError) as error:
        return ensemble(f"since it could not be distilled into one network ({error})")
    X = held_out.rows.X.iloc[checked]
    folds = OutOfFoldRows(held_out.rows.y, held_out.rows.weights, held_out.outputs, checked)
    of_real = task.shortfall(task.outputs(student, X), task.outputs(final.ensemble, X), folds)
    # Few real rows show only a gross failure. Many made-up ones measure a small one.
    of_student, of_teacher = outputs_near(unseen, train.X, student, final.ensemble)
    distances = task.extra_loss(of_student, of_teacher, of_teacher, folds).mean(axis=0)
    shortfall = np.max([of_real, ERROR_SHARE * np.max(distances)])
    if not shortfall <= MAX_SHORTFALL:
        return ensemble(f"since one network distilled from it had about {shortfall:.0%} more error")
    return MainModel(student, "student", f"one network, distilled from an ensemble of {n_networks}")


def _gain_of_ensemble(final: FinalModels, problem: Problem) -> float:
    """The share of the best estimator's loss that it removes, on the rows that both predicted."""
    task, (rows, of_ensemble) = problem.task, final.held_out["ensemble"]
    all_rows, of_best = final.held_out["best_estimator"]
    best, ensemble = (
        task.measure(task.loss, task.unit_free(rows.y), task.unit_free(outputs))(rows.weights)
        for outputs in (of_best[all_rows.X.index.get_indexer(rows.X.index)], of_ensemble)
    )
    return float(1 - ensemble / best) if best else 0.0


def student_of(teacher: Predictor, problem: Problem, seconds: float, seed: int) -> TableModel:
    """It learns from the training rows, less those that it is to be checked on."""
    train = problem.train
    others = np.delete(np.arange(len(train)), rows_to_check(problem.task, train, seed))
    student = distil(teacher, train.take(others), seconds, seed)
    decisions.carry_over(teacher, student, problem, train)
    return student


def train_again(
    model: Predictor,
    problem: Problem,
    rows: LabelledRows,
    student: tuple[float, int] | None = None,
) -> tuple[Predictor, list[str]] | None:
    """A model of other rows, with any warnings; None if a network collapses.

    With a student's seconds and seed, it is `model` trained again and then distilled.
    """
    if (found := refit_members(model, problem, rows)) is None:
        return None
    trained, warnings = found
    if student:
        try:
            trained = distil(trained, rows, *student)
        except Diverged:
            return None
    decisions.carry_over(model, trained, problem, rows)
    return trained, warnings

"""What the report shows that needs the data, worked out while the data is at hand."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.features import KINDS
from hpsearch.inspection.probe import MAX_GRID_NUMBERS, Effect, Probe
from hpsearch.metrics import Metric
from hpsearch.models import Predictor, TableModel
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.decisions import LEVEL
from hpsearch.runs.final_models import FinalModels
from hpsearch.runs.folder import schemas
from hpsearch.runs.searching import record_of
from hpsearch.search import SearchResult

# The work of predicting a row is the network's weights, and about this much more per input and row.
WORK_PER_INPUT, WORK_PER_ROW = 400, 5000
IMPORTANCE_WORK, EFFECT_WORK = 1.5e9, 4e8  # of one model: together, under a tenth of a second
MIN_ROWS, MAX_IMPORTANCE_ROWS, MAX_EFFECT_ROWS = 50, 2000, 300
MAX_REPEATS = 4  # of a small hold-out
MAX_COLUMNS = 60  # whose importance is measured
MAX_EFFECTS, MAX_EFFECT_OUTPUTS = 6, 5
MAX_INTERVALS = 100
MAX_POINTS = 500
MAX_CURVES = 4


class Finished(NamedTuple):
    """A run whose search is over and whose final models are trained."""

    result: SearchResult
    metric: Metric  # that was searched
    problem: Problem
    final: FinalModels
    outputs: dict[str, np.ndarray]  # for the hold-out, by model
    budget: Budget
    seed: int


def describe(run: Finished) -> schemas.RunDetails:
    best = run.final.best
    curve = validation_curve(run.result) if best.rank == 1 else None
    return schemas.RunDetails(
        candidates=[record_of(each) for each in run.result.ranked],
        learning_curve=curve or learning_curve(best.model, "refit"),
        models={name: _inspect(name, run) for name in run.final.by_name},
        fitted_curves=fitted_curves(run.result, run.problem),
    )


def _inspect(name: str, run: Finished) -> schemas.ModelDetails:
    model = run.final.by_name[name]
    importance = holdout_importance(model, run)
    return schemas.ModelDetails(
        importance=importance,
        effects=_effects(model, importance, run),
        intervals=_intervals(model, run.outputs[name], run.problem.test),
    )


def validation_curve(result: SearchResult) -> schemas.LearningCurve | None:
    """The winner's score on each fold at each snapshot, and its training in one of those folds.

    It is read from what the search kept, and nothing is trained. None without snapshots.
    """
    winner = result.best
    loaded = (winner.kept[fold].load() for fold in sorted(winner.kept, reverse=True))
    if len(result.shares) < 2 or not (snapshots := next(filter(None, loaded), None)):
        return None
    curve = learning_curve(snapshots[-1], source="fold")
    curve.kept_epoch = snapshots[winner.snapshot].network.kept_epoch_
    curve.snapshots = schemas.SnapshotScores(
        shares=list(result.shares),
        fold_scores=winner.snapshot_scores.tolist(),
        kept=winner.snapshot,
    )
    return curve


def learning_curve(model: TableModel, source: Literal["fold", "refit"]) -> schemas.LearningCurve:
    """A regression's history also gets its RMSE, in the target's units if there is one target."""
    network = model.network
    history, scaling = dict(network.history_), network.fitted_.target_scaling
    unit = scaling.deviation.item() if scaling and scaling.deviation.size == 1 else 1.0
    for side in ("", "val_"):
        # The errors of a log target have no such units.
        if (squares := history.pop(f"{side}mse", None)) and not network.log_target:
            history[f"{side}rmse"] = unit * np.sqrt(squares)
    return schemas.LearningCurve(source=source, history=history, kept_epoch=network.kept_epoch_)


def holdout_importance(model: Predictor, run: Finished) -> dict[str, float]:
    """How much the hold-out's log loss or RMSE grows when one column is shuffled."""
    task, names = run.problem.task, list(model.used_columns)
    if len(names) > MAX_COLUMNS:
        few = _affordable_rows(model, 0, MIN_ROWS, run)
        names = Probe(model, few.X, compiled=True).shortlist(names, MAX_COLUMNS, run.seed)
    rows = _affordable_rows(model, IMPORTANCE_WORK / (len(names) + 1), MAX_IMPORTANCE_ROWS, run)

    def loss(outputs: np.ndarray) -> float:
        return float(task.measure(task.loss, rows.y, task.widened(outputs, model))(rows.weights))

    return Probe(model, rows.X, compiled=True).importance(names, loss, run.seed)


def _effects(model: Predictor, importance: dict[str, float], run: Finished) -> schemas.Effects:
    """The partial dependence on the most important columns, of the outputs worth drawing."""
    ranked = sorted(importance, key=lambda name: -importance[name])[:MAX_EFFECTS]
    names = [name for name in ranked if importance[name] > 0] or ranked[:1]
    work = EFFECT_WORK / (len(names) * MAX_GRID_NUMBERS)
    rows = _affordable_rows(model, work, MAX_EFFECT_ROWS, run)
    effects = Probe(model, rows.X, compiled=True).effects(names)
    if model.classes is None:
        labels, drawn = run.problem.task.targets, [0]  # several targets have different units
    else:
        labels = list(map(str, model.classes))
        drawn = classes_to_draw(effects, model.classes, model.positive_class)
    columns = [each._replace(means=each.means[:, drawn]) for each in effects]
    return schemas.Effects(
        outputs=[labels[at] for at in drawn],
        columns=[schemas.ColumnEffect(**each._asdict()) for each in columns],
    )


def classes_to_draw(effects: list[Effect], classes: np.ndarray, positive: Any) -> list[int]:
    """The position of the positive class, or of the classes whose probabilities move most."""
    if positive is not None and positive in classes.tolist():
        return [classes.tolist().index(positive)]
    movement = sum((np.ptp(each.means, axis=0) for each in effects), np.zeros(len(classes)))
    return sorted(np.argsort(-movement, kind="stable")[:MAX_EFFECT_OUTPUTS].tolist())


def _affordable_rows(model: Predictor, work: float, most: int, run: Finished) -> LabelledRows:
    """Shuffled hold-out rows, spread evenly along the target, that take this work to predict."""
    per_row = WORK_PER_ROW + sum(
        weight * (member.network.n_weights_ + WORK_PER_INPUT * member.network.n_features_in_)
        for weight, member in model.weighted_members
    )
    test, rng = run.problem.test, np.random.default_rng(run.seed)
    rows = rng.permutation(np.flatnonzero(test.weights))
    targets = run.problem.task.as_numbers(test.y[rows]).reshape(len(rows), -1)
    rows = rows[targets[:, 0].argsort(kind="stable")]
    n_rows = max(MIN_ROWS, min(int(work / per_row), most, MAX_REPEATS * len(rows)))
    middles = ((np.arange(n_rows) + 0.5) * len(rows) / n_rows).astype(int)
    return test.take(rng.permutation(rows[middles]))


def _intervals(
    model: Predictor, outputs: np.ndarray, test: LabelledRows
) -> schemas.IntervalSample | None:
    """The first target's prediction intervals, for rows spread evenly along the predictions."""
    order = outputs.reshape(len(outputs), -1)[:, 0].argsort(kind="stable")
    rows = order[np.unique(np.linspace(0, len(order) - 1, MAX_INTERVALS).round().astype(int))]
    try:
        low, high = model.interval_around(outputs[rows], test.X.iloc[rows], LEVEL)
    except InputError:  # a classifier, or too few rows for this level
        return None
    parts = {"actual": test.y[rows], "low": low, "high": high}
    return schemas.IntervalSample(
        **{name: each.reshape(len(rows), -1)[:, 0] for name, each in parts.items()}
    )


def fitted_curves(result: SearchResult, problem: Problem) -> schemas.FittedCurves | None:
    """For one number against another: the training points, and the best candidates' curves."""
    kinds = [KINDS[kind] for kind in problem.columns.used.values()]
    has_one_number_to_predict = problem.task.classes is None and len(problem.task.targets) == 1
    if not (len(kinds) == 1 and kinds[0].is_number and has_one_number_to_predict):
        return None
    (name,) = problem.columns.used
    rows = np.random.default_rng(0).permutation(len(problem.train))[:MAX_POINTS]
    x, points = problem.train.X[name], problem.train.take(rows)
    grid = pd.DataFrame({name: np.linspace(x.min(), x.max(), 200)})
    curves = [
        schemas.Curve(
            row=result.ranked.index(leader),
            y=np.mean([each.outputs(grid) for each in models], axis=0).ravel(),
        )
        for leader in result.leaders[:MAX_CURVES]
        if (models := leader.fold_models())
    ]
    scatter = schemas.Points(x=points.X[name].to_numpy(float), y=points.y)
    return schemas.FittedCurves(feature=name, points=scatter, x=grid[name].tolist(), curves=curves)

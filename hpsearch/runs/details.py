"""What the report shows that needs the data, worked out while the data is at hand."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.evaluation.segments import weak_segments
from hpsearch.evaluation.uncertainty import value_of
from hpsearch.features import KINDS, TellingTerms
from hpsearch.inspection import effects, importance
from hpsearch.inspection.explanations import Explainer, as_text
from hpsearch.inspection.probe import Probe
from hpsearch.metrics import Metric
from hpsearch.models import Predictor, TableModel
from hpsearch.models.tasks import Task
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.decisions import LEVEL
from hpsearch.runs.final_models import FinalModels
from hpsearch.runs.folder import schemas
from hpsearch.runs.scoring import sample_of
from hpsearch.runs.searching import record_of
from hpsearch.search import SearchResult

# Importance and effects each give a network about this many input values, in some 0.1 seconds.
MAX_INPUTS = 2_000_000
MIN_ROWS, MAX_IMPORTANCE_ROWS = 50, 2000
MAX_REPEATS = 4  # of a small hold-out, since each copy of a row is shuffled differently
MAX_COLUMNS, MAX_EFFECTS = 60, 6
MAX_SEGMENTED, MAX_SEGMENTED_ROWS = 20, 10_000  # columns and rows, for some 0.03 seconds
MAX_INTERVALS = 100
MAX_STRETCHES = 60  # of time
MAX_POINTS = 500
MAX_CURVES = 4
EXPLAINING_WORK = 2.2e9  # in rows times weights: some 0.1 seconds
MAX_EXPLAINED, N_REASONS = 3, 4  # typical rows, and as many mistakes


class Finished(NamedTuple):
    """A run whose search is over and whose final models are trained."""

    result: SearchResult
    problem: Problem
    final: FinalModels
    # These two are filled in, by the keys of summary.json, as each model is examined.
    models: dict[str, Predictor]
    outputs: dict[str, np.ndarray]  # for the hold-out
    budget: Budget
    seed: int


def describe(
    run: Finished, models: dict[str, schemas.ModelDetails], optional: Callable[..., Any]
) -> schemas.RunDetails:
    """`optional(subject, work)` gives None if the work fails."""
    best, ranked = run.final.best, run.result.ranked
    kept = enumerate((each.fold_models() for each in ranked[: schemas.TOP_CANDIDATES]), start=1)
    fitted = {rank: models[0] for rank, models in kept if models} | {best.rank: best.model}
    curve = (
        optional("the validation curve", lambda: validation_curve(run.result))
        if best.rank == 1
        else None
    )
    return schemas.RunDetails(
        candidates=[record_of(each, fitted.get(rank)) for rank, each in enumerate(ranked, start=1)],
        score_label=run.problem.task.unit_free_label,
        learning_curve=curve or learning_curve(best.model, "refit"),
        models=models,
        fitted_curves=optional("the fitted curves", lambda: fitted_curves(run.result, run.problem)),
        words=[_word_lists(each, best.model.task) for each in best.model.encoder.telling_terms()],
        explained=optional("the explained rows", lambda: _explained_rows(run)) or [],
    )


def inspect(name: str, run: Finished) -> schemas.ModelDetails:
    model, metric = run.models[name], run.problem.task.metric
    found = holdout_importance(model, metric, run)
    if np.isnan(list(found.values())).all():  # as ROC AUC is, on a hold-out of one class
        metric = run.problem.task.loss
        found = holdout_importance(model, metric, run)
    return schemas.ModelDetails(
        importance=found,
        scoring=metric.scoring,
        effects=_effects(model, found, run),
        intervals=_intervals(model, run.outputs[name], run.problem.test),
        over_time=_over_time(run.outputs[name], run.problem),
        weak_segments=_weak_segments(name, found, run),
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


def holdout_importance(model: Predictor, metric: Metric, run: Finished) -> dict[str, float]:
    """How much worse the hold-out's score gets when one column is shuffled."""
    task, names = run.problem.task.deciding_at(model.threshold), list(model.used_columns)
    if len(names) > MAX_COLUMNS:
        few = Probe(model, _sample(run, MIN_ROWS).X, compiled=True)
        names = importance.shortlist(few, names, MAX_COLUMNS, run.seed)
    rows = _sample(run, min(_affordable_rows(model, len(names) + 1), MAX_IMPORTANCE_ROWS))

    def score(outputs: np.ndarray) -> float:
        truth, outputs = task.unit_free(rows.y), task.unit_free(task.widened(outputs, model))
        return metric.sign * value_of(task.measure(metric, truth, outputs), rows.weights)

    probe = Probe(model, rows.X, compiled=True)
    return importance.permutation_importance(probe, names, score, run.seed)


def _effects(
    model: Predictor, by_column: dict[str, float], run: Finished
) -> schemas.Effects | None:
    """The partial dependence on the most important columns. For a text, its words are shown."""
    texts = {each.column for each in run.final.best.model.encoder.telling_terms(most=0)}
    others = [name for name in by_column if name not in texts]
    ranked = sorted(others, key=lambda name: -by_column[name])[:MAX_EFFECTS]
    if not (names := [name for name in ranked if by_column[name] > 0] or ranked[:1]):
        return None
    n_rows = _affordable_rows(model, len(names) * effects.MAX_GRID_NUMBERS)
    rows = _sample(run, min(n_rows, effects.MAX_ROWS))
    found = effects.partial_dependence(Probe(model, rows.X, compiled=True), names, rows.weights)
    found, outputs = effects.most_moved(found, model.task.main_outputs)
    columns = [schemas.ColumnEffect(**each._asdict()) for each in found]
    return schemas.Effects(outputs=outputs, columns=columns)


def _explained_rows(run: Finished) -> list[schemas.ExplainedRow]:
    """Rows spread along the predictions, then the worst mistakes. Fewer for a large model."""
    model, task, test = run.models["model"], run.problem.task, run.problem.test
    explainer, counted = Explainer(model), np.flatnonzero(test.weights)
    count = min(MAX_EXPLAINED, int(EXPLAINING_WORK / explainer.work_per_row / 2), len(counted) // 2)
    if not count:
        return []
    outputs = run.outputs["model"]
    at = next(iter(task.explained(outputs).values()))
    predicted = outputs.reshape(len(test), -1)[np.arange(len(test)), at]
    errors = np.abs(outputs - task.ideal_outputs(test.y)).reshape(len(test), -1)
    errors = errors[:, 0] if task.targets[1:] else errors.sum(axis=1)
    worst = counted[np.argsort(-errors[counted], kind="stable")[:count]]
    others = counted[~np.isin(counted, worst)]
    others = others[predicted[others].argsort(kind="stable")]
    rows = [*(band[len(band) // 2] for band in np.array_split(others, count)), *worst]
    X = test.X.iloc[rows]
    found = next(iter(explainer.explain(X, model.outputs(X)).values()))
    return [
        schemas.ExplainedRow(
            row=test.X.index[row],
            is_mistake=row in worst,
            actual=as_text(test.y.reshape(len(test), -1)[row, 0]),
            output=task.output_name(at[row]),
            base=base,
            predicted=predicted[row],
            reasons=reasons,
        )
        for row, base, reasons in zip(
            rows, found.base, found.reasons(N_REASONS, X.get), strict=True
        )
    ]


def _weak_segments(
    name: str, by_column: dict[str, float], run: Finished
) -> list[schemas.WeakSegmentRecord]:
    """Among the labels and bands of the most important columns."""
    test, task = run.problem.test, run.problem.task.deciding_at(run.models[name].threshold)
    columns = sorted(by_column, key=lambda column: -by_column[column])[:MAX_SEGMENTED]
    rows = np.sort(np.random.default_rng(run.seed).permutation(len(test))[:MAX_SEGMENTED_ROWS])
    taken = test.take(rows)
    found = weak_segments(sample_of(taken, task), run.outputs[name][rows], taken.X[columns])
    return [schemas.WeakSegmentRecord(**each._asdict()) for each in found]


def _word_lists(terms: TellingTerms, task: Task) -> schemas.WordLists:
    up, down = ([term for term, _ in side] for side in (terms.up, terms.down))
    output = task.targets[terms.target] if terms.label is None else terms.label
    if task.positive_class is not None and output != str(task.positive_class):
        output, up, down = str(task.positive_class), down, up  # the score was of the other class
    return schemas.WordLists(column=terms.column, output=output, up=up, down=down)


def _affordable_rows(model: Predictor, n_changes: int) -> int:
    n_inputs = max(member.network.n_features_in_ for _, member in model.weighted_members)
    return max(MIN_ROWS, MAX_INPUTS // (n_changes * n_inputs))


def _sample(run: Finished, n_rows: int) -> LabelledRows:
    """Up to so many hold-out rows, in random order, with weights that stand for all of them.

    Rows are drawn from each class alternately, so that a small sample still has the rare ones.
    """
    test, rng = run.problem.test, np.random.default_rng(run.seed)
    rows = rng.permutation(np.flatnonzero(test.weights))
    labels = run.problem.task.fold_strata(test.y[rows])
    strata = pd.Series(np.zeros(len(rows)) if labels is None else labels)
    taken = strata.groupby(strata).cumcount().argsort(kind="stable").to_numpy()[:n_rows]
    taken = rng.permutation(np.tile(taken, min(MAX_REPEATS, n_rows // len(taken))))
    drawn, sample = strata[taken], test.take(rows[taken])
    stands_for = drawn.map(strata.value_counts() / drawn.value_counts()).to_numpy()
    return replace(sample, weights=sample.weights * stands_for / stands_for.min())


def _intervals(
    model: Predictor, outputs: np.ndarray, test: LabelledRows
) -> schemas.IntervalSample | None:
    """The first target's prediction intervals, for rows spread evenly along the predictions."""
    order = np.argsort(_first(outputs), kind="stable")
    rows = order[np.unique(np.linspace(0, len(order) - 1, MAX_INTERVALS).round().astype(int))]
    try:
        low, high = model.interval_around(outputs[rows], test.X.iloc[rows], LEVEL)
    except InputError:  # a classifier, or too few rows for this level
        return None
    return schemas.IntervalSample(actual=_first(test.y[rows]), low=_first(low), high=_first(high))


def _first(by_target: np.ndarray) -> list[float]:
    return by_target.reshape(len(by_target), -1)[:, 0].tolist()


def _over_time(outputs: np.ndarray, problem: Problem) -> schemas.ColumnEffect | None:
    """The first main output beside the truth, as means over stretches of the hold-out's time."""
    task, test = problem.task, problem.test
    if task.order_by not in test.X:
        return None
    times = test.X[task.order_by]
    if is_date := times.dtype.kind == "M":
        times = times.dt.tz_localize(None) - pd.Timestamp(0)
    if times.dtype.kind == "m":
        times = times / pd.Timedelta(1, "us" if is_date else "s")
    position, both = min(task.main_outputs), (task.ideal_outputs(test.y), outputs)
    values = np.column_stack([times, *(each.reshape(len(test), -1)[:, position] for each in both)])
    moments = times.where(test.weights > 0).rank(method="dense") - 1  # equal times stay together
    stretches = moments.groupby(moments * MAX_STRETCHES // (moments.max() + 1)).indices.values()
    means = np.array([np.average(values[rows], 0, test.weights[rows]) for rows in stretches])
    return schemas.ColumnEffect(
        column=str(task.order_by),
        kind="date" if is_date else "number",
        values=means[:, 0].tolist(),
        means=means[:, 1:].tolist(),
    )


def fitted_curves(result: SearchResult, problem: Problem) -> schemas.FittedCurves | None:
    """For one number against another: the training points, and the best candidates' curves."""
    task = problem.task
    kinds = [*problem.columns.used.values(), *[task.target_kind] * len(task.targets)]
    if len(kinds) != 2 or not all(KINDS[kind].is_number for kind in kinds):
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
    scatter = schemas.Points(x=points.X[name].to_numpy(float).tolist(), y=_first(points.y))
    return schemas.FittedCurves(feature=name, points=scatter, x=grid[name].tolist(), curves=curves)

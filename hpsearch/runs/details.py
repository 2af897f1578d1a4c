"""What the report shows that needs the data, worked out while the data is at hand."""

from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hpsearch.errors import InputError
from hpsearch.estimators.params.dnn import DNNParams
from hpsearch.estimators.params.input_layers import InputStatistics, statistics_in
from hpsearch.features import KINDS
from hpsearch.inspection.probe import MAX_GRID_NUMBERS, Effect, Probe
from hpsearch.models import Predictor, TableModel
from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.decisions import LEVEL
from hpsearch.runs.final_models import FinalModels
from hpsearch.runs.folder import schemas
from hpsearch.runs.model import ENCODER_PARAMS, plain
from hpsearch.runs.scoring import values_of
from hpsearch.runs.searching import best_first
from hpsearch.search.workers.dataset import Dataset
from hpsearch.search.workers.predictions import BlendSample, empty_ensemble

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
MAX_SIZED = 200  # candidates: those that the report lists
SIZING_CELLS, MIN_SIZING_ROWS = 200_000, 300


class Finished(NamedTuple):
    """A run whose search is over and whose final models are trained."""

    search: Any
    candidates: list[schemas.CandidateRecord]  # best first
    problem: Problem
    final: FinalModels
    outputs: dict[str, np.ndarray]  # for the hold-out, by model
    budget: Budget
    seed: int


def describe(run: Finished) -> schemas.RunDetails:
    sizes, best = dict(enumerate(candidate_sizes(run))), run.final.best
    curve = validation_curve(run.search, run.problem) if best.rank == 1 else None
    return schemas.RunDetails(
        candidates=[
            each.model_copy(update={"n_weights": sizes.get(at)})
            for at, each in enumerate(run.candidates)
        ],
        learning_curve=curve or learning_curve(best.model, "refit"),
        models={name: _inspect(name, run) for name in run.final.by_name},
        fitted_curves=fitted_curves(run.search, run.problem),
    )


def _inspect(name: str, run: Finished) -> schemas.ModelDetails:
    model = run.final.by_name[name]
    importance = holdout_importance(model, run)
    return schemas.ModelDetails(
        importance=importance,
        effects=_effects(model, importance, run),
        intervals=_intervals(model, run.outputs[name], run.problem.test),
    )


def validation_curve(search: Any, problem: Problem) -> schemas.LearningCurve | None:
    """The winner's score on each fold at each snapshot, and its training in one of those folds.

    It is read from what the search kept, and nothing is trained. None without snapshots.
    """
    kept, row, train = search.fold_models_, search.best_index_, problem.train
    folds = sorted(kept.by_row.get(row, {}))
    folds = [fold for fold in folds if kept.is_whole(row, fold)]
    if len(kept.shares) < 2 or not folds:
        return None
    ensemble = empty_ensemble(search.estimator, train.y)
    assert ensemble is not None
    sample = BlendSample(ensemble, Dataset(train.X, train.y, {}, kept.folds))
    task, metric, fold_scores = problem.task, search.scoring.metric, []
    for fold in folds:
        rows = kept.folds[fold][1][sample.positions[fold]]
        measures = {
            at: task.measure(metric, train.y[rows], task.widened(outputs.astype(float), ensemble))
            for at, outputs in enumerate(kept.by_row[row][fold].predictions)
        }
        values = values_of(measures, train.weights[rows]).values()
        fold_scores.append([metric.sign * value for value in values])
    snapshots, chosen = kept.by_row[row][folds[-1]].load(), kept.best_snapshots.get(row, 0)
    curve = learning_curve(snapshots[-1], source="fold")
    curve.kept_epoch = snapshots[chosen].network.kept_epoch_
    curve.snapshots = schemas.SnapshotScores(
        shares=kept.shares, fold_scores=fold_scores, kept=chosen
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


def fitted_curves(search: Any, problem: Problem) -> schemas.FittedCurves | None:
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
            row=best_first(search).tolist().index(row),
            y=np.mean([each.outputs(grid) for each in models], axis=0).ravel(),
        )
        for row in list(search.fold_models_.by_row)[:MAX_CURVES]
        if (models := search.fold_models_.models(row))
    ]
    scatter = schemas.Points(x=points.X[name].to_numpy(float), y=points.y)
    return schemas.FittedCurves(feature=name, points=scatter, x=grid[name].tolist(), curves=curves)


def candidate_sizes(run: Finished) -> list[int | None]:
    """The candidates' numbers of weights on the first fold, best first. None where not known.

    The leaders' networks were kept. Of the others, a `DNN` can be described without building it.
    """
    search = run.search
    kept = {
        row: snapshots[0]
        for row, folds in search.fold_models_.by_row.items()
        if folds and (snapshots := folds[min(folds)].load())
    }
    sizer = _Sizer(run, list(kept.values()))
    sizes = []
    for row in best_first(search)[:MAX_SIZED].tolist():
        if row in kept:
            sizes.append(kept[row].network.n_weights_)
        elif search.status_[row] == "failed":
            sizes.append(None)
        else:
            sizes.append(sizer.n_weights(plain(search.cv_results_["params"][row])))
    return sizes


class _Sizer:
    """Counts a `DNN`'s weights, which depend on the encoded inputs and on their bins."""

    def __init__(self, run: Finished, fitted: list[TableModel]) -> None:
        self._template = run.search.estimator
        self._builder = self._template.network.parse_params({}).builder
        self._best = run.final.best.model.network.fitted_.network
        rows = np.random.default_rng(0).permutation(run.problem.folds[0][0])
        n_rows = max(SIZING_CELLS // run.final.best.model.network.n_features_in_, MIN_SIZING_ROWS)
        self._rows = run.problem.train.take(np.sort(rows[:n_rows]))
        # A sample lacks some of the labels, which an encoder of the whole fold knows.
        self._encoders = [model.encoder for model in fitted] if n_rows < len(rows) else []
        self._inputs = cache(self._encode)
        self._statistics: dict[tuple[Any, ...], InputStatistics] = {}

    def n_weights(self, params: dict[str, Any]) -> int | None:
        if not (self._builder.is_built_in and self._best):
            return None
        defaults = self._template.encoder.get_params()
        encoding = tuple(params.get(name, defaults[name]) for name in ENCODER_PARAMS)
        inputs, categories = self._inputs(encoding)
        given = {name.removeprefix("model__"): value for name, value in params.items()}
        shape = {"input_dim": inputs.shape[1], "Nout": self._best.widths[-1]}
        arguments = shape | self._builder.arguments | given | {"categories": categories or None}
        dnn = DNNParams.of(arguments)
        if not dnn.needs_statistics:
            return dnn.describe({})[0].n_weights
        key = *encoding, dnn.embedding_bins, dnn.differences, dnn.principal_components
        if key not in self._statistics:
            self._statistics[key] = statistics_in(inputs, dnn)
        return dnn.describe({}, statistics=self._statistics[key])[0].n_weights

    def _encode(self, encoding: tuple[Any, ...]) -> tuple[np.ndarray, dict[int, int]]:
        settings = dict(zip(ENCODER_PARAMS, encoding, strict=True))
        X, y, groups = self._rows.X, self._rows.y, self._rows.groups
        for encoder in self._encoders:
            if all(getattr(encoder, name) == value for name, value in settings.items()):
                return encoder.transform(X), encoder.schema_.categories
        encoder = clone(self._template.encoder).set_params(**settings)
        weights = self._rows.weights if self._rows.weights.any() else None
        return encoder.fit_transform(X, y, groups, weights), encoder.schema_.categories

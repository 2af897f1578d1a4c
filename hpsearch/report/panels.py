"""Which figures a run gets. Their titles and captions are the template's."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hpsearch.errors import InputError
from hpsearch.inspection.probe import Effect
from hpsearch.metrics import Metric
from hpsearch.report import svg
from hpsearch.report.chart import Chart
from hpsearch.report.drawing.scales import Scale
from hpsearch.report.figures import classes, model, regression, search
from hpsearch.report.numbers.param_importance import param_importance
from hpsearch.report.numbers.predictions import Classified, Regressed
from hpsearch.report.ranking import Candidates
from hpsearch.runs.folder.files import Answers, RunFolder
from hpsearch.runs.folder.schemas import (
    FittedCurves,
    IntervalSample,
    LearningCurve,
    ModelDetails,
    RunSummary,
)
from hpsearch.wording import one_line

log = logging.getLogger("hpsearch")

MAX_PARAMS = 12
MAX_TARGETS = 6
MAX_MISTAKES = 8


class Panel(NamedTuple):
    drawing: str = ""
    failure: str = ""


def search_panels(candidates: Candidates) -> dict[str, Any]:
    """`params` are those that vary, the most important first."""
    if len(candidates.params) == 1:
        return {"params": []}
    over_time = _panel(search.best_over_time, candidates)
    if len(candidates.varied) == 1:
        sole = _panel(search.score_by_param, candidates, *candidates.varied)
        return {"params": candidates.varied, "over_time": over_time, "sole_param": sole}
    importance = param_importance(candidates)
    names = [each.name for each in importance] or candidates.varied
    return {
        "params": names,
        "over_time": over_time,
        "decisive": [each.name for each in importance if each.clear],
        "importance": importance and _panel(search.param_importance, importance),
        "by_param": [
            _panel(search.score_by_param, candidates, name, size=svg.SMALL)
            for name in names[:MAX_PARAMS]
        ],
    }


def training_panels(curve: LearningCurve, searched: Metric) -> dict[str, Panel]:
    panels, metrics = {}, ["loss", "accuracy", "rmse"]
    if snapshots := curve.snapshots:
        shares, scores, kept = snapshots.shares, snapshots.fold_scores, snapshots.kept
        panels["by_length"] = _panel(model.score_by_length, shares, scores, shares[kept], searched)
        metrics = ["loss"]
    return panels | {
        metric: _panel(model.learning_curve, curve.history, curve.kept_epoch, metric)
        for metric in metrics
        if curve.history.get(metric)
    }


def holdout_panels(
    folder: RunFolder, summary: RunSummary, details: dict[str, ModelDetails]
) -> dict[str, dict[str, Any]]:
    """`details` and the result are by model."""
    panels = {}
    for name, own in details.items():
        try:
            read = folder.read_ensemble_holdout if name == "ensemble" else folder.read_holdout
            holdout = read()
            assert holdout is not None
            if summary.classes:
                panels[name] = _class_panels(folder, summary, name, holdout)
            else:
                panels[name] = _regression_panels(summary.targets, holdout, own.intervals)
        except InputError as error:
            log.warning("Warning: the report lacks the hold-out's figures. %s", error)
            return {"best_estimator": {"failure": str(error)}}
    return panels


def curves_panel(fitted: FittedCurves, target: str, candidates: Candidates) -> Panel:
    curves = [(candidates.label(each.row), each.y) for each in fitted.curves]
    points = fitted.points.x, fitted.points.y
    names = fitted.feature, target
    return _panel(regression.fitted_curves, names, points, fitted.x, curves)


def column_panels(details: ModelDetails, loss: Metric, of_classes: bool) -> dict[str, Any]:
    importance, measure = details.importance, f"rise in {loss.label}"
    size = svg.LOW if len(importance) < 5 else svg.REGULAR if len(importance) <= 10 else svg.TALL
    panels: dict[str, Any] = {
        "importance": _panel(model.column_importance, importance, measure, size=size),
        "most_columns": model.MAX_COLUMNS,
    }
    if (found := details.effects) and found.columns:
        effects, outputs = [Effect(**dict(each)) for each in found.columns], found.outputs
        y = model.effect_axis(outputs, of_classes)
        shared = Scale.fit(y, [np.array(each.means, float) for each in effects])
        y = replace(y, limits=(shared.start, shared.end))
        panels["outputs"] = outputs
        panels["effects"] = [
            _panel(model.partial_dependence, each, outputs, y, size=svg.SMALL) for each in effects
        ]
    return panels


def _class_panels(
    folder: RunFolder, summary: RunSummary, name: str, holdout: Answers
) -> dict[str, Any]:
    labels = summary.classes or []
    positive = labels.index(summary.positive_class) if len(labels) == 2 else 1
    (truth, outputs, weights), threshold = holdout, summary.thresholds[name]
    answers = Classified(list(map(str, labels)), truth, outputs, positive, threshold, weights)
    size = svg.TALL if len(labels) > classes.MAX_COUNTED else svg.REGULAR
    panels: dict[str, Any] = {
        "confusion": _panel(classes.confusion_matrix, answers, size=size),
        "calibration": _panel(classes.calibration, answers, size=size),
        "mistakes": answers.commonest_mistakes(MAX_MISTAKES) if len(labels) > 4 else [],
    }
    if n_curves := len(answers.against_the_rest()):
        panels["n_curves"] = n_curves
        panels["roc"] = _panel(classes.roc_curve, answers)
        panels["precision_recall"] = _panel(classes.precision_recall, answers)
    if answers.is_binary:
        if out_of_fold := folder.read_out_of_fold(name):
            truth, outputs, weights = out_of_fold
            answers = replace(answers, actual=truth, probabilities=outputs, weights=weights)
            panels["n_out_of_fold"] = len(truth)
        panels["tradeoff"] = _panel(classes.threshold_tradeoff, answers)
        panels["threshold"] = answers.threshold
    return panels


def _regression_panels(
    names: list[str], holdout: Answers, intervals: IntervalSample | None
) -> dict[str, Any]:
    by_target = (each.reshape(len(each), -1).T for each in (holdout.truth, holdout.outputs))
    targets = list(map(Regressed, names, *by_target))
    figures = [regression.predicted_vs_actual]
    if len(targets) <= 2:
        figures += [regression.residuals, regression.sorted_predictions]
    panels = {
        "most_dots": regression.MAX_DOTS,
        "targets": [
            {figure.__name__: _panel(figure, answers) for figure in figures}
            for answers in targets[:MAX_TARGETS]
        ],
    }
    if intervals:
        rows = intervals.actual, intervals.low, intervals.high
        panels["intervals"] = _panel(regression.prediction_intervals, names[0], *rows)
    return panels


def _panel(figure: Callable[..., Chart], *numbers: Any, size: svg.Size = svg.REGULAR) -> Panel:
    try:
        return Panel(svg.render(figure(*numbers), size))
    except Exception as error:  # whatever it is, the rest of the page is still worth having
        reason = one_line(error)
        log.warning("Warning: the report lacks the figure %s (%s).", figure.__name__, reason)
        return Panel(failure=reason)

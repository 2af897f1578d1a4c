"""Which figures a run gets. Their titles and captions are the template's."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from hpsearch.errors import InputError
from hpsearch.metrics import Metric
from hpsearch.report import svg
from hpsearch.report.figures import classes, model, regression, search
from hpsearch.report.numbers.candidates import Candidates
from hpsearch.report.numbers.param_importance import param_importance
from hpsearch.report.numbers.predictions import Classified, Regressed
from hpsearch.runs.folder.files import RunFolder
from hpsearch.wording import one_line

log = logging.getLogger("hpsearch")

MAX_PARAMS = 8
MAX_TARGETS = 6
MAX_MISTAKES = 8


class Panel(NamedTuple):
    drawing: str = ""
    failure: str = ""


def search_panels(candidates: Candidates) -> dict[str, Any]:
    if len(candidates.params) == 1:
        return {}
    over_time = _panel(search.best_over_time, candidates)
    if len(candidates.varied) == 1:
        sole = _panel(search.score_by_param, candidates, *candidates.varied)
        return {"over_time": over_time, "sole_param": sole}
    importance = param_importance(candidates)
    names = [each.name for each in importance] or candidates.varied
    return {
        "over_time": over_time,
        "decisive": [each.name for each in importance if each.clear],
        "importance": importance and _panel(search.param_importance, importance),
        "by_param": [
            _panel(search.score_by_param, candidates, name, size=svg.SMALL, tag=name)
            for name in names[:MAX_PARAMS]
        ],
    }


def training_panels(curve: dict[str, Any]) -> dict[str, Panel]:
    return {
        metric: _panel(
            model.learning_curve, curve["history"], curve["kept_epoch"], metric, tag=metric
        )
        for metric in ("loss", "accuracy", "rmse")
        if curve["history"].get(metric)
    }


def holdout_panels(folder: RunFolder, summary: dict[str, Any]) -> dict[str, Any]:
    try:
        truth, outputs = folder.read_holdout()
    except InputError as error:
        log.warning("Warning: the report lacks the hold-out's figures. %s", error)
        return {"failure": str(error)}
    if labels := summary["classes"]:
        positive = labels.index(summary["positive_class"]) if len(labels) == 2 else 1
        return _class_panels(Classified(list(map(str, labels)), truth, outputs, positive))
    columns = (each.reshape(len(each), -1).T for each in (truth, outputs))
    return _regression_panels(list(map(Regressed, summary["targets"], *columns)))


def curves_panel(fitted: dict[str, Any], target: str, candidates: Candidates) -> Panel:
    curves = [(candidates.label(each["row"]), each["y"]) for each in fitted["curves"]]
    points = fitted["points"]["x"], fitted["points"]["y"]
    names = fitted["feature"], target
    return _panel(regression.fitted_curves, names, points, fitted["x"], curves)


def columns_panel(importance: dict[str, float], loss: Metric) -> Panel:
    measure = f"rise in {loss.label}"
    size = svg.LOW if len(importance) < 5 else svg.REGULAR if len(importance) <= 10 else svg.TALL
    return _panel(model.column_importance, importance, measure, size=size)


def _class_panels(answers: Classified) -> dict[str, Any]:
    labels = answers.labels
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
    return panels


def _regression_panels(targets: list[Regressed]) -> dict[str, Any]:
    figures = [regression.predicted_vs_actual]
    if len(targets) <= 2:
        figures += [regression.sorted_predictions, regression.residuals]
    return {
        "most_dots": regression.MAX_DOTS,
        "targets": [
            {draw.__name__: _panel(draw, answers, tag=answers.target) for draw in figures}
            for answers in targets[:MAX_TARGETS]
        ],
    }


def _panel(
    draw: Callable[..., None], *numbers: Any, size: svg.Size = svg.REGULAR, tag: str = ""
) -> Panel:
    try:
        return Panel(svg.render(lambda ax: draw(ax, *numbers), size, draw.__name__ + tag))
    except Exception as error:  # whatever it is, the rest of the page is still worth having
        log.warning("Warning: the report lacks the figure %s (%s).", draw.__name__, one_line(error))
        return Panel(failure=one_line(error))

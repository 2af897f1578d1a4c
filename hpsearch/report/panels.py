"""Which figures a run gets. Their titles and captions are the template's."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from hpsearch.report import reading, svg
from hpsearch.report.figures import classes, model, regression, search
from hpsearch.report.numbers.candidates import Candidates
from hpsearch.report.numbers.importance import param_importance
from hpsearch.wording import one_line
from hpsearch.runs.folder.files import RunFolder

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
        if summary["classes"]:
            return _class_panels(folder, summary["classes"])
        return _regression_panels(folder, summary["targets"])
    except (OSError, ValueError, KeyError) as error:  # the file was removed or edited
        return {"failure": _noted("the hold-out's predictions", error)}


def curves_panel(fitted: dict[str, Any], target: str, candidates: Candidates) -> Panel:
    curves = [(candidates.label(each["row"]), each["y"]) for each in fitted["curves"]]
    points = fitted["points"]["x"], fitted["points"]["y"]
    names = fitted["feature"], target
    return _panel(regression.fitted_curves, names, points, fitted["x"], curves)


def columns_panel(importance: dict[str, float], classifies: bool) -> Panel:
    measure = f"rise in {'log loss' if classifies else 'RMSE'}"
    size = svg.LOW if len(importance) < 5 else svg.REGULAR if len(importance) <= 10 else svg.TALL
    return _panel(model.column_importance, importance, measure, size=size)


def _class_panels(folder: RunFolder, labels: list[Any]) -> dict[str, Any]:
    answers = reading.read_classified(folder, labels)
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


def _regression_panels(folder: RunFolder, targets: list[str]) -> dict[str, Any]:
    figures = [regression.predicted_vs_actual]
    if len(targets) <= 2:
        figures += [regression.sorted_predictions, regression.residuals]
    return {
        "most_dots": regression.MAX_DOTS,
        "targets": [
            {draw.__name__: _panel(draw, answers, tag=answers.target) for draw in figures}
            for answers in reading.read_regressed(folder, targets)[:MAX_TARGETS]
        ],
    }


def _panel(
    draw: Callable[..., None], *numbers: Any, size: svg.Size = svg.REGULAR, tag: str = ""
) -> Panel:
    try:
        return Panel(svg.render(lambda ax: draw(ax, *numbers), size, draw.__name__ + tag))
    except Exception as error:  # whatever it is, the rest of the page is still worth having
        return Panel(failure=_noted(f"the figure {draw.__name__}", error))


def _noted(part: str, error: Exception) -> str:
    reason = one_line(error)
    log.warning("Warning: the report lacks %s (%s).", part, reason)
    return reason

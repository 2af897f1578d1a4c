"""Putting the page together. The templates choose the figures, and hold all the words."""

import logging
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from hashlib import sha256
from importlib.resources import files as package_files
from math import isfinite

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hpsearch import wording
from hpsearch.errors import InputError
from hpsearch.files import atomic_path
from hpsearch.metrics import Metric
from hpsearch.models.tasks import new_task
from hpsearch.report import svg
from hpsearch.report.chart import Chart
from hpsearch.report.figures import model, predictions, search
from hpsearch.report.ranking import Ranking, is_number, param_importance
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder

log = logging.getLogger("hpsearch")

FILTERS = ("counted", "number", "percent", "printable", "setting", "shortened")
FIGURES = {"model": model, "predictions": predictions, "search": search}


def write_report(folder: RunFolder) -> None:
    """Write report.html from the other files of a finished run."""
    summary, details = folder.read_summary(), folder.read_details()
    task = replace(
        new_task(summary.task, summary.targets),
        scoring=summary.scoring,
        classes=np.array(summary.classes, object),
        positive_class=summary.positive_class,
    )
    ranking = Ranking(details.candidates, task.metric, summary.n_repeats)
    holdout, out_of_fold, failure = {}, {}, ""
    try:
        out_of_fold = {name: folder.read_out_of_fold(name) for name in details.models}
        holdout = {name: folder.read_holdout(name) for name in details.models}
    except InputError as error:
        failure = str(error)
        log.warning("Warning: the report lacks the hold-out's figures. %s", error)
    page = (
        _environment()
        .get_template("page.html")
        .render(
            run=summary,
            details=details,
            task=task,
            ranking=ranking,
            importance=param_importance(ranking) if len(ranking.varied) > 1 else [],
            holdout=holdout,
            out_of_fold=out_of_fold,
            holdout_failure=failure,
        )
    )
    with atomic_path(folder / files.REPORT) as draft:
        draft.write_text(page, encoding="utf-8")


def _draw(figure: Callable[..., Chart], *numbers: object, size: str = "regular") -> Markup:
    try:
        return Markup(svg.render(figure(*numbers), size))
    except Exception as error:  # whatever it is, the rest of the page is still worth having
        reason = wording.one_line(error)
        log.warning("Warning: the report lacks the figure %s (%s).", figure.__name__, reason)
        return Markup('<p class="missing">This figure could not be drawn. {}</p>').format(reason)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {name: getattr(wording, name) for name in FILTERS} | {"tally": Counter}
    environment.tests |= {"amount": is_number, "finite": isfinite}
    environment.globals |= FIGURES | _assets() | {"draw": _draw, "zip": zip}
    environment.globals |= {"files": files, "Metric": Metric, "MODEL_NAMES": wording.MODEL_NAMES}
    return environment


def _assets() -> dict[str, str]:
    """The page's policy lets the browser run the one script with this digest, and fetch nothing."""
    templates = package_files(__package__) / "templates"
    style, script = ((templates / name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return {"style": style, "script": script, "script_digest": digest}

"""Putting the page together."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files as package_files
from math import isfinite
from typing import Any

from jinja2 import Environment, PackageLoader

from hpsearch import wording
from hpsearch.files import atomic_path
from hpsearch.metrics import Metric
from hpsearch.models.tasks import new_task
from hpsearch.report import panels
from hpsearch.report.ranking import Candidates, is_number
from hpsearch.report.table import candidates_table
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder

FILTERS = ("counted", "number", "percent", "printable", "setting", "shortened")


def write_report(folder: RunFolder) -> None:
    """Write report.html from the other files of a finished run."""
    page = _environment().get_template("page.html").render(**_contents(folder), **_assets())
    with atomic_path(folder / files.REPORT) as draft:
        draft.write_text(page, encoding="utf-8")


def _contents(folder: RunFolder) -> dict[str, Any]:
    summary, details = folder.read_summary(), folder.read_details()
    metric = Metric(summary.scoring)
    candidates = Candidates.from_records(details.candidates, metric, summary.n_repeats)
    fitted, target = details.fitted_curves, summary.targets[0]
    loss = new_task(summary.task, []).loss
    return {
        "run": summary,
        "metrics": [Metric.named(name) for name in summary.holdout["best_estimator"]],
        "loss": loss,
        "class_sizes": list(zip(summary.classes or [], summary.class_counts or [], strict=True)),
        "candidates": candidates,
        "table": candidates_table(candidates, details.candidates),
        "search": panels.search_panels(candidates),
        "curve": details.learning_curve,
        "training": panels.training_panels(details.learning_curve, candidates.metric),
        "holdout": panels.holdout_panels(folder, summary, details.models),
        "fitted_curves": fitted and panels.curves_panel(fitted, target, candidates),
        "columns": {
            name: panels.column_panels(each, loss, bool(summary.classes))
            for name, each in details.models.items()
        },
    }


def _assets() -> dict[str, str]:
    """The page's policy lets the browser run the one script with this digest, and fetch nothing."""
    templates = package_files(__package__) / "templates"
    style, script = ((templates / name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return {"style": style, "script": script, "script_digest": digest}


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {name: getattr(wording, name) for name in FILTERS}
    environment.tests |= {"amount": is_number, "finite": isfinite}
    return environment

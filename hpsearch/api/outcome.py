"""What a finished run prints: the top candidates, the hold-out scores and where the files are."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from hpsearch.cli.terminal import say
from hpsearch.metrics import Metric
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.wording import MODEL_NAMES, abridged, counted, printable, setting

TOP = 5


def print_outcome(folder: RunFolder) -> None:
    summary = folder.read_json(files.SUMMARY)
    candidates = folder.read_json(files.DETAILS)["candidates"]
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200

    fits = summary["fits"]
    say(
        f"\nThe best of {counted(summary['n_candidates'], 'candidate')}, by cross-validation "
        f"({fits['trained']} fits trained, {fits['reused']} reused, {fits['failed']} failed):"
    )
    console.print(_top_table(candidates, Metric(summary["scoring"])))
    positive = summary["positive_class"]
    about = "" if positive is None else f" (the positive class is {printable(positive)})"
    say(f"\nOn {summary['n_holdout']:,} hold-out rows, with 95% intervals{about}:")
    console.print(_holdout_table(summary))
    say("")
    for line in _remarks(summary):
        say(line)
    written = [name for name in files.FOR_USERS if (folder / name).exists()]
    say(f"Saved in {folder.path}:\n  {', '.join(written)}")


def _top_table(candidates: list[dict[str, Any]], metric: Metric) -> Table:
    """One column per candidate: there are more parameters than a terminal has room for across."""
    top = [each for each in candidates[:TOP] if each["status"] == "finished"]
    table = _table("rank", *map(str, range(1, len(top) + 1)))
    values = (metric.sign * np.mean(each["fold_scores"]) for each in top)
    table.add_row(metric.label, *map(_number, values), style="bold")
    table.add_row("  ± over folds", *(f"{np.std(each['fold_scores']):.2g}" for each in top))
    for param in sorted({name for each in top for name in each["params"]}, key=str.lower):
        cells = (printable(setting(each["params"].get(param, ""))) for each in top)
        table.add_row(printable(param), *cells)
    return table


def _holdout_table(summary: dict[str, Any]) -> Table:
    scores, intervals = summary["holdout"], summary["holdout_intervals"]
    table = _table("", *(MODEL_NAMES[model] for model in scores))
    with_interval = {"accuracy", "log_loss", "rmse", "r2", Metric(summary["scoring"]).name}
    for name in scores["best_estimator"]:
        table.add_row(Metric.named(name).label, *(_number(each[name]) for each in scores.values()))
        if name in with_interval:
            bounds = (each.get(name, ()) for each in intervals.values())
            table.add_row("", *(" to ".join(map(_number, each)) for each in bounds), style="dim")
    return table


def _remarks(summary: dict[str, Any]) -> list[str]:
    remarks = [summary["verdict"]] if summary["verdict"] else []
    used, screened_out = (summary["features"][key] for key in ("used", "screened_out"))
    if screened_out:
        remarks.append(
            f"The best estimator uses {len(used)} of the {len(used) + len(screened_out)} features, "
            f"and screened out the rest. It uses: {abridged(list(used))}."
        )
    if shared := summary["n_holdout_rows_also_in_train"]:
        remarks.append(f"{shared:,} hold-out rows have the same features as a training row.")
    return remarks + [f"Warning: {warning}" for warning in summary["warnings"]]


def _table(*headers: str) -> Table:
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for column in table.columns:
        column.overflow = "fold"
    return table


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"

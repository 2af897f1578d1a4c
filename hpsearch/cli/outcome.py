"""What a finished run prints: the top candidates, the hold-out scores and where the files are."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from hpsearch.cli.terminal import printable
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder

TOP = 5
MODELS = {
    "best_estimator": "best estimator",
    "ensemble": "ensemble",
    "linear": "linear model",
    "boosted_trees": "boosted trees",
}


def print_outcome(folder: RunFolder) -> None:
    summary = folder.read_json(files.SUMMARY)
    candidates = folder.read_json(files.DETAILS)["candidates"]
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200

    def say(text: str) -> None:
        console.print(printable(text), soft_wrap=True)

    fits = summary["fits"]
    say(
        f"\nThe best of {summary['n_candidates']} candidates, by cross-validation "
        f"({fits['trained']} fits trained, {fits['reused']} reused, {fits['failed']} failed):"
    )
    console.print(_top_table(candidates, summary["scoring"]))
    say(f"\nOn {summary['n_holdout']:,} hold-out rows, with 95% intervals:")
    console.print(_holdout_table(summary))
    say("")
    for line in _remarks(summary):
        say(line)
    written = [name for name in files.RESULTS if name != files.DETAILS and (folder / name).exists()]
    say(f"Saved in {folder.path}:\n  {', '.join(written)}")


def _top_table(candidates: list[dict[str, Any]], scoring: str) -> Table:
    """A column a candidate: there are more parameters than a terminal has room for across."""
    top = [each for each in candidates[:TOP] if each["status"] == "finished"]
    table = _table("rank", *map(str, range(1, len(top) + 1)))
    sign = -1 if scoring.startswith("neg_") else 1
    name = scoring.removeprefix("neg_").replace("root_mean_squared_error", "rmse")
    table.add_row(
        name, *(_number(sign * np.mean(each["fold_scores"])) for each in top), style="bold"
    )
    table.add_row("  ± over folds", *(f"{np.std(each['fold_scores']):.2g}" for each in top))
    for param in sorted({name for each in top for name in each["params"]}, key=str.lower):
        values = [each["params"].get(param, "") for each in top]
        table.add_row(printable(param), *map(_value, values))
    return table


def _holdout_table(summary: dict[str, Any]) -> Table:
    scores, intervals = summary["holdout"], summary["holdout_intervals"]
    table = _table("", *MODELS.values())
    for metric in scores["best_estimator"]:
        table.add_row(metric, *(_number(scores[model][metric]) for model in MODELS))
        bounds = [
            " to ".join(map(_number, each[metric])) for each in intervals.values() if metric in each
        ]
        if bounds and metric in ("accuracy", "log_loss", "rmse", "r2"):
            table.add_row("", *bounds, style="dim")
    return table


def _remarks(summary: dict[str, Any]) -> list[str]:
    remarks = [summary["verdict"]] if summary["verdict"] else []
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


def _value(value: Any) -> str:
    return (
        f"{value:.3g}"
        if isinstance(value, float)
        else printable("none" if value is None else value)
    )

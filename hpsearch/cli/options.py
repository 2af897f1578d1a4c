"""The flags that commands share. None stands for a flag that was not given."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import Choice, option

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)


def _together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _columns(flag: str, text: str) -> Callable[[Command], Command]:
    return option(flag, multiple=True, metavar="COL", help=f"{text} Repeatable.")


def _switch(flag: str, text: str) -> Callable[[Command], Command]:
    return option(flag, is_flag=True, default=None, help=text)


which_model = option(
    "--model",
    "which",
    type=Choice(["best", "ensemble"]),
    help="The best estimator or the ensemble, in place of the run's model.",
)

reading = _together(
    option("--sheet", metavar="NAME", help="A workbook's sheet.  [default: the first]"),
    option(
        "--missing", multiple=True, metavar="TEXT", help="One more spelling of a missing value."
    ),
    option("--delimiter", metavar="CHAR", help="Also comma, semicolon, tab, bar or space."),
    option("--header/--no-header", default=None, help="Whether the file names its columns."),
    option("--header-row", type=int, metavar="N", help="The line that has the names, from 1."),
    _switch("--keep-totals", "Read rows that sum up others as data."),
    option("--decimal", type=Choice([".", ","]), help="The decimal mark."),
    option("--date-order", type=Choice(["dmy", "mdy"]), help="Day or month first."),
    option("--clock", type=Choice(["h:mm", "m:ss"]), help="What a time such as 51:49 is."),
    option("--encoding", metavar="NAME", help="Such as utf-8 or cp1252."),
)

searching = _together(
    click.argument("data", required=False),
    _columns("--target", "What to predict; by default the last column."),
    _columns("--drop", "Leave a column out."),
    _columns("--keep", "Use a column that would be left out."),
    _columns("--categorical", "Treat a column's values as categories."),
    _columns("--text", "Learn from the words and numbers within a column's values."),
    option("--out", type=PATH, metavar="DIR", help="The run's folder.  [default: in results/]"),
    _switch("--overwrite", "Replace another run in that folder."),
    option("--search", metavar="NAME|FILE", help="A named search or a TOML search file."),
    option("--param", multiple=True, metavar="NAME=V1,V2", help="Values to search. Repeatable."),
    option(
        "--strategy",
        type=Choice(["random", "grid", "adaptive"]),
        help="[default: random; with --time alone, adaptive]",
    ),
    option("--n-iter", type=int, metavar="N", help="Candidates.  [default: 14; regress 8]"),
    option("--time", type=float, metavar="SECONDS", help="A limit on the whole command."),
    option(
        "--cv",
        type=int,
        metavar="N",
        help="Folds.  [default: 5; one validation set on a large table]",
    ),
    option(
        "--repeats",
        type=int,
        metavar="N",
        help="Times to shuffle the rows into folds.  [default: 1; adaptive on a tiny table, 3]",
    ),
    option("--positive", metavar="LABEL", help="The class that recall and the like are about."),
    option(
        "--threshold",
        metavar="RULE",
        help="When to predict that class: 0.3, f1, recall=0.8, precision=0.9 or cost=5:1.",
    ),
    option("--scoring", metavar="NAME", help="What to optimise.  [default: log_loss or rmse]"),
    _switch("--train-scores", "Also score each fit on its training rows."),
    option("--test-size", type=float, metavar="SHARE", help="The hold-out.  [default: 0.2]"),
    option("--test", metavar="FILE", help="Your own hold-out."),
    _switch("--split-duplicates", "Let copies of a row fall on both sides of a split."),
    option("--group", metavar="COL", help="Keep each group on one side of every split."),
    option("--order-by", metavar="COL", help="Hold out the latest rows, and validate forward."),
    option("--weight", metavar="COL", help="Weigh rows by this column, in training and scores."),
    option("--class-weight", type=Choice(["balanced"]), help="Train as if classes were even."),
    option("--seed", type=int, metavar="N", help="Fixes every random choice.  [default: 0]"),
    option("--engine", type=Choice(["auto", "compiled", "keras"]), help="[default: auto]"),
    option("--n-jobs", type=int, metavar="N", help="Fits at a time.  [default: all cores]"),
    option("--scheduler", metavar="ADDRESS", help="Search on the Dask cluster at tcp://HOST:8786."),
    _switch("--quiet", "No progress or notes."),
    reading,
)

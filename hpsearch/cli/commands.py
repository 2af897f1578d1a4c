"""The commands."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO, cast

import click

from hpsearch import __version__
from hpsearch.api.calls import run_search
from hpsearch.api.notes import note, showing_notes
from hpsearch.cli import options
from hpsearch.cli.options import PATH
from hpsearch.cli.terminal import Commands, echo, warn
from hpsearch.errors import InputError
from hpsearch.wording import MODEL_NAMES, printable, quoted

if TYPE_CHECKING:
    import pandas as pd

GC_THRESHOLD = 20_000  # at Python's 700, each run spends 0.3 s going over the libraries' objects

csv_option = click.option(
    "--out", type=PATH, metavar="FILE.csv", help="A CSV file.  [default: standard output]"
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace the file even if hpsearch did not write it."
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hpsearch")
@click.pass_context
def main(context: click.Context) -> None:
    """Tune dense Keras networks on a table."""
    gc.set_threshold(GC_THRESHOLD)
    context.with_resource(showing_notes())


@main.command()
@options.searching
def classify(**flags: Any) -> None:
    """Search for a network that predicts a class.

    DATA is a file (delimited text, Excel, Parquet) or a named data set; by default, breast-cancer.
    """
    _search("classify", **flags)


@main.command()
@options.searching
def regress(**flags: Any) -> None:
    """Search for a network that predicts a number.

    DATA is a file (delimited text, Excel, Parquet) or a named data set; by default, concrete.
    """
    _search("regress", **flags)


def _search(task: Literal["classify", "regress"], **flags: Any) -> None:
    command = " ".join(["python -m hpsearch", *map(quoted, sys.argv[1:])])
    folder, _ = run_search(task, flags, command)
    from hpsearch.api.outcome import Outcome

    program = click.get_current_context().find_root().command_path  # as the user started it
    echo(f"\n{Outcome(folder).as_text(program)}")


@main.command()
@click.argument("run", type=PATH)
@click.argument("data", type=PATH)
@options.which_model
@click.option(
    "--threshold", type=float, metavar="P", help="Predict the positive class from this probability."
)
@click.option(
    "--interval", type=float, metavar="SHARE", help="Add low and high, for a share such as 0.9."
)
@click.option("--reasons", type=int, metavar="N", help="Add each row's N largest contributions.")
@click.option("--copy", multiple=True, metavar="COL", help="Carry a column along. Repeatable.")
@csv_option
@overwrite_option
@options.reading
def predict(
    run: Path,
    data: Path,
    which: str | None,
    threshold: float | None,
    interval: float | None,
    reasons: int | None,
    copy: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Predict the rows of DATA. RUN is a run's folder or a .joblib file."""
    from hpsearch.runs import predicting
    from hpsearch.runs.reference import Reference
    from hpsearch.tables import ReadOptions

    model = predicting.open_model(run, which)
    if out:
        predicting.check_csv_output(out, data, run, overwrite)
    frame, notes, shifts = predicting.predict_rows(
        model,
        data,
        ReadOptions(**flags),
        copy,
        threshold,
        interval,
        reasons,
        reference=lambda: Reference.of(predicting.model_file(run, which)),
    )
    for line in [*notes, f"Used {predicting.describe_model(model, run, which, threshold)}."]:
        note(line)
    _write_table(frame, out, "predictions")
    warn(shifts)  # last, where a terminal still shows them


@main.command()
@click.argument("run", type=PATH)
@click.argument("data", type=PATH)
@options.which_model
@csv_option
@overwrite_option
@options.reading
def explain(
    run: Path, data: Path, which: str | None, out: Path | None, overwrite: bool, **flags: Any
) -> None:
    """Show what each feature adds to each row's prediction."""
    from hpsearch.runs import predicting
    from hpsearch.tables import ReadOptions

    model = predicting.open_model(run, which)
    if out:
        predicting.check_csv_output(out, data, run, overwrite)
    frame, notes, shifts = predicting.explain_rows(model, data, ReadOptions(**flags))
    for line in [*notes, f"Used {predicting.describe_model(model, run, which)}."]:
        note(line)
    _write_table(frame, out, "explanations")
    warn(shifts)


def _write_table(frame: "pd.DataFrame", out: Path | None, rows_are: str) -> None:
    from hpsearch.tables import write_csv

    if out:
        write_csv(frame, out)
        note(f"Wrote {len(frame):,} {rows_are} to {out}.")
    elif sys.stdout.isatty():
        write_csv(frame.map(_inert).rename(columns=printable), sys.stdout)
    else:
        write_csv(frame, cast(TextIO, click.open_file("-", "w", encoding="utf-8")))


def _inert(cell: Any) -> Any:
    return printable(cell) if isinstance(cell, str) else cell


@main.command()
@click.argument("run", type=PATH)
@click.argument("data", type=PATH)
@options.which_model
@click.option("--by", metavar="COL", help="Also score each label or band of this column.")
@click.option("--out", type=PATH, metavar="FILE.json", help="Also save the scores.")
@overwrite_option
@options.reading
def evaluate(
    run: Path,
    data: Path,
    which: str | None,
    by: str | None,
    out: Path | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Score the labelled rows of DATA, beside the run's hold-out."""
    from hpsearch.api import tables
    from hpsearch.runs import evaluating, predicting
    from hpsearch.runs.folder.writing import check_output
    from hpsearch.runs.reference import Reference
    from hpsearch.tables import ReadOptions

    if out and out.suffix != ".json":
        raise InputError(f"--out is {out}, and evaluate writes JSON. End the name in .json.")
    model, file = predicting.open_model(run, which), predicting.model_file(run, which)
    if out:
        check_output(out, data, run, overwrite=overwrite)
    result = evaluating.evaluate(model, Reference.of(file), data, ReadOptions(**flags), by)
    for line in result.notes:
        note(line)
    echo(f"On {result.n_rows:,} rows of {data}, {predicting.describe_model(model, run, which)}:")
    echo(tables.of_evaluation(result))
    for line in [f"Shifted: {shift}" for shift in result.shifts] or ["No shift was found."]:
        echo(line)
    if out:
        result.save(out, model=file, data=data)
        note(f"Wrote {out}.")


@main.command()
@click.argument("runs", type=PATH, nargs=-1, metavar="RUN RUN...")
def compare(runs: tuple[Path, ...]) -> None:
    """Set runs of one target beside the first: their scores, and what differs."""
    from hpsearch.api import tables
    from hpsearch.runs import comparing

    table, sentences = comparing.compare(runs)
    echo("\n".join([tables.of_comparison(table), "", *map(printable, sentences)]))


@main.command()
@click.argument("run", type=PATH)
@options.which_model
@click.option(
    "--rank", type=int, metavar="N", help="The row of cv_results.csv.  In place of the model."
)
@click.option("--all-rows", is_flag=True, help="Train on the hold-out too, for deployment.")
@click.option("--data", metavar="FILE", help="The run's table, if it has moved.")
@click.option("--test", metavar="FILE", help="The run's test file, if it has moved.")
@click.option("--out", type=PATH, metavar="FILE.joblib", required=True)
@overwrite_option
def refit(
    run: Path,
    which: str | None,
    rank: int | None,
    all_rows: bool,
    out: Path,
    overwrite: bool,
    **tables: Any,
) -> None:
    """Train a run's model again, or any of its candidates, and save it."""
    from hpsearch.runs.folder.files import RunFolder, save_model
    from hpsearch.runs.folder.writing import check_output
    from hpsearch.runs.refit_command import refit_run

    if out.suffix != ".joblib":
        raise InputError(f"--out is {out}. Give a file name that ends in .joblib.")
    check_output(out, run, overwrite=overwrite)
    refitted = refit_run(run, which, rank, all_rows, tables)
    save_model(refitted.model, out)
    warn(refitted.warnings)
    name = MODEL_NAMES[RunFolder(run).model_name(which)]
    name = name if rank is None else f"candidate of rank {rank}"
    rows = "all rows" if all_rows else "its training rows"
    echo(f"Saved {out}: the {name} of {run}, trained again on {rows}.")


@main.command()
@click.argument("run", type=PATH)
@options.which_model
@click.option("--out", type=PATH, metavar="FILE.keras|FILE.onnx", required=True)
@overwrite_option
def export(run: Path, which: str | None, out: Path, overwrite: bool) -> None:
    """Write a model for plain Keras or ONNX. RUN is a run's folder or a .joblib file."""
    from hpsearch.export import export
    from hpsearch.runs.folder.writing import check_output
    from hpsearch.runs.predicting import describe_model, open_model

    check_output(out, run, overwrite=overwrite)
    model = open_model(run, which)
    usage = export(model, out, overwrite=overwrite)
    echo(f"Saved {out}: {describe_model(model, run, which)}.\n{usage}")


@main.command()
@click.argument("run", type=PATH)
def report(run: Path) -> None:
    """Draw a run's report.html again."""
    from hpsearch.report import write_report
    from hpsearch.runs.folder.files import REPORT, RunFolder

    write_report(RunFolder.finished(run))
    echo(f"Saved {run / REPORT}.")


@main.command("list")
def list_names() -> None:
    """Show the named searches and data sets."""
    from hpsearch.datasets import DATASETS
    from hpsearch.runs.request.search_file import named_searches, parse_toml

    searches = {name: parse_toml(path) for name, path in named_searches().items()}
    page = click.HelpFormatter(max_width=120)
    with page.section("Searches, for --search"):
        page.write_dl(
            [
                (name, f"{s.get('task', 'either')}: {s['description']}")
                for name, s in searches.items()
            ]
        )
    with page.section("Data sets, for DATA"):
        page.write_dl(
            [
                (name, f"{', '.join(d.default_target)}: {d.description}")
                for name, d in DATASETS.items()
            ]
        )
    click.echo(page.getvalue(), nl=False)

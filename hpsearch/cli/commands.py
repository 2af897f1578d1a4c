"""The commands."""

import gc
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, TextIO, cast

import click

from hpsearch import __version__
from hpsearch.cli import options
from hpsearch.cli.options import PATH
from hpsearch.cli.terminal import Commands, note, say, showing_notes, warn
from hpsearch.errors import InputError
from hpsearch.wording import printable

if TYPE_CHECKING:
    from hpsearch.runs.folder.files import RunFolder


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hpsearch")
@click.pass_context
def main(context: click.Context) -> None:
    """Tune dense Keras networks on a table."""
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


def _search(
    task: Literal["classify", "regress"], search: str | None, param: tuple[str, ...], **flags: Any
) -> None:
    started = monotonic()  # before the imports, which --time covers too
    with _importing():
        from hpsearch.api.outcome import print_outcome
        from hpsearch.runs.request.request import read_request
        from hpsearch.runs.run import Run

    request = read_request(task, options.given(flags), search, param)
    command = shlex.join(["python", "-m", "hpsearch", *sys.argv[1:]])
    with showing_notes(request.settings.quiet):
        folder = Run(request, command, started).execute()
    _try_report(folder)
    print_outcome(folder)


@contextmanager
def _importing() -> Iterator[None]:
    """Imports make many objects and no garbage, and looking for it takes a tenth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _try_report(folder: "RunFolder") -> None:
    try:
        with _importing():
            from hpsearch.report import write_report

        write_report(folder)
    except Exception as error:  # the models are saved, and no fault here may fail the run
        warn([f"the report could not be written ({error!r}). The run itself is complete."])


@main.command()
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("--copy", multiple=True, metavar="COL", help="Carry a column along. Repeatable.")
@click.option("--out", type=PATH, metavar="FILE", help="A CSV file.  [default: standard output]")
@options.reading
def predict(model: Path, data: Path, copy: tuple[str, ...], out: Path | None, **flags: Any) -> None:
    """Predict the rows of DATA with a run's folder or .joblib file."""
    from hpsearch.runs import predicting
    from hpsearch.runs.folder.writing import check_output
    from hpsearch.tables import ReadOptions, write_csv

    if out and out.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"--out is {out}, and predict writes CSV. End the name in .csv.")
    predictor = predicting.open_model(model)
    if out:
        check_output(out, data, model)
        predicting.check_holds_no_data(out, predictor)
    predictions = predicting.predict_file(predictor, data, ReadOptions(**flags), copy)
    for line in predictions.notes:
        note(line)
    if out:
        write_csv(predictions.frame, out)
        note(f"Wrote {len(predictions.frame):,} predictions to {out}.")
    elif sys.stdout.isatty():
        write_csv(predictions.frame.map(_inert).rename(columns=printable), sys.stdout)
    else:
        write_csv(predictions.frame, cast(TextIO, click.open_file("-", "w", encoding="utf-8")))
    warn(predictions.warnings)  # last, where a terminal still shows them


def _inert(cell: Any) -> Any:
    return printable(cell) if isinstance(cell, str) else cell


@main.command()
@click.argument("run", type=PATH)
@click.option(
    "--rank", type=int, metavar="N", help="The row of cv_results.csv.  [default: the best]"
)
@click.option("--all-rows", is_flag=True, help="Train on the hold-out too, for deployment.")
@click.option("--data", metavar="FILE", help="The run's table, if it has moved.")
@click.option("--out", type=PATH, metavar="FILE.joblib", required=True)
def refit(run: Path, rank: int | None, all_rows: bool, data: str | None, out: Path) -> None:
    """Train any candidate of a run again, and save it."""
    from hpsearch.runs.folder.files import save_model
    from hpsearch.runs.folder.writing import check_output
    from hpsearch.runs.refitting import refit_from_folder

    if out.suffix != ".joblib":
        raise InputError(f"--out is {out}. Give a file name that ends in .joblib.")
    check_output(out, run)
    refitted = refit_from_folder(run, rank, all_rows, data)
    save_model(refitted.model, out)
    warn(refitted.warnings)
    say(f"Saved {out}.")


@main.command()
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, metavar="FILE.keras", required=True)
def export(model: Path, out: Path) -> None:
    """Write a run's folder or .joblib file as a plain Keras model."""
    from hpsearch.export import export
    from hpsearch.runs.folder.writing import check_output
    from hpsearch.runs.predicting import open_model

    check_output(out, model)
    usage = export(open_model(model), out)
    say(f"Saved {out}.\n{usage}")


@main.command()
@click.argument("run", type=PATH)
def report(run: Path) -> None:
    """Draw a run's report.html again."""
    from hpsearch.report import write_report
    from hpsearch.runs.folder.files import REPORT, RunFolder

    write_report(RunFolder.finished(run))
    say(f"Saved {run / REPORT}.")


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

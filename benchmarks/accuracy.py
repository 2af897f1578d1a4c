"""The command line's error on the suite, beside default CatBoost's and AutoGluon's.

Each table's result is kept under a hash of hpsearch's code and default searches, so the same
command carries on where it stopped, and measures changed code afresh.
"""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

from benchmarks import peers, suite
from benchmarks.measuring import holdout_errors, print_table, read_summary, searched
from hpsearch.engine import compiled_loop
from hpsearch.files import bundled_folder
from hpsearch.libraries import source_hash

RECORD = peers.RECORD.with_name("hpsearch.csv")
MODELS = ["model", "ensemble", "best_estimator", "boosted_trees"]


def code_version() -> str:
    searches = sorted(bundled_folder("searches").glob("default-*.toml"))
    texts = [source_hash(), *(path.read_text(encoding="utf-8") for path in searches)]
    return sha256("".join(texts).encode()).hexdigest()[:12]


def measure(name: str, number: int, seconds: float) -> dict[str, object]:
    split = suite.load_split(name, number)
    with TemporaryDirectory() as folder:
        arguments = split.write(Path(folder))
        with searched(*arguments, f"--time={seconds}") as (usage, run):
            source = read_summary(run)["model"]["source"]
            errors, results = holdout_errors(run), pd.read_csv(run / "cv_results.csv")
    finished = int((results["status"] == "finished").sum())
    return {"seconds": round(usage.seconds, 1), "finished": finished, "source": source} | {
        model: errors[model] for model in MODELS
    }


def results(names: list[str], number: int, seconds: float) -> pd.DataFrame:
    key = {"code": code_version(), "split": number, "time": seconds}

    def recorded() -> pd.DataFrame:
        record = pd.read_csv(RECORD, dtype={"code": str}, index_col="table")
        return record[(record[list(key)] == pd.Series(key)).all(axis=1)]

    for name in names:
        if not RECORD.exists() or name not in recorded().index:
            line = pd.DataFrame([{**key, "table": name, **measure(name, number, seconds)}])
            line.to_csv(RECORD, mode="a", header=not RECORD.exists(), index=False)
    return recorded().loc[names]


def summary_rows(ratios: pd.DataFrame, autogluon: pd.Series) -> Iterator[list[str]]:
    for model, ratio in ratios.items():
        figures = (f"{ratio.median():.3f}", f"{np.exp(np.log(ratio).mean()):.3f}")
        wins = ((ratio < 1).sum(), (ratio < autogluon).sum())
        yield [str(model), *figures, *(f"{count} of {len(ratio)}" for count in wins)]


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--time", "seconds", default=30.0, help="The budget of each search.")
@click.option("--split", "number", default=0, help="Use 1 or 2 to choose defaults; peers have 0.")
def main(names: tuple[str, ...], seconds: float, number: int) -> None:
    compiled_loop()
    ours = results(list(names or suite.index().index), number, seconds)
    if number != 0:
        click.echo(ours.to_string())
        return
    theirs = peers.recorded().pivot(index="table", columns="peer", values="error").loc[ours.index]
    ratios = ours[MODELS].join(theirs["autogluon"]).div(theirs["catboost"], axis=0)
    table = (
        suite.index()["rows"].to_frame().join(ours[["seconds", "finished", "source"]], how="inner")
    )
    table = table.join(ratios.round(3)).sort_values("rows").reset_index()
    print_table(list(table), table.itertuples(index=False))
    headers = [
        "Error ÷ CatBoost's",
        "Median",
        "Geometric mean",
        "Beats CatBoost",
        "Beats AutoGluon",
    ]
    print_table(headers, summary_rows(ratios, ratios["autogluon"]))
    share = ours["model"] / ours["ensemble"]
    click.echo(
        f"The model's error ÷ the ensemble's: median {share.median():.3f}, at most "
        f"{share.max():.3f} ({share.idxmax()}). It is one network on "
        f"{(ours['source'] != 'ensemble').sum()} of {len(ours)} tables."
    )


if __name__ == "__main__":
    main()

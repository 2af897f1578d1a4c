"""A run's error on each table of one kind, as a ratio to the reference that the index records.

HPSEARCH_SUITE names a folder as in `suite`. Its index also has the columns `kind`,
`reference_error` and `autogluon_30s`, which is a ratio to that error. Both are for split 0.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

from benchmarks import suite
from benchmarks.measuring import holdout_errors, print_table, run_hpsearch, searched
from hpsearch.engine import compiled_loop

MODELS = ["model", "ensemble", "best_estimator"]

Peer = Callable[[suite.Split], dict[str, float]]  # gives its "error" and its "seconds"


def measure(name: str, number: int, budget: str, rerun: Peer | None) -> dict[str, float]:
    reference, split = suite.index().loc[name, "reference_error"], suite.load_split(name, number)
    with TemporaryDirectory() as data, searched(*split.write(Path(data)), budget) as (usage, run):
        errors, results = holdout_errors(run), pd.read_csv(run / "cv_results.csv")
        errors = {model: errors[model] for model in MODELS}
        if split.order:  # the run has not seen the test rows
            errors = {"model": _error_of_predict(split, run, Path(data))}
    figures = {
        "seconds": round(usage.seconds, 1),
        "peak MB": round(usage.megabytes),
        "candidates": int((results["status"] == "finished").sum()),
        **{model: error / reference for model, error in errors.items()},
    }
    if rerun:
        peer = rerun(split)
        figures |= {"rerun": peer["error"] / reference, "its seconds": peer["seconds"]}
    return figures


def _error_of_predict(split: suite.Split, run: Path, folder: Path) -> float:
    run_hpsearch("predict", run, folder / "test.csv", "--out", folder / "predicted.csv")
    predicted = pd.read_csv(folder / "predicted.csv")
    if split.task == "regress":
        return split.error(predicted["predicted"].to_numpy())
    classes = split.train[split.target].unique()
    probabilities = predicted[[f"proba_{label}" for label in classes]]
    return split.error(probabilities.to_numpy(), np.asarray(classes))


def command(kind: str, description: str | None, rerun: Peer | None = None) -> click.Command:
    """`rerun` trains the reference again, to show its ratio and its seconds on this machine."""

    @click.command(help=description)
    @click.argument("names", nargs=-1)
    @click.option("--time", "seconds", default=30.0, help="The budget of each search.")
    @click.option("--n-iter", type=int, help="So many candidates instead, on a busy machine.")
    @click.option("--split", "number", default=0, help="Use 1 to choose defaults.")
    def main(names: tuple[str, ...], seconds: float, n_iter: int | None, number: int) -> None:
        compiled_loop()
        index = suite.index()
        index = index.loc[list(names)] if names else index[index["kind"] == kind]
        budget = f"--n-iter={n_iter}" if n_iter else f"--time={seconds}"
        table = pd.DataFrame([measure(n, number, budget, rerun) for n in index.index], index.index)
        table["AutoGluon"] = index["autogluon_30s"]
        print_table(["Table", *table], table.round(3).itertuples())
        rivalled = table.dropna(subset="AutoGluon")
        rows = [
            [
                model,
                f"{np.exp(np.log(table[model]).mean()):.3f}",
                f"{table[model].idxmax()}, {table[model].max():.3f}",
                f"{(rivalled[model] < rivalled['AutoGluon']).sum()} of {len(rivalled)}",
            ]
            for model in table.columns.intersection([*MODELS, "rerun"])
        ]
        print_table(["Error ÷ the reference", "Geometric mean", "Worst", "Beats AutoGluon"], rows)

    return main

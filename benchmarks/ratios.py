"""A run's error on each table of one kind, as a ratio to the reference that the index records.

HPSEARCH_SUITE names a folder as in `suite`. Its index also has the columns `kind`,
`reference_error` and `autogluon_30s`, which is a ratio to that error. Both are for split 0.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

from benchmarks import suite
from benchmarks.measuring import holdout_errors, print_table, searched
from hpsearch.engine import compiled_loop

MODELS = ["model", "ensemble", "best_estimator"]


def measure(name: str, budget: str) -> dict[str, float]:
    reference = suite.index().loc[name, "reference_error"]
    with TemporaryDirectory() as folder:
        arguments = suite.load_split(name, 0).write(Path(folder))
        with searched(*arguments, budget) as (usage, run):
            errors, results = holdout_errors(run), pd.read_csv(run / "cv_results.csv")
    return {
        "seconds": round(usage.seconds, 1),
        "peak MB": round(usage.megabytes),
        "candidates": int((results["status"] == "finished").sum()),
        **{model: errors[model] / reference for model in MODELS},
    }


def command(kind: str, description: str | None) -> click.Command:
    @click.command(help=description)
    @click.argument("names", nargs=-1)
    @click.option("--time", "seconds", default=30.0, help="The budget of each search.")
    @click.option("--n-iter", type=int, help="So many candidates instead, on a busy machine.")
    def main(names: tuple[str, ...], seconds: float, n_iter: int | None) -> None:
        compiled_loop()
        index = suite.index()
        index = index.loc[list(names)] if names else index[index["kind"] == kind]
        budget = f"--n-iter={n_iter}" if n_iter else f"--time={seconds}"
        table = pd.DataFrame([measure(name, budget) for name in index.index], index.index)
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
            for model in MODELS
        ]
        print_table(["Error ÷ the reference", "Geometric mean", "Worst", "Beats AutoGluon"], rows)

    return main

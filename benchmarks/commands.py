"""Whole commands as a user meets them: time, memory, and the default search on the energy data.

Name sections to run only those: `python -m benchmarks.commands sizes`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measuring import Usage, print_table, run_hpsearch, run_search
from hpsearch.files import bundled_folder

SEEDS = range(5)
SIZES = (1000, 1_000_000)
TINY = ("regress", "--n-iter=1", "--cv=2", "--param=epochs=1")


def row(name: str, *usages: Usage) -> list[str]:
    seconds, peak = median(u.seconds for u in usages), max(u.megabytes for u in usages)
    return [name, f"{seconds:.2f}", f"{peak:.0f}"]


def commands(scratch: Path) -> Iterator[list[str]]:
    yield row("`--help`", *(run_hpsearch("--help") for _ in range(5)))
    cold = run_hpsearch("classify", "--out", scratch / "cold", NUMBA_CACHE_DIR=str(scratch / "new"))
    yield row("`classify`, compiling first", cold)
    run_hpsearch(*TINY, "--out", scratch / "tiny")  # fills the usual cache
    for task in ("classify", "regress"):
        yield row(f"`{task}`", run_hpsearch(task, "--out", scratch / task))
    run, table = scratch / "regress", bundled_folder("data") / "concrete.csv"
    yield row("`predict`, 1,030 rows", *(run_hpsearch("predict", run, table) for _ in range(3)))
    yield row("`report`, imports included", *(run_hpsearch("report", run) for _ in range(3)))


def write_rows(path: Path, n_rows: int) -> None:
    """Four numbers and a category, with a quantity and a class to predict."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)).round(3), columns=list("abcd"))
    table["site"] = rng.choice(["north", "south", "east"], n_rows)
    table["amount"] = (table["a"] + rng.normal(size=n_rows) * np.exp(table["b"] / 2)).round(3)
    table["is_high"] = table["amount"] > 1
    table.to_csv(path, index=False)


def sizes(scratch: Path) -> Iterator[list[str]]:
    """CPU seconds of the commands that use a small run's models."""
    tables = [scratch / f"{n_rows}.csv" for n_rows in SIZES]
    for path, n_rows in zip(tables, SIZES, strict=True):
        write_rows(path, n_rows)
    small = (tables[0], "--n-iter=1", "--cv=2")
    amount, high, out = scratch / "amount", scratch / "high", scratch / "out.csv"
    run_hpsearch("regress", *small, "--target=amount", "--drop=is_high", "--out", amount)
    run_hpsearch("classify", *small, "--drop=amount", "--threshold=f1", "--out", high)
    for name, command, run, flags in (
        ("`predict`", "predict", amount, ("--out", out)),
        ("`predict --interval`", "predict", amount, ("--interval=0.9", "--out", out)),
        ("`predict --threshold`", "predict", high, ("--threshold=0.2", "--out", out)),
        ("`evaluate`, a regression", "evaluate", amount, ()),
        ("`evaluate`, two classes", "evaluate", high, ()),
    ):
        usages = (run_hpsearch(command, run, each, "--model=ensemble", *flags) for each in tables)
        yield [name, *(f"{usage.cpu_seconds:.1f}" for usage in usages)]


def energy() -> Iterator[list[str]]:
    for task, metric in (("classify", "accuracy"), ("regress", "rmse")):
        summaries = [run_search(task, "energy", "--seed", seed)[1] for seed in SEEDS]
        models = ("best_estimator", "ensemble", "boosted_trees")
        means = [mean(each["holdout"][model][metric] for each in summaries) for model in models]
        yield [f"`{task} energy`", metric, *(f"{value:.3f}" for value in means)]


if __name__ == "__main__":
    sections = sys.argv[1:] or ["commands", "sizes", "energy"]
    with TemporaryDirectory() as folder:
        if "commands" in sections:
            print_table(["Command", "Seconds", "Peak MB"], commands(Path(folder)))
        if "sizes" in sections:
            print_table(["CPU seconds", *(f"{n:,} rows" for n in SIZES)], sizes(Path(folder)))
    if "energy" in sections:
        models = ["Best estimator", "Ensemble", "Boosted trees"]
        print_table(["Seeds 0–4", "Hold-out", *models], energy())

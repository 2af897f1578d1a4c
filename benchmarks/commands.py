"""Whole commands as a user meets them: time, memory, and the default search on the energy data."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchmarks.measuring import Usage, print_table, run_hpsearch, run_search
from hpsearch.bundled import bundled_folder

SEEDS = range(5)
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


def energy() -> Iterator[list[str]]:
    for task, metric in (("classify", "accuracy"), ("regress", "rmse")):
        summaries = [run_search(task, "energy", "--seed", seed)[1] for seed in SEEDS]
        models = ("best_estimator", "ensemble", "boosted_trees")
        means = [mean(each["holdout"][model][metric] for each in summaries) for model in models]
        yield [f"`{task} energy`", metric, *(f"{value:.3f}" for value in means)]


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print_table(["Command", "Seconds", "Peak MB"], commands(Path(folder)))
    print_table(["Seeds 0–4", "Hold-out", "Best estimator", "Ensemble", "Boosted trees"], energy())

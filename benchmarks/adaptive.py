"""How soon `adaptive` reaches the best cross-validation score of 100 random candidates.

Both search the default space on the same folds. The adaptive search then gets a third of the
random one's time, and the two winners meet the same hold-out.
"""

import sys
from collections.abc import Iterator
from math import inf
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.tables import TABLES
from hpsearch import engine
from hpsearch.runs.model import candidate_model, plain
from hpsearch.runs.request.request import read_request
from hpsearch.runs.run import Run

SMALL_TABLES = ("auto-mpg", "glass", "housing", "penguins", "pima", "titanic")
SEEDS = range(5)
SHARE = 1 / 3


def search(
    name: str, seed: int, budget: float | None = None, **flags: Any
) -> tuple[Any, float, float]:
    """The fitted search, its seconds, and its winner's error on the hold-out."""
    table = TABLES[name]
    with TemporaryDirectory() as folder:
        run = Run(read_request(table.task, table.settings | {"seed": seed, "out": folder, **flags}))
        train, test, started = run.problem.train, run.problem.test, perf_counter()
        run.search.set_params(time_budget=budget, progress=False).fit(train.X, train.y)
        seconds = perf_counter() - started
    winner = candidate_model(run.model, plain(run.search.best_params_))
    return run.search, seconds, -run.search.scoring(winner.fit(train.X, train.y), test.X, test.y)


def compare(name: str, seed: int) -> tuple[float, float]:
    """Adaptive's share of the time (infinite if over a third), and the errors' ratio."""
    random, seconds, random_error = search(name, seed, n_iter=100)
    adaptive, _, error = search(name, seed, SHARE * seconds, strategy="adaptive", n_iter=100_000)
    as_good = adaptive.cv_results_["mean_test_score"] >= random.best_score_
    return adaptive.finished_at_[as_good].min(initial=inf) / seconds, error / random_error


def summarise(name: str, results: list[tuple[float, float]]) -> list[str]:
    shares, ratios = np.array(results).T
    share = np.sort(shares)[len(shares) // 2]  # of two middle values, the worse
    return [
        name,
        f"{np.isfinite(shares).sum()} of {len(shares)}",
        f"{share:.2f}" if share < inf else "over a third",
        f"{np.exp(np.log(ratios).mean()):.3f}",
    ]


def rows(names: list[str]) -> Iterator[list[str]]:
    everything = []
    for name in names:
        results = [compare(name, seed) for seed in SEEDS]
        everything += results
        yield summarise(name, results)
    yield summarise("**all**", everything)


if __name__ == "__main__":
    engine.compiled_loop()
    headers = [
        "Table",
        "Reached in a third",
        "Median share of the time",
        "Hold-out error ÷ random's",
    ]
    print_table(headers, rows(sys.argv[1:] or list(SMALL_TABLES)))

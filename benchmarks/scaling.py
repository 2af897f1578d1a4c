"""Budgets, workers and memory: `--time`, the second core, long searches and a million rows."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy.stats import loguniform

from benchmarks.measuring import print_table, run_search
from benchmarks.tables import TABLES
from hpsearch import AdaptiveSearchCV, KerasRegressor, RandomizedSearchCV, datasets, engine

Rows = Iterator[tuple[str, str]]
SPACE = {"neurons": [64, 96, 128], "learning_rate": loguniform(1e-3, 1e-2)}


def concrete() -> tuple[np.ndarray, np.ndarray]:
    values = datasets.load("concrete").sample(frac=1, random_state=0).to_numpy(float)
    return values[:, :-1], values[:, -1]


def time_limit() -> Rows:
    usage, summary = run_search("classify", TABLES["adult"].path, "--time", 20)
    scores = summary["holdout"]["best_estimator"]
    yield (
        "`--time 20` on adult",
        f"{usage.seconds:.1f} s, {summary['n_candidates']} candidates, hold-out accuracy "
        f"{scores['accuracy']:.3f}",
    )


def second_worker() -> Rows:
    X, y = concrete()

    def seconds(search: Any, n_jobs: int) -> float:
        started = perf_counter()
        search.set_params(n_jobs=n_jobs).fit(X, y)
        return perf_counter() - started

    for kind, n_iter in ((RandomizedSearchCV, 10), (AdaptiveSearchCV, 16)):
        search = kind(
            KerasRegressor(hidden_layers=3), SPACE, n_iter=n_iter, random_state=0, refit=False
        )
        ratios = [seconds(search, 1) / seconds(search, 2) for _ in range(3)]
        yield f"2 workers against 1, `{kind.__name__}`", f"{median(ratios):.2f} times as fast"


def resident_sizes(engine_name: str, n_fits: int) -> tuple[float, float]:
    """Megabytes after the first 10 fits of one search, and after all of them."""
    sizes: dict[int, float] = {}

    def note(progress: Any) -> None:
        sizes.setdefault(progress.fits_done, psutil.Process().memory_info().rss / 2**20)

    network = KerasRegressor(hidden_layers=3, epochs=2, engine=engine_name)
    search = RandomizedSearchCV(network, SPACE, n_iter=n_fits // 5, progress=note, refit=False)
    search.fit(*concrete())
    return sizes[min(count for count in sizes if count >= 10)], sizes[n_fits]


def memory() -> Rows:
    for name, n_fits in (("compiled", 1000), ("keras", 100)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            early, late = fresh.submit(resident_sizes, name, n_fits).result()
        growth = f"{early:.0f} MB, then {late:.0f} MB ({late / early - 1:+.0%})"
        yield f"Memory after 10 and {n_fits:,} fits, `{name}` engine", growth


def million_rows() -> Rows:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1_000_000, 20)).round(4)).add_prefix("x")
    frame["y"] = frame["x0"] * frame["x1"] + np.sin(frame["x2"]) + rng.normal(0, 0.1, len(frame))
    with TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "million.csv", index=False)
        usage, summary = run_search("regress", Path(folder) / "million.csv", "--time", 60)
    r2 = summary["holdout"]["best_estimator"]["r2"]
    result = f"{usage.megabytes:,.0f} MB at peak, {usage.seconds:.0f} s, R² {r2:.3f}"
    yield "1,000,000 × 20 from CSV, `--time 60`", result


if __name__ == "__main__":
    engine.compiled_loop()
    parts = (time_limit, second_worker, memory, million_rows)
    print_table(["Measure", "Result"], (row for part in parts for row in part()))

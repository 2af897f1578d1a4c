"""Whether intervals and thresholds keep their promises on the hold-outs of the suite's tables.

Each table gets a search of one candidate, on at most MAX_ROWS rows.
"""

from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import hpsearch
from benchmarks import suite
from benchmarks.measuring import print_table

MAX_ROWS = 6000
MODELS = ("best_estimator", "ensemble")
SHARES = ("coverage", "lower_half", "upper_half")


def summary_of(name: str, task: str, **flags: Any) -> dict[str, Any]:
    table = pd.read_csv(suite.folder() / f"{name}.csv.gz")
    table = table.sample(min(len(table), MAX_ROWS), random_state=0)
    with TemporaryDirectory() as folder:
        search = getattr(hpsearch, task)
        run = search(table, n_iter=1, test_size=0.33, out=folder, quiet=True, n_jobs=1, **flags)
    for reason in run.summary["missing_intervals"]:
        print(f"{name}: {reason}")
    return run.summary


def coverages(name: str) -> list[float]:
    found = summary_of(name, "regress")["holdout_coverage"]
    return [found[model][share] for model in MODELS for share in SHARES]


def recalls(name: str) -> list[float]:
    found = summary_of(name, "classify", threshold="recall=0.8")["holdout"]
    return [found[model]["recall"] for model in MODELS]


def with_median(names: pd.Index, measure: Any) -> Iterator[list[str]]:
    rows = []
    for name in names:
        rows.append(measure(name))
        yield [name, *(f"{value:.3f}" for value in rows[-1])]
    yield ["median", *(f"{value:.3f}" for value in np.median(rows, axis=0))]


if __name__ == "__main__":
    tables = suite.index()
    headers = [f"{model}: {share}".replace("_", " ") for model in MODELS for share in SHARES]
    regressions, binary = (tables.query(q).index for q in ("task == 'regress'", "classes == 2"))
    print_table(["90% intervals", *headers], with_median(regressions, coverages))
    print_table(["`recall=0.8`", "best estimator", "ensemble"], with_median(binary, recalls))

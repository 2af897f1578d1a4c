"""An ensemble's time for one row, and its time and memory for a million."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import joblib

from benchmarks.measuring import print_table, run_hpsearch
from hpsearch import datasets

N_ROWS = 1_000_000

if __name__ == "__main__":
    rows = datasets.load("concrete").iloc[:, :-1]
    with TemporaryDirectory() as folder:
        run, many, out = (Path(folder, name) for name in ("run", "many.csv", "out.csv"))
        run_hpsearch("regress", "concrete", "--out", run)
        ensemble, row = joblib.load(run / "ensemble.joblib"), rows[:1]
        one = median(repeat(lambda: ensemble.predict(row), number=1, repeat=100))
        rows.sample(N_ROWS, replace=True, random_state=0).to_csv(many, index=False)
        usage = run_hpsearch("predict", run, many, "--model=ensemble", "--out", out)
    print_table(
        [f"{len(ensemble.weighted_members)} members", "Time", "Peak MB"],
        [
            ["one row, from Python", f"{1000 * one:.1f} ms", ""],
            [f"`predict`, {N_ROWS:,} rows", f"{usage.seconds:.0f} s", f"{usage.megabytes:.0f}"],
        ],
    )

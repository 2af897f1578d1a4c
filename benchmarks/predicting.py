"""The time of the model and of the ensemble: for one row, for many, and as a command."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import joblib
import pandas as pd

from benchmarks.measuring import print_table, run_hpsearch
from hpsearch import datasets

BATCH_ROWS, FILE_ROWS = 200_000, 1_000_000


def measure(file: Path, rows: pd.DataFrame, table: Path) -> list[str]:
    model, one, batch = joblib.load(file), rows[:1], rows[:BATCH_ROWS]
    of_one = median(repeat(lambda: model.predict(one), number=1, repeat=100))
    of_batch = min(repeat(lambda: model.predict(batch), number=1, repeat=2))
    usage = run_hpsearch("predict", file, table, "--out", table.with_name("out.csv"))
    figures = f"{1000 * of_one:.2f} ms", f"{of_batch:.2f} s", f"{usage.seconds:.1f} s"
    return [model.describe(), *figures, f"{usage.megabytes:.0f}"]


if __name__ == "__main__":
    many = datasets.load("concrete").iloc[:, :-1].sample(FILE_ROWS, replace=True, random_state=0)
    with TemporaryDirectory() as folder:
        run, table = Path(folder, "run"), Path(folder, "many.csv")
        run_hpsearch("regress", "concrete", "--out", run)
        many.to_csv(table, index=False)
        print_table(
            ["", "One row", f"{BATCH_ROWS:,} rows", f"`predict`, {FILE_ROWS:,} rows", "Peak MB"],
            (measure(run / name, many, table) for name in ("model.joblib", "ensemble.joblib")),
        )

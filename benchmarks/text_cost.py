"""What a column of 100 words a row costs: to prepare, to save, and to predict one row."""

import resource
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from timeit import repeat

import joblib
import numpy as np
import pandas as pd

from benchmarks.measuring import print_table, run_hpsearch
from hpsearch import TableEncoder

N_WORDS, WORDS_PER_ROW, BLOCK_ROWS = 30_000, 100, 1_000


def table(n_rows: int) -> pd.DataFrame:
    """Words with Zipf's frequencies, each with an effect of its own, beside a number."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnop"), (N_WORDS, 6))
    words, effects = np.array(list(map("".join, letters)), object), rng.normal(size=N_WORDS)
    shares = 1 / np.arange(1, N_WORDS + 1)
    blocks = []
    for _ in range(n_rows // BLOCK_ROWS):
        drawn = rng.choice(N_WORDS, (BLOCK_ROWS, WORDS_PER_ROW), p=shares / shares.sum())
        x = rng.normal(size=BLOCK_ROWS)
        y = effects[drawn].sum(axis=1) + 10 * x
        blocks.append(pd.DataFrame({"text": map(" ".join, words[drawn]), "x": x, "y": y}))
    return pd.concat(blocks, ignore_index=True)


def preparing(n_rows: int) -> list[str]:
    rows = table(n_rows)
    started = process_time()
    TableEncoder().fit_transform(rows[["text", "x"]], rows["y"])
    seconds, peak = process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return [f"{n_rows:,}", f"{seconds:.1f}", f"{megabytes:.0f}"]


def predicting(path: Path, row: pd.DataFrame) -> list[str]:
    model = joblib.load(path)
    seconds = median(repeat(lambda: model.predict(row), timer=process_time, number=1, repeat=100))
    size = f"{path.stat().st_size / 1e6:.1f}"
    return [path.stem, str(len(model.weighted_members)), f"{1000 * seconds:.1f}", size]


if __name__ == "__main__":
    print_table(["Rows", "CPU seconds", "Peak MB of the process"], map(preparing, [10**4, 10**5]))
    with TemporaryDirectory() as folder:
        data, run, rows = Path(folder, "data.csv"), Path(folder, "run"), table(3_000)
        rows.to_csv(data, index=False)
        run_hpsearch("regress", data, "--n-iter=4", "--out", run)
        figures = [predicting(path, rows[:1]) for path in sorted(run.glob("*.joblib"))]
    print_table(["Model", "Networks", "CPU ms for one row", "File MB"], figures)

"""How long reading and encoding take, beside pandas.read_csv: `python -m benchmarks.reading`."""

import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from hpsearch import TableEncoder, read_table

SIZES = (100_000, 1_000_000)
COLUMNS = 20


def make_table(n_rows: int, n_labelled: int, n_columns: int = COLUMNS) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    labels = pd.Series([f"kind {letter}" for letter in "abcdefgh"]).array
    return pd.DataFrame(
        {
            f"x{at}": labels[rng.integers(len(labels), size=n_rows)]
            if at < n_labelled
            else rng.normal(size=n_rows).round(5)
            for at in range(n_columns)
        }
    )


def read_and_encode(path: Path) -> np.ndarray:
    return TableEncoder().fit_transform(read_table(path))


def column_kinds(frame: pd.DataFrame) -> dict[str, str]:
    return {name: "number" if frame[name].dtype.kind == "f" else "category" for name in frame}


def best_seconds(work: Callable[..., object], *arguments: object, repeats: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def time_files(n_labelled: int, path: Path) -> None:
    seconds = []
    for n_rows in SIZES:
        table = pa.Table.from_pandas(make_table(n_rows, n_labelled))
        csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
        ours, theirs = best_seconds(read_and_encode, path), best_seconds(pd.read_csv, path)
        seconds.append(ours)
        print(
            f"{n_rows:>9,} × {COLUMNS}, {n_labelled} of text: {ours:.2f} s; "
            f"pandas.read_csv {theirs:.2f} s; ratio {ours / theirs:.1f}"
        )
    print(f"  ten times the rows take {seconds[1] / seconds[0]:.1f} times as long")


def encode_fold(frame: pd.DataFrame, kinds: dict[str, str]) -> None:
    encoder = TableEncoder(kinds)
    encoder.fit_transform(frame)
    encoder.transform(frame)


def time_folds() -> None:
    for n_rows, n_labelled, n_columns in [(700, 0, 8), (26_000, 8, 14)]:
        frame = make_table(n_rows, n_labelled, n_columns)
        frame = frame.astype(dict.fromkeys(frame.columns[:n_labelled], "category"))
        seconds = best_seconds(encode_fold, frame, column_kinds(frame), repeats=20)
        print(f"Fit and two transforms of {n_rows:,} × {n_columns}: {1000 * seconds:.1f} ms")


def measure_memory() -> None:
    frame = make_table(SIZES[-1], 0)
    encoder = TableEncoder(column_kinds(frame), bins=32)
    tracemalloc.start()
    matrix = encoder.fit_transform(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"Encoding with bins=32 to {matrix.shape} peaks at {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for labelled in (0, 4):
            time_files(labelled, Path(folder) / "table.csv")
    time_folds()
    measure_memory()

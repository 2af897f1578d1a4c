"""The suite of public tables for the accuracy benchmarks, and its splits.

HPSEARCH_SUITE names a folder with `index.tsv` (columns `name`, `task` and `rows`) and a
`NAME.csv.gz` for each row, whose last column is the target. This file needs no hpsearch, so that a
peer can use it from an environment of its own.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

N_SPLITS = 3
MAX_TEST_ROWS = 100_000
EARLIER_SHARES = (0.75, 0.6)  # of a table in time order, in splits 0 and 1


@dataclass(frozen=True)
class Split:
    task: str  # "classify" or "regress"
    train: pd.DataFrame
    test: pd.DataFrame
    order: str | None = None  # the column of times, if the test is the later rows

    @property
    def target(self) -> str:
        return str(self.train.columns[-1])

    def write(self, folder: Path) -> list[str]:
        """Save both sides there, and return the arguments of the hpsearch command for them."""
        train, test = folder / "train.csv", folder / "test.csv"
        self.train.to_csv(train, index=False)
        self.test.to_csv(test, index=False)
        return [
            self.task,
            str(train),
            f"--order-by={self.order}" if self.order else f"--test={test}",
        ]

    def error(self, predicted: np.ndarray, classes: np.ndarray | None = None) -> float:
        """The RMSE of values, or the log loss of probabilities with a column for each class."""
        truth = self.test[self.target].to_numpy()
        if classes is None:
            return float(np.sqrt(np.mean((predicted - truth) ** 2)))
        of_truth = (predicted * (truth[:, None] == classes)).sum(axis=1)
        return float(-np.log(np.maximum(of_truth, 1e-15)).mean())


def folder() -> Path:
    path = Path(os.environ.get("HPSEARCH_SUITE", ""))
    if not (path / "index.tsv").is_file():
        sys.exit("Name the folder of the suite's tables in HPSEARCH_SUITE.")
    return path


def index() -> pd.DataFrame:
    return pd.read_csv(folder() / "index.tsv", sep="\t", index_col="name")


def load_split(name: str, number: int) -> Split:
    """Tests on every third row of a fixed shuffle, less the rows that training has a copy of.

    If the index gives the table an `order` and its `order_format`, the test is the later rows.
    """
    table, entry = pd.read_csv(folder() / f"{name}.csv.gz", low_memory=False), index().loc[name]
    if (order := entry.get("order", "-")) != "-":
        times = pd.to_datetime(table[order], format=entry["order_format"]).sort_values(
            kind="stable"
        )
        is_later = times >= times.iloc[int(EARLIER_SHARES[number] * len(times))]
        earlier, later = (table.loc[times.index[side]] for side in (~is_later, is_later))
        return Split(entry["task"], earlier, later, order)
    is_test = np.zeros(len(table), bool)
    is_test[np.random.RandomState(0).permutation(len(table))[number::N_SPLITS]] = True
    features = pd.util.hash_pandas_object(table.iloc[:, :-1], index=False)
    is_new = ~features.isin(features[~is_test]).to_numpy()
    test = table[is_test & is_new]
    if len(test) > MAX_TEST_ROWS:
        test = test.iloc[np.random.RandomState(1).permutation(len(test))[:MAX_TEST_ROWS]]
    return Split(entry["task"], table[~is_test], test)

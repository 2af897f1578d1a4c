"""Tables with 30 columns of random numbers added, beside CatBoost. Arguments go to the search."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.measuring import holdout_errors, print_table, read_summary, searched
from benchmarks.suite import Split
from benchmarks.tables import TABLES
from hpsearch.engine import compiled_loop

NAMES = ("energy", "insurance", "power-plant", "bank", "energy-levels", "titanic")
N_NOISE = 30
SEEDS = (0, 1)
SECONDS = 15


def errors(name: str, seed: int, flags: list[str]) -> list[float]:
    """The ensemble's, and CatBoost's on the same rows and columns."""
    task, frame = TABLES[name].task, TABLES[name].read()
    noise = np.random.default_rng(seed).normal(size=(len(frame), N_NOISE))
    frame = pd.DataFrame(noise, frame.index).add_prefix("noise_").join(frame)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "noisy.csv"
        frame.to_csv(path, index=False)
        with searched(task, path, f"--seed={seed}", f"--time={SECONDS}", *flags) as (_, run):
            ours = holdout_errors(run)["ensemble"]
            held_out = pd.read_csv(run / "holdout_predictions.csv")["row"]
            left_out = list(read_summary(run)["features"]["dropped"])
    frame = frame.drop(columns=left_out)
    return [ours, peers.catboost(Split(task, frame.drop(index=held_out), frame.loc[held_out]))]


def rows(flags: list[str]) -> Iterator[list[str]]:
    ratios = []
    for name in NAMES:
        ours, catboost = np.mean([errors(name, seed, flags) for seed in SEEDS], axis=0)
        ratios.append(ours / catboost)
        yield [name, f"{ratios[-1]:.3f}"]
    yield ["geometric mean", f"{np.exp(np.log(ratios).mean()):.3f}"]


if __name__ == "__main__":
    compiled_loop()
    print_table(["Table", "Ensemble ÷ CatBoost"], rows(sys.argv[1:]))

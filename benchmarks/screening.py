"""Tables with 30 columns of random numbers added: the search with and without `screen`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.accuracy import catboost_error, holdout_errors
from benchmarks.measuring import print_table, run_search
from benchmarks.tables import TABLES
from hpsearch import engine, read_table
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.request.settings import Settings

NAMES = ("energy", "insurance", "power-plant", "bank", "energy-levels", "titanic")
N_NOISE = 30
SEEDS = (0, 1)
SECONDS = 15


def errors(name: str, seed: int) -> list[float]:
    """The ensemble's by default, the ensemble's without screening, and CatBoost's."""
    table = TABLES[name]
    frame = read_table(table.path)
    noise = np.random.default_rng(seed).normal(size=(len(frame), N_NOISE))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "noisy.csv"
        frame.join(pd.DataFrame(noise, frame.index).add_prefix("noise_")).to_csv(path, index=False)
        settings = Settings(task=table.task, seed=seed, **table.settings | {"data": str(path)})
        command = [table.task, path, *table.flags, f"--seed={seed}", f"--time={SECONDS}"]
        summaries = [run_search(*command, *more)[1] for more in ([], ["--param=screen=false"])]
        ours = [holdout_errors(summary)["ensemble"] for summary in summaries]
        return [*ours, catboost_error(prepare(settings))]


def rows() -> Iterator[list[str]]:
    ratios = []
    for name in NAMES:
        *ours, catboost = np.mean([errors(name, seed) for seed in SEEDS], axis=0)
        ratios.append(np.divide(ours, catboost))
        yield [name, *(f"{ratio:.3f}" for ratio in ratios[-1])]
    yield ["geometric mean", *(f"{ratio:.3f}" for ratio in np.exp(np.log(ratios).mean(axis=0)))]


if __name__ == "__main__":
    engine.compiled_loop()
    print_table(["Ensemble ÷ CatBoost", "Default", "`screen=false`"], rows())

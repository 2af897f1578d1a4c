"""Three UCI tables on the 90/10 splits of Hernández-Lobato and Adams (2015), beside CatBoost."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks import peers
from benchmarks.measuring import holdout_errors, print_table, searched
from benchmarks.suite import Split
from benchmarks.tables import TABLES
from hpsearch.engine import compiled_loop

NAMES = ("concrete", "energy", "power-plant")


def published_splits(name: str, count: int) -> Iterator[Split]:
    frame, rng = TABLES[name].read(), np.random.RandomState(1)
    for _ in range(count):
        train, test = np.split(rng.permutation(len(frame)), [round(0.9 * len(frame))])
        yield Split("regress", frame.iloc[train], frame.iloc[test])


def errors(split: Split, seconds: float) -> list[float]:
    """The ensemble's, the best estimator's and CatBoost's."""
    with TemporaryDirectory() as folder:
        # The published figures keep copies of test rows in training.
        arguments = [*split.write(Path(folder)), "--split-duplicates"]
        with searched(*arguments, f"--time={seconds}") as (_, run):
            ours = holdout_errors(run)
    return [ours["ensemble"], ours["best_estimator"], peers.catboost(split)]


def rows(count: int, seconds: float) -> Iterator[list[str]]:
    for name in NAMES:
        means = np.mean([errors(split, seconds) for split in published_splits(name, count)], axis=0)
        yield [name, *(f"{mean:.4g}" for mean in means), f"{means[0] / means[-1]:.3f}"]


@click.command(help=__doc__)
@click.option("--splits", "count", default=3, help="How many of the twenty.")
@click.option("--time", "seconds", default=10.0, help="The budget of each search.")
def main(count: int, seconds: float) -> None:
    compiled_loop()
    headers = ["RMSE", "Ensemble", "Best estimator", "CatBoost", "Ensemble ÷ CatBoost"]
    print_table(headers, rows(count, seconds))


if __name__ == "__main__":
    main()

"""The command line's error on large tables, beside LightGBM's, which is trained again here.

With `--generated`, the table is instead a Parquet file of 10 million rows, and LightGBM gets the
search's whole `--time`.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import click
import numpy as np
import pandas as pd

from benchmarks import ratios
from benchmarks.measuring import holdout_errors, print_table, searched
from benchmarks.suite import Split
from hpsearch.runs.folder import files

LIGHTGBM = {"learning_rate": 0.08, "num_leaves": 127, "colsample_bytree": 0.8, "verbose": -1}
ROUNDS, ROWS_PER_LEAF, PATIENCE = 2000, 30, 50
DATE_PARTS = ("year", "month", "day", "day_of_week", "day_of_year", "hour")
GENERATED_ROWS, GENERATED_SECONDS = 10_000_000, 120


def lightgbm(split: Split, seconds: float = np.inf) -> dict[str, float]:
    """Its error and its seconds. It stops on a tenth of the rows, or when the time is up."""
    import lightgbm

    def stop_on_time(state: Any) -> None:
        if perf_counter() - started > seconds:
            raise lightgbm.callback.EarlyStopException(state.iteration, [])

    X = _for_trees(pd.concat([split.train, split.test]).iloc[:, :-1])
    X, X_test, y = X[: len(split.train)], X[len(split.train) :], split.train[split.target]
    stops = np.random.default_rng(0).random(len(y)) < 0.1
    kind = lightgbm.LGBMClassifier if split.task == "classify" else lightgbm.LGBMRegressor
    model = kind(n_estimators=ROUNDS, min_child_samples=ROWS_PER_LEAF, **LIGHTGBM)
    callbacks, started = [lightgbm.early_stopping(PATIENCE, verbose=False)], perf_counter()
    # LightGBM deprecates eval_set, but eval_y takes no labels that are strings.
    model.fit(
        X[~stops], y[~stops], eval_set=[(X[stops], y[stops])], callbacks=[*callbacks, stop_on_time]
    )
    taken = round(perf_counter() - started, 1)
    if split.task == "classify":
        return {"error": split.error(model.predict_proba(X_test), model.classes_), "seconds": taken}
    return {"error": split.error(model.predict(X_test)), "seconds": taken}


def _for_trees(features: pd.DataFrame) -> pd.DataFrame:
    """A date becomes its seconds and its parts, and other text a category."""
    columns = []
    for _, column in features.items():
        if column.dtype.kind in "biuf":
            columns.append(column)
        elif column.dropna().head(100).str.match(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(column)
            columns += [dates.astype("int64"), *(getattr(dates.dt, part) for part in DATE_PARTS)]
        else:
            columns.append(column.astype("category"))
    return pd.concat(columns, axis=1, ignore_index=True)


def generated_table(n_rows: int) -> pd.DataFrame:
    """Twenty numbers. The target has products, waves and steps of ten of them, and noise."""
    rng = np.random.default_rng(0)
    x = [rng.normal(size=n_rows) for _ in range(20)]
    # The factors are off centre, since trees are slow to find a product that has no main effects.
    smooth = (x[0] + 0.5) * (x[1] + 0.5) + np.sin(2 * x[2]) + np.abs(x[3] - x[4]) + 0.5 * x[5]
    steps = (x[6] > 0.5) * (x[7] < 0) + np.floor(x[8]) * (x[9] > 0) / 2
    y = smooth + steps + rng.normal(0, 0.3, n_rows)
    return pd.DataFrame({f"x{at}": each for at, each in enumerate(x)} | {"y": y}, copy=False)


def measure_generated() -> None:
    """LightGBM gets the run's own training rows and hold-out."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "generated.parquet"
        generated_table(GENERATED_ROWS).to_parquet(path)
        with searched("regress", path, f"--time={GENERATED_SECONDS}") as (usage, run):
            ours, held_out = holdout_errors(run), pd.read_csv(run / files.PREDICTIONS)["row"]
        table = pd.read_parquet(path)
    theirs = lightgbm(
        Split("regress", table.drop(held_out), table.loc[held_out]), GENERATED_SECONDS
    )
    rows = [
        ["hpsearch", f"{ours['model']:.4f}", f"{usage.seconds:.0f}", f"{usage.megabytes:,.0f}"],
        ["LightGBM", f"{theirs['error']:.4f}", f"{theirs['seconds']:.0f}", ""],
    ]
    print_table(["10 million rows", "RMSE", "Seconds", "Peak MB"], rows)


def _generated_instead(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        measure_generated()
        context.exit()


if __name__ == "__main__":
    generated = click.Option(
        ["--generated"], is_flag=True, expose_value=False, callback=_generated_instead
    )
    main = ratios.command("large", __doc__, rerun=lightgbm)
    main.params.append(generated)
    main()

"""Hold-out error beside default CatBoost, histogram gradient boosting and a linear model.

Each finished run is a line of a file, so the same command carries on where it stopped.
Delete results/accuracy-*.jsonl to measure changed code.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

from benchmarks.measuring import print_table, run_search
from benchmarks.tables import TABLES
from hpsearch import engine, read_table
from hpsearch.runs.data.problem import Problem, prepare
from hpsearch.runs.request.settings import Settings

PUBLISHED = ("concrete", "energy", "power-plant")
QUICK = ("concrete", "insurance", "titanic")
MODELS = ("ensemble", "best_estimator", "catboost", "boosted_trees", "linear")
CALENDAR = ("hour", "day_of_week", "day_of_year")  # the cycles that the other models get


def published_split(name: str, number: int, folder: Path) -> dict[str, Any]:
    """One of the twenty 90/10 splits in use since Hernández-Lobato and Adams (2015)."""
    frame, rng = read_table(TABLES[name].path), np.random.RandomState(1)
    order = [rng.permutation(len(frame)) for _ in range(number + 1)][-1]
    files = {"data": folder / "train.csv", "test": folder / "test.csv"}
    for path, rows in zip(files.values(), np.split(order, [round(0.9 * len(frame))]), strict=True):
        frame.iloc[rows].to_csv(path, index=False)
    # The published figures keep copies of test rows in training.
    return {key: str(path) for key, path in files.items()} | {"split_duplicates": True}


def usual_repeats(name: str) -> int:
    """A small table's hold-out is so noisy that five of them cannot show a tenth's difference."""
    return 20 if len(read_table(TABLES[name].path)) < 1000 else 5


def catboost_error(problem: Problem) -> float:
    """On the same rows and columns, with its own handling of missing values and categories."""
    kinds, task = problem.columns.used, problem.task
    categories = [name for name, kind in kinds.items() if kind == "category"]
    dates = [name for name, kind in kinds.items() if kind == "date"]

    def features(X: pd.DataFrame) -> pd.DataFrame:
        text = {name: X[name].astype("str").fillna("") for name in categories}
        moments = {name: X[name].astype("int64") for name in dates}
        days = X[dates].select_dtypes("datetime")  # a time of day is its own cycle
        parts = {f"{name} {part}": getattr(X[name].dt, part) for name in days for part in CALENDAR}
        return X[list(kinds)].assign(**text, **moments, **parts)

    kind = CatBoostClassifier if task.name == "classify" else CatBoostRegressor
    model = kind(cat_features=categories, verbose=0, allow_writing_files=False)
    model.fit(features(problem.train.X), problem.train.y)
    outputs = task.outputs(model, features(problem.test.X))
    return float(task.measure(task.loss, problem.test.y, outputs)(problem.test.weights))


def holdout_errors(summary: dict[str, Any]) -> dict[str, float]:
    metric = "log_loss" if summary["task"] == "classify" else "rmse"
    return {model: scores[metric] for model, scores in summary["holdout"].items()}


def measure(name: str, split: int, seconds: float, with_catboost: bool) -> dict[str, Any]:
    table = TABLES[name]
    with TemporaryDirectory() as folder:
        files = published_split(name, split, Path(folder)) if name in PUBLISHED else {}
        settings = Settings(task=table.task, seed=split, **table.settings | files)
        flags = [*table.flags, f"--seed={split}"]
        if seconds:
            flags.append(f"--time={seconds}")
        if settings.test:
            flags.append(f"--test={settings.test}")
        if settings.split_duplicates:
            flags.append("--split-duplicates")
        usage, summary = run_search(table.task, settings.data, *flags)
        errors = holdout_errors(summary)
        if with_catboost:
            errors["catboost"] = catboost_error(prepare(settings))
    return {"table": name, "split": split, "seconds": usage.seconds, **errors}


def standard_error(ours: pd.Series, theirs: pd.Series) -> float:
    """Of the ratio of their means, over the choice of splits. NaN for a single split."""
    return float((ours - ours.mean() / theirs.mean() * theirs).sem() / theirs.mean())


def rows(results: pd.DataFrame, peer: str) -> Iterator[list[str]]:
    by_table = results.groupby("table", sort=False)
    means, models = by_table.mean(), [model for model in MODELS if model in results]
    ratios = means[models].div(means[peer], axis=0)
    for name, row in means.iterrows():
        errors = [
            f"{row[model]:,.0f}" if row[model] >= 1000 else f"{row[model]:.4g}" for model in models
        ]
        error = standard_error(by_table.get_group(name)["ensemble"], by_table.get_group(name)[peer])
        ratio = f"{ratios.loc[name, 'ensemble']:.3f}" + (f" ± {error:.3f}" if error > 0 else "")
        yield [name, by_table.size()[name], f"{row['seconds']:.0f}", *errors, ratio]
    overall = [f"{value:.3f}" for value in np.exp(np.log(ratios).mean())]
    yield [f"geometric mean ÷ {peer}", "", "", *overall, f"**{overall[0]}**"]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--time", "seconds", default=30.0, help="0 is the default search, without CatBoost.")
@click.option("--published", default=20, help="Splits of the three tables that have them.")
@click.option("--repeats", type=int, help="Hold-outs of each other table; by default, 5 or 20.")
@click.option("--quick", is_flag=True, help="Three small tables, once, for 10 seconds each.")
def main(
    names: tuple[str, ...], seconds: float, published: int, repeats: int | None, quick: bool
) -> None:
    if quick:
        names, seconds, published, repeats = names or QUICK, 10.0, 1, 1
    record = Path("results") / f"accuracy-{seconds:g}.jsonl"
    record.parent.mkdir(exist_ok=True)
    record.touch()
    lines = map(json.loads, record.read_text().splitlines())
    done = {(line["table"], line["split"]): line for line in lines}
    counts = {
        name: published if name in PUBLISHED else repeats or usual_repeats(name)
        for name in names or TABLES
    }
    wanted = [(name, split) for name, count in counts.items() for split in range(count)]
    engine.compiled_loop()
    for key in sorted(wanted, key=lambda key: key[1]):
        if key not in done:
            done[key] = measure(*key, seconds, with_catboost=bool(seconds))
            with record.open("a") as file:
                print(json.dumps(done[key]), file=file)
    results = pd.DataFrame(done[key] for key in wanted)
    peer, models = "catboost" if seconds else "boosted_trees", [m for m in MODELS if m in results]
    print_table(["Table", "Splits", "Seconds", *models, f"ensemble ÷ {peer}"], rows(results, peer))


if __name__ == "__main__":
    main()

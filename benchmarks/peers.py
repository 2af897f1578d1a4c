"""Measure a peer on split 0 of the suite, and keep its errors in results/accuracy/peers.csv.

AutoGluon needs an environment of its own, with `autogluon.tabular[catboost,lightgbm,xgboost]`,
PyTorch and click.
"""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import pandas as pd

from benchmarks import suite
from benchmarks.suite import Split

RECORD = Path(__file__).parents[1] / "results" / "accuracy" / "peers.csv"
AUTOGLUON_SECONDS = 30


def catboost(split: Split) -> float:
    """With its defaults, and text columns as categories."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    features = split.train.columns[:-1]
    text = [name for name in features if split.train[name].dtype.kind not in "biuf"]
    train, test = (
        rows[features].fillna(dict.fromkeys(text, "")).astype(dict.fromkeys(text, str))
        for rows in (split.train, split.test)
    )
    kind = CatBoostClassifier if split.task == "classify" else CatBoostRegressor
    model = kind(cat_features=text, verbose=0, allow_writing_files=False)
    model.fit(train, split.train[split.target])
    if split.task == "classify":
        return split.error(model.predict_proba(test), model.classes_)
    return split.error(model.predict(test))


def autogluon(split: Split) -> float:
    """With its default preset, told the task and the metric."""
    from autogluon.tabular import TabularPredictor

    classifies = split.task == "classify"
    of_classes = "binary" if split.train[split.target].nunique() == 2 else "multiclass"
    with TemporaryDirectory() as folder:
        predictor = TabularPredictor(
            split.target,
            problem_type=of_classes if classifies else "regression",
            eval_metric="log_loss" if classifies else "root_mean_squared_error",
            path=folder,
            verbosity=0,
        ).fit(split.train, time_limit=AUTOGLUON_SECONDS)
        if not classifies:
            return split.error(predictor.predict(split.test).to_numpy())
        probabilities = predictor.predict_proba(split.test)
    return split.error(probabilities.to_numpy(), probabilities.columns.to_numpy())


PEERS: dict[str, tuple[str, Callable[[Split], float]]] = {
    "catboost": ("catboost", catboost),
    "autogluon": ("autogluon.tabular", autogluon),
}


def recorded() -> pd.DataFrame:
    columns = ["peer", "version", "table", "error", "seconds"]
    return pd.read_csv(RECORD) if RECORD.exists() else pd.DataFrame(columns=columns)


@click.command(help=__doc__)
@click.argument("peer", type=click.Choice(list(PEERS)))
def main(peer: str) -> None:
    package, measure = PEERS[peer]
    RECORD.parent.mkdir(parents=True, exist_ok=True)
    done = recorded().query("peer == @peer")["table"]
    for name in suite.index().index.difference(done):
        split, started = suite.load_split(name, 0), perf_counter()
        error = measure(split)
        row = [peer, version(package), name, error, round(perf_counter() - started, 1)]
        line = pd.DataFrame([row], columns=recorded().columns)
        line.to_csv(RECORD, mode="a", header=not RECORD.exists(), index=False)


if __name__ == "__main__":
    main()

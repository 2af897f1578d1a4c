"""The wrappers with no arguments, against a linear model and a constant, on small tables.

Each of the suite's tables is cut to each size with each seed. Text is encoded, and numbers are left
raw. The error is log loss or RMSE on the split's test rows.

    python -m benchmarks.defaults [--task regress] [--split 1] [--seeds 10 11]
"""

import argparse
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import suite
from hpsearch import KerasClassifier, KerasRegressor, TableEncoder

SIZES = (60, 300, 2000)
MAX_TEST_ROWS = 3000


def models(task: str, seed: int) -> dict[str, Any]:
    if task == "classify":
        ours, constant = KerasClassifier(random_state=seed), DummyClassifier()
        linear = LogisticRegression(max_iter=1000)
    else:
        ours, constant = KerasRegressor(random_state=seed), DummyRegressor()
        linear = RidgeCV(np.logspace(-2, 3, 11))
    return {"ours": ours, "linear": make_pipeline(StandardScaler(), linear), "constant": constant}


def measure(split: suite.Split, n_rows: int, seed: int) -> dict[str, float]:
    """Each model's error, and the CPU seconds of ours."""
    train = split.train.sample(min(n_rows, len(split.train)), random_state=seed)
    test, y = split.test.head(MAX_TEST_ROWS), train[split.target]
    if split.task == "classify":  # no model can predict a class that the cut left out
        test = test[test[split.target].isin(y)]
    cut = suite.Split(split.task, train, test)
    encoder = TableEncoder(scaling="none")
    X = encoder.fit_transform(train.iloc[:, :-1], y)
    X_test = encoder.transform(test.iloc[:, :-1])

    figures: dict[str, float] = {}
    for name, model in models(split.task, seed).items():
        started = process_time()
        model.fit(X, y)
        figures.setdefault("seconds", process_time() - started)
        if split.task == "classify":
            figures[name] = cut.error(model.predict_proba(X_test), model.classes_)
        else:
            figures[name] = cut.error(model.predict(X_test))
    return figures


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    ratios = fits.assign(linear=fits.ours / fits.linear, constant=fits.ours / fits.constant)
    return ratios.groupby("rows").agg(
        fits=("ours", "size"),
        median_to_linear=("linear", "median"),
        ahead_of_linear=("linear", lambda ratio: (ratio < 1).sum()),
        worst_to_constant=("constant", "max"),
        median_seconds=("seconds", "median"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["classify", "regress"], default="classify")
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()

    tables, fits = suite.index(), []
    for name in tables.index[tables.task == arguments.task]:
        split = suite.load_split(name, arguments.split)
        fits += [
            {"rows": n_rows, **measure(split, n_rows, seed)}
            for n_rows in SIZES
            for seed in arguments.seeds
        ]
    print(summarise(pd.DataFrame(fits)).round(3).to_string())


if __name__ == "__main__":
    main()

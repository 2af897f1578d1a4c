"""What each ingredient of the default search is worth: one network, changed in one way at a time.

Each network trains on split 1 of the suite, and is scored at its best snapshot on that split's test
rows. The accuracy benchmark uses split 0.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from benchmarks import suite
from benchmarks.measuring import print_table
from hpsearch import GridSearchCV, KerasClassifier, KerasRegressor, TableEncoder, TableModel

SNAPSHOTS = (0.08, 0.15, 0.25, 0.37, 0.5, 0.65, 0.8, 1.0)
BASE = {
    "neurons": [64] * 2,
    "embedding": "piecewise_linear",
    "embedding_bins": 24,
    "input_scale_rate": 8,
    "optimizer": "soap",
    "init_mode": "data",
    "fan_in_rates": True,
    "learning_rate": 0.012,
    "optimizer__weight_decay": 0.3,
    "optimizer__beta_2": 0.98,
    "weight_averaging": 0.1,
    "regularization_schedule": "flat_cosine",
    "epoch_scale": 0.3,
    "patience": None,
    "scale_inputs": False,
    "random_state": 0,
}
CHANGES: dict[str, dict[str, Any]] = {
    "Adam in place of SOAP": {"network__optimizer": "adam"},
    "no embedding": {"network__embedding": None},
    "a cosine embedding": {"network__embedding": "cosine"},
    "large categories one-hot": {"encoder__max_one_hot": None},
    "differences": {"network__differences": 16},
    "principal components": {"network__principal_components": 3},
    "input dropout": {"network__input_dropout_rate": 0.15},
    "no learned input scale": {"network__input_scale_rate": 0},
    "a parametric activation": {"network__parametric_activation": True},
    "a skip connection": {"network__skip_connection": True},
    "Glorot initialization": {"network__init_mode": None},
    "one rate for all Dense layers": {"network__fan_in_rates": False},
    "no weight decay": {"network__optimizer__weight_decay": 0},
    "constant weight decay": {"network__regularization_schedule": "constant"},
    "no weight averaging": {"network__weight_averaging": 0},
}
NO_SNAPSHOTS = "the last weights, not the best snapshot"


def error_ratios(name: str) -> dict[str, float]:
    split = suite.load_split(name, 1)
    rows = pd.concat([split.train, split.test], ignore_index=True)
    X, y = rows.drop(columns=split.target), rows[split.target]
    if split.task == "classify":
        network, scoring = KerasClassifier(**BASE), "neg_log_loss"
    else:
        network, scoring = KerasRegressor(**BASE), "neg_root_mean_squared_error"

    def errors(candidates: list[dict[str, Any]], snapshots: Any) -> np.ndarray:
        search = GridSearchCV(
            TableModel(TableEncoder(max_one_hot=32), network),
            [{key: [value] for key, value in each.items()} for each in candidates],
            scoring=scoring,
            cv=PredefinedSplit(np.repeat([-1, 0], [len(split.train), len(split.test)])),
            snapshots=snapshots,
            refit=False,
            n_jobs=-1,
        )
        return search.fit(X, y).cv_results_["mean_test_score"]

    base, *changed = [*errors([{}, *CHANGES.values()], SNAPSHOTS), *errors([{}], None)]
    return dict(zip([*CHANGES, NO_SNAPSHOTS], np.divide(changed, base), strict=True))


def rows() -> Iterator[list[str]]:
    tasks = suite.index()["task"]
    ratios = pd.DataFrame({name: error_ratios(name) for name in tasks.index}).T
    for change, ratio in ratios.items():
        by_task = (ratio[tasks == task].dropna() for task in ("classify", "regress"))
        cells = (f"{each.median():.3f} ({each.min():.2f}–{each.max():.2f})" for each in by_task)
        yield [str(change), *cells]


if __name__ == "__main__":
    print_table(["Change", "Classification", "Regression"], rows())

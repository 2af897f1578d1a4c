"""What each ingredient of the default search is worth: one network, changed in one way at a time.

Scores are from validation folds of seed 100, which the accuracy benchmark does not use.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor

from benchmarks.measuring import print_table
from benchmarks.tables import TABLES
from hpsearch import GridSearchCV
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.model import build_model, routed
from hpsearch.runs.request.settings import Settings
from hpsearch.runs.scoring import make_scorer

SHARED = {"patience": None, "optimizer__beta_2": 0.95, "learning_rate": 0.004, "dropout_rate": 0.05}
BASE = {
    "regress": SHARED | {"bins": 32, "neurons": [64] * 3, "activation": "silu"},
    "classify": SHARED
    | {"bins": 8, "neurons": [64] * 2, "epoch_scale": 0.3, "L2_regularizer": 3e-3},
}
EITHER: dict[str, dict[str, Any]] = {
    "a constant rate, without warm-up and cosine": {"lr_schedule": "constant"},
    "no bins": {"bins": 0},
    "200 bins": {"bins": 200},
    "standard scaling, not robust": {"scaling": "standard"},
    "Adam's `beta_2` at 0.999, not 0.95": {"optimizer__beta_2": 0.999},
    "early stopping on a tenth of the rows": {"patience": "auto"},
    "weight decay of 0.1": {"optimizer__weight_decay": 0.1},
}
CHANGES = {
    "regress": EITHER
    | {"`mae` loss": {"loss": "mae"}, "`relu`, not `silu`": {"activation": "relu"}},
    "classify": EITHER
    | {"no L2": {"L2_regularizer": 0}, "label smoothing of 0.01": {"label_smoothing": 0.01}},
}
LOG_TARGET = "the target's logarithm"


def error_ratios(name: str) -> dict[str, float]:
    table = TABLES[name]
    settings = Settings(task=table.task, seed=100, **table.settings)
    problem, changes = prepare(settings), CHANGES[table.task]
    pipeline = build_model(settings, problem.task, problem.encoder, BASE[table.task])
    folds = problem.folds[: 2 if len(problem.train) > 3000 else None]

    def errors(model: Any, candidates: list[dict[str, Any]]) -> np.ndarray:
        grids = [{key: [value] for key, value in routed(each).items()} for each in candidates]
        scorer = make_scorer(None, problem)
        search = GridSearchCV(model, grids, scoring=scorer, cv=folds, n_jobs=-1, refit=False)
        return search.fit(problem.train.X, problem.train.y).cv_results_["mean_test_score"]

    base, *changed = errors(pipeline, [{}, *changes.values()])
    ratios = dict(zip(changes, changed / base, strict=True))
    if table.task == "regress":
        logged = TransformedTargetRegressor(pipeline, func=np.log1p, inverse_func=np.expm1)
        ratios[LOG_TARGET] = errors(logged, [{}])[0] / base
    return ratios


def rows(task: str) -> Iterator[list[str]]:
    tables = [error_ratios(name) for name, table in TABLES.items() if table.task == task]
    for change in tables[0]:
        ratios = np.array([each[change] for each in tables])
        figures = np.exp(np.log(ratios).mean()), ratios.min(), ratios.max()
        yield [change, *(f"{figure:.2f}" for figure in figures)]


if __name__ == "__main__":
    for task in BASE:
        print_table(
            [f"Change ({task})", "Error ÷ unchanged", "Best table", "Worst table"], rows(task)
        )

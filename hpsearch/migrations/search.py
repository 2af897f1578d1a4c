"""Pickled searches. Versions 1 and 2 kept `cv_results_` and fold models, but no `result_`."""

import pickle
from typing import Any

import numpy as np

# Searches state their version from version 3 on. The one step here reads both earlier ones.
UNMARKED_VERSION = 2


class FoldModels:
    """Receives the attributes of what those versions pickled as `fold_models_`."""


def from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    if "fold_models_" not in state:
        return state
    kept = _kept(vars(state.pop("fold_models_")))
    state["result_"] = {
        "candidates": [_candidate(state, kept, row) for row in range(len(state["status_"]))],
        "leading_rows": list(kept["by_row"]),
        "data": {"folds": kept["folds"], "groups": kept.get("groups")},
        "data_digest": kept["data_digest"],
        "shares": kept["shares"],
        "seed": state["seed_"],
        "fits": state["fits_"],
        "bytes_per_model": kept["bytes_per_model"],
    }
    return state


def _kept(old: dict[str, Any]) -> dict[str, Any]:
    """The attributes of version 2, with each fold's models and predictions as a dict."""
    if "pickled" not in old:
        rows = old["by_row"].items()
        return old | {"by_row": {row: {f: vars(m) for f, m in each.items()} for row, each in rows}}
    by_row = {
        row: {fold: {"snapshots": [pickle.loads(model)]} for fold, model in models.items()}
        for row, models in old["pickled"].items()
    }
    size = old["bytes_a_fold"]
    return old | {"by_row": by_row, "bytes_per_model": size, "shares": (), "best_snapshots": {}}


def _candidate(state: dict[str, Any], kept: dict[str, Any], row: int) -> dict[str, Any]:
    table, folds = state["cv_results_"], range(state["n_splits_"])

    def scores(part: str) -> dict[str, np.ndarray]:
        prefix = f"mean_{part}_"
        metrics = [key.removeprefix(prefix) for key in table if key.startswith(prefix)]
        return {m: np.array([table[f"split{k}_{part}_{m}"][row] for k in folds]) for m in metrics}

    test, snapshot = scores("test"), kept["best_snapshots"].get(row, 0)
    leading = state["refit"] if state["refit"] in list(test) else next(iter(test))
    snapshot_scores = np.full((len(folds), max(1, len(kept["shares"]))), np.nan)
    snapshot_scores[:, snapshot] = test[leading]  # only the best snapshot's were kept
    return {
        "row": row,
        "estimator": state["estimator"],
        "params": table["params"][row],
        "length": {},  # it is among the parameters
        "status": state["status_"][row],
        "failure": state["failures_"][row],
        "test_scores": test,
        "train_scores": scores("train"),
        "snapshot_scores": snapshot_scores,
        "snapshot": snapshot,
        "fit_times": [table["mean_fit_time"][row]],
        "score_times": [table["mean_score_time"][row]],
        "finished_at": state["finished_at_"][row],
        "n_weights": None,
        "kept": kept["by_row"].get(row, {}),
    }

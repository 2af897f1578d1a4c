"""The split of a run of version 1 or 2, which stored only the row numbers of its predictions."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def recover(folder: Path, *tables: tuple[pd.DataFrame, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of split.npz, without the folds.

    `tables` has the columns and targets of the labelled rows, then those of the test file.
    """
    identity = json.loads((folder / "run.json").read_bytes())["identity"]
    summary = json.loads((folder / "summary.json").read_bytes())
    rows = pd.concat([X.assign(**_by_name(y, identity["target"])) for X, y in tables])
    n_own = len(tables[0][0])
    arrays: dict[str, np.ndarray] = {}
    order = np.arange(len(rows))
    if (units := _units(tables[0][0], identity)) is not None:
        if identity["order_by"]:
            order[:n_own] = np.argsort(units, kind="stable")
        arrays["units"] = np.append(units, np.full(len(rows) - n_own, -1))[order]
    rows = rows.iloc[order]
    arrays["rows"] = rows.index.to_numpy()
    if len(tables) > 1:
        is_test = order >= n_own
    else:
        held_out = _listed_rows(folder / "holdout_predictions.csv")
        if len(held_out) != summary["n_holdout"]:
            raise ValueError("rows are missing")
        is_test = rows.index.isin(held_out)
    is_train = ~is_test
    if identity.get("split_duplicates") is False:  # the run found copies
        for copies in _possible_copies(rows, identity):
            is_train = ~np.isin(copies, copies[is_test])
            if is_train.sum() == summary["n_train"]:
                arrays["copies"] = copies
                break
        else:
            is_train = ~is_test & rows.index.isin(_listed_rows(folder / "oof_predictions.csv"))
    split = {f"train_{name}": array[is_train] for name, array in arrays.items()}
    if len(tables) > 1:
        arrays.pop("units", None)
    return split | {f"test_{name}": array[is_test] for name, array in arrays.items()}


def _by_name(y: np.ndarray, targets: list[str]) -> dict[str, np.ndarray]:
    return dict(zip(targets, y.reshape(len(y), -1).T, strict=True))


def _listed_rows(predictions: Path) -> pd.Series:
    return pd.read_csv(predictions, usecols=["row"])["row"]


def _units(X: pd.DataFrame, identity: dict[str, Any]) -> np.ndarray | None:
    """The numbers of the groups or of the moments. With both, groups by their last moment."""
    groups, moments = (
        pd.factorize(X[identity[role]], sort=True)[0] if identity[role] else None
        for role in ("group", "order_by")
    )
    if groups is None or moments is None:
        return moments if groups is None else groups
    last = pd.Series(moments).groupby(groups).transform("max").to_numpy()
    return np.unique(last * (groups.max() + 1) + groups, return_inverse=True)[1]


def _possible_copies(rows: pd.DataFrame, identity: dict[str, Any]) -> Iterator[np.ndarray]:
    """Version 2 numbered copies in one of two ways: by their features, or by their targets too."""
    features = list(identity["features"])
    by_features, by_row = (
        rows.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
        for columns in (features, features + identity["target"])
    )
    is_common = np.bincount(by_row)[by_row] > max(0.05 * len(rows), 20)
    has_few_variants = np.bincount(by_features)[by_features] <= 10
    for keys in (np.where(has_few_variants, by_features + len(rows), by_row), by_row):
        copies = pd.factorize(np.where(is_common, -1 - np.arange(len(rows)), keys))[0]
        yield np.random.default_rng(0).permutation(copies.max() + 1)[copies]

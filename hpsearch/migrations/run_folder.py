"""Migrations of the files in a run's folder."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_METRIC_NAMES = {
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_root_mean_squared_log_error": "rmsle",
    "neg_mean_absolute_percentage_error": "mape",
    "neg_mean_poisson_deviance": "poisson",
}


def run_from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    """Version 1 never repeated its folds, and left a workbook's merged cells empty."""
    return run | {"settings": run["settings"] | {"repeats": 1}, "formats": {"fill_merged": False}}


def run_from_version_2(run: dict[str, Any]) -> dict[str, Any]:
    """Only the run's models hold the formats of its columns."""
    return {"formats": {}} | run


def summary_from_version_1(summary: dict[str, Any]) -> dict[str, Any]:
    classes = summary["classes"] or []
    searched = _metric_name(summary["scoring"])
    holdout = {model: _with_plain_signs(each) for model, each in summary["holdout"].items()}
    return summary | {
        "positive_class": classes[1] if len(classes) == 2 else None,  # the one that was scored
        "best_rank": 1,
        "n_repeats": 1,
        "ensemble_parts": max(1, summary["ensemble_size"] // summary["n_folds"]),
        "metric": searched,
        "cv_value": summary["cv_score"] * (-1 if summary["scoring"].startswith("neg_") else 1),
        "features": summary["features"] | {"screened_out": {}},
        "holdout": {
            model: dict(sorted(each.items(), key=lambda item: item[0] != searched))
            for model, each in holdout.items()
        },
        "holdout_coverage": {},
        **dict.fromkeys(("threshold_rule", "threshold", "ensemble_threshold")),
    }


def details_from_version_2(details: dict[str, Any]) -> dict[str, Any]:
    """The best estimator's entries were at the top level, and the sizes in a list of their own."""
    models = {"best_estimator": details}
    if "ensemble" in details:  # version 1 kept nothing of it
        models["ensemble"] = details["ensemble"]
    sizes = dict(enumerate(details.get("n_weights", [])))
    sized = [each | {"n_weights": sizes.get(at)} for at, each in enumerate(details["candidates"])]
    return details | {"candidates": sized, "models": models}


def add_results(content: dict[str, Any], folder: Path) -> None:
    """Add to a details.json what version 1 kept of its candidates in cv_results.csv alone."""
    cv_results = folder / "cv_results.csv"
    if content["format_version"] > 1 or "candidates" not in content or not cv_results.exists():
        return
    with cv_results.open(encoding="utf-8", errors="replace", newline="") as file:
        for candidate, row in zip(content["candidates"], csv.DictReader(file), strict=False):
            candidate["failure"] = row.get("failure") or ""
            for key, column in (
                ("train_score", "mean_train_score"),
                ("fit_seconds", "mean_fit_time"),
            ):
                candidate[key] = float(row[column]) if row.get(column) else None


def holdout_of_version_1(folder: Path) -> dict[str, np.ndarray]:
    """The arrays of holdout.npz. Version 1 kept neither the weights nor the ensemble's outputs."""
    summary = json.loads((folder / "summary.json").read_bytes())
    truth, outputs = read_holdout(folder / "holdout_predictions.csv", summary["classes"])
    if len(truth) != summary["n_holdout"]:
        raise ValueError("rows are missing")
    return {"truth": truth, "outputs": outputs}


def read_holdout(predictions: Path, classes: list[Any] | None) -> tuple[np.ndarray, np.ndarray]:
    """The truth and the outputs in a table of predictions."""
    with predictions.open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    if classes is None:  # row, then actual and predicted for each target
        values = np.array(rows, float)
        return values[:, 1::2], values[:, 2::2]
    # A label that a spreadsheet would run was written with an apostrophe before it.
    spellings = [str(label).replace("\r\n", "\n").replace("\r", "\n") for label in classes]
    positions = {f"'{text}": at for at, text in enumerate(spellings)}
    positions |= {text: at for at, text in enumerate(spellings)}
    truth = np.array([positions[row[1]] for row in rows])
    return truth, np.array([row[3:] for row in rows], float)


def _with_plain_signs(scores: dict[str, float | None]) -> dict[str, float | None]:
    """Version 1 listed a searched error under scikit-learn's name, and negated."""
    plain = {}
    for key, score in scores.items():
        is_negated = key.startswith("neg_") and score is not None
        plain[_metric_name(key)] = -score if is_negated and score else score
    return plain


def _metric_name(scoring: str) -> str:
    return _METRIC_NAMES.get(scoring, scoring.removeprefix("neg_"))


def recover_split(folder: Path, *tables: tuple[pd.DataFrame, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of split.npz, without the folds. Versions 1 and 2 kept only row numbers.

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

"""Migrations of the files in a run's folder."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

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
        "fold_share": 1.0,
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

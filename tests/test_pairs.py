"""Small runs in which every two values of any two options meet at least once.

A new option of a run belongs in `OPTIONS`.
"""

from itertools import combinations, product

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import hpsearch
from tests.export.runtimes import raw_inputs

pytestmark = pytest.mark.usefixtures("quick_baselines")

OPTIONS = {
    "task": ["binary", "classes", "number", "numbers"],
    "split": ["plain", "groups", "time", "copies", "test file"],
    "weights": [False, True],
    "metric": [0, 1, 2],  # of the task's `SCORINGS`
    "threshold": [None, "f1", "recall=0.8"],
    "search": ["default", "own"],  # which decides whether the model is a student
}
SCORINGS = {
    "binary": ["log_loss", "f1", "average_precision"],
    "classes": ["log_loss", "f1_macro", "balanced_accuracy"],
    "number": ["rmse", "rmsle", "mae"],
    "numbers": ["rmse", "mape", "r2"],
}
TARGETS = {"binary": ["late"], "classes": ["grade"], "number": ["cost"], "numbers": ["cost", "kg"]}
MODELS = {"model": None, "best_estimator": "best", "ensemble": "ensemble"}


def covering_cases():
    """Greedily, each case covers the most pairs that are left."""
    cases = [dict(zip(OPTIONS, values, strict=True)) for values in product(*OPTIONS.values())]
    cases = [case for case in cases if case["task"] == "binary" or not case["threshold"]]
    left = [(case, set(combinations(case.items(), 2))) for case in cases]
    while left:
        case, covered = max(left, key=lambda each: len(each[1]))
        yield case
        left = [(other, pairs - covered) for other, pairs in left if pairs - covered]


def parcels(seed, n):
    rng = np.random.default_rng(seed)
    size, town = rng.normal(size=n), rng.choice(["north", "south", "east"], n)
    signal = size + (town == "north")
    return pd.DataFrame(
        {
            "size": size,
            "town": town,
            "day": pd.date_range("2024-01-01", periods=n),
            "depot": rng.integers(30, size=n),
            "w": rng.choice([0.5, 1, 3], n),
            # The positive class is the rarer, and sorts first.
            "late": np.where(signal + rng.normal(0, 0.7, n) > 1, "late", "punctual"),
            "grade": pd.cut(signal + rng.normal(0, 0.5, n), [-9, 0, 1, 9], labels=[*"cab"]),
            "cost": np.exp(3 + signal / 2 + rng.normal(0, 0.2, n)),
            "kg": 1e4 * (9 + size + rng.normal(0, 0.5, n)),
        }
    ).astype({"grade": str})


def search(case, folder):
    """The run, and the table that its hold-out's row numbers count in."""
    task, split, targets = case["task"], case["split"], TARGETS[case["task"]]
    flags = {
        "groups": {"group": "depot"},
        "time": {"order_by": "day"},
    }.get(split, {}) | ({"weight": "w"} if case["weights"] else {})
    columns = ["size", "town", *flags.values(), *targets]
    table = parcels(0, 240)[columns]
    if split == "copies":
        table = pd.concat([table, table[:120]], ignore_index=True)
    test = parcels(1, 80)[columns] if split == "test file" else None
    run = (hpsearch.regress if "number" in task else hpsearch.classify)(
        table,
        targets,
        test=test,
        scoring=SCORINGS[task][case["metric"]],
        threshold=case["threshold"],
        param={"epochs": [15], "neurons": [16]} if case["search"] == "own" else None,
        **flags | {"n_iter": 2, "cv": 2, "out": folder, "quiet": True},
    )
    return run, table if test is None else test


def scikit_learns_value(name, y, answers, weights):
    predicted, probabilities = (
        answers.filter(like=each).squeeze(axis=1) for each in ("pred", "proba")
    )
    of_late = {"pos_label": "late"}
    function, outputs, settings = {
        "log_loss": (metrics.log_loss, probabilities, {}),
        "accuracy": (metrics.accuracy_score, predicted, {}),
        "balanced_accuracy": (metrics.balanced_accuracy_score, predicted, {}),
        "roc_auc": (metrics.roc_auc_score, answers.get("proba_punctual"), {}),
        "average_precision": (metrics.average_precision_score, answers.get("proba_late"), of_late),
        "precision": (metrics.precision_score, predicted, of_late | {"zero_division": np.nan}),
        "recall": (metrics.recall_score, predicted, of_late),
        "f1": (metrics.f1_score, predicted, of_late),
        "f1_macro": (metrics.f1_score, predicted, {"average": "macro"}),
        "rmse": (metrics.root_mean_squared_error, predicted, {}),
        "rmsle": (metrics.root_mean_squared_log_error, predicted, {}),
        "mae": (metrics.mean_absolute_error, predicted, {}),
        "mape": (metrics.mean_absolute_percentage_error, predicted, {}),
        "r2": (metrics.r2_score, predicted, {}),
    }[name]
    return function(y, outputs, sample_weight=weights, **settings)


def numbers(answers):
    probabilities = answers.filter(like="proba")
    return (answers.filter(like="predicted") if probabilities.empty else probabilities).to_numpy()


@pytest.mark.filterwarnings("ignore::hpsearch.DataShiftWarning")
@pytest.mark.parametrize(
    "case", list(covering_cases()), ids=lambda case: "-".join(map(str, case.values()))
)
def test_scores_are_scikit_learns_and_every_form_of_a_model_agrees(case, tmp_path, monkeypatch):
    monkeypatch.setattr("hpsearch.runs.budget.STUDENT_SECONDS", (0.1, 0.1))
    run, table = search(case, tmp_path / "run")
    saved = pd.read_csv(run.folder / "model_predictions.csv")
    rows, is_trained_again = table.iloc[saved["row"]], case["split"] == "time"
    y, weights = rows[TARGETS[case["task"]]].squeeze(axis=1), rows.get("w")

    for name, which in MODELS.items():
        answers = run.predict(rows, model=which)
        scored = saved if name == "model" else answers
        for metric, value in run.summary["holdout"][name].items():
            expected = scikit_learns_value(metric, y, scored, weights)
            assert_allclose(np.nan if value is None else value, expected, 1e-4, err_msg=metric)
        model = joblib.load(run.folder / f"{name}.joblib")
        assert_allclose(model.outputs(rows).reshape(len(rows), -1), numbers(answers))
        assert (model.predict(rows).ravel() == answers.filter(like="pred").to_numpy().ravel()).all()
        run.export(tmp_path / "model.onnx", model=which)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        inputs = raw_inputs(
            rows, {each.name: model.needed_columns[each.name] for each in session.get_inputs()}
        )
        exported = dict(
            zip(
                [each.name for each in session.get_outputs()],
                session.run(None, inputs),
                strict=True,
            )
        )
        assert_allclose(
            exported.get("probabilities", exported.get("prediction")).reshape(len(rows), -1),
            numbers(answers),
            1e-4,
            1e-4,
        )
        if "label" in exported:
            assert (exported["label"].ravel() == answers["predicted"]).all()

    if not is_trained_again:
        assert_allclose(numbers(run.predict(rows)), numbers(saved), 1e-5, 1e-6)
        scores = run.evaluate(rows)
        assert_allclose(scores["value"], scores["holdout"])
    again = run.refit(all_rows=is_trained_again)
    assert (again.threshold, again.task.scored_by) == (
        run.model.threshold,
        run.model.task.scored_by,
    )
    if run.summary["model"]["source"] != "ensemble":  # whose fold models a refit gives more rows
        assert_allclose(again.outputs(rows), run.model.outputs(rows), 1e-6)

"""Thresholds, intervals, `evaluate` and `--model`."""

import io
import json
import re
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.pipeline import make_pipeline

import hpsearch

CLASSIFY = "classify shop.csv --drop sales"
REGRESS = "regress shop.csv --target sales --drop grade"
MODELS = {"best": "best_estimator", "ensemble": "ensemble"}
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def predicted(hp, line):
    return pd.read_csv(io.StringIO(hp(f"predict {line}").stdout))


def test_repeated_folds_predict_each_training_row_once(hp, shop):
    run = hp.search(f"{REGRESS} --repeats 2")
    assert (run.summary["n_folds"], run.summary["n_repeats"]) == (6, 2)
    rows = [*run.predictions["row"], *pd.read_csv("run/oof_predictions.csv")["row"]]
    assert sorted(rows) == list(range(len(shop)))


def test_a_threshold_is_met_out_of_fold_and_used_everywhere(hp, shop):
    run = hp.search(f"{CLASSIFY} --positive good --threshold recall=0.95")
    summary, held, folds = run.summary, run.predictions, pd.read_csv("run/oof_predictions.csv")
    assert sorted([*held["row"], *folds["row"]]) == list(range(len(shop)))
    assert folds["actual"].tolist() == shop["grade"][folds["row"]].tolist()
    recall = metrics.recall_score(folds["actual"], folds["predicted"], pos_label="good")
    assert 0.95 <= recall < 0.98 and summary["threshold"] < 0.5
    hp("refit run --all-rows --out best.joblib")
    hp("refit run --model ensemble --all-rows --out blend.joblib")
    for name, which, key, refitted in (
        ("best_estimator", "best", "threshold", "best.joblib"),
        ("ensemble", "ensemble", "ensemble_threshold", "blend.joblib"),
    ):
        answers = predicted(hp, f"run shop.csv --model {which}")
        expected = np.where(answers["proba_good"] >= summary[key], "good", "poor")
        np.testing.assert_array_equal(answers["predicted"], expected)
        np.testing.assert_array_equal(joblib.load(f"run/{name}.joblib").predict(shop), expected)
        precision = metrics.precision_score(held["actual"], expected[held["row"]], pos_label="good")
        assert summary["holdout"][name]["precision"] == pytest.approx(precision)
        assert joblib.load(refitted).threshold == summary[key]
    assert "the candidate of rank 3 of run" in hp("refit run --rank 3 --out third.joblib").stdout
    assert joblib.load("third.joblib").threshold not in (None, summary["threshold"])
    answers = predicted(hp, "run shop.csv --threshold 0.6")
    assert (answers["predicted"] == "good").equals(answers["proba_good"] >= 0.6)
    assert "for a regression" in hp.refusal("predict run shop.csv --interval 0.9")
    assert "Give a probability" in hp.refusal("predict run shop.csv --threshold 20")

    again = hp.search(f"{CLASSIFY} --positive good --threshold 0.7").summary
    assert (again["threshold"], again["fits"]["trained"]) == (0.7, 0)


def test_a_threshold_needs_two_classes(hp, shop):
    for command in (REGRESS, "classify shop.csv --target region"):
        assert "two classes" in hp.refusal(f"{command} --threshold f1 --out run")
    assert not Path("run").exists()


def test_intervals_are_those_whose_coverage_the_run_reports(hp, shop):
    run = hp.search(f"{REGRESS} --scoring mae")
    summary, rows = run.summary, run.predictions["row"]
    assert next(iter(summary["holdout"]["ensemble"])) == "mae"
    assert summary["cv_value"] == pytest.approx(run.results["cv_mae"][0])
    assert "The model is the best estimator, since you chose what to search" in run.stdout
    offered = run.stdout.split("Next:\n")[1].splitlines()
    assert [line.split()[1] for line in offered] == ["predict", "evaluate", "export"]
    for line in offered:
        command = re.sub(r"\w+_ROWS", "shop", line.split(maxsplit=1)[1])
        assert "the model of run" in hp(command).output
    for which, name in MODELS.items():
        answers = predicted(hp, f"run shop.csv --model {which} --interval 0.9")
        is_covered = shop["sales"].between(answers["low"], answers["high"])
        assert is_covered[rows].mean() == summary["holdout_coverage"][name]["coverage"] > 0.75
    assert "Used the model of run" in hp("predict run shop.csv").stderr
    assert "Used an ensemble of" in hp("predict run/ensemble.joblib shop.csv").stderr
    assert "holds an ensemble" in hp.refusal("predict run/ensemble.joblib shop.csv --model best")
    assert "two classes" in hp.refusal("predict run shop.csv --threshold 0.5")


def test_a_refitted_ensemble_learns_from_the_holdout_and_keeps_its_blend(hp, shop):
    hp.search(REGRESS)
    hp("refit run --model ensemble --all-rows --out all.joblib")
    old, new = joblib.load("run/ensemble.joblib"), joblib.load("all.joblib")
    np.testing.assert_array_equal(new.weights_, old.weights_)
    for before, after in zip(old.members_, new.members_, strict=True):
        unseeded = {"random_state": None}
        assert before[-1].get_params() | unseeded == after[-1].get_params() | unseeded
        assert after[0].encodings_["size"].centre == shop["size"].quantile(0.5, "higher")
    assert "low" in predicted(hp, "all.joblib shop.csv --interval 0.8")
    assert "Give one" in hp.refusal("refit run --model ensemble --rank 2 --out m.joblib")


def test_a_target_that_was_never_negative_is_never_predicted_so(hp, shop):
    shop["returns"] = (shop["sales"] - 170).clip(lower=0)
    shop["change"] = shop.pop("sales") - 170
    shop.to_csv("shop.csv", index=False)
    hp.search("regress shop.csv --target returns --target change --drop grade")
    shop.assign(size=shop["size"] - 20).to_csv("small.csv", index=False)
    for which in MODELS:
        answers = predicted(hp, f"run small.csv --model {which} --interval 0.9")
        assert answers[["predicted_returns", "low_returns"]].min().min() == 0
        assert answers["predicted_change"].min() < 0


@pytest.mark.parametrize("command", [f"{CLASSIFY} --threshold f1", f"{REGRESS} --weight size"])
def test_evaluate_repeats_the_holdouts_scores_on_its_rows(hp, shop, command):
    run = hp.search(command)
    held = shop.loc[run.predictions["row"]]
    held.to_csv("held.csv", index=False)
    for which, name in MODELS.items():
        hp(f"evaluate run held.csv --model {which} --out scores.json")
        scores = pd.DataFrame(json.loads(Path("scores.json").read_text())["scores"])
        assert scores.loc["value"].to_dict() == pytest.approx(run.summary["holdout"][name])
        assert scores.loc["holdout"].to_dict() == run.summary["holdout"][name]
        widths = scores.loc["high"] - scores.loc["low"]
        assert widths.iloc[0] > 0 and (widths >= 0).all()  # a recall of 1 does not vary
    held.assign(staff=held["staff"] * 1000).to_csv("shifted.csv", index=False)
    assert "Shifted: 'staff'" in hp("evaluate run shifted.csv").stdout
    assert "still needed" in hp.refusal("evaluate run held.csv --out run/summary.json")
    held.drop(columns=["sales", "grade"]).to_csv("unlabelled.csv", index=False)
    assert repr(run.summary["targets"][0]) in hp.refusal("evaluate run unlabelled.csv")


def test_a_run_of_format_1_is_evaluated_and_says_what_it_lacks(hp):
    shutil.copytree(FORMAT_1, "old")
    assert "Search again" in hp.refusal("predict old/regress old/table.csv --interval 0.9")
    assert "RMSE" in hp("evaluate old/regress old/table.csv --model ensemble").stdout
    hp("refit old/regress --model ensemble --all-rows --data old/table.csv --out all.joblib")
    assert len(predicted(hp, "all.joblib old/table.csv")) == 60
    table = pd.read_csv("old/table.csv")
    table.loc[3, "grade"] = "fair"
    table.to_csv("new.csv", index=False)
    assert "line 5, column 'grade': 'fair'" in hp.refusal("evaluate old/classify new.csv")


@pytest.mark.parametrize("kind", ["pipeline", "wrapper", "wrapper on an array"])
def test_predict_takes_what_a_search_in_python_produces(hp, shop, kind):
    model, X = hpsearch.KerasRegressor(epochs=2, random_state=0), shop[["size", "store"]]
    grid = {"neurons": [4, 8]}
    if kind == "pipeline":
        model, X = make_pipeline(hpsearch.TableEncoder(), model), shop[["size", "region", "day"]]
        grid = {"kerasregressor__neurons": [4, 8]}
    (X if "array" in kind else shop).to_csv("new.csv", index=False)
    X = X.to_numpy() if "array" in kind else X
    search = hpsearch.GridSearchCV(model, grid, cv=2).fit(X, shop["sales"])
    ensemble = hpsearch.make_ensemble(search, X, shop["sales"])
    for saved in (search, ensemble, search.best_estimator_):
        joblib.dump(saved, "model.joblib")
        answers = predicted(hp, "model.joblib new.csv")
        np.testing.assert_allclose(answers["predicted"], saved.predict(X), rtol=1e-5)
    if kind == "wrapper":
        shop.assign(size=shop["staff"]).to_csv("new.csv", index=False)
        assert "column 'size' is missing" in hp.refusal("predict model.joblib new.csv")


@pytest.mark.parametrize("flags", ["", "--order-by size"])
def test_the_ensemble_holds_models_of_all_training_rows(hp, shop, flags):
    n_train = hp.search(f"{REGRESS} {flags}").summary["n_train"]
    ensemble, best = joblib.load("run/ensemble.joblib"), joblib.load("run/best_estimator.joblib")
    of_all_rows = np.array([each.network.X_shape_[0] == n_train for each in ensemble.members_])
    assert ensemble.weights_.sum() == pytest.approx(1)
    assert of_all_rows.all() == bool(flags)  # forward folds lack the latest rows
    gaps = [abs(each.outputs(shop) - best.outputs(shop)).max() for each in ensemble.members_]
    assert min(gaps) < 1e-9

"""classify and regress, from the table to the folder."""

import logging
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

pytestmark = pytest.mark.usefixtures("quick_baselines")

CLASSIFY = "classify shop.csv --drop sales"
REGRESS = "regress shop.csv --target sales --drop grade"
TINY = "--n-iter 1 --cv 2 --param epochs=2 --param neurons=4"  # where the scores do not matter


def test_classify_writes_a_run_whose_scores_are_those_of_its_files(hp, shop):
    run = hp.search(f"{CLASSIFY} --positive poor")
    summary, results, held = run.summary, run.results, run.predictions
    assert list(held) == ["row", "actual", "predicted", "proba_good", "proba_poor"]
    assert held["actual"].tolist() == shop["grade"][held["row"]].tolist()
    assert (held["actual"] == "good").sum() == round(0.2 * (shop["grade"] == "good").sum())
    for name in ("best_estimator", "ensemble"):
        model, rows = joblib.load(run.path / f"{name}.joblib"), shop.loc[held["row"]]
        probabilities = model.predict_proba(rows)
        is_poor, flagged = held["actual"] == "poor", model.predict(rows) == "poor"
        assert summary["holdout"][name] == pytest.approx(
            {
                "precision": metrics.precision_score(is_poor, flagged),
                "recall": metrics.recall_score(is_poor, flagged),
                "f1": metrics.f1_score(is_poor, flagged),
                "average_precision": metrics.average_precision_score(is_poor, probabilities[:, 1]),
                "accuracy": metrics.accuracy_score(held["actual"], model.predict(rows)),
                "balanced_accuracy": metrics.recall_score(
                    held["actual"], model.predict(rows), average="macro"
                ),
                "log_loss": metrics.log_loss(held["actual"], probabilities),
                "roc_auc": metrics.roc_auc_score(held["actual"], probabilities[:, 1]),
            }
        )
    low, high = summary["holdout_intervals"]["best_estimator"]["log_loss"]
    assert low < summary["holdout"]["best_estimator"]["log_loss"] < high
    assert results["rank_test_score"].tolist() == [1, 2, 3]
    assert summary["cv_score"] == pytest.approx(results["mean_test_score"].max())
    assert summary["best_params"]["activation"] == results["param_activation"][0]
    assert summary["fits"] == {"trained": 9, "reused": 0, "failed": 0}
    assert summary["features"]["used"]["day"] == "date"
    assert set(summary["features"]["dropped"]) == {"id", "sales"}
    assert "Read 240 rows" in run.stderr and "id (an identifier" in run.stderr
    commonest = shop["grade"].mode()[0]
    assert summary["holdout"]["constant"]["accuracy"] == (held["actual"] == commonest).mean()
    assert "constant" in run.stdout and "Saved in run" in run.stdout


def test_regress_predicts_several_targets_in_their_own_units(hp, shop):
    run = hp.search("regress shop.csv --target ' SALES' --target size --drop grade")
    held = run.predictions
    assert list(held) == ["row", "actual_sales", "predicted_sales", "actual_size", "predicted_size"]
    actual, predicted = held.filter(like="actual"), held.filter(like="predicted")
    assert run.summary["holdout"]["best_estimator"] == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(actual, predicted),
            "mae": metrics.mean_absolute_error(actual, predicted),
            "r2": metrics.r2_score(actual, predicted),
        }
    )
    np.testing.assert_allclose(predicted.mean(), actual.mean(), rtol=0.1)


def test_a_regression_holds_out_a_fifth_of_every_decile(hp, shop):
    held = hp.search(REGRESS, budget=TINY).predictions
    deciles = pd.qcut(shop["sales"], 10, labels=False)
    assert set(deciles[held["row"]].value_counts()) == {4, 5}


@pytest.mark.parametrize("command", [CLASSIFY, REGRESS])
def test_holdout_features_take_no_part_in_any_choice(hp, shop, command):
    first = hp.search(command)
    held = first.predictions["row"]
    changed = shop.copy()
    changed.loc[held, ["id", "day", "region", "staff"]] = ["a", "01/01/1990", "moon", None]
    changed.loc[held, "size"] += 1e6
    changed.to_csv("shop.csv", index=False)
    second = hp.search(command, out="second")
    pd.testing.assert_frame_equal(first.scores, second.scores)
    for name in ("best_estimator.joblib", "ensemble.joblib"):
        before, after = (joblib.load(run.path / name).predict(shop) for run in (first, second))
        np.testing.assert_array_equal(before, after)
    assert first.summary["holdout"] != second.summary["holdout"]


@pytest.mark.parametrize("strategy", ["random", "adaptive"])
def test_one_seed_fixes_the_run_on_any_number_of_workers(hp, shop, strategy):
    one, two, other = (
        hp.search(f"{REGRESS} --strategy {strategy} {flags}", out=f"run{number}")
        for number, flags in enumerate(["--n-jobs 1", "--n-jobs 2", "--seed 1"])
    )
    pd.testing.assert_frame_equal(one.scores, two.scores)
    assert one.summary["holdout"] == two.summary["holdout"] != other.summary["holdout"]


def test_a_failing_candidate_is_one_row_with_its_reason(hp, shop):
    grid = "--strategy grid --cv 2 --param optimizer=sgd --param learning_rate=1e9,0.01"
    run = hp.search(REGRESS, budget=f"{grid} --param epochs=5 --param neurons=[8],[99999,99999]")
    assert run.results["status"].tolist() == ["finished", "failed", "failed", "failed"]
    reasons = " ".join(run.results["failure"].dropna())
    assert "diverged" in reasons and "limit" in reasons
    assert "3 of 4 candidates failed" in run.stdout


def test_when_every_fit_fails_no_model_is_written(hp, shop):
    result = hp(f"{REGRESS} --param optimizer=sgd --param learning_rate=1e12 --out run", status=1)
    assert "diverged" in result.stderr
    assert not list(Path("run").glob("*.joblib"))


def test_only_active_parameters_are_reported_and_none_is_trained_twice(hp, shop):
    grid = "--strategy grid --cv 2 --param epochs=20 --param activation=relu,leaky_relu"
    run = hp.search(REGRESS, budget=f"{grid} --param leaky_slope=30,60 --n-iter 1")
    assert "--n-iter has no effect" in run.stderr and len(run.results) > 1
    assert run.summary["best_params"] == {"activation": "relu", "epochs": 20}
    assert run.summary["fits"]["trained"] == 6


def test_the_summary_says_when_the_epoch_limit_cut_training_short(hp, shop):
    run = hp.search(f"{REGRESS} --param patience=50")
    assert any("limit of 15 epochs" in warning for warning in run.summary["warnings"])


def test_a_baseline_that_wins_is_named(hp, shop):
    run = hp.search(f"{REGRESS} --param learning_rate=1e-7")
    assert "a linear model beat the model" in run.summary["verdict"]
    assert run.summary["verdict"] in run.stdout


def test_time_alone_means_an_adaptive_search(hp, shop):
    Path("two.toml").write_text("[fixed]\nepochs = 3\n[space]\nneurons = [4, 8]")
    run = hp.search(REGRESS, budget="--time 600 --search two.toml")
    assert (run.summary["strategy"], run.summary["n_candidates"]) == ("adaptive", 2)


def test_a_random_search_keeps_some_of_its_candidates_for_draws(hp, shop):
    starts = "start = [{neurons = 1}, {neurons = 2}, {neurons = 3}, {neurons = 5}]"
    Path("own.toml").write_text(f"{starts}\n[fixed]\nepochs = 3\n[space]\nneurons = [4, 8]")
    run = hp.search(REGRESS, budget="--n-iter 4 --cv 2 --search own.toml")
    assert sorted(run.results["param_neurons"]) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("flags", "name", "reference"),
    [
        ("--scoring f1", "f1", metrics.f1_score),
        ("--scoring recall --positive POOR", "recall", metrics.recall_score),
        ("--scoring average_precision", "average_precision", metrics.average_precision_score),
        ("--scoring neg_brier_score", "brier_score", metrics.brier_score_loss),
    ],
)
def test_a_searched_metric_is_about_the_positive_class(hp, shop, flags, name, reference):
    run = hp.search(f"{CLASSIFY} {flags} --train-scores")
    held, positive = run.predictions, "poor" if "--positive" in flags else "good"  # the rarer
    assert run.summary["positive_class"] == positive
    assert f"the positive class is {positive}" in run.stdout
    assert f"predicted probability of {positive}" in (run.path / "report.html").read_text("utf-8")
    by_label = name in ("f1", "recall")
    answers = held["predicted"] == positive if by_label else held[f"proba_{positive}"]
    value = run.summary["holdout"]["best_estimator"][name]
    assert value == pytest.approx(reference(held["actual"] == positive, answers))
    low, high = run.summary["holdout_intervals"]["best_estimator"][name]
    assert low <= value <= high
    assert np.isfinite(run.results[["mean_test_score", "mean_train_score"]]).all(axis=None)


@pytest.mark.parametrize("labels", [(-1, 1), (False, True), ("+", "<=50K"), (0.5, 1.5)])
def test_labels_come_back_as_given(hp, shop, labels):
    shop.assign(grade=np.where(shop["grade"] == "good", *labels)).to_csv("shop.csv", index=False)
    held = hp.search(CLASSIFY, budget=TINY).predictions
    assert set(held["actual"]) == set(labels) >= set(held["predicted"])


def test_a_label_runs_neither_in_a_spreadsheet_nor_in_the_terminal(hp, shop):
    shop.replace({"good": "=1+1", "poor": "\x1b[2J[red]"}).to_csv("shop.csv", index=False)
    run = hp.search(CLASSIFY, budget=TINY)
    assert "'=1+1" in set(run.predictions["actual"])
    assert r"\x1b[2J[red]" in run.stderr


def test_rows_without_a_target_are_counted_and_keep_the_others_numbers(hp, shop):
    shop.loc[:9, "sales"] = None
    shop.to_csv("shop.csv", index=False)
    run = hp.search(REGRESS, budget=TINY)
    assert (run.summary["n_rows"], run.summary["n_rows_without_target"]) == (240, 10)
    assert run.predictions["actual"].tolist() == shop["sales"][run.predictions["row"]].tolist()


def test_leaks_missing_codes_and_repeated_rows_are_named(hp, shop):
    shop["tax"] = shop["sales"] * 0.2
    shop.loc[:30, "size"] = -999
    pd.concat([shop, shop]).drop(columns="id").to_csv("shop.csv", index=False)
    summary = hp.search(f"{REGRESS} --split-duplicates", budget=TINY).summary
    warnings = " ".join(summary["warnings"])
    assert "'tax'" in warnings and "tax" in summary["features"]["used"]
    assert "--missing" in warnings and "-999" in warnings
    assert summary["n_holdout_rows_also_in_train"] > 48


def test_weights_count_in_training_and_in_scores(hp, shop):
    wrong = np.arange(len(shop)) % 2 == 0
    shop.assign(sales=shop["sales"] + 500 * wrong, w=1000 * ~wrong).to_csv("shop.csv", index=False)
    summary = hp.search(f"{REGRESS} --weight w --param learning_rate=0.02").summary
    assert "w" not in summary["features"]["used"]
    assert -summary["cv_score"] < 40
    assert all(scores["rmse"] < 50 for scores in summary["holdout"].values())


def test_balanced_class_weights_favour_the_rare_class(hp, shop):
    shop.assign(grade=np.arange(len(shop)) % 8 == 0).to_csv("shop.csv", index=False)
    linear = f"{CLASSIFY} --drop day --drop store --strategy grid --param neurons=[] --cv 2"
    flags = "--param learning_rate=0.05 --param epochs=30"
    plain = hp.search(linear, budget=flags).predictions
    balanced = hp.search(f"{linear} --class-weight balanced", "balanced", flags).predictions
    assert plain["proba_True"].mean() < 0.2 < 0.4 < balanced["proba_True"].mean()


def test_a_test_file_in_another_dialect_is_the_holdout(hp, shop):
    shop[:200].to_csv("shop.csv", index=False)
    shop[200:].iloc[:, ::-1].to_csv("later.csv", index=False, sep=";", decimal=",")
    run = hp.search(f"{REGRESS} --test later.csv", budget=TINY)
    assert run.summary["n_train"] == 200
    assert run.predictions["actual"].tolist() == shop["sales"][200:].tolist()
    expected = joblib.load("run/best_estimator.joblib").predict(shop[200:])
    np.testing.assert_allclose(run.predictions["predicted"], expected)


def test_quiet_prints_results_only(hp, shop):
    assert hp.search(f"{REGRESS} --quiet", budget=TINY).stderr == ""


@pytest.mark.parametrize("flag", ["--group ward_number", "--order-by day"])
def test_labels_that_the_holdout_never_shares_do_not_mislead(hp, flag):
    rng, ward = np.random.default_rng(0), np.arange(2000) // 5
    frame = pd.DataFrame({"ward": [f"w {n}" for n in ward], "x": rng.normal(size=2000)})
    y = frame["x"] + rng.normal(size=400)[ward]
    frame.assign(y=y, **{flag.split()[1]: ward}).to_csv("wards.csv", index=False)
    hp.search(f"regress wards.csv --target y {flag}")
    model = joblib.load("run/best_estimator.joblib")
    names = model[0].get_feature_names_out().tolist()
    matrix = model[0].transform(frame.assign(day=ward))
    without = matrix * (np.array(names) != "ward_mean_1")
    gained = np.mean((model[-1].predict(without) - y) ** 2 - (model[-1].predict(matrix) - y) ** 2)
    assert "ward_mean_1" in names and gained < 0.1


def test_a_test_file_unlike_the_training_rows_gets_a_warning(hp, shop):
    shop[:180].to_csv("shop.csv", index=False)
    shop[180:].assign(size=shop["size"] * 1000).to_csv("later.csv", index=False)
    run = hp.search(f"{REGRESS} --test later.csv", budget=TINY)
    assert any("later.csv" in each and "'size'" in each for each in run.summary["warnings"])


def test_a_command_leaves_the_logger_as_it_was(hp):
    logger = logging.getLogger("hpsearch")
    before = list(logger.handlers), logger.propagate, logger.level
    hp("list")
    hp.refusal("regress nowhere.csv --quiet")
    assert (logger.handlers, logger.propagate, logger.level) == before

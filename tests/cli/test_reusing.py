"""predict, refit and export."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

CLASSIFY = "classify shop.csv --drop sales"
REGRESS = "regress shop.csv --target sales --drop grade"
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def predicted(hp, line, **reading):
    return pd.read_csv(io.StringIO(hp(f"predict {line}").stdout), **reading)


@pytest.mark.parametrize("command", [CLASSIFY, REGRESS])
def test_predict_gives_the_holdouts_answers_from_any_form_of_the_rows(hp, shop, command):
    held = hp.search(command).predictions.drop(columns="actual")
    everything = predicted(hp, "run shop.csv")
    pd.testing.assert_frame_equal(everything.loc[held["row"]].reset_index(drop=True), held)

    ambiguous = shop.index[shop["day"] == "02/01/2024"][0]
    row = shop.loc[[ambiguous], ["staff", "size", "region", "store", "day", "id"]].assign(new="?")
    row.to_csv("one.csv", index=False, sep=";", decimal=",")
    row.to_excel("one.xlsx", index=False)
    for name in ("one.csv", "one.xlsx"):
        alone = predicted(hp, f"run/best_estimator.joblib {name} --copy ID")
        assert alone.pop("id").tolist() == row["id"].tolist()
        expected = everything.loc[[ambiguous]].assign(row=0).reset_index(drop=True)
        pd.testing.assert_frame_equal(alone, expected)


def test_a_saved_model_predicts_in_a_new_process_without_tensorflow(hp, shop, tmp_path_factory):
    held = hp.search(CLASSIFY).predictions
    program = """
import sys, joblib, pandas
frame = pandas.read_csv(sys.argv[1] + "/shop.csv")
joblib.load(sys.argv[1] + "/run/ensemble.joblib").predict(frame)
print(joblib.load(sys.argv[1] + "/run/best_estimator.joblib").predict_proba(frame)[:, 0].tolist())
assert not {"tensorflow", "keras", "numba", "optuna"} & set(sys.modules)
"""
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    printed = subprocess.check_output([sys.executable, "-c", program, Path.cwd()], cwd=elsewhere)
    np.testing.assert_allclose(np.array(eval(printed))[held["row"]], held["proba_good"], rtol=1e-9)


def test_predict_refuses_what_it_cannot_use_and_replaces_no_input(hp, shop):
    hp.search(REGRESS)
    shop.drop(columns="size").to_csv("short.csv", index=False)
    joblib.dump({"a": 1}, "other.joblib")
    assert "'size'" in hp.refusal("predict run short.csv")
    assert "no saved model" in hp.refusal("predict shop.csv shop.csv")
    Path("search.joblib").write_bytes(b"c__main__\nmy_builder\n.")  # a pickle of that name
    assert "needs code that is not here" in hp.refusal("predict search.joblib shop.csv")
    assert "not a run's model" in hp.refusal("predict other.joblib shop.csv")
    assert "no finished run" in hp.refusal("predict . shop.csv")
    assert "would replace" in hp.refusal("predict run shop.csv --out shop.csv")
    assert "would replace" in hp.refusal("predict run shop.csv --out run/cv_results.csv")
    shop[:5].to_csv("new.csv", index=False)
    shutil.copy("shop.csv", "moved.csv")
    for model in ("run", "run/ensemble.joblib"):
        assert "still needed" in hp.refusal(f"predict {model} new.csv --out shop.csv")
    assert "--overwrite" in hp.refusal("predict run new.csv --out moved.csv")
    assert "writes CSV" in hp.refusal("predict run shop.csv --out answers.xlsx")
    assert "folder or a device" in hp.refusal("predict run shop.csv --out run")
    for _ in range(2):  # earlier predictions may be replaced
        hp("predict run/ensemble.joblib shop.csv --out new/answers.csv")
    assert len(pd.read_csv("new/answers.csv")) == len(shop)


@pytest.mark.parametrize("flags", ["", "--group store", "--order-by day --weight size"])
def test_refit_repeats_the_winner_or_trains_another(hp, shop, flags):
    run = hp.search(f"{REGRESS} {flags}")
    for name, options in {"same": "", "second": "--rank 2", "all": "--all-rows"}.items():
        hp(f"refit run {options} --out {name}.joblib")
    # In time order, the run's own model has learnt from the hold-out too.
    models = ("run --model best", "same.joblib", "all.joblib")
    best, same, everything = (predicted(hp, f"{model} shop.csv") for model in models)
    pd.testing.assert_frame_equal(same, best)
    assert not everything.equals(best)
    rate = joblib.load("second.joblib")[-1].get_params()["learning_rate"]
    assert rate == pytest.approx(run.results["param_learning_rate"][1])


def test_refit_needs_the_runs_own_rows(hp, shop):
    hp.search(REGRESS)
    assert "1 to 3" in hp.refusal("refit run --rank 4 --out m.joblib")
    Path("shop.csv").rename("moved.csv")
    assert "--data" in hp.refusal("refit run --out m.joblib")
    hp("refit run --data moved.csv --out m.joblib")
    shop[:-1].to_csv("shop.csv", index=False)
    assert "has changed" in hp.refusal("refit run --out m.joblib")


def test_export_takes_raw_numbers_and_gives_the_targets_units(hp, shop):
    import keras

    shop["store"] += 10**9
    shop.to_csv("shop.csv", index=False)
    hp.search(f"{REGRESS} --drop day --drop region --param bins=4")
    for name in ("best_estimator", "ensemble"):
        said = hp(f"export run/{name}.joblib --out model.keras").stdout
        assert "raw columns" in said and "store, size, staff" in said
        assert "digits that matter in: store." in said
        exported = keras.saving.load_model("model.keras")(
            shop[["store", "size", "staff"]].to_numpy()
        )
        expected = predicted(hp, f"run/{name}.joblib shop.csv")["predicted"]
        np.testing.assert_allclose(np.ravel(exported), expected, atol=1e-4 * shop["sales"].std())


def test_a_wide_table_is_screened_and_its_models_still_take_every_column(hp):
    import keras

    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 24))).add_prefix("x")
    X.assign(y=X["x5"].abs()).to_csv("wide.csv", index=False)
    budget = "--n-iter 6 --cv 3 --param neurons=16"  # the third start screens
    run = hp.search("regress wide.csv --target y", budget=budget)
    assert run.results["param_screen"][0] and not run.results["param_screen"].all()
    kept, features = joblib.load("run/best_estimator.joblib").used_columns, run.summary["features"]
    assert features["used"] == kept and len(features["screened_out"]) == 24 - len(kept)
    assert f"uses {len(kept)} of the 24 features" in run.stdout
    assert f"{24 - len(kept)} columns screened out" in Path("run/report.html").read_text("utf-8")
    assert "x5" in kept and len(kept) <= 3
    hp("refit run --out again.joblib")
    expected = predicted(hp, "run wide.csv")["predicted"]
    np.testing.assert_array_equal(predicted(hp, "again.joblib wide.csv")["predicted"], expected)
    hp("export run --out model.keras")
    exported = keras.saving.load_model("model.keras")(X.to_numpy())
    np.testing.assert_allclose(np.ravel(exported), expected, atol=1e-4)


def test_export_writes_the_model_that_is_asked_for(hp, shop):
    import onnxruntime

    hp.search(f"{CLASSIFY} --drop day --drop store --drop staff")
    inputs = {"region": shop[["region"]].to_numpy(object), "size": shop[["size"]].to_numpy()}
    for which in ("best", "ensemble"):
        hp(f"export run --model {which} --out model.onnx")
        (exported,) = onnxruntime.InferenceSession("model.onnx").run(["probabilities"], inputs)
        expected = predicted(hp, f"run shop.csv --model {which}").filter(like="proba_")
        np.testing.assert_allclose(exported, expected, atol=1e-4)


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_run_of_format_1_opens_whole(hp, task):
    shutil.copytree(FORMAT_1, "old")
    for name in ("best_estimator", "ensemble"):
        now = predicted(hp, f"old/{task}/{name}.joblib old/table.csv")
        pd.testing.assert_frame_equal(now, pd.read_csv(f"old/{task}/{name}.expected.csv"))
    assert not hp(f"report old/{task}").stderr
    assert 'class="missing"' not in Path(f"old/{task}/report.html").read_text("utf-8")
    hp(f"refit old/{task} --rank 2 --data old/table.csv --out second.joblib")
    assert len(predicted(hp, "second.joblib old/table.csv")) == len(now)


def test_predict_warns_of_a_column_in_another_unit(hp, shop):
    hp.search(REGRESS)
    assert "Warning" not in hp("predict run shop.csv").stderr
    shop.assign(size=shop["size"] * 1000).to_csv("new.csv", index=False)
    assert re.search("Warning: .*'size'", hp("predict run new.csv").stderr)


def test_a_run_remembers_its_encoding_and_copies_long_numbers_exactly(hp, shop):
    shop["region"] = shop["region"].map({"north": "север", "south": "юг", "east": "восток"})
    shop.to_csv("shop.csv", index=False, encoding="cp1251")
    hp.search(f"{REGRESS} --encoding cp1251")
    serials = pd.array([1234567890123456789 + n for n in range(len(shop))], "Int64")
    serials[1] = None
    shop.assign(serial=serials).to_parquet("new.parquet")
    copied = predicted(hp, "run new.parquet --copy serial", dtype={"serial": "Int64"})
    pd.testing.assert_extension_array_equal(copied.pop("serial").array, serials)
    pd.testing.assert_frame_equal(predicted(hp, "run shop.csv"), copied)


def test_a_target_on_another_sheet_is_pointed_to(hp, shop):
    with pd.ExcelWriter("book.xlsx") as book:
        shop.drop(columns="sales").to_excel(book, sheet_name="Staff", index=False)
        shop.to_excel(book, sheet_name="Takings", index=False)
    assert "Takings" in hp.refusal("regress book.xlsx --target sales")

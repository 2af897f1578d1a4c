import json
import logging
import shlex
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import joblib
import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.model_selection import RandomizedSearchCV
from threadpoolctl import threadpool_info

import hpsearch
from hpsearch.cli import main
from hpsearch.runs.request.request import read_request

QUICK = {"n_iter": 2, "cv": 2, "param": {"epochs": [10], "neurons": [8]}}
QUICK_FLAGS = "--n-iter 2 --cv 2 --param epochs=10 --param neurons=8"


@pytest.fixture
def loans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 150
    frame = pd.DataFrame({"debt": rng.normal(size=n).round(3), "town": rng.choice([*"abc"], n)})
    frame["day"] = pd.date_range("2024-01-01", periods=50).repeat(3)
    frame["default"] = np.where(frame["debt"] + rng.normal(size=n) > 0.5, "<b>late", "paid")
    frame.to_csv("loans.csv", index=False)
    return frame.set_axis(np.arange(n)[::-1] + 1000)


def command_lines_summary():
    line = f"classify loans.csv --target default {QUICK_FLAGS} --out command"
    assert CliRunner().invoke(main, shlex.split(line)).exit_code == 0
    return json.loads(Path("command/summary.json").read_text())


def test_a_path_and_any_frame_give_the_command_lines_scores(loans):
    expected = command_lines_summary()["holdout"]
    for number, data in enumerate((Path("loans.csv"), loans, polars.from_pandas(loans))):
        run = hpsearch.classify(data, target="default", out=f"run-{number}", **QUICK)
        assert run.summary["holdout"] == expected
    assert (run.folder / "report.html").exists()
    assert len(run.cv_results) == 2
    assert hpsearch.load_run("run-2").summary == run.summary
    assert "&lt;b&gt;late" in run._repr_html_() and "<b>late" not in run._repr_html_()


def test_a_run_predicts_evaluates_and_refits_frames(loans):
    train, test = loans[:100], loans[100:]
    run = hpsearch.regress(train, target="debt", test=test, **QUICK)
    answers = run.predict(test, model="ensemble", interval=0.9, copy="day")
    assert list(answers) == ["row", "day", "predicted", "low", "high"]
    assert answers["day"].equals(test["day"])
    with pytest.warns(hpsearch.DataShiftWarning, match="town"):
        scores = run.evaluate(test.assign(town="z"))
    assert list(scores) == ["value", "low", "high", "holdout"]
    scores = run.evaluate(test)
    np.testing.assert_allclose(scores["value"], scores["holdout"])
    np.testing.assert_array_equal(run.refit().outputs(test), run.best_estimator.outputs(test))
    with pytest.raises(hpsearch.InputError, match="given a DataFrame"):
        hpsearch.load_run(run.folder).refit()


def test_a_search_without_time_for_folds_replaces_no_fuller_one(loans, monkeypatch):
    monkeypatch.setattr("hpsearch.runs.data.problem.CV_CELLS_PER_SECOND", 0.01)
    quick = {name: value for name, value in QUICK.items() if name != "cv"}
    short = {**quick, "n_iter": 4, "time": 6000}
    hasty = hpsearch.classify(loans, **short)
    assert hasty.summary["n_folds"] == 1 and "validation rows" in repr(hasty)
    whole = hpsearch.classify(loans, **quick)
    assert whole.folder == hasty.folder and whole.summary["n_folds"] == 5
    assert hpsearch.classify(loans, **short).summary == whole.summary


def test_features_and_targets_may_be_given_apart(loans):
    X, y = loans.drop(columns="default"), loans["default"]
    expected = hpsearch.classify(loans, **QUICK).summary["holdout"]
    assert hpsearch.classify(X, y.reset_index(drop=True), **QUICK).summary["holdout"] == expected
    numbers = np.random.default_rng(0).normal(size=(100, 3))
    run = hpsearch.regress(numbers, numbers[:, :2] * 2, **QUICK)
    assert run.summary["targets"] == ["target_1", "target_2"]
    assert run.best_estimator.predict(numbers).shape == (100, 2)
    with pytest.raises(hpsearch.InputError, match="150 rows and y 149"):
        hpsearch.classify(X, list(y[1:]))
    with pytest.raises(hpsearch.InputError, match="both have 'default'"):
        hpsearch.classify(loans, y)


def test_a_model_takes_an_array_as_shap_gives_it(loans):
    X = loans[["debt", "town"]].assign(id=[f"row {at:03}" for at in range(len(loans))], one=1)
    run = hpsearch.classify(X, loans["default"], **QUICK)
    for model in run.best_estimator, run.ensemble:
        nameless = deepcopy(model)
        nameless.feature_names_in_ = None
        np.testing.assert_array_equal(nameless.predict_proba(X.to_numpy()), model.predict_proba(X))


def test_a_saved_model_is_scored_as_its_run_is(loans, capsys):
    rows = loans.assign(w=np.where(loans["debt"] > 0, 9.0, 1.0))
    rows.to_csv("rows.csv", index=False)
    run = hpsearch.regress(rows, "debt", weight="w", scoring="mae", **QUICK)
    assert run.refit(out="again.joblib").task.weight == joblib.load("again.joblib").task.weight
    line = "evaluate again.joblib rows.csv --out scores.json"
    assert CliRunner().invoke(main, shlex.split(line)).exit_code == 0
    name, scores = next(iter(json.loads(Path("scores.json").read_text())["scores"].items()))
    errors = abs(run.predict(rows, model="best")["predicted"] - rows["debt"])
    assert (name, scores["value"]) == ("mae", pytest.approx(np.average(errors, weights=rows["w"])))
    capsys.readouterr()
    run.evaluate(loans)
    assert "There is no 'w'" in capsys.readouterr().err


def test_calls_that_overlap_leave_the_process_as_they_found_it(loans):
    def state():
        logger = logging.getLogger("hpsearch")
        threads = {each["filepath"]: each["num_threads"] for each in threadpool_info()}
        return list(warnings.filters), list(logger.handlers), logger.propagate, threads

    def call(n_iter):
        return hpsearch.classify(loans, out=f"run-{n_iter}", **QUICK | {"n_iter": n_iter})

    call(1)  # libraries add filters when they are imported
    before = state()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(call, [2, 12]))
    assert state() == before


def test_a_path_may_start_in_the_home_folder(loans, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    run = hpsearch.classify(loans, out="~/run", **QUICK)
    run.predict("~/loans.csv", out="~/answers.csv")
    run.export("~/model.onnx")
    assert {*map(str, Path().iterdir())} == {"loans.csv", "run", "answers.csv", "model.onnx"}
    with pytest.raises(hpsearch.InputError, match="still needed"):
        run.predict("~/loans.csv", out="loans.csv")


def test_a_run_stays_itself_when_its_folder_is_replaced(loans):
    first, second = (hpsearch.classify(loans, threshold=each, **QUICK) for each in (0, 1))
    assert first.folder == second.folder
    assert set(first.predict(loans)["predicted"]) == {"<b>late"}
    assert set(second.predict(loans)["predicted"]) == {"paid"}


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [(np.eye(3), {}, "pandas or polars"), ("loans.csv", {"n_iters": 3}, "Did you mean 'n_iter'")],
)
def test_bad_arguments_are_explained(loans, data, flags, message):
    with pytest.raises(hpsearch.InputError, match=message):
        hpsearch.classify(data, **flags)


def test_the_default_space_suits_a_search_of_ones_own(loans):
    X, y = loans[["debt"]], loans["default"]
    space = hpsearch.default_space("classify") | {"epochs": [2]}
    search = RandomizedSearchCV(hpsearch.KerasClassifier(), space, n_iter=1, cv=2).fit(X, y)
    assert search.best_params_.keys() == space.keys()
    model = hpsearch.TableModel(hpsearch.TableEncoder(), hpsearch.KerasRegressor(epochs=2))
    space = hpsearch.default_space("regress", prefix="network__")
    space.pop("network__epoch_scale", None)
    search = hpsearch.AdaptiveSearchCV(model, space, n_iter=2, cv=2)
    assert list(search.fit(loans.drop(columns="debt"), X["debt"]).failures_) == ["", ""]


def test_the_default_space_is_searched_as_a_run_searches_it(loans):
    X, y = loans[["debt"]], loans["default"]
    request = read_request("classify", {})
    space = {**hpsearch.default_space("classify"), "neurons": [5]}
    del space["differences"]
    search = hpsearch.AdaptiveSearchCV(hpsearch.KerasClassifier(), space, n_iter=2, cv=2)
    result = clone(search).fit(X, y).result_
    assert result.shares == request.settings.snapshots
    for candidate, start in zip(result.candidates, request.space.starts, strict=False):
        assert candidate.params["learning_rate"] == start["learning_rate"]
        assert candidate.params["neurons"] == 5 and "differences" not in candidate.params
        assert candidate.score == pytest.approx(candidate.snapshot_scores.mean(axis=0).max())
    space |= {"patience": [2], "epochs": [3]}
    del space["weight_averaging"], space["epoch_scale"]
    assert search.fit(X, y).result_.shares == () and not any(search.failures_)


def test_a_notebook_shows_progress_and_gives_the_command_lines_scores(loans):
    cells = [
        "import hpsearch, pandas",
        f"run = hpsearch.classify(pandas.read_csv('loans.csv'), target='default', **{QUICK})\nrun",
        "print(run.summary['holdout'])",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook)
    bar, result = (each.data["text/html"] for each in notebook.cells[1].outputs if "data" in each)
    assert "<progress" in bar and "Finished" in bar
    assert "hold-out rows" in result and "boosted trees" in result
    assert notebook.cells[2].outputs[0].text.strip() == str(command_lines_summary()["holdout"])

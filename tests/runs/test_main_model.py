from threading import current_thread

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import hpsearch
from hpsearch.errors import Diverged
from hpsearch.models.tasks import Classification, Regression
from hpsearch.models.tasks.base import OutOfFoldRows
from hpsearch.runs import distilling, made_up_rows
from hpsearch.runs.refitting import Refitter

SMALL = {"n_iter": 2, "cv": 2, "quiet": True}


def rents(seed, n=400):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"size": rng.uniform(20, 150, n), "town": rng.choice([*"abc"], n)})
    rent = frame["size"] * frame["town"].map({"a": 8, "b": 10, "c": 15})
    return frame.assign(rent=rent + rng.normal(0, 60, n))


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpsearch.runs.budget.STUDENT_SECONDS", (0.3, 0.3))


def test_the_model_is_one_network_as_good_as_the_ensemble_and_is_the_default():
    run, fresh = hpsearch.regress(rents(0), **SMALL), rents(1, 2000)
    assert run.summary["model"]["source"] == "student"
    assert isinstance(run.model, hpsearch.TableModel)
    assert run.model.describe().startswith("2 columns → 96 → 96 → 96 → 1, silu, ")
    assert run.model.describe() in repr(run)
    assert run.model.describe() in (run.folder / "report.html").read_text(encoding="utf-8")
    errors = [run.evaluate(fresh, model=each).loc["rmse", "value"] for each in (None, "ensemble")]
    assert errors[0] < 1.03 * errors[1]
    answers = run.predict(fresh, interval=0.9)
    assert_array_equal(
        answers["predicted"], joblib.load(run.folder / "model.joblib").predict(fresh)
    )
    assert 0.85 < fresh["rent"].between(answers["low"], answers["high"]).mean() < 0.96
    assert_array_equal(run.refit().outputs(fresh), run.model.outputs(fresh))


def test_the_holdout_takes_no_part_in_the_model():
    train, test = rents(0), rents(1, 100)
    first, second = (
        hpsearch.regress(train, test=each, **SMALL) for each in (test, test.assign(rent=1.0))
    )
    assert_array_equal(first.model.outputs(test), second.model.outputs(test))


@pytest.mark.parametrize("failure", ["falls short", "diverges"])
def test_a_student_that_fails_gives_way_to_the_ensemble_and_the_run_says_so(monkeypatch, failure):
    def diverge(*arguments):
        raise Diverged("the loss is not finite")

    if failure == "diverges":
        monkeypatch.setattr("hpsearch.runs.main_model.distil", diverge)
    else:
        monkeypatch.setitem(distilling.STUDENT, "learning_rate", 1e-7)
    run = hpsearch.regress(rents(0), **SMALL)
    assert "The model is the ensemble, since" in repr(run)
    assert run.summary["holdout"]["model"] == run.summary["holdout"]["ensemble"]
    assert_array_equal(run.model.outputs(rents(1)), run.ensemble.outputs(rents(1)))


def test_a_shortfall_that_the_few_real_rows_miss_shows_on_made_up_ones(monkeypatch):
    monkeypatch.setitem(distilling.STUDENT, "learning_rate", 1e-7)
    monkeypatch.setattr(Regression, "shortfall", lambda *arguments: 0.0)
    assert hpsearch.regress(rents(0), **SMALL).summary["model"]["source"] == "ensemble"


def test_a_student_learns_its_teachers_small_probabilities():
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 1))
    teacher = softmax(X * [0, 6, 12], axis=1)
    params = distilling.STUDENT | {"neurons": [16], "epochs": 20, "random_state": 0}
    student = Classification(classes=np.arange(3)).fit_to_outputs(params, X, teacher, {})
    assert teacher.min() < 1e-5
    assert_allclose(np.log(student.predict_proba(X)), np.log(teacher), atol=0.4)


def test_in_time_order_the_model_learns_from_the_holdout_once_it_is_scored():
    table = rents(0).assign(day=pd.date_range("2024-01-01", periods=400))
    table["rent"] += 500 * (table.index >= 320)  # which only the hold-out shows
    flags = {"target": "rent", "order_by": "day", **SMALL}
    run, latest = hpsearch.regress(table, **flags), table[-20:]
    assert "trained again on all 400 rows" in repr(run)
    assert run.summary["holdout"]["model"]["rmse"] > 300
    assert abs(run.predict(latest)["predicted"] - latest["rent"]).mean() < 200
    with_file = hpsearch.regress(table[:320], test=table[320:], **flags)
    assert with_file.summary["model"]["n_rows"] == 320


def test_with_one_job_the_last_fits_start_no_threads(monkeypatch):
    threads, fit = set(), Refitter.fit

    def watched(*arguments):
        threads.add(current_thread())
        return fit(*arguments)

    monkeypatch.setattr(Refitter, "fit", watched)
    table = rents(0).assign(day=pd.date_range("2024-01-01", periods=400))
    run = hpsearch.regress(table, "rent", order_by="day", n_jobs=1, **SMALL)
    assert run.summary["model"]["n_rows"] == 400 and threads == {current_thread()}


def test_in_time_order_a_holdout_that_the_model_cannot_learn_from_costs_no_run():
    table = rents(0)
    table = table.assign(rent=table["rent"].abs(), day=pd.date_range("2024-01-01", periods=400))
    table.loc[390, "rent"] = -50  # a refund, which has no logarithm
    param = {"epochs": [5], "log_target": [True]}
    run = hpsearch.regress(table, "rent", order_by="day", param=param, **SMALL)
    assert "lacks the hold-out's rows" in " ".join(run.summary["warnings"])
    assert_array_equal(run.model.outputs(table), run.best_estimator.outputs(table))


@pytest.mark.parametrize("broken", ["scoring.run_baselines", "details.holdout_importance"])
def test_a_fault_in_the_baselines_or_the_figures_costs_no_model(monkeypatch, broken):
    monkeypatch.setattr(f"hpsearch.runs.{broken}", lambda *arguments: 1 / 0)
    run = hpsearch.regress(rents(0), param={"epochs": [5]}, **SMALL)
    assert "ZeroDivisionError" in " ".join(run.summary["warnings"])
    assert len(run.predict(rents(1))) == 400 and (run.folder / "report.html").exists()


def test_a_fault_in_the_scores_leaves_the_models_in_a_folder_of_their_own(monkeypatch, tmp_path):
    monkeypatch.setattr("hpsearch.runs.summary.score_holdout", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        hpsearch.regress(rents(0), param={"epochs": [5]}, out="run", **SMALL)
    (kept,) = tmp_path.glob("run/models-*/model.joblib")
    assert len(joblib.load(kept).predict(rents(1))) == 400


def test_made_up_rows_keep_columns_that_are_near_copies_together():
    rng = np.random.default_rng(0)
    level = rng.normal(size=200)
    columns = {"a": level, "b": level + rng.normal(0, 0.001, 200)}
    neighbours = made_up_rows.nearest_neighbours(np.column_stack(list(columns.values())), rng)
    varied = made_up_rows.with_made_up_rows(columns, neighbours, rng.integers(200, size=2000), rng)
    assert_array_equal(varied["a"][:200], level)
    assert len(np.unique(varied["a"])) > 1200 and np.std(varied["a"] - varied["b"]) < 0.002


def test_the_shortfall_is_that_on_new_rows_although_the_teacher_learnt_the_noise():
    rng, n = np.random.default_rng(0), 20_000
    noise = rng.normal(size=n)
    teacher, unseen, student = 0.6 * noise, rng.normal(0, 0.2, n), rng.normal(0, 0.3, n)
    folds = OutOfFoldRows(noise, np.ones(n), unseen, np.arange(n))
    assert_allclose(Regression().shortfall(student, teacher, folds), 1.09**0.5 - 1, atol=0.006)


def test_a_student_that_loses_a_rare_class_falls_short():
    y = np.repeat([0, 1, 2], [1000, 1000, 12])
    teacher = np.array([[0.6, 0.39, 0.01], [0.39, 0.6, 0.01], [0.2, 0.2, 0.6]])[y]
    student = np.where((y == 2)[:, None], [0.4, 0.4, 0.2], teacher)
    folds = OutOfFoldRows(y, np.ones(len(y)), teacher, np.arange(len(y)))
    task = Classification(classes=np.arange(3))
    assert task.shortfall(teacher, teacher, folds) == 0
    assert task.shortfall(student, teacher, folds) > 0.5

"""The search of a large table, with the sizes that count as large lowered."""

import numpy as np
import pandas as pd
import pytest

import hpsearch
from hpsearch import KerasRegressor
from hpsearch.runs.searching import GrowingSearchCV
from hpsearch.search import TimeBudget
from hpsearch.search.budget import Clock

N_ROWS = 4000


@pytest.fixture(autouse=True)
def lowered(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpsearch.runs.data.problem.LARGE_ROWS", 1000)
    monkeypatch.setattr("hpsearch.runs.request.request.TRIAL_COLUMNS", 0.12)  # 20,000 visits
    monkeypatch.setattr("hpsearch.search.plans.growing.TRIALS_WITHOUT_BUDGET", 8)
    monkeypatch.setattr("hpsearch.runs.budget.STUDENT_SECONDS", (0.1, 0.1))


def table(noise):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-2, 2, (N_ROWS, 2)), columns=["a", "b"])
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(20, size=N_ROWS), "D")
    signal = np.sin(2 * frame["a"] * frame["b"]) + frame["day"].dt.day % 3
    return frame.assign(y=signal + rng.normal(0, noise, N_ROWS))


def test_a_clean_table_gets_one_long_round_whose_intervals_hold():
    run = hpsearch.regress(table(0.05), quiet=True)
    summary, results = run.summary, pd.read_csv(run.folder / "cv_results.csv")
    visits = results["param_row_visits"].tolist()
    assert (summary["n_folds"], summary["n_validation"]) == (1, 640)
    assert 80_000 < visits[0] == visits[1] < 160_000 and visits[2:] == [20_000] * 2 + [5000] * 2
    assert results["param_hidden_layers"][:2].tolist() == [5, 5]
    assert "on 640 validation rows" in repr(run) and "over folds" not in repr(run)
    assert "one validation set" in (run.folder / "report.html").read_text(encoding="utf-8")
    assert summary["model"]["source"] != "student" and summary["model"]["n_rows"] == 3200
    assert summary["holdout"]["model"]["rmse"] < 0.15
    # So short a fit has more error than the noise, and its refit may have far less.
    assert summary["holdout_coverage"]["model"]["coverage"] > 0.84
    again = hpsearch.regress(table(0.05), quiet=True).summary
    assert again["fits"] == {"trained": 0, "reused": 6, "failed": 0}
    assert again["holdout"] == summary["holdout"]


def test_a_noisy_table_goes_on_with_short_fits_and_gets_its_threshold():
    frame = table(4.0)
    run = hpsearch.classify(frame.assign(y=frame["y"] > 1), threshold="recall=0.8", quiet=True)
    visits = pd.read_csv(run.folder / "cv_results.csv")["param_row_visits"]
    assert len(visits) == 14 and visits.max() == 20_000
    assert run.summary["holdout"]["model"]["recall"] == pytest.approx(0.8, abs=0.08)


def test_the_validation_set_calibrates_intervals():
    summary = hpsearch.regress(table(1.0), n_iter=1, param="epochs=5", quiet=True).summary
    assert summary["n_folds"] == 1
    assert summary["holdout_coverage"]["model"]["coverage"] == pytest.approx(0.9, abs=0.04)


def test_given_folds_are_obeyed():
    summary = hpsearch.regress(table(1.0), cv=2, n_iter=1, param="epochs=1", quiet=True).summary
    assert (summary["n_folds"], summary["n_validation"]) == (2, None)


def test_neither_the_trials_nor_a_round_that_was_fitted_to_the_budget_are_cut_short(monkeypatch):
    """The clock has ample time until the long round is proposed, but never any for a refit."""
    monkeypatch.setattr(
        "hpsearch.search.plans.growing.GrowingPlan._affordable_visits", lambda *_: 8e4
    )
    progress = []
    monkeypatch.setattr(
        Clock, "left", lambda _, leader=None: -1.0 if leader or 2 in progress[:-1] else 1000.0
    )
    frame, base = table(0.05), {"neurons": 32, "category_size": 4, "optimizer__weight_decay": 0.01}
    search = GrowingSearchCV(
        KerasRegressor(patience=None, hidden_layers=2, learning_rate=0.01),
        {"neurons": [32]},
        initial_candidates=[base | {"row_visits": visits} for visits in (500, 20_000)],
        n_iter=None,
        cv=[(np.arange(3000), np.arange(3000, N_ROWS))],
        scoring="neg_root_mean_squared_error",
        refit=False,
        time_budget=TimeBudget(1000),
        progress=lambda each: progress.append(each.fits_done),
    ).fit(frame[["a", "b"]], np.sin(frame["a"] * frame["b"]))
    assert list(search.status_) == ["finished"] * 3
    assert search.best_params_["row_visits"] == 80_000


def test_a_cluster_gives_the_same_model_and_refit_learns_from_all_rows():
    distributed = pytest.importorskip("distributed")
    frame, loopback = table(0.05), {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **loopback) as dask:
        run = hpsearch.regress(frame, scheduler=dask.scheduler_address, out="dask", quiet=True)
    assert run.summary["holdout"] == hpsearch.regress(frame, quiet=True).summary["holdout"]
    refitted = run.refit(model="best", all_rows=True)
    assert refitted.network.X_shape_[0] == N_ROWS
    assert np.std(refitted.predict(frame) - frame["y"]) < 0.2


def test_in_time_order_the_latest_rows_validate_and_are_then_learnt_from():
    run = hpsearch.regress(table(0.05), order_by="day", n_iter=2, param="epochs=2", quiet=True)
    assert run.summary["n_folds"] == 1 and run.summary["model"]["n_rows"] == N_ROWS
    assert {m.network.X_shape_[0] for m in run.ensemble.members_} == {run.summary["n_train"]}

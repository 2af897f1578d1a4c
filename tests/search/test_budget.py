"""Nothing here is timed: without its budget, each of these searches would never end."""

import os
import subprocess
import sys
import threading
from time import monotonic

import numpy as np
import pytest

from hpsearch import AdaptiveSearchCV, GridSearchCV, KerasRegressor
from hpsearch.errors import NoCandidateFitted
from hpsearch.search import TimeBudget
from hpsearch.search.budget import Clock, read_budget
from hpsearch.search.candidates import Candidate
from hpsearch.search.results import cv_results
from hpsearch.search.workers.workload import Dataset, Outcome
from tests.search.helpers import FOREVER, Scripted, network_search, wait_until


@pytest.fixture(scope="module", autouse=True)
def engine_and_optuna_are_loaded(numbers):
    network_search("adaptive", n_iter=1).fit(*numbers)


@pytest.mark.parametrize(("strategy", "n_iter"), [("random", 10**9), ("adaptive", None)])
def test_a_budget_ends_an_endless_search_with_a_model(numbers, tmp_path, strategy, n_iter):
    settings = {"n_iter": n_iter, "n_jobs": 2, "refit": True, "store": tmp_path}
    search = network_search(strategy, time_budget=1, **settings).fit(*numbers)
    assert search.status_[search.best_index_] == "finished"
    assert np.isfinite(search.predict(numbers[0])).all()
    unfinished = search.status_ == "unfinished"
    assert np.isnan(search.finished_at_[unfinished]).all()
    assert unfinished.sum() <= 8
    longer = network_search(strategy, time_budget=1.5, **settings).fit(*numbers)
    assert longer.fits_["reused"] > 0


def test_a_machines_first_search_does_not_spend_its_budget_on_compiling(tmp_path):
    program = """
from sklearn.datasets import make_regression
from hpsearch import GridSearchCV, KerasRegressor
GridSearchCV(KerasRegressor(), {"epochs": [1]}, cv=2, time_budget=5).fit(*make_regression())
"""
    no_cache = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first = subprocess.run([sys.executable, "-c", program], env=no_cache, capture_output=True)
    assert first.returncode == 0 and b"Compiling" in first.stderr


def test_a_vast_grid_is_sampled_throughout(numbers):
    space = {"epochs": [1, 2], "neurons": range(1, 21), "random_state": range(20_000)}
    search = GridSearchCV(KerasRegressor(), space, cv=2, time_budget=1).fit(*numbers)
    assert set(search.cv_results_["param_epochs"]) == {1, 2}


def test_a_slow_first_candidate_leaves_time_for_the_others(numbers):
    threads = threading.active_count()
    search = AdaptiveSearchCV(
        KerasRegressor(),
        {"epochs": [1, 2]},
        initial_candidates=[{"epochs": FOREVER}],
        time_budget=3,
        n_jobs=2,
    ).fit(*numbers)
    assert list(search.status_) == ["unfinished", "finished", "finished"]
    wait_until(lambda: threading.active_count() <= threads)


def test_a_fit_that_cannot_be_asked_to_stop_is_killed(numbers):
    search = GridSearchCV(Scripted(), {"seconds": [FOREVER]}, time_budget=2)
    with pytest.raises(NoCandidateFitted, match=r"within 2 s\. Allow more time"):
        search.fit(*numbers)


def test_a_better_candidate_with_no_time_for_its_refit_does_not_lead():
    quick, slow = Candidate({}, "quick", status="finished"), Candidate({}, "slow")
    quick.add(0, Outcome(test={"score": 0.5}), refit=True)
    slow.add(0, Outcome(test={"score": 0.9}), refit=True)
    results = cv_results([({}, quick), ({}, slow)], ["score"], 1, np.nan, with_train=False)
    assert list(results["split0_test_score"]) == [0.5, 0.9]
    assert list(results["rank_test_score"]) == [1, 2]


def clock_with(time_budget, refit):
    rows = np.arange(100)
    data = Dataset(rows, None, {}, [(rows[:80], rows[80:])] * 5)
    return Clock(read_budget(time_budget, refit), monotonic(), data)


def candidate_taking(seconds, folds_begun):
    return Candidate({}, "", folds_begun=folds_begun, outcomes={0: Outcome(fit_time=seconds)})


@pytest.mark.parametrize(
    ("time_budget", "refit", "refits"),
    [(9000, True, 1), (9000, False, 0), (TimeBudget(9000, refits=2), False, 2)],
)
def test_time_is_held_back_for_the_leaders_refit(time_budget, refit, refits):
    left = clock_with(time_budget, refit).left(candidate_taking(800, 5))
    assert left == pytest.approx(9000 - refits * 1250, abs=10)


def test_a_candidate_goes_on_only_if_its_folds_and_refit_have_time():
    clock = clock_with(3000, True)
    assert not clock.too_slow(candidate_taking(800, 1), slots=2)
    assert clock.too_slow(candidate_taking(800, 1), slots=1)
    assert clock.too_slow(candidate_taking(2000, 5), slots=2)

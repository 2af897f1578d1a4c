"""Nothing here depends on the real clock: the loop runs on simulated workers and simulated time."""

import threading
from itertools import repeat

import numpy as np
import pytest

from hpsearch import AdaptiveSearchCV, GridSearchCV, KerasRegressor
from hpsearch.errors import NoCandidateFitted
from hpsearch.estimators import resolve
from hpsearch.search import TimeBudget
from hpsearch.search.budget import Clock, read_budget
from hpsearch.search.candidates import Candidate
from hpsearch.search.loop import FitLoop
from hpsearch.search.plans.listed import ListPlan
from hpsearch.search.results import CandidateResult, ScoreLayout, SearchResult
from hpsearch.search.tracker import Tracker
from hpsearch.search.workers.dataset import SearchData
from hpsearch.search.workers.workload import FitOutcome, FitResult
from tests.search.helpers import FOREVER, Scripted, network_search, wait_until

ROWS = np.arange(100)
DATA = SearchData(ROWS, None, {}, [(ROWS[:80], ROWS[80:])] * 5)
BLUEPRINT = resolve(Scripted())
NO_TIME = 1e-9


class Simulation:
    """The template, the workers and the time source of a search of five folds.

    A candidate gives the `seconds` of a fit, and perhaps a `cost`, a `score` or a `failure`.
    """

    def __init__(self, listed, seconds, slots=1, refits=0):
        self.slots, self.time, self.busy_seconds, self._queue = slots, 0.0, 0.0, []
        clock = Clock(TimeBudget(seconds, refits), 0.0, DATA, now=lambda: self.time)
        size = len(listed) if isinstance(listed, list) else 10**9
        plan = ListPlan(self, enumerate(listed), size, 5, cheapest_last=False)
        tracker = Tracker(None, clock, set(), refit=True, raise_errors=False)
        FitLoop(plan, 5, self, tracker, clock, lambda progress: None).run()
        self.candidates = [candidate for _, candidate in plan.rows.values()]
        self.statuses = [each.status if each.folds_begun else None for each in self.candidates]

    def candidate(self, params, order):
        return Candidate(BLUEPRINT, str(order), params, cost=params.get("cost", params["seconds"]))

    def submit(self, job):
        self._queue.append(job)

    def next_done(self, timeout):
        self._queue = [job for job in self._queue if not job.cancelled]
        running = self._queue[: self.slots]
        for job in running:
            job.started_at = self.time if job.started_at is None else job.started_at
        ends = {job: job.started_at + job.estimator["seconds"] for job in running}
        until = min([self.time + max(timeout, 0.01), *ends.values()])
        self.busy_seconds += (until - self.time) * len(running)
        self.time = until
        job = next((job for job in running if ends[job] <= until), None)
        if job:
            self._queue.remove(job)
            params = {"score": 0.0, "failure": ""} | job.estimator
            scores = [{"score": params["score"]}]
            job.result = FitResult(
                FitOutcome(scores, [], params["failure"], False, params["seconds"])
            )
        return job


@pytest.mark.parametrize("slots", [1, 2, 8])
def test_the_cheapest_goes_first_and_finishes_however_late(slots):
    search = Simulation([{"seconds": 30}, {"seconds": 4}, {"seconds": 20}], 1, slots)
    assert [status == "finished" for status in search.statuses] == [False, True, False]
    assert search.time == pytest.approx(4 * np.ceil(5 / slots))


def test_if_the_cheapest_fails_the_next_takes_its_place():
    listed = [{"seconds": 2, "failure": "told to"}] * 9 + [{"seconds": 3}, {"seconds": 3}]
    listed[0] = {"seconds": 1, "failure": "otherwise"}
    assert Simulation(listed, 1).statuses[8:10] == ["failed", "finished"]
    with pytest.raises(NoCandidateFitted, match="told to"):
        Simulation(listed[:3], 1)


def test_where_costs_are_unknown_a_slow_first_candidate_leaves_time_for_the_others():
    search = Simulation([{"seconds": FOREVER, "cost": None}, {"seconds": 0.5, "cost": None}], 10)
    assert search.statuses == ["unfinished", "finished"]
    assert search.time < 8


def test_a_candidate_that_cannot_fit_is_passed_over_for_one_that_can():
    search = Simulation([{"seconds": seconds} for seconds in (1, 1.5, 8, 9, 1.2)], 20)
    assert search.statuses == ["finished", "finished", None, None, "finished"]
    assert search.busy_seconds == pytest.approx(5 * (1 + 1.5 + 1.2))


def test_a_candidate_far_slower_than_its_cost_loses_only_its_first_fits():
    search = Simulation([{"seconds": 1}, {"seconds": 8, "cost": 1.1}, {"seconds": 1.2}], 30)
    assert search.statuses == ["finished", "unfinished", "finished"]
    assert search.time == pytest.approx(5 + 8 + 6)


def test_workers_do_useful_work_until_the_end():
    rng = np.random.default_rng(0)
    endless = ({"seconds": seconds} for seconds in np.exp(rng.uniform(-2, 2, 10_000)))
    search = Simulation(endless, 60, slots=2)
    useful = sum(5 * each.fit_time for each in search.candidates if each.status == "finished")
    assert useful > 0.97 * 2 * 60
    assert search.time <= 60.01


def test_the_search_ends_in_time_for_the_leaders_refit():
    search = Simulation(repeat({"seconds": 1.0}), 22, refits=1)
    assert search.statuses.count("finished") == 4
    assert search.time == pytest.approx(22 - 1.25 * 100 / 80, abs=0.02)


@pytest.mark.parametrize(("strategy", "n_iter"), [("random", 10**9), ("adaptive", None)])
def test_the_shortest_budget_ends_an_endless_search_with_a_model(
    numbers, tmp_path, strategy, n_iter
):
    settings = {"n_iter": n_iter, "n_jobs": 2, "refit": True, "store": tmp_path}
    search = network_search(strategy, time_budget=NO_TIME, **settings).fit(*numbers)
    assert list(search.status_) == ["finished"]
    assert search.best_params_["neurons"] == [4]
    assert np.isfinite(search.predict(numbers[0])).all()
    assert search.fit(*numbers).fits_ == {"trained": 0, "reused": 3, "failed": 0}


def test_a_slow_initial_candidate_does_not_go_first(numbers):
    first = [{"epochs": FOREVER}]
    search = AdaptiveSearchCV(KerasRegressor(), {"epochs": [1, 2]}, initial_candidates=first)
    search.set_params(time_budget=NO_TIME, n_jobs=2).fit(*numbers)
    assert search.cv_results_["params"] == [{"epochs": 1}]


@pytest.fixture
def skip_to_the_end(monkeypatch):
    """A listener that makes the time jump past any budget once a second candidate is under way."""
    time = [0.0]
    monkeypatch.setattr(Clock, "elapsed", lambda clock: time[0])

    def listener(progress):
        if progress.best_score is not None:
            time[0] = 1e15

    return listener


@pytest.mark.parametrize(
    ("estimator", "space"),
    [(KerasRegressor(), {"epochs": [1, FOREVER]}), (Scripted(), {"seconds": [0, FOREVER]})],
    ids=["threads", "processes"],
)
def test_fits_under_way_are_stopped_at_the_end(numbers, skip_to_the_end, estimator, space):
    threads = threading.active_count()
    search = GridSearchCV(estimator, space, cv=2, time_budget=1e12, progress=skip_to_the_end)
    assert list(search.fit(*numbers).status_) == ["finished", "unfinished"]
    assert np.isnan(search.finished_at_[1])
    wait_until(lambda: threading.active_count() <= threads)


def test_time_spent_paused_is_not_counted():
    times = iter([3, 50, 54])
    clock = Clock(TimeBudget(10), 0, DATA, now=lambda: next(times))
    with clock.paused():
        pass
    assert clock.left() == 3


def test_a_better_candidate_with_no_time_for_its_refit_does_not_lead():
    quick, slow = Candidate(BLUEPRINT, "quick", status="finished"), Candidate(BLUEPRINT, "slow")
    quick.add(0, FitOutcome(test=[{"score": 0.5}]), refit=True)
    slow.add(0, FitOutcome(test=[{"score": 0.9}]), refit=True)
    layout = ScoreLayout(Scripted(), ["score"], "score", 1, np.nan, with_train=False)
    records = [CandidateResult.of(c, row, BLUEPRINT, layout) for row, c in enumerate([quick, slow])]
    result = SearchResult(records, [0], DATA, "", (), 0, {}, 0)
    assert result.best.row == 0
    results = result.cv_results()
    assert list(results["split0_test_score"]) == [0.5, 0.9]
    assert list(results["rank_test_score"]) == [1, 2]


def clock_with(time_budget, refit):
    return Clock(read_budget(time_budget, refit), 0, DATA, now=lambda: 0)


def candidate_taking(seconds, folds_begun):
    return Candidate(
        BLUEPRINT, "", folds_begun=folds_begun, outcomes={0: FitOutcome(fit_time=seconds)}
    )


@pytest.mark.parametrize(
    ("time_budget", "refit", "refits"),
    [(9000, True, 1), (9000, False, 0), (TimeBudget(9000, refits=2), False, 2)],
)
def test_time_is_held_back_for_the_leaders_refit(time_budget, refit, refits):
    assert clock_with(time_budget, refit).left(candidate_taking(800, 5)) == 9000 - refits * 1250


def test_a_candidate_goes_on_only_if_its_folds_and_refit_have_time():
    clock = clock_with(3000, True)
    assert not clock.too_slow(candidate_taking(800, 1), slots=2)
    assert clock.too_slow(candidate_taking(800, 1), slots=1)
    assert clock.too_slow(candidate_taking(2000, 5), slots=2)

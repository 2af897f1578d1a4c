import warnings
from dataclasses import replace
from threading import Event
from time import sleep

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning

from hpsearch import GridSearchCV
from hpsearch.cancellation import Cancelled, raise_if_cancelled
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.jobs import job_pool
from hpsearch.runs.model import build_model, routed
from hpsearch.runs.refitting import Refitter
from hpsearch.runs.request.settings import Settings
from hpsearch.runs.scoring import Scorer

GOOD, COLLAPSING, DIVERGING = (
    {"learning_rate": 0.01},
    {"learning_rate": 1e-9},
    {"learning_rate": 1e12, "optimizer": "sgd"},
)


@pytest.fixture(scope="module")
def refitted():
    """Refits the first stable one of candidates that all did well in cross-validation."""
    settings = Settings(task="regress", data="housing", cv=2)
    problem = prepare(settings)
    model = build_model(settings, problem.task, problem.encoder, {"epochs": 10})

    def refit(*listed):
        grids = [routed({name: [value] for name, value in each.items()}) for each in listed]
        scorer, train = Scorer(problem.task), problem.train
        search = GridSearchCV(model, grids, scoring=scorer, cv=problem.folds, refit=False)
        with warnings.catch_warnings(action="ignore", category=FitFailedWarning):
            result = search.fit(train.X, train.y).result_
        candidates = [
            replace(each, status="finished", snapshot_scores=np.array([[-4.2], [-4.6]]))
            for each in result.candidates
        ]
        return Refitter(problem, problem.train).best(replace(result, candidates=candidates))

    return refit


def test_a_good_winner_is_kept_without_a_word(refitted):
    assert refitted(GOOD, COLLAPSING)[1:] == (1, [])


def test_a_winner_that_collapses_gives_way_to_the_next_good_candidate(refitted):
    model, rank, (warning,) = refitted(COLLAPSING, DIVERGING, GOOD)
    assert (rank, model.network.get_params()["learning_rate"]) == (3, 0.01)
    assert "rank 3" in warning


def test_if_every_candidate_collapses_the_winner_is_trained_as_in_the_search(refitted):
    _, rank, (warning,) = refitted(COLLAPSING)
    assert rank == 1 and "one fold's 202 rows" in warning


def test_an_interrupt_stops_the_jobs_that_a_job_started():
    has_started = Event()

    def train():
        has_started.set()
        for _ in range(500):
            raise_if_cancelled()
            sleep(0.01)

    def train_members():
        with job_pool(2) as start:
            start(train).result()

    with pytest.raises(KeyboardInterrupt), job_pool(2) as start:
        job = start(train_members)
        has_started.wait()
        raise KeyboardInterrupt
    assert isinstance(job.exception(), Cancelled)


def test_refits_of_the_same_rows_share_their_encoder():
    settings = Settings(task="regress", data="housing", cv=2)
    problem = prepare(settings)
    refitter = Refitter(problem, problem.train)
    first, second, other = (
        refitter.fit(build_model(settings, problem.task, problem.encoder, {"epochs": 1} | each))
        for each in ({}, {"neurons": 4}, {"scaling": "linear"})
    )
    assert first.encoder is second.encoder is not other.encoder

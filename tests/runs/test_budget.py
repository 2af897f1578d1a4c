import pytest

from hpsearch.runs import budget
from hpsearch.runs.budget import Budget


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(budget, "monotonic", lambda: now[0])
    return now


def test_the_search_gets_what_starting_and_closing_leave(clock):
    clock[0] = 2.0
    ten = Budget(10, started=0)
    assert ten.for_search().seconds == 8 - budget.CLOSING_SECONDS > 6
    assert ten.for_baselines() == 1


def test_a_late_run_still_gets_a_search_and_an_ensemble(clock):
    clock[0] = 100.0
    late = Budget(20, started=0)
    assert (late.for_search().seconds, late.for_ensemble()) == (5, budget.MIN_ENSEMBLE_SECONDS)


@pytest.mark.parametrize(("seconds", "charged"), [(0.5, 0.5), (20, 0)])
def test_compiling_is_excused_and_loading_is_not(clock, seconds, charged):
    sixty = Budget(60, started=0)
    before = sixty.left()
    with sixty.excusing_compilation():
        clock[0] += seconds
    assert before - sixty.left() == pytest.approx(charged)


def test_without_a_limit_the_search_has_none(clock):
    assert Budget(None, started=0).for_search() is None


@pytest.mark.parametrize(
    ("seconds", "rounds"), [(10, 1), (22.5, 1.5), (600, budget.MAX_REFIT_ROUNDS)]
)
def test_a_longer_search_leaves_time_for_more_refits(clock, seconds, rounds):
    assert Budget(seconds, started=0).for_search().refits == rounds

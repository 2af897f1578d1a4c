import pytest

from hpsearch.runs.budget import Budget
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.runs.model import build_model
from hpsearch.runs.refitting import refit_best
from hpsearch.runs.request.settings import Settings
from hpsearch.runs.scoring import make_scorer

SOUND, COLLAPSING, DIVERGING = (
    {"learning_rate": 0.01},
    {"learning_rate": 1e-9},
    {"learning_rate": 1e12, "optimizer": "sgd"},
)


@pytest.fixture(scope="module")
def refitted():
    """Refits the first sound one of candidates that all did well in cross-validation."""
    settings = Settings(task="regress", data="housing", cv=2)
    problem = prepare(settings)
    model = build_model(settings, problem.task, problem.encoder, {"epochs": 10})

    def refit(*listed):
        entry = {"status": "finished", "fold_scores": [-4.2, -4.6]}
        candidates = [CandidateRecord(params=params, **entry) for params in listed]
        return refit_best(model, candidates, problem, make_scorer(None, problem), Budget(None, 0))

    return refit


def test_a_sound_winner_is_kept_without_a_word(refitted):
    assert refitted(SOUND, COLLAPSING)[1:] == (1, [])


def test_a_winner_that_collapses_gives_way_to_the_next_sound_candidate(refitted):
    model, rank, (warning,) = refitted(COLLAPSING, DIVERGING, SOUND)
    assert (rank, model.network.get_params()["learning_rate"]) == (3, 0.01)
    assert "rank 3" in warning


def test_if_every_candidate_collapses_the_winner_is_trained_as_in_the_search(refitted):
    _, rank, (warning,) = refitted(COLLAPSING)
    assert rank == 1 and "one fold's 202 rows" in warning

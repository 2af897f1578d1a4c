import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit

from hpsearch import AdaptiveSearchCV, KerasRegressor
from hpsearch.search.plans.adaptive import Pruner
from hpsearch.search.plans.tpe import Coordinates, QuantileAxis
from hpsearch.search.space import Space
from tests.search.helpers import CHILD_ENVIRONMENT, Scripted, assert_same_results, network_search


def near_three(model, X, y):
    return y.mean() - abs(model.level - 3)


def levels(search):
    return np.array([params["level"] for params in search.cv_results_["params"]])


def test_proposals_gather_near_the_best_and_the_hopeless_are_dropped(numbers):
    space = {"level": stats.uniform(-50, 100)}
    search = AdaptiveSearchCV(Scripted(), space, n_iter=280, scoring=near_three, random_state=0)
    search.fit(*numbers)
    at_random = stats.uniform(0, 50)  # the distance of a random level from the middle
    for rows in slice(20, 100), slice(260, None):  # the latter follow a cut of the history
        distances = abs(levels(search)[rows] - 3)
        assert stats.kstest(distances, at_random.cdf, alternative="greater").pvalue < 0.01
    dropped = search.cv_results_["status"] == "dropped"
    assert dropped.sum() > 200
    assert np.isnan(search.cv_results_["mean_test_score"][dropped]).all()
    assert np.isfinite(search.cv_results_["split0_test_score"]).all()
    assert search.best_index_ == abs(levels(search) - 3).argmin()
    assert search.fits_["trained"] == dropped.sum() + 5 * (~dropped).sum()


def test_a_hard_fold_drops_nobody():
    pruner = Pruner([[0.50, 0.91, 0.90], [0.52, 0.90, 0.91], [0.51, 0.89, 0.90]])
    assert not pruner.is_hopeless([0.51])
    assert pruner.is_hopeless([0.45])
    assert pruner.is_hopeless([0.51, 0.80])
    assert pruner.projected_score([0.41]) == pytest.approx(6.94 / 9 - 0.1)


def test_a_larger_n_iter_continues_the_sequence(numbers, tmp_path):
    short = network_search("adaptive", n_iter=16, store=tmp_path).fit(*numbers)
    longer = network_search("adaptive", n_iter=24, store=tmp_path, n_jobs=3).fit(*numbers)
    assert longer.fits_["reused"] == short.fits_["trained"]
    assert_same_results(longer, network_search("adaptive", n_iter=24).fit(*numbers))


@pytest.mark.parametrize(
    ("space", "size"),
    [
        ({"level": list(range(9)), "seconds": [0, 0.0], "mischief": [None, None]}, 18),
        ([{"level": [1, 2]}, {"level": [2, 3]}, {}], 4),
        ({"level": stats.randint(0, 4)}, 4),
    ],
)
def test_a_used_up_space_ends_the_search(numbers, space, size):
    search = AdaptiveSearchCV(Scripted(), space, n_iter=1000, cv=2, random_state=0).fit(*numbers)
    tried = [repr(params) for params in search.cv_results_["params"]]
    assert len(tried) == len(set(tried)) == size


def test_spellings_of_one_network_are_one_candidate(numbers):
    space = {"activation": ["relu", "RELU", "leaky_relu"], "leaky_slope": [0.1, 0.3]}
    search = AdaptiveSearchCV(KerasRegressor(epochs=1), space, cv=2).fit(*numbers)
    assert len(search.status_) == 3


def test_initial_candidates_come_first_and_inform_tpe(numbers):
    first = [{"level": level} for level in (3.0, 900.0, -40.0, -20.0, 25.0, 45.0, -30.0, 35.0)]
    settings = {"initial_candidates": [*first, first[0]], "scoring": near_three, "cv": 2}
    space = {"level": stats.uniform(-50, 100)}
    informed = []
    for seed in range(4):
        search = AdaptiveSearchCV(Scripted(), space, n_iter=16, random_state=seed, **settings)
        assert search.fit(*numbers).cv_results_["params"][:8] == first
        informed.extend(levels(search)[13:])  # proposed with the initial results alone
    assert np.median(abs(np.array(informed) - 3)) < 12


def test_locating_a_candidate_undoes_proposing_it():
    rate, depth = stats.loguniform(1e-4, 1), stats.randint(1, 9)
    grids = [
        {"rate": rate},
        {"rate": rate, "depth": depth, "widths": [[1], [2, 2]], "l2": [1, True]},
    ]
    coordinates = Coordinates(Space(grids))
    params = {"rate": 0.01, "depth": 8, "widths": [2, 2], "l2": True}
    found = coordinates.params_at(coordinates.locate(params))
    assert found == params | {"rate": pytest.approx(0.01)}
    assert found["l2"] is True
    assert coordinates.locate({"rate": 5, "widths": [3], "other": 1}) == {}


class Coin:
    def rvs(self, random_state):
        return "heads" if random_state.uniform() < 0.5 else "tails"


@pytest.mark.parametrize(
    ("distribution", "kind"),
    [
        (stats.norm(), float),
        (stats.poisson(3), int),
        (stats.rv_discrete(values=([0.5, 1.5], [0.5, 0.5])), float),
        (stats.Normal(), float),
        (Coin(), str),
    ],
)
def test_any_kind_of_distribution_is_searched(distribution, kind):
    axis, rng = QuantileAxis(distribution), np.random.default_rng(0)
    values = {axis.value_at(axis.draw(rng)) for _ in range(20)}
    assert len(values) > 1
    assert {type(value) for value in values} == {kind}


def test_a_discrete_random_variable_gives_whole_numbers():
    pytest.importorskip("scipy", minversion="1.16")
    value = QuantileAxis(stats.Binomial(n=4, p=0.5)).value_at(0.5)
    assert (value, type(value)) == (2, int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("n_splits", [1, 2, 4])
def test_failures_and_several_metrics_on_any_splitter(numbers, n_splits):
    search = AdaptiveSearchCV(
        Ridge(),
        {"alpha": stats.uniform(-20, 100)},
        n_iter=25,
        cv=ShuffleSplit(n_splits, random_state=0),
        scoring=["neg_max_error", "r2"],
        refit="r2",
        random_state=0,
    ).fit(*numbers)
    np.testing.assert_array_equal(search.status_ == "failed", search.cv_results_["param_alpha"] < 0)
    assert "failed" in search.status_
    assert search.best_score_ == np.nanmax(search.cv_results_["mean_test_r2"])


def test_an_initial_candidate_is_dropped_only_if_it_is_far_behind(numbers):
    def error(model, X, y):
        return -model.level

    first = [{"level": level} for level in (1.0, 1.01, 1.02, 1.03, 1.04, 1.15, 2.0)]
    search = AdaptiveSearchCV(
        Scripted(), {"level": [1.14]}, scoring=error, initial_candidates=first
    )
    assert list(search.fit(*numbers).status_) == ["finished"] * 6 + ["dropped"] * 2


def test_tpe_sees_a_list_of_numbers_as_ordered(numbers):
    space = {"level": np.random.default_rng(0).permutation(np.arange(-300, 300))}
    search = AdaptiveSearchCV(
        Scripted(), space, n_iter=50, scoring=near_three, cv=2, random_state=0
    )
    distances = abs(levels(search.fit(*numbers))[20:] - 3)
    assert stats.kstest(distances, stats.uniform(0, 300).cdf, alternative="greater").pvalue < 0.001


def test_optuna_is_imported_late_and_is_quiet():
    code = "import sys; from tests.search.helpers import *\n"
    code += "AdaptiveSearchCV(Scripted(), {'level': range(30)}, n_iter=8).fit(*table())\n"
    code += "assert not {'optuna', 'distributed', 'filelock', 'numba'} & sys.modules.keys()\n"
    code += "AdaptiveSearchCV(Scripted(), {'level': range(30)}).fit(*table())"
    child = subprocess.run([sys.executable, "-c", code], env=CHILD_ENVIRONMENT, capture_output=True)
    assert (child.returncode, child.stdout, child.stderr) == (0, b"", b"")

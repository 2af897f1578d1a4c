import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import uniform
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline

from hpsearch import AdaptiveSearchCV, GridSearchCV, InputError, KerasRegressor, RandomizedSearchCV
from hpsearch.errors import NoCandidateFitted
from hpsearch.search.plans.listed import spread_over
from hpsearch.search.scoring import describe_score
from tests.search.helpers import Scripted, assert_same_results, network_search

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
NETWORK = KerasRegressor(epochs=3, hidden_layers=1)


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV, AdaptiveSearchCV])
@pytest.mark.parametrize(
    ("estimator", "space", "message"),
    [
        (NETWORK, {"nuerons": [4]}, "Did you mean 'neurons'"),
        (NETWORK, [{"neurons": [4]}, {"neurons": [8], "dropout": [0.1]}], "'dropout_rate'"),
        (make_pipeline(Ridge()), {"ridge__alpah": [1]}, "Did you mean 'ridge__alpha'"),
        (NETWORK, {"neurons": [-1, -2]}, "No candidate is valid.*neurons"),
        (NETWORK, {"leaky_slope": [0.1, 0.2]}, "No candidate can use 'leaky_slope'"),
        (NETWORK, {"optimizer": ["sgd"], "optimizer__beta_2": [0.9]}, "beta_2"),
        (NETWORK, {"neurons": 4}, "'neurons' needs a list"),
        (NETWORK, {"activation": "relu"}, "'activation' needs a list"),
        (NETWORK, {"neurons": []}, "at least one value"),
        (NETWORK, [], "dict or a list of dicts"),
    ],
)
def test_a_wrong_space_is_refused_before_training(numbers, search, estimator, space, message):
    reports = []
    with pytest.raises(InputError, match=message):
        search(estimator, space, progress=reports.append).fit(*numbers)
    assert not reports


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_iter": 0}, "n_iter"),
        ({"n_iter": None}, "time_budget"),
        ({"time_budget": 0}, "time_budget"),
        ({"time_budget": "5"}, "time_budget"),
        ({"time_budget": np.nan}, "time_budget"),
        ({"error_score": "ignore"}, "error_score"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit must be one of"),
        ({"cv": []}, "no folds"),
        ({"initial_candidates": {"alpha": 1}}, "list of dicts"),
        ({"initial_candidates": [{"alpah": 1}]}, "Did you mean 'alpha'"),
    ],
)
def test_wrong_settings_are_refused(numbers, settings, message):
    with pytest.raises(InputError, match=message):
        AdaptiveSearchCV(Ridge(), {"alpha": [1]}, **settings).fit(*numbers)


@pytest.mark.parametrize(("n_iter", "n_drawn"), [(1, 0), (2, 0), (5, 3)])
def test_a_random_search_draws_what_its_initial_candidates_leave(numbers, n_iter, n_drawn):
    first, space = [{"alpha": 70}, {"alpha": 80}], {"alpha": uniform(0, 1)}
    search = RandomizedSearchCV(Ridge(), space, n_iter=n_iter, cv=2, random_state=0)
    drawn = search.fit(*numbers).cv_results_["params"][:n_drawn]
    search.set_params(initial_candidates=first).fit(*numbers)
    assert search.cv_results_["params"] == first[:n_iter] + drawn


@pytest.mark.filterwarnings("ignore:The total space")
@pytest.mark.parametrize(("n_iter", "time_budget"), [(4, None), (12, None), (12, 600)])
def test_initial_candidates_are_not_drawn_again(numbers, n_iter, time_budget):
    space, reports = {"alpha": [1, 2, 3, 4], "tol": [0.1]}, []
    first = [{"tol": 0.1, "alpha": 2}, {"alpha": 1, "tol": 0.1}]
    search = RandomizedSearchCV(Ridge(), space, n_iter=n_iter, cv=2, time_budget=time_budget)
    search.set_params(initial_candidates=first, progress=reports.append).fit(*numbers)
    assert sorted(search.cv_results_["param_alpha"]) == [1, 2, 3, 4]
    assert reports[-1].fits_done == reports[-1].fits_total == 8


@pytest.mark.filterwarnings("ignore:The total space")
def test_the_earliest_candidates_do_not_depend_on_their_cost(numbers):
    dearest_last = [{"neurons": 2 + n} for n in range(14)]
    search = RandomizedSearchCV(NETWORK, {"neurons": [2]}, n_iter=14, cv=2, random_state=0)
    search.set_params(initial_candidates=dearest_last).fit(*numbers)
    assert set(search.result_.leading_rows) >= set(range(10))


def test_a_parameter_that_needs_a_certain_other_is_allowed(numbers):
    space = {"activation": ["relu", "leaky_relu"], "leaky_slope": [0.1, 0.2, 0.3]}
    search = GridSearchCV(NETWORK, space, cv=2).fit(*numbers)
    assert search.fits_["trained"] == 2 * (1 + 3)


def test_a_bad_candidate_is_one_failed_row(numbers):
    diverging = {"optimizer": ["sgd"], "learning_rate": [1e30], "activation": ["linear"]}
    space = [{"neurons": [[10**6] * 2]}, diverging, {"dropout_rate": [7, 0.1]}]
    search = GridSearchCV(NETWORK, space, cv=2).fit(*numbers)
    assert list(search.status_) == ["failed", "failed", "failed", "finished"]
    assert list(search.cv_results_["rank_test_score"]) == [2, 2, 2, 1]
    assert "Diverged" in search.failures_[1]
    assert "dropout_rate" in search.failures_[2]
    assert search.failures_[3] == ""


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan])
def test_a_score_that_is_not_finite_ranks_last(numbers, bad):
    search = GridSearchCV(Scripted(), {"level": [bad, -5]}, scoring=lambda model, X, y: model.level)
    assert list(search.fit(*numbers).cv_results_["rank_test_score"]) == [2, 1]
    assert search.best_index_ == 1


@pytest.mark.parametrize("search", [RandomizedSearchCV, AdaptiveSearchCV])
def test_the_first_fits_show_that_all_will_fail(numbers, search):
    reports = []
    hopeless = search(Scripted(mischief="raise"), {"level": uniform()}, n_iter=500, cv=2)
    with pytest.raises(NoCandidateFitted, match="RuntimeError: told to"):
        hopeless.set_params(progress=reports.append).fit(*numbers)
    assert reports[-1].fits_done < 20


def test_many_failures_do_not_hide_the_one_good_value(numbers):
    space = {"alpha": [*range(-30, 0), 1]}
    assert GridSearchCV(Ridge(), space, cv=2).fit(*numbers).best_params_ == {"alpha": 1}


def test_repeats_are_trained_once_and_only_active_parameters_win(numbers):
    space = [
        {"activation": ["relu", "ReLU"], "leaky_slope": [0.1], "dropout_rate": [0, False]},
        {"activation": ["leaky_relu"], "leaky_slope": [0.1], "learning_rate": [1e-9]},
    ]
    search = GridSearchCV(KerasRegressor(epochs=20), space, cv=2).fit(*numbers)
    assert search.fits_["trained"] == 4
    assert list(search.cv_results_["rank_test_score"]) == [1, 1, 1, 1, 5]
    assert search.best_params_ == {"activation": "relu", "dropout_rate": 0}


@pytest.mark.parametrize("strategy", ["random", "adaptive"])
def test_one_seed_fixes_everything_on_any_number_of_workers(numbers, strategy):
    one, five = (network_search(strategy, n_jobs=n, refit=True).fit(*numbers) for n in (1, 5))
    assert_same_results(five, one)
    np.testing.assert_array_equal(one.predict(numbers[0]), five.predict(numbers[0]))
    assert network_search(strategy, random_state=1).fit(*numbers).best_score_ != one.best_score_


def test_a_score_does_not_depend_on_what_ran_before(numbers):
    alone, after = (
        GridSearchCV(NETWORK, {"neurons": sizes}, cv=2).fit(*numbers) for sizes in ([8], [4, 6, 8])
    )
    assert alone.best_score_ == after.cv_results_["mean_test_score"][2]


def test_a_second_fit_leaves_nothing_of_the_first(numbers):
    search = GridSearchCV(Ridge(), {"alpha": [1]}).fit(*numbers)
    assert not hasattr(search.set_params(refit=False).fit(*numbers), "best_estimator_")


@given(st.lists(st.integers(1, 6), max_size=3))
def test_the_spread_covers_a_grid_exactly(lengths):
    grid = ParameterGrid({f"p{index}": range(length) for index, length in enumerate(lengths)})
    assert sorted(spread_over(grid), key=lambda entry: entry[0]) == list(enumerate(grid))


@pytest.mark.parametrize("strategy", ["random", "adaptive"])
def test_progress_runs_up_to_the_total(numbers, strategy):
    reports = []
    search = network_search(strategy, n_iter=10, progress=reports.append).fit(*numbers)
    done = [report.fits_done for report in reports]
    assert done == sorted(done)
    assert (done[-1], reports[-1].fits_total, reports[-1].seconds_left) == (30, 30, 0)
    assert reports[0].best_score is None
    assert reports[-1].best_score == pytest.approx(search.best_score_)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_the_bar_shows_errors_positive_and_only_on_a_terminal(numbers, monkeypatch, capsys, stream):
    monkeypatch.setattr("sys.stderr", stderr := stream())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    scoring = "neg_root_mean_squared_error"
    search = GridSearchCV(Ridge(), {"alpha": [1]}, scoring=scoring, verbose=1).fit(*numbers)
    expected = f"5/5 fits, 0:00:00 left, best RMSE {-search.best_score_:.5g}"
    assert expected in stderr.getvalue() if stream is Terminal else not stderr.getvalue()
    assert not capsys.readouterr().out


def test_a_scorer_may_describe_its_own_score():
    class Cost:
        def describe(self, score):
            return f"cost ${-score:.2f}"

    assert describe_score(Cost(), True, -3) == "cost $3.00"
    assert describe_score({"r2": "r2", "cost": Cost()}, "cost", -3) == "cost $3.00"
    assert describe_score(["r2", "neg_max_error"], False, -3) == "R² -3"


def test_quick_failures_do_not_end_a_search_whose_good_candidate_is_under_way(numbers):
    class OneGoodRate:
        """The first draw from a state is valid, and no later one is."""

        def rvs(self, random_state):
            return (
                0.01
                if (drawn := random_state.rand()) == np.random.RandomState(0).rand()
                else -drawn
            )

    settings = {"n_iter": 40, "cv": 2, "n_jobs": 2, "random_state": 0}
    search = RandomizedSearchCV(
        KerasRegressor(epochs=1), {"learning_rate": OneGoodRate()}, **settings
    )
    assert list(search.fit(*numbers).status_) == ["finished"] + ["failed"] * 39


def test_a_run_of_diverged_candidates_does_not_end_the_search(numbers):
    rates = [{"learning_rate": 1e30 * n} for n in range(1, 9)]
    network, space = KerasRegressor(epochs=2, optimizer="sgd"), {"learning_rate": uniform(0, 0.01)}
    search = AdaptiveSearchCV(network, space, initial_candidates=rates, n_iter=9, cv=2)
    assert list(search.fit(*numbers).status_) == ["failed"] * 8 + ["finished"]

"""The space of a `build(hp)`: every branch is searched, and no model is built twice."""

import keras
import numpy as np
import pytest
from keras import layers
from sklearn.base import clone

from hpsearch import AdaptiveSearchCV, InputError, KerasRegressor
from hpsearch.estimators import DeclaredSpace, sharing_builds

X = np.random.default_rng(0).normal(size=(20, 3))
Y = X[:, 0]


def space_of(build, builds=lambda inputs, make: make(), **params):
    return DeclaredSpace(KerasRegressor(build, **params), "", lambda each: each.fit(X, Y), builds)


def rare(hp):
    if hp.Int("number", 0, 1000) == 123:
        hp.Float("slope", 0, 1)
    hp.Float("rate", 0, 1)
    return keras.Sequential([layers.Dense(1)])


def test_a_branch_that_exploring_missed_is_searched_alike_each_time():
    given = {"number": np.array([123]), "epochs": [0]}
    first, again = space_of(rare), space_of(rare)
    assert "slope" not in first.completed(given, as_lists=False)
    drawn = [{"number": 123, "rate": rate} for rate in np.linspace(0, 1, 30).tolist()]
    slopes = [first.used(params)["slope"] for params in drawn]
    assert len(set(slopes)) == 30 and min(slopes) < 0.2 and max(slopes) > 0.8
    assert again.used(drawn[7])["slope"] == slopes[7]

    search = AdaptiveSearchCV(KerasRegressor(rare, loss="mse"), given, n_iter=2, cv=2).fit(X, Y)
    assert len(set(search.cv_results_["param_slope"])) == 2


def test_a_grid_refuses_a_branch_that_exploring_missed():
    space = space_of(rare)
    space.completed({}, as_lists=True)
    with pytest.raises(InputError, match="grid lacks 'slope'"):
        space.used({"number": 123, "rate": 0.5})


def test_exploring_tries_given_values_and_those_of_conditions():
    def build(hp):
        for depth in range(hp.Int("depth", 1, 2)):
            hp.Int(f"units_{depth}", 1, 2)
        hp.Int("number", 0, 1000)
        hp.Boolean("extra", parent_name="number", parent_values=[123])

    assert {"extra", "units_2"} <= space_of(build, depth=3).completed({}, True).keys()
    assert space_of(build).completed({"depth": [4]}, True)["units_3"] == [1, 2]


@pytest.mark.parametrize(
    ("kind", "ranges", "wanted"),
    [
        ("Choice", ([["a", "b"]], [["c", "a"]]), ({"a", "b"}, {"a", "c"})),
        ("Int", ((1, 3), (3, 5)), ({1, 2, 3}, {3, 4, 5})),
        ("Int", ((4, 16, 4), (2, 6, 2)), ({4, 8, 12, 16}, {2, 4, 6})),
        ("Float", ((0, 2), (0, 9)), ({0, 1, 2}, set(range(10)))),
    ],
)
def test_a_name_takes_all_its_values_on_each_branch(kind, ranges, wanted):
    space = space_of(lambda hp: getattr(hp, kind)("x", *ranges[hp.Boolean("second")]))
    values = space.completed({}, as_lists=True)["x"]
    for second, expected in zip((False, True), wanted, strict=True):
        used = {space.used({"second": second, "x": value})["x"] for value in values}
        assert {round(x) if kind == "Float" else x for x in used} == expected


@pytest.mark.parametrize("widest", [2, 2000])
def test_the_model_that_showed_a_candidates_parameters_is_the_one_that_trains(widest):
    calls, entries = [], {}

    def build(hp, meta):
        calls.append(hp.Int("units", 1, widest))
        hp.Choice("optimizer", ["sgd"])
        return keras.Sequential([layers.Dense(calls[-1]), layers.Dense(meta["n_outputs_"])])

    def builds(inputs, make):
        if repr(inputs) not in entries:
            entries[repr(inputs)] = make()
        return entries[repr(inputs)]

    settings = {"loss": "mse", "epochs": 2, "random_state": 3}
    params = space_of(build, builds, **settings).used({"units": 2, "optimizer": "sgd"})
    wrapper, n_calls = KerasRegressor(build, **settings, **params), len(calls)
    with sharing_builds(builds):
        shared = clone(wrapper).fit(X, Y)
    assert len(calls) == n_calls
    assert shared.history_ == wrapper.fit(X, Y).history_

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from hpsearch.features import TableEncoder
from hpsearch.inspection import probe
from hpsearch.inspection.effects import number_grid, partial_dependence
from hpsearch.inspection.importance import permutation_importance, shortlist
from hpsearch.inspection.probe import Probe
from hpsearch.models import EnsembleRegressor, TableModel

SHIFTS = {"": 0, "blue": 5, "red": -1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["size", "idle"])
    colours = pd.Series(rng.choice(list(SHIFTS), len(X)))
    return X.assign(colour=colours.where(colours != "")), 3 * X["size"] + colours.map(SHIFTS)


def linear(X, y, **encoding):
    return TableModel(TableEncoder(scaling="standard", **encoding), LinearRegression()).fit(X, y)


@pytest.mark.parametrize("cells", [1, probe.MAX_CELLS])
def test_effects_are_those_that_made_the_target(table, cells, monkeypatch):
    monkeypatch.setattr(probe, "MAX_CELLS", cells)
    X, y = table
    size, colour = partial_dependence(Probe(linear(X, y), X), ["size", "colour"])
    expected = y.mean() + 3 * (np.array(size.values) - X["size"].mean())
    np.testing.assert_allclose(size.means[:, 0], expected, atol=1e-3)
    assert colour.values == list(SHIFTS)
    np.testing.assert_allclose(colour.means[:, 0] - colour.means[0], [0, 5, -1], atol=1e-3)


def test_shuffling_a_column_costs_twice_its_variance(table):
    X, y = table
    found = permutation_importance(
        Probe(linear(X, y), X), ["idle", "size"], lambda p: -np.mean((p - y) ** 2), 0
    )
    assert found == pytest.approx({"idle": 0, "size": 18}, rel=0.05, abs=1e-3)


def test_the_few_columns_that_matter_are_found_among_many():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 200))).add_prefix("x")
    model = linear(X, X.x3 + 2 * X.x77 - X.x78 + 0.5 * X.x199)
    found = shortlist(Probe(model, X[:50]), list(X), 15, 0)
    assert len(found) == 15
    assert {"x3", "x77", "x78", "x199"} < set(found)


def test_an_ensemble_s_members_count_by_their_weights(table):
    X, y = table
    ensemble = EnsembleRegressor()
    ensemble.members_ = [linear(X, y), linear(X, X.idle, screen=True)]
    ensemble.weights_ = np.array([0.25, 0.75])
    assert "size" not in ensemble.members_[1].used_columns
    (size,) = partial_dependence(Probe(ensemble, X), ["size"])
    np.testing.assert_allclose(np.diff(size.means[:, 0]) / np.diff(size.values), 0.75, rtol=1e-3)


def test_a_grid_shows_the_rest_of_a_column_that_is_mostly_zero():
    assert number_grid(np.r_[np.zeros(10_000), np.nan, 1:101]).max() > 90

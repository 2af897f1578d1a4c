"""Differences and principal components as further inputs of a `DNN`."""

import numpy as np
import pytest

from hpsearch import KerasRegressor
from hpsearch.estimators.params.input_layers import combinations_in

RNG = np.random.default_rng(0)
START, LENGTH, OTHER = RNG.normal(size=(3, 600))
TRIPS = np.column_stack([START, START + LENGTH / 100, OTHER])
QUICK = {"neurons": [16], "learning_rate": 0.02, "epochs": 30, "random_state": 0}


def signs(*columns, differences=5, components=0):
    X = np.column_stack(columns)
    found = combinations_in(X, list(range(len(columns))), differences, components)
    return found and np.sign(found.kernel.T).tolist()


def test_a_difference_shows_what_two_close_columns_hide():
    y = np.abs(LENGTH)
    assert KerasRegressor(**QUICK).fit(TRIPS, y).score(TRIPS, y) < 0.2
    assert KerasRegressor(**QUICK, differences=1).fit(TRIPS, y).score(TRIPS, y) > 0.95


def test_the_closest_pairs_come_first_and_none_restates_others():
    near, far = START + LENGTH / 100, -START + OTHER
    (closest,) = np.abs(signs(START, far, near, differences=1))
    assert closest.tolist() == [1, 0, 1]
    first, second = signs(START, far, near)
    assert sum(first) == 0 and abs(sum(second)) == 2  # a sum, where the correlation is negative


@pytest.mark.parametrize("second", [OTHER, START, np.float32(START * 3) / 3])
def test_unrelated_or_equal_columns_get_no_difference(second):
    assert signs(START, second) is None


def test_a_principal_component_follows_the_common_factor():
    combined = combinations_in(TRIPS, [0, 1, 2], 0, 1)([], TRIPS)
    np.testing.assert_array_equal(combined[:, :3], TRIPS)
    assert abs(np.corrcoef(combined[:, 3], START)[0, 1]) > 0.98


def test_keras_agrees_on_differences_that_are_equal_but_for_rounding():
    start, length = RNG.integers(1000, size=600), RNG.integers(-20, 20, size=600)
    X = np.column_stack([start, start + length]) / 300
    model = KerasRegressor(**QUICK, differences=1, embedding="piecewise_linear", scale_inputs=False)
    expected = model.set_params(embedding_bins=200).fit(X, length % 2).predict(X)
    np.testing.assert_allclose(model.model_(X)[:, 0], expected, atol=1e-3)

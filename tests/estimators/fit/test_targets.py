"""Positive, skewed and count targets."""

import numpy as np
import pytest

from hpsearch import InputError, KerasRegressor

X = np.linspace(0, 3, 200)[:, None]
LINEAR = {"neurons": [], "learning_rate": 0.05, "patience": None, "random_state": 0}


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({"log_target": True}, 0.01 * np.exp(2 * X)),
        ({"log_target": True}, np.expm1(2 * X)),
        ({"loss": "poisson"}, 1000 * np.exp(2 * X)),
        ({"loss": "poisson", "init_mode": "data"}, 1000 * np.exp(2 * X)),
    ],
)
def test_a_linear_model_fits_exponential_growth(params, y):
    model = KerasRegressor(**LINEAR, **params).fit(X, y)
    np.testing.assert_allclose(model.predict(X)[1:], y[1:], rtol=0.02)
    np.testing.assert_allclose(model.model_(X)[1:], y[1:], rtol=0.02)


def test_a_target_that_was_never_negative_is_not_predicted_so():
    model = KerasRegressor(**LINEAR, warm_start=True).fit(X, X)
    assert model.predict([[-5]]) == 0
    assert model.model_(np.array([[-5.0]])).numpy() == 0
    assert model.fit(X - 1, X - 1).predict([[-5]]) == pytest.approx(-5, abs=0.05)


@pytest.mark.parametrize("params", [{"log_target": True}, {"loss": "poisson"}])
def test_a_negative_target_is_refused(params):
    with pytest.raises(InputError, match="target -1"):
        KerasRegressor(**LINEAR, **params).fit(X, X - 1)

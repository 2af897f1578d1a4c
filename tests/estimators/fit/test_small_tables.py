"""The wrappers with no arguments, on tables too small for one validation set."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split

from hpsearch import KerasClassifier, KerasRegressor


@pytest.mark.parametrize("seed", range(3))
def test_probabilities_are_sound_where_there_is_much_to_learn(seed):
    X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=seed)
    assert (
        log_loss(y_test, KerasClassifier(random_state=seed).fit(X, y).predict_proba(X_test)) < 0.15
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_noise_with_heavy_tails_is_predicted_as_a_constant_would(n_classes):
    X, y = np.random.default_rng(0).standard_cauchy((1060, 10)), np.arange(1060) % n_classes
    fitted = KerasClassifier(random_state=0).fit(X[:60], y[:60])
    assert log_loss(y[60:], fitted.predict_proba(X[60:])) < 1.1 * np.log(n_classes)


def test_a_regression_on_noise_stays_near_the_mean():
    table = np.random.default_rng(0).normal(size=(1060, 11))
    X, y = table[:, 1:], table[:, 0]
    assert (
        r2_score(y[60:], KerasRegressor(random_state=0).fit(X[:60], y[:60]).predict(X[60:])) > -0.1
    )


def test_a_class_with_one_row_and_rows_without_weight_do_no_harm():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y, weight = (X[:, 0] > 0).astype(int), np.arange(60) % 6
    y[1] = 2
    fitted = KerasClassifier(random_state=0).fit(X, y, weight, groups=np.arange(60) // 3)
    assert fitted.score(X, y) > 0.85

"""Estimators and searches that tests share with the child processes that they start."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_regression

from hpsearch import AdaptiveSearchCV, KerasRegressor, RandomizedSearchCV

ROOT = Path(__file__).parents[2]
CHILD_ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT)}
FOREVER = 1_000_000  # epochs
NETWORKS = {
    "neurons": [[4], [8], [8, 8]],
    "activation": ["relu", "tanh"],
    "learning_rate": loguniform(1e-4, 1e-1),
}
_LIBRARY = []  # stays in memory, as TensorFlow does once a fit has imported it
BUILDER_FILE = """
import keras

def build():
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    return model
"""


class Scripted(RegressorMixin, BaseEstimator):
    """Predicts `level`, after sleeping for `seconds` a hundred rows and doing its `mischief`."""

    def __init__(self, level=0.0, seconds=0.0, mischief=None):
        self.level = level
        self.seconds = seconds
        self.mischief = mischief

    def fit(self, X, y):
        time.sleep(self.seconds * len(X) / 100)
        if self.mischief == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mischief == "memory":
            raise MemoryError
        if self.mischief == "raise":
            raise RuntimeError("told to")
        if self.mischief == "grow" and not _LIBRARY:
            _LIBRARY.append(np.ones(45_000_000))
        self.process_ = os.getpid()
        return self

    def predict(self, X):
        return np.full(len(X), self.level)


class Climber(RegressorMixin, BaseEstimator):
    """Offers snapshots. It predicts `height` times the share of its training that it has done."""

    def __init__(self, height=1.0, stop_at=1.0):
        self.height = height
        self.stop_at = stop_at

    def fit(self, X, y, snapshots=()):
        self.shares_ = snapshots
        self.level_ = self.height * self.stop_at
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)

    def snapshot(self, share):
        assert share in self.shares_ and self.stop_at == 1
        return Climber(self.height, share).fit(None, None)

    def snapshot_outputs(self, X):
        return [np.full(len(X), self.height * share) for share in self.shares_]


def table():
    return make_regression(150, 5, noise=20, random_state=0)


def network_search(strategy, **settings):
    search = {"random": RandomizedSearchCV, "adaptive": AdaptiveSearchCV}[strategy]
    defaults = {"n_iter": 20, "cv": 3, "random_state": 0, "refit": False}
    return search(KerasRegressor(epochs=10), NETWORKS, **defaults | settings)


def assert_same_results(ours, theirs):
    """`cv_results_` are equal, times aside."""
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        found = ours.cv_results_[key]
        if key == "params":
            assert found == expected
        elif key.startswith("param_"):
            assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist()), key
        elif not key.endswith("_time"):
            np.testing.assert_array_equal(found, expected, err_msg=key, strict=True)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)

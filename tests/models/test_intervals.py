import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from hpsearch import InputError, TableEncoder, TableModel

NOISES = {
    "even": lambda X: np.ones(len(X)),
    "growing with the target": lambda X: np.exp(X["signal"] * 2),
    "growing with another column": lambda X: 0.2 + 2 * X["other"].abs(),
    "of one label": lambda X: np.where(X["site"] == "north", 4, 1),
}


def rows(n_rows, noise, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"signal": rng.random(n_rows), "other": rng.normal(size=n_rows)})
    X["site"] = rng.choice(["north", "south", "east"], n_rows)
    spread = np.asarray(NOISES[noise](X))
    return X, 30 * X["signal"].to_numpy() + spread * rng.normal(size=n_rows), spread


def calibrated(n_rows, noise):
    X, y, _ = rows(2000, noise, seed=0)
    model = TableModel(TableEncoder(scaling="none"), LinearRegression()).fit(X, y)
    X, y, _ = rows(n_rows, noise, seed=1)
    model.calibrate(X, y, model.predict(X))
    return model


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_quiet_and_noisy_rows_alike(noise):
    X, y, spread = rows(10_000, noise, seed=2)
    model = calibrated(2000, noise)
    low, high = model.predict_interval(X, 0.9)
    is_covered = (low <= y) & (y <= high)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.02)
    for order in (spread.argsort(kind="stable"), model.predict(X).argsort()):
        for third in np.array_split(order, 3):
            assert is_covered[third].mean() == pytest.approx(0.9, abs=0.05)


def test_rows_without_any_error_do_not_cover_for_the_others():
    X, y, _ = rows(4000, "even", seed=0)
    predicted = np.where(X["signal"] > 0.6, 30 * X["signal"], 0)
    y, model = np.where(predicted, y, 0), calibrated(50, "even")
    model.calibrate(X[:2000], y[:2000], predicted[:2000])
    low, high = model.interval_around(predicted, X, 0.9)
    is_covered = (low <= y) & (y <= high)
    assert is_covered[2000:][predicted[2000:] > 0].mean() == pytest.approx(0.9, abs=0.03)


def test_skewed_errors_miss_as_often_below_as_above():
    X, _, _ = rows(12_000, "even", seed=0)
    predicted, model = 30 * X["signal"].to_numpy(), calibrated(50, "even")
    y = predicted + np.random.default_rng(1).exponential(size=len(X)) - 1
    model.calibrate(X[:4000], y[:4000], predicted[:4000])
    low, high = model.interval_around(predicted, X, 0.9)
    assert [np.mean(y < low), np.mean(y > high)] == pytest.approx([0.05, 0.05], abs=0.015)
    assert np.mean(high - predicted) > 1.8 * np.mean(predicted - low)


def test_no_column_is_taken_by_chance():
    assert calibrated(2000, "even").calibrations[0]["of_columns"] == {}


@pytest.mark.filterwarnings("ignore::hpsearch.DataShiftWarning")
def test_missing_values_and_unseen_labels_get_intervals():
    X = pd.DataFrame({"signal": [0.5, np.nan], "other": [np.nan, 99], "site": ["west", None]})
    for noise in ("growing with another column", "of one label"):
        low, high = calibrated(500, noise).predict_interval(X)
        assert (low < high).all()


def test_a_level_needs_enough_errors():
    X, model = rows(5, "even", seed=2)[0], calibrated(49, "even")
    model.predict_interval(X, 0.97)
    with pytest.raises(InputError, match=r"at most 0\.98"):
        model.predict_interval(X, 0.99)
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(X, 90)


@pytest.mark.parametrize("stray", [100, 1e9])
def test_intervals_widen_outside_the_range_to_hold_a_trend_that_goes_on(stray):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(50, 150, 800), "other": rng.normal(size=800)})
    y = 3000 * X["size"].to_numpy() + rng.normal(0, 5000, 800)
    model = TableModel(TableEncoder(), LinearRegression()).fit(X, y)
    model.calibrate(X, y, 3000 * X["size"].to_numpy())
    X.loc[0, "size"] = stray
    model.learn_ranges(X, y, ahead=0.25)
    new = pd.DataFrame({"size": [100, 149, 195, 20], "other": 0})
    flat_outside = 3000 * new["size"].clip(50, 150).to_numpy(float)
    low, high = model.interval_around(flat_outside, new, 0.9)
    assert ((low < 3000 * new["size"]) & (3000 * new["size"] < high)).all()
    assert (high - low)[:2] == pytest.approx(2 * 1.645 * 5000, rel=0.3)

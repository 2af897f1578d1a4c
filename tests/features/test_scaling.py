import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from hpsearch import KerasRegressor, TableEncoder, TableModel


def mostly_idle(seed, n=1500):
    rng = np.random.default_rng(seed)
    watts = np.where(rng.random(n) < 0.85, rng.normal(0.5, 0.05, n), rng.uniform(500, 3000, n))
    return pd.DataFrame({"watts": watts, "room": rng.normal(20, 2, n)})


def test_large_values_stay_apart_and_in_order():
    encoder = TableEncoder().fit(mostly_idle(0))
    inputs = encoder.transform(pd.DataFrame({"watts": [1, 50, 500, 3000], "room": 20}))
    assert np.diff(inputs[:, 0]).min() > 0.5


def test_a_target_in_proportion_to_a_long_tail_is_learnt():
    train, fresh = mostly_idle(0), mostly_idle(1)
    model = TableModel(TableEncoder(), KerasRegressor(epochs=20, random_state=0))
    model.fit(train, train @ [0.02, 1])
    assert r2_score(fresh @ [0.02, 1], model.predict(fresh)) > 0.995


def test_a_long_tail_stays_logarithmic_if_the_target_does_or_one_value_is_stray():
    sizes = np.random.default_rng(0).lognormal(0, 2, 1000)
    stray = np.append(np.linspace(1, 9, 999), 1e9)
    for x, y in (sizes, np.log(sizes)), (stray, np.append(stray[:-1], 5)):
        frame = pd.DataFrame({"x": x})
        np.testing.assert_array_equal(*(TableEncoder().fit_transform(frame, t) for t in (y, None)))


@pytest.mark.parametrize("scaling", ["robust", "linear"])
def test_a_wild_value_counts_as_four_times_the_farthest(scaling):
    encoder = TableEncoder(scaling=scaling).fit(pd.DataFrame({"x": np.linspace(-1, 1, 101)}))
    near, edge, wild = encoder.transform(pd.DataFrame({"x": [3.9, 4, 1e12]}))[:, 0]
    assert near < edge == pytest.approx(wild)

"""Numbers and days as labels, and pairs of labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hpsearch import KerasRegressor, TableEncoder, TableModel
from hpsearch.export import export
from hpsearch.features.pairs import PairEncoding
from hpsearch.features.targets import Targets
from hpsearch.inspection.explanations import Explainer, keep_background
from hpsearch.inspection.importance import permutation_importance
from hpsearch.inspection.probe import Probe
from tests.export import runtimes

N_ROWS = 4000
EFFECTS = np.random.default_rng(0).normal(size=(2, 30, 30))


def sales(seed, n=N_ROWS):
    """Each store and product has a level of its own, and so has each store on each day."""
    rng = np.random.default_rng(seed)
    store, product, day = rng.integers(30, size=(3, n))
    frame = pd.DataFrame(
        {
            "store": [f"s{each}" for each in store],
            "product": product * 100 + 7,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "weather": rng.normal(size=n),
        }
    )
    return frame, EFFECTS[0, store, product] + EFFECTS[1, store, day] + rng.normal(0, 0.1, n)


def encoder():
    return TableEncoder(numeric_labels=True, pairs=True)


def pairs_of(fitted):
    return {name for name in fitted.schema_.columns if "×" in name}


@pytest.fixture(scope="module")
def model():
    network = KerasRegressor(epochs=3, patience=None, random_state=0)
    return TableModel(encoder(), network).fit(*sales(0))


def test_a_short_fit_learns_the_levels_of_pairs(model):
    X, y = sales(1)
    assert pairs_of(model.encoder) >= {"product×store", "day_day×store"}
    assert np.std(model.predict(X) - y) < 0.65 * np.std(y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).outputs(X), model.outputs(X))


def test_columns_whose_effects_add_up_get_no_pairs():
    X, _ = sales(0)
    levels = EFFECTS[0, 0][X["product"] // 100] + EFFECTS[0, 1][X["day"].dt.day - 1]
    y = levels + np.random.default_rng(1).normal(size=N_ROWS)
    assert not pairs_of(encoder().fit(X, y))


def test_in_time_order_a_day_is_in_no_pair_since_later_rows_have_other_days():
    X, y = sales(0)
    pairs = pairs_of(encoder().fit(X, y, groups=X["day"].dt.day))
    assert "product×store" in pairs and not any("day_day" in each for each in pairs)


def test_a_training_row_gets_the_weighted_mean_of_other_groups_only():
    numbers, y = np.zeros((4, 2), int), np.array([1.0, 1, -1, -1])
    targets = Targets(y, "number", groups=np.array([0, 0, 1, 1]), weights=np.array([1.0, 1, 2, 0]))
    inputs = PairEncoding.fit(numbers, [(0, 1)], targets).cross_fit(numbers, targets)
    # Either group weighs 2, and is shrunk by 3 more rows. Means are doubled.
    assert_allclose(inputs[:, 1], -y * 2 * 2 / 5, atol=1e-3)


def test_the_targets_of_rows_without_weight_change_no_input():
    (X, y), weights = sales(0), np.arange(N_ROWS) % 3
    first, second = (
        encoder().fit(X, each, sample_weight=weights) for each in (y, np.where(weights, y, 1e6))
    )
    assert "product×store" in pairs_of(second)
    assert_allclose(first.transform(X), second.transform(X), atol=1e-3)


def test_a_constant_target_gives_finite_inputs():
    constant = np.full(N_ROWS, 0.1)  # whose mean is rounded
    inputs = encoder().set_params(target_kind="number").fit_transform(sales(0)[0], constant)
    assert np.isfinite(inputs).all()


def test_new_rows_get_their_pairs_block_by_block(model, monkeypatch):
    X, sizes, transform = sales(1)[0], [], PairEncoding.transform
    whole = model.encoder.transform(X)

    def watched(self, numbers):
        sizes.append(len(numbers))
        return transform(self, numbers)

    monkeypatch.setattr(PairEncoding, "transform", watched)
    monkeypatch.setattr("hpsearch.features.matrix.BLOCK_CELLS", 1)
    assert_array_equal(model.encoder.transform(X), whole)
    assert sizes == [1000] * 4


def test_pairs_count_for_both_of_their_columns(model):
    X, y = sales(1, 200)
    keep_background(model, X, np.ones(len(X)))
    (found,) = Explainer(model).explain(X[:20], model.outputs(X[:20])).values()
    assert_allclose(found.base + found.contributions.sum(axis=1), model.outputs(X[:20]), atol=1e-4)
    sizes = found.contributions.abs().mean()
    assert sizes.drop("weather").min() > 3 * sizes["weather"]
    falls = permutation_importance(Probe(model, X), list(X), lambda out: -np.std(out - y), seed=0)
    assert min(falls["store"], falls["product"], falls["day"]) > 0.2 > falls["weather"]


@pytest.mark.parametrize("file", ["model.onnx", "model.keras"])
def test_they_are_exported(model, tmp_path, file):
    rows = sales(1, 50)[0].astype({"product": float})
    rows.loc[:2, "day"] = pd.to_datetime(["2023-12-31", "2024-02-21", None])
    rows.loc[3:5, "product"] = [8, np.nan, 1e300]
    rows.loc[6:8, "store"] = ["new", None, " S1"]
    export(model, tmp_path / file)
    inputs = runtimes.raw_inputs(rows, model.needed_columns)
    (exported,) = runtimes.run(str(tmp_path / file), inputs)
    assert_allclose(exported.ravel(), model.outputs(rows), atol=1e-4)


def test_codes_too_long_for_float32_keep_their_labels_in_keras():
    import keras

    X, y = sales(0)
    X = X[["store"]].assign(product=X["product"] * 100_003 + 20_000_000)
    model = TableModel(encoder(), KerasRegressor(epochs=1, random_state=0)).fit(X, y)
    network, rows = model.to_keras(), X[:50]
    assert network.input["product"].shape[1] == 2
    inputs = runtimes.raw_inputs(rows, model.needed_columns)
    inputs["product"] = runtimes.as_pair(inputs["product"])
    inputs["store"] = keras.ops.convert_to_tensor(inputs["store"])
    assert_allclose(network.predict(inputs, verbose=0).ravel(), model.outputs(rows), atol=1e-4)


def test_only_days_that_training_had_are_labels():
    weeks = pd.Timestamp("2024-01-05") + pd.to_timedelta(np.arange(1000) % 10 * 7, "D")
    fitted = encoder().fit(pd.DataFrame({"week": weeks}))
    new = pd.to_datetime(["2024-01-05", "2024-01-19", "2024-03-08", "2024-03-15", None])
    assert fitted.transform(pd.DataFrame({"week": new}))[:, -1].tolist() == [1, 3, 10, 0, 0]
    assert list(fitted.schema_.categories.values()) == [11]
    assert not fitted.fit(pd.DataFrame({"week": weeks[:500]})).schema_.categories


def test_hours_and_weekdays_repeat_in_later_rows():
    rng = np.random.default_rng(0)
    hours, stop = rng.integers(24 * 700, size=N_ROWS), rng.integers(30, size=N_ROWS)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")
    X, y = pd.DataFrame({"at": times, "stop": stop}), EFFECTS[0, hours % 24, stop]
    fitted = encoder().fit(X, y)
    at = fitted.schema_.names.index("at_hour×stop_mean_1")
    later = fitted.transform(X.assign(at=times + pd.Timedelta(days=1000)))
    assert np.corrcoef(later[:, at], y)[0, 1] > 0.95


def test_measurements_are_no_labels():
    rng = np.random.default_rng(0)
    for table in rng.integers(9, size=(1000, 20)), rng.integers(20, size=(3000, 1)) / 2:
        assert not encoder().fit(table).schema_.categories

"""An ensemble of table models shares work among its members, and predicts in blocks."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from hpsearch import (
    DataShiftWarning,
    EnsembleClassifier,
    EnsembleRegressor,
    KerasRegressor,
    TableEncoder,
    TableModel,
)

pytestmark = pytest.mark.filterwarnings("error::hpsearch.DataShiftWarning")


@pytest.fixture(autouse=True)
def _on_threads(monkeypatch):
    monkeypatch.setattr("hpsearch.models.predictor.MIN_WORK_FOR_THREADS", 0)


def ensemble_of(members, ensemble):
    ensemble.members_ = members
    ensemble.weights_ = np.arange(1, len(members) + 1) / sum(range(len(members) + 1))
    return ensemble


@pytest.fixture(scope="module")
def ensemble(houses):
    X, y = houses
    members = [
        TableModel(TableEncoder(bins=bins), Ridge(alpha)).fit(X[fold::2], y[fold::2])
        for bins, alpha in [(48, 1), (48, 30), (0, 1)]
        for fold in range(2)
    ]
    return ensemble_of(members, EnsembleRegressor())


def test_equal_encoders_are_one_object_even_after_pickling(ensemble):
    for each in (ensemble, pickle.loads(pickle.dumps(ensemble))):
        encoders = [id(member.encoder) for member in each.members_]
        assert [encoders.index(encoder) for encoder in encoders] == [0, 1, 0, 1, 4, 5]


def test_many_rows_get_the_weighted_average_without_the_whole_matrix(ensemble, houses):
    X, repeats = houses[0], 400
    each = [member.network.predict(member.encoder.transform(X)) for member in ensemble.members_]
    expected = np.average(each, axis=0, weights=ensemble.weights_)
    many = X.iloc[np.tile(np.arange(len(X)), repeats)]
    tracemalloc.start()
    try:
        predicted, peak = ensemble.predict(many), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(predicted, np.tile(expected, repeats), rtol=1e-5)
    assert peak < 4 * len(many) * len(ensemble.members_[0].encoder.schema_) / 3


def test_it_warns_once_and_only_of_what_no_member_saw(houses):
    X, y = houses[0].copy(), houses[1]
    X.loc[1, "heating"] = "coal"
    members = [TableModel(TableEncoder(), Ridge()).fit(X[at::2], y[at::2]) for at in range(2)]
    ensemble = pickle.loads(pickle.dumps(ensemble_of(members, EnsembleRegressor())))
    ensemble.predict(X)
    with pytest.warns(DataShiftWarning, match="'heating' has labels.*'wood'") as caught:
        ensemble.predict(X.assign(heating="wood"))
    assert len(caught) == 1 and caught[0].filename == __file__


def test_members_may_differ_in_kind_columns_and_classes(houses):
    X, y = houses[0], np.digitize(houses[1], [250, 400])
    members = [
        TableModel(TableEncoder({"size": "number"}), LogisticRegression()).fit(X, y),
        make_pipeline(TableEncoder(), LogisticRegression()).fit(X[y > 0], y[y > 0]),
        make_pipeline(TableEncoder(), "passthrough", LogisticRegression()).fit(X, y),
    ]
    first, second, third = (member.predict_proba(X) for member in members)
    ensemble = ensemble_of(members, EnsembleClassifier())
    ensemble.classes_ = np.arange(3)
    expected = (first + 2 * np.pad(second, [(0, 0), (1, 0)]) + 3 * third) / 6
    assert_allclose(ensemble.outputs(X), expected, atol=1e-6)


def test_target_encodings_are_shared_only_if_their_means_are_equal():
    town = np.random.default_rng(0).integers(200, size=1000)
    X = pd.DataFrame({"town": [f"town {n}" for n in town]})
    members = [TableModel(TableEncoder(), Ridge()).fit(X, y) for y in (town, town, town % 50)]
    first, second, third = ensemble_of(members, EnsembleRegressor()).members_
    assert first.encoder is second.encoder is not third.encoder


def test_refitting_one_member_leaves_the_others_as_they_were(ensemble, houses):
    X, y = houses
    first, _, sharing, *_ = pickle.loads(pickle.dumps(ensemble)).members_
    before = sharing.predict(X)
    first.fit(X[:50], y[:50])
    assert_allclose(sharing.predict(X), before)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_members_error_reaches_the_caller_and_leaves_blas_as_it_was(ensemble, houses, error):
    def fail(X):
        raise error

    many, before = pd.concat([houses[0]] * 10), threadpool_info()
    broken = pickle.loads(pickle.dumps(ensemble))
    broken.members_[2].network.predict = fail
    with pytest.raises(error):
        broken.predict(many)
    assert threadpool_info() == before
    assert_allclose(ensemble.predict(many), np.tile(ensemble.predict(houses[0]), 10), rtol=1e-5)


def test_much_work_runs_on_the_engine_if_that_is_compiled(houses, monkeypatch):
    X, y = houses
    model = TableModel(TableEncoder(), KerasRegressor(epochs=3, random_state=0)).fit(X, y)
    exact = model.predict(X)
    monkeypatch.setattr("hpsearch.models.predictor.MIN_WORK_FOR_ENGINE", 0)
    assert 0 < abs(model.predict(X) / exact - 1).max() < 1e-5
    monkeypatch.setattr("hpsearch.engine.is_compiled", lambda: False)
    assert (model.predict(X) == exact).all()

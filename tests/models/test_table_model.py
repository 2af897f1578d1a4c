import pickle
import pickletools
import subprocess
import sys
import warnings
from copy import deepcopy

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline

from hpsearch import (
    DataShiftWarning,
    GridSearchCV,
    InputError,
    KerasClassifier,
    KerasRegressor,
    TableEncoder,
    TableModel,
    make_ensemble,
)
from hpsearch.models import load_model
from hpsearch.tables import load_table

pytestmark = pytest.mark.filterwarnings("error::hpsearch.DataShiftWarning")

SMALL = {"neurons": [4], "epochs": 3, "random_state": 0}


@pytest.fixture(scope="module")
def classifier(houses):
    X, price = houses
    model = TableModel(
        TableEncoder(), KerasClassifier(**SMALL), targets=["band"], positive_class="dear"
    )
    return model.fit(X, np.where(price > 400, "dear", "cheap"))


def test_it_is_a_pipeline(classifier, houses):
    X = houses[0]
    assert isinstance(classifier, Pipeline) and is_classifier(classifier)
    assert classifier[0] is classifier.encoder is classifier.named_steps["encoder"]
    assert classifier[-1] is classifier.network
    inputs = classifier[:-1].transform(X)
    assert_array_equal(classifier.predict_proba(X), classifier.network.predict_proba(inputs))
    assert_allclose(classifier.outputs(X), classifier.predict_proba(X), rtol=1e-6)
    changed = clone(classifier).set_params(network__neurons=[2], encoder=TableEncoder(bins=3))
    assert (changed.network.neurons, changed.encoder.bins) == ([2], 3)
    assert (changed.targets, changed.positive_class) == (["band"], "dear")
    assert not hasattr(TableModel(TableEncoder(), KerasRegressor()), "predict_proba")


def test_weights_and_groups_reach_the_steps():
    rng = np.random.default_rng(0)
    town = rng.integers(200, size=1000)
    X, y = pd.DataFrame({"town": [f"town {n}" for n in town]}), rng.normal(size=200)[town]
    weights = rng.uniform(size=1000)
    inputs = TableEncoder().fit_transform(X, y, groups=town)
    network = KerasRegressor(**SMALL, validation_split=0.2, patience=2)
    expected = clone(network).fit(inputs, y, sample_weight=weights, groups=town)
    routed = {"network__sample_weight": weights, "network__groups": town, "encoder__groups": town}
    for params in ({"sample_weight": weights, "groups": town}, routed):
        model = TableModel(TableEncoder(), clone(network)).fit(X, y, **params)
        assert model.network.history_ == expected.history_
    with pytest.raises(InputError, match="network__epochs"):
        model.fit(X, y, epochs=1)


def test_it_says_which_columns_screening_kept(houses):
    model = TableModel(TableEncoder(screen=True), Ridge()).fit(*houses)
    assert model.used_columns == {"size": "number", "heating": "category"}
    assert list(model.needed_columns) == ["size", "heating", "noise"]
    assert model.check(houses[0].assign(noise=1e6)) == []


def test_it_pickles_as_plain_data(classifier):
    operations = pickletools.genops(pickle.dumps(classifier, protocol=2))
    named = {name.split()[0] for code, name, _ in operations if code.name == "GLOBAL"}
    assert {name.partition(".")[0] for name in named} <= {"hpsearch", "numpy", "_codecs"}
    assert not any(name.startswith("hpsearch.") for name in named)


def test_a_saved_model_warns_by_column(classifier, houses):
    loaded, X = pickle.loads(pickle.dumps(classifier)), houses[0]
    odd = X.assign(size=np.nan, heating="coal")
    loaded.predict(X)
    loaded.outputs(odd)
    with pytest.warns(DataShiftWarning) as caught:
        loaded.predict_proba(odd)
    assert [str(each.message) for each in caught] == classifier.check(odd)
    assert [str(each.message).split()[0] for each in caught] == ["'size'", "'heating'"]
    assert caught[0].filename == __file__


def test_a_search_and_its_ensemble_do_not_warn_about_folds(houses):
    X, y = houses[0].copy(), houses[1]
    # Each is new to one fold. A stray size, such as 1e6, would rightly be new to both.
    X.loc[0, "size"], X.loc[299, "heating"] = 400, "coal"
    model = TableModel(TableEncoder(), KerasRegressor(**SMALL))
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = GridSearchCV(model, {"encoder__bins": [0, 2]}, cv=2).fit(X, y)
        ensemble = make_ensemble(search, X, y)
        ensemble.predict(X)
        ensemble.predict(X[:1])
    assert [each for each in caught if each.category is DataShiftWarning] == []
    assert any("'size'" in said for each in ensemble.members_ for said in each.check(X[:1]))


def test_load_model_says_what_is_wrong_with_a_file(tmp_path):
    path = tmp_path / "model.joblib"
    with pytest.raises(InputError, match="no run or model at"):
        load_model(path)
    for content, message in [({}, "a dict"), (TableModel(TableEncoder(), Ridge()), "never fitted")]:
        joblib.dump(content, path)
        with pytest.raises(InputError, match=message):
            load_model(path)


class Subclass(KerasRegressor):
    pass


class OwnPredict(KerasRegressor):
    def predict(self, X):
        return super().predict(X)


def test_a_wrapper_with_its_own_predict_is_refused_where_rounding_would_matter(houses, tmp_path):
    X, y = houses[0][["size"]] + 1e9, houses[1]
    joblib.dump(OwnPredict(**SMALL).fit(X, y), tmp_path / "model.joblib")
    with pytest.raises(InputError, match="its own predict"):
        load_model(tmp_path / "model.joblib")


@pytest.mark.parametrize("kind", [KerasRegressor, Subclass])
def test_a_loaded_bare_wrapper_keeps_the_digits_of_a_column_far_from_zero(kind, houses, tmp_path):
    X, y = houses[0][["size", "noise"]] + [1e9, 0], houses[1]
    wrapper = kind(**SMALL).fit(X, y)
    joblib.dump(wrapper, tmp_path / "model.joblib")
    new = pd.concat([X, X.add([1e4, 0])])  # the far rows are clipped
    assert_allclose(load_model(tmp_path / "model.joblib").predict(new), wrapper.predict(new), 1e-5)


def test_predictions_follow_further_training_and_copies_keep_their_own(houses):
    X, y = houses[0][["size"]], houses[1]
    wrapper = KerasRegressor(**SMALL).fit(X, y)
    before = wrapper.predict(X)
    copies = deepcopy(wrapper), pickle.loads(pickle.dumps(wrapper))
    after = wrapper.partial_fit(X, y).predict(X)
    assert (after != before).all()
    for each in copies:
        assert_array_equal(each.predict(X), before)
        assert_array_equal(each.partial_fit(X, y).predict(X), after)


def test_predicting_imports_no_search_and_no_compiler(classifier, houses, tmp_path):
    joblib.dump(classifier, tmp_path / "model.joblib")
    houses[0].to_csv(tmp_path / "new.csv", index=False)
    program = """
import sys, pandas
from hpsearch.models import load_model
load_model("model.joblib").predict(pandas.read_csv("new.csv"))
print(sorted({"hpsearch.search", "hpsearch.runs", "numba", "keras"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"[]"


def test_weights_count_in_a_target_encoding():
    X = pd.DataFrame({"shop": np.repeat(["a", "b"], 40)})
    y = np.tile([1.0, -1.0], 40)
    weights = 1000 * np.r_[np.tile([3, 1], 20), np.tile([1, 3], 20)]
    encoder = TableEncoder({"shop": "category"}, max_one_hot=0, target_kind="number")
    model = TableModel(encoder, KerasRegressor(neurons=[], epochs=1))
    means = model.fit(X, y, sample_weight=weights).encoder.transform(X)[[0, -1], -1]
    # Each shop's weighted mean is ±0.5, shrunk by three rows of the overall mean.
    assert means == pytest.approx(np.array([0.5, -0.5]) * 40 / 43 / y.std(ddof=1), rel=1e-5)


def test_new_rows_are_read_in_the_code_page_that_gives_the_labels_of_training(tmp_path):
    X = pd.DataFrame({"town": ["Kraków", "Łódź"] * 5, "size": range(10)})
    model = TableModel(TableEncoder(), KerasRegressor(epochs=1)).fit(X, np.arange(10.0))
    X.to_csv(path := tmp_path / "new.csv", index=False, encoding="cp1250")
    assert load_table(path, like=model.formats).frame["town"].tolist() == X["town"].tolist()


def test_a_saved_multilabel_wrapper_gives_its_own_answers(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    wrapper = KerasClassifier(epochs=30, random_state=0).fit(X, (X.to_numpy() > 0).astype(int))
    joblib.dump(wrapper, tmp_path / "model.joblib")
    model = load_model(tmp_path / "model.joblib")
    answers = pd.DataFrame(model.task.prediction_columns(model.outputs(X), None))
    assert (wrapper.predict(X).sum(axis=1) == 0).any()
    np.testing.assert_array_equal(answers[["predicted_0", "predicted_1"]], wrapper.predict(X))
    np.testing.assert_allclose(answers[["proba_0", "proba_1"]], wrapper.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("request_", [False, True, "other"])
def test_under_metadata_routing_the_network_gets_the_weights_that_it_asks_for(request_):
    X, y = pd.DataFrame({"x": [0.0, 1.0, 2.0, 3.0]}), np.array([0.0, 0.0, 0.0, 4.0])
    weights = {"sample_weight": np.array([1, 1, 1, 5])}
    if request_ == "other":
        weights["other"] = np.array([1, 1, 1, 9])
    with config_context(enable_metadata_routing=True):
        network = DummyRegressor().set_fit_request(sample_weight=request_)
        model = TableModel(TableEncoder(), network).fit(X, y, **weights)
    assert model.predict(X)[0] == pytest.approx({False: 1, True: 2.5, "other": 3}[request_])

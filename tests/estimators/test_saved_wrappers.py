"""A fitted wrapper loads in a new process, in another folder, without the code that built it."""

import copy
import importlib
import io
import pickle
import subprocess
import sys

import joblib
import keras
import numpy as np
import pytest
from sklearn.base import clone

from hpsearch import KerasClassifier, KerasRegressor

X = np.random.default_rng(0).normal(size=(40, 3))
BUILDERS = """
import keras

class Doubled(keras.layers.Layer):
    def call(self, x):
        return x * 2

def fourth_power(actual, predicted):
    return (actual - predicted) ** 4

def plain(width=4):
    model = keras.Sequential([keras.layers.Dense(width, name="mine"), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    return model

def custom():
    bent = keras.layers.Lambda(lambda x: keras.ops.sin(x))
    model = keras.Sequential([keras.layers.Dense(4), Doubled(), bent, keras.layers.Dense(1)])
    model.compile("adam", fourth_power)
    return model
"""


def run_elsewhere(folder, saved, script):
    folder.mkdir()
    joblib.dump((X, [(each, each.predict(X)) for each in saved]), folder / "saved.joblib")
    check = (
        "import joblib, sys, numpy\n"
        "X, saved = joblib.load('saved.joblib')\n"
        "for each, expected in saved: numpy.testing.assert_array_equal(each.predict(X), expected)\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", check + script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def my_models(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text(BUILDERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("my_models")
    del sys.modules["my_models"]


def test_covered_networks_load_and_predict_without_tensorflow_or_numba(tmp_path, my_models):
    stopping = keras.callbacks.EarlyStopping("loss")
    saved = [
        KerasClassifier(epoch_scale=0.01).fit(X, X[:, 0] > 0),
        KerasRegressor(
            neurons=[3], epochs=1, engine="keras", callbacks=[stopping], optimizer__clipnorm=1.0
        ).fit(X, X),
        KerasRegressor(my_models.plain, epochs=1).fit(X, X[:, 0]),
        KerasRegressor(f"{my_models.__file__}:plain", width=2, epochs=1).fit(X, X[:, 0]),
    ]
    assert saved[0].model_.built
    assert saved[3].n_weights_ == 11
    run_elsewhere(
        tmp_path / "elsewhere", saved, "assert not {'tensorflow', 'numba'} & set(sys.modules)"
    )


def test_any_builders_model_loads_without_the_builder_and_keras_stays_quiet(tmp_path, my_models):
    saved = [
        KerasRegressor(build, epochs=1, scale_target=True).fit(X, X[:, 0])
        for build in (my_models.plain, my_models.custom)
    ]
    script = (
        "for each, expected in saved:\n"
        "    numpy.testing.assert_allclose(each.model_(X)[:, 0], expected, atol=1e-5)\n"
        "    assert each.model_.compiled and 'cannot import' in repr(each)\n"
        "saved[0][0].model_.get_layer('mine')\n"
        "from hpsearch import KerasRegressor\n"
        "for _ in range(6): KerasRegressor(neurons=[], epochs=1, engine='keras').fit(X, X)\n"
    )
    done = run_elsewhere(tmp_path / "elsewhere", saved, script)
    assert done.stdout == done.stderr == ""


def test_a_pickle_names_only_public_classes_and_numpy():
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert module == "hpsearch" or module.startswith("numpy"), (module, name)
            return super().find_class(module, name)

    fitted = KerasClassifier(epochs=1, random_state=np.random.RandomState(0)).fit(X, X[:, 0] > 0)
    loaded = Strict(io.BytesIO(pickle.dumps(fitted))).load()
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))


def test_a_loaded_wrapper_trains_on_and_refits_with_its_builder(my_models):
    fitted = KerasRegressor(my_models.plain, epochs=2, random_state=0).fit(X, X[:, 0])
    loaded = copy.deepcopy(fitted)
    np.testing.assert_array_equal(clone(loaded).fit(X, X[:, 0]).predict(X), fitted.predict(X))
    assert loaded.partial_fit(X, X[:, 0]).history_ == fitted.partial_fit(X, X[:, 0]).history_


@pytest.mark.parametrize("engine", ["compiled", "keras"])
def test_a_loaded_model_keeps_the_settings_of_its_loss(engine):
    def build():
        model = keras.Sequential([keras.layers.Dense(1, kernel_constraint=constraint)])
        model.compile("adam", keras.losses.Huber(0.25))
        return model

    constraint = keras.constraints.UnitNorm() if engine == "keras" else None
    loaded = pickle.loads(pickle.dumps(KerasRegressor(build, epochs=1).fit(X, X[:, 0])))
    assert loaded.engine_ == engine
    assert float(loaded.model_.loss(np.zeros((1, 1)), np.ones((1, 1)))) == 0.25 * (1 - 0.25 / 2)


def test_a_callback_that_cannot_be_pickled_does_not_cost_the_model(tmp_path):
    logger = keras.callbacks.CSVLogger(tmp_path / "log.csv")
    fitted = KerasRegressor(neurons=[], epochs=1, callbacks=[logger]).fit(X, X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


@pytest.mark.filterwarnings("error::UserWarning")
def test_model_is_made_of_stock_layers_and_works_in_the_users_units(tmp_path):
    inputs, values = X * 1e-3 + 1e5, X[:, :2] * 1e3 + 1e9
    fitted = KerasRegressor(neurons=[4], epoch_scale=0.05).fit(inputs, values)
    fitted.model_.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert {type(layer) for layer in loaded.layers} == {
        keras.layers.Rescaling,
        keras.layers.ReLU,
        keras.layers.Dense,
    }
    np.testing.assert_allclose(loaded(inputs), fitted.predict(inputs), rtol=0, atol=0.01)

    fitted.model_.set_weights([0 * array for array in loaded.get_weights()])
    np.testing.assert_allclose(fitted.predict(inputs[:1])[0], values.mean(axis=0))


def test_keras_predict_agrees_on_a_column_with_a_large_offset_and_on_clipped_outliers():
    inputs = X * 30 + 1.7e9
    fitted = KerasClassifier(neurons=[4], learning_rate=0.03, random_state=0).fit(
        inputs, X[:, 0] > 0
    )
    inputs[0, 1] += 1e4
    expected = fitted.predict_proba(inputs)[:, 1:]
    np.testing.assert_allclose(fitted.model_.predict(inputs, verbose=0), expected, atol=1e-5)
    again = KerasClassifier(fitted.model_).initialize(X, X[:, 0] > 0)
    np.testing.assert_array_equal(again.model_.get_weights()[0], fitted.model_.get_weights()[0])

"""`to_keras` gives a model that reads like one a person wrote, and that trains."""

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hpsearch import InputError, KerasClassifier, KerasRegressor, TableEncoder, TableModel
from hpsearch.models.ensemble import new_ensemble
from tests.export.runtimes import raw_inputs

RNG = np.random.default_rng(0)
X = pd.DataFrame({"size": RNG.normal(size=200), "shop": RNG.choice(list("abcdefgh"), 200)})
PRICE = 500 + 100 * X["size"] + 80 * (X["shop"] == "a")
NETWORK = {"neurons": [8, 8], "epochs": 1, "patience": None, "random_state": 0}


def inputs_of(model):
    return {name: x.ravel() for name, x in raw_inputs(X, model.needed_columns).items()}


def names_of(network):
    return [layer.name for layer in network.layers]


@pytest.fixture(scope="module")
def regressor():
    settings = {"embedding": "both", "activation": "silu", "skip_connection": True}
    settings |= {"dropout_rate": 0.1, "parametric_activation": False}
    network = KerasRegressor(**NETWORK, **settings)
    return TableModel(TableEncoder(max_one_hot=2), network).fit(X, PRICE)


def test_the_layers_have_names_and_only_the_networks_are_trainable(regressor):
    network = regressor.to_keras()
    assert names_of(network) == [
        *("size", "shop", "preprocessing", "embeddings"),
        *("hidden_1", "dropout_1", "hidden_2", "dropout_2", "concatenate_1"),
        *("output", "target_units"),
    ]
    assert network.get_layer("hidden_1").activation is keras.activations.silu
    embeddings = network.get_layer("embeddings")
    for fixed in network.get_layer("preprocessing"), embeddings.get_layer("bins_1"):
        assert fixed.weights and not fixed.trainable_weights
    assert_allclose(network(inputs_of(regressor))[:, 0], regressor.predict(X), rtol=1e-6)
    assert keras.config.floatx() == keras.config.dtype_policy().name == "float32"


def test_a_saved_model_trains_further_and_leaves_the_table_model_alone(regressor, tmp_path):
    predicted, inputs = regressor.predict(X), inputs_of(regressor)
    regressor.to_keras().save(tmp_path / "model.keras")
    network = keras.saving.load_model(tmp_path / "model.keras")
    assert not network.get_layer("preprocessing").trainable_weights
    before = [weight.numpy() for weight in network.weights]
    network.compile(keras.optimizers.Adam(0.02, global_clipnorm=1.0), "mse")
    network.fit(inputs, PRICE + 200, epochs=10, verbose=0)

    trainable = set(map(id, network.trainable_weights))
    for weight, old in zip(network.weights, before, strict=True):
        assert (weight.numpy() != old).any() == (id(weight) in trainable), weight.path
    assert np.abs(network(inputs)[:, 0] - (PRICE.to_numpy() + 200)).mean() < 50
    assert_array_equal(regressor.predict(X), predicted)


@pytest.mark.parametrize(("n_classes", "activation"), [(2, "sigmoid"), (3, "softmax")])
def test_a_classifier_ends_in_its_output_layer(n_classes, activation):
    network = KerasClassifier(**NETWORK)
    model = TableModel(TableEncoder(), network).fit(X, np.arange(200) % n_classes)
    last = model.to_keras().layers[-1]
    assert (last.name, last.activation.__name__) == ("output", activation)


def test_an_ensemble_gives_its_model_too(regressor):
    other = TableModel(TableEncoder(), KerasRegressor(**NETWORK)).fit(X, PRICE)
    ensemble = new_ensemble(regressor.task, [regressor, other], [0.25, 0.75])
    found = ensemble.to_keras()(raw_inputs(X, ensemble.needed_columns))
    assert_allclose(found[:, 0], ensemble.predict(X), rtol=1e-4)


def test_a_column_may_be_named_as_a_layer_is():
    rows = X.set_axis(["output", "hidden_1"], axis=1)
    model = TableModel(TableEncoder(), KerasRegressor(**NETWORK)).fit(rows, PRICE)
    found = model.to_keras()(raw_inputs(rows, model.needed_columns))
    assert_allclose(found[:, 0], model.predict(rows), rtol=1e-6)


class Doubling(keras.Model):
    def predict_step(self, data):
        return 2 * super().predict_step(data)


def squashed(x):
    return keras.ops.tanh(x) / 2


@pytest.mark.parametrize(
    ("layer", "kind", "message"),
    [
        (lambda: keras.layers.Lambda(lambda x: x * 2, name="twice"), keras.Model, r"own \(twice\)"),
        (lambda: keras.layers.Activation(squashed), keras.Model, r"own \(squashed\)"),
        (keras.layers.Identity, Doubling, "Doubling has a predict_step of its own"),
    ],
)
def test_code_that_plain_keras_would_lack_is_refused(layer, kind, message):
    def build(meta):
        inputs = keras.Input((meta["n_features_in_"],))
        network = kind(inputs, keras.layers.Dense(1)(layer()(inputs)))
        network.compile("adam", "mse")
        return network

    model = TableModel(TableEncoder(), KerasRegressor(build, epochs=0)).fit(X, PRICE)
    with pytest.raises(InputError, match=message):
        model.to_keras()

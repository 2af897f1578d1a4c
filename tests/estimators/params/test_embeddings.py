"""`DNN`'s embeddings, weight averaging and snapshots, as the wrappers offer them."""

import pickle

import keras
import numpy as np
import pandas as pd
import pytest

from hpsearch import (
    DNN,
    GridSearchCV,
    InputError,
    KerasClassifier,
    KerasRegressor,
    TableEncoder,
    TableModel,
    make_ensemble,
)

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(5, 3, (60, 2)), RNG.integers(2, size=60), RNG.integers(7, size=60)])
Y = np.sin(X[:, 0]) + X[:, 3] % 2
EVERYTHING = {
    "neurons": [16, 5],
    "activation": "silu",
    "embedding": "both",
    "embedding_bins": 8,
    "categories": {3: 7},
    "principal_components": 1,
    "input_scale_rate": 4,
    "parametric_activation": True,
    "fan_in_rates": True,
    "skip_connection": True,
    "init_mode": "data",
    "optimizer": "soap",
    "optimizer__weight_decay": 0.2,
    "optimizer__epsilon": 1e-3,
    "lr_schedule": "cosine",
    "regularization_schedule": "flat_cosine",
    "weight_averaging": 0.2,
    "epochs": 6,
    "batch_size": 16,
    "shuffle": False,
    "random_state": 0,
}


def test_both_engines_end_alike_and_plain_keras_loads_the_result(tmp_path):
    compiled, on_keras = (
        KerasRegressor(engine=engine, stop_at=0.8, **EVERYTHING).fit(X, Y, snapshots=[0.5])
        for engine in ("compiled", "keras")
    )
    assert len(compiled.history_["loss"]) == 5
    np.testing.assert_allclose(compiled.history_["loss"], on_keras.history_["loss"], atol=1e-4)
    np.testing.assert_allclose(compiled.predict(X), on_keras.predict(X), atol=1e-4)
    np.testing.assert_allclose(
        compiled.snapshot_outputs(X), on_keras.snapshot_outputs(X), atol=1e-4
    )

    expected = compiled.predict(X)
    compiled.model_.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert type(loaded.optimizer) is keras.optimizers.AdamW
    np.testing.assert_allclose(loaded(X)[:, 0], expected, atol=1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(compiled)).predict(X), expected)


def test_dnn_with_embeddings_trains_in_plain_keras():
    model = DNN(2, [8], embedding="both", input_scale_rate=1, activation_out=None, loss="mse")
    losses = model.fit((X[:, :2] - 5) / 3, Y, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("embedding", ["piecewise_linear", "cosine"])
def test_an_embedding_lets_a_linear_model_fit_a_curve(embedding):
    x = np.linspace(0, 12, 400)[:, None]
    settings = {"neurons": [], "learning_rate": 0.02, "patience": None, "random_state": 0}
    assert KerasRegressor(**settings).fit(x, np.sin(x)).score(x, np.sin(x)) < 0.3
    embedded = KerasRegressor(embedding=embedding, **settings).fit(x, np.sin(x))
    assert embedded.score(x, np.sin(x)) > 0.99


@pytest.mark.parametrize("embedding", ["piecewise_linear", "cosine"])
def test_a_warm_start_keeps_the_bins_of_the_first_fit(embedding):
    model = KerasRegressor(**EVERYTHING | {"embedding": embedding}, warm_start=True).fit(X, Y)
    before = model.predict(X)
    np.testing.assert_array_equal(model.fit(X[:2], Y[:2], epochs=0).predict(X), before)


@pytest.mark.parametrize("engine", ["compiled", "keras"])
def test_input_dropout_shrinks_a_line_as_theory_says(engine):
    x = np.random.default_rng(0).normal(size=(2000, 1))
    settings = {"neurons": [], "learning_rate": 0.05, "epochs": 20, "lr_schedule": "cosine"}
    model = KerasRegressor(input_dropout_rate=0.3, engine=engine, random_state=0, **settings)
    low, high = model.fit(x, x[:, 0]).predict([[0.0], [1.0]])
    assert high - low == pytest.approx(1 - 0.3, abs=0.03)


def test_a_table_model_embeds_common_labels_and_averages_rare_ones():
    labels = np.concatenate([np.repeat(np.arange(4), 120), np.repeat(np.arange(4, 44), 10)])
    frame, y = pd.DataFrame({"shop": [f"shop {each}" for each in labels]}), labels % 2 * 10.0
    network = KerasRegressor(neurons=[16], learning_rate=0.01, epochs=20, random_state=0)
    model = TableModel(TableEncoder(max_one_hot=32), network).fit(frame, y)
    assert model.encoder.schema_.names == ["shop_label", "shop_mean_1"]
    assert model.encoder.schema_.categories == {0: 5}
    assert pickle.loads(pickle.dumps(model)).score(frame, y) > 0.95
    assert 2 < model.predict(pd.DataFrame({"shop": ["unseen"]}))[0] < 8


def test_a_snapshot_equals_a_fit_that_stops_there():
    labels = np.where(Y > 0.5, "high", "low")
    whole = KerasClassifier(**EVERYTHING).fit(X, labels, snapshots=(1, 0.5))
    stopped, snapshot = (
        KerasClassifier(**EVERYTHING, stop_at=0.5).fit(X, labels),
        whole.snapshot(0.5),
    )
    assert snapshot.get_params() == stopped.get_params()
    assert snapshot.history_ == stopped.history_
    expected = [stopped.predict_proba(X), whole.predict_proba(X)]
    np.testing.assert_array_equal(snapshot.predict_proba(X), expected[0])
    np.testing.assert_allclose(whole.snapshot_outputs(X), expected, atol=1e-5)


def test_snapshots_of_a_hand_written_builder():
    def build():
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        return model

    whole = KerasRegressor(build, epochs=4, random_state=0).fit(X, Y, snapshots=[0.5])
    stopped = KerasRegressor(build, epochs=2, random_state=0).fit(X, Y)
    np.testing.assert_allclose(whole.snapshot(0.5).predict(X), stopped.predict(X), atol=1e-5)
    assert not np.allclose(whole.predict(X), stopped.predict(X), atol=1e-5)


def test_a_search_refits_for_the_length_that_its_folds_chose():
    noise = RNG.normal(size=60)  # any training on it is too much
    network = KerasRegressor(neurons=[64], learning_rate=0.02, epochs=100, random_state=0)
    search = GridSearchCV(network, {"activation": ["relu", "silu"]}, snapshots=(0.02, 1), cv=3)
    search.fit(X, noise)
    assert search.best_params_["stop_at"] == 0.02
    assert len(search.best_estimator_.history_["loss"]) == 2
    assert 0.02 in {member.stop_at for member in make_ensemble(search, X, noise).members_}


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"patience": 3}, {"snapshots": [0.5]}, "both choose how long"),
        ({"epochs": 2}, {"snapshots": [0]}, "above 0 and at most 1"),
        ({"categories": {4: 3}}, {}, "column 4, but there are 4"),
        ({"init_mode": ["data"], "neurons": [3]}, {}, "without a list"),
        ({"embedding": "cosin"}, {}, "Did you mean 'cosine'"),
    ],
)
def test_refusals(params, arguments, message):
    with pytest.raises(InputError, match=message):
        KerasRegressor(**params).fit(X, Y, **arguments)

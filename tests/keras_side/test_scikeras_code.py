"""Code written for SciKeras, with only the import changed."""

import os
import pickle
import random

import keras
import numpy as np
import pytest
import scikeras.wrappers
import tensorflow as tf
from keras import layers
from keras.callbacks import EarlyStopping
from sklearn.model_selection import RandomizedSearchCV

from hpsearch import DNN, InputError, KerasClassifier, KerasRegressor
from tests.keras_side.helpers import LABELS, VALUES, X, compiled, uncompiled


def with_meta(meta, compile_kwargs, width):
    assert (meta["n_features_in_"], meta["X_shape_"], meta["target_type_"]) == (
        3,
        (60, 3),
        "multiclass",
    )
    model = uncompiled(width, meta["n_classes_"], "softmax")
    model.compile(compile_kwargs["optimizer"], "sparse_categorical_crossentropy")
    return model


def own_loss(actual, predicted):
    return keras.losses.sparse_categorical_crossentropy(actual, predicted)


def halving(epoch, rate):
    return 0.1 / 2**epoch


SAME_AS_SCIKERAS = {
    "routed optimizer": (
        "compiled",
        LABELS,
        with_meta,
        {"model__width": 5, "optimizer": "sgd", "optimizer__momentum": 0.5},
    ),
    "classes with settings": (
        "compiled",
        VALUES,
        uncompiled,
        {
            "width": 2,
            "optimizer": keras.optimizers.Adam,
            "optimizer__learning_rate": 0.1,
            "loss": keras.losses.Huber,
            "loss__delta": 0.2,
            "metrics": ["mae"],
            "fit__batch_size": 7,
            "callbacks": {"stop": EarlyStopping},
            "callbacks__stop__monitor": "loss",
            "callbacks__stop__min_delta": 9,
        },
    ),
    "own loss and a scheduler": (
        "keras",
        LABELS,
        uncompiled,
        {
            "outputs": 3,
            "last": "softmax",
            "loss": own_loss,
            "callbacks": [keras.callbacks.LearningRateScheduler],
            "callbacks__0__schedule": halving,
        },
    ),
}


@pytest.mark.parametrize("case", SAME_AS_SCIKERAS)
def test_the_same_call_trains_the_same_model_as_scikeras(case):
    engine, y, build, params = SAME_AS_SCIKERAS[case]
    wrapper = KerasRegressor if y is VALUES else KerasClassifier
    ours, theirs = (
        kind(build, epochs=4, shuffle=False, verbose=0, **params).fit(X, y)
        for kind in (wrapper, getattr(scikeras.wrappers, wrapper.__name__))
    )
    assert ours.engine_ == engine
    np.testing.assert_allclose(ours.history_["loss"], theirs.history_["loss"], atol=1e-4)
    np.testing.assert_allclose(ours.model_(X), theirs.model_(X), atol=1e-4)


@pytest.mark.parametrize(
    ("wrapper", "y"),
    [
        (
            KerasRegressor(
                build_fn=DNN, input_dim=3, metrics=None, activation_out=None, loss="mse"
            ),
            VALUES,
        ),
        (
            KerasClassifier(
                build_fn=DNN, input_dim=3, metrics=["accuracy"], loss="binary_crossentropy"
            ),
            VALUES > 0,
        ),
    ],
)
def test_the_classic_notebook_search_runs_compiled(wrapper, y):
    space = {
        "init_mode": [None, "he_normal"],
        "dropout_rate": [False, 0.3],
        "activation": ["Leaky_relu"],
    }
    search = RandomizedSearchCV(wrapper, space, n_iter=3, cv=2, error_score="raise")
    stopping = EarlyStopping(min_delta=1e-3, patience=5)
    search.fit(
        X, y, batch_size=32, validation_data=(X, y), callbacks=[stopping], verbose=0, epochs=1000
    )
    assert search.best_estimator_.engine_ == "compiled"
    assert 5 < len(search.best_estimator_.history_["val_loss"]) < 1000


def test_dnn_works_in_scikerass_own_wrapper():
    arguments = {
        "input_dim": 3,
        "neurons": [8],
        "Nout": 3,
        "activation_out": "softmax",
        "learning_rate": 0.1,
    }
    theirs = scikeras.wrappers.KerasClassifier(
        DNN,
        model__loss="sparse_categorical_crossentropy",
        epochs=8,
        verbose=0,
        random_state=0,
        **arguments,
    )
    assert theirs.fit(X, LABELS).score(X, LABELS) > 0.85


def test_dnn_takes_keras_objects():
    optimizer = keras.optimizers.SGD(0.05)
    named, given = (
        KerasRegressor(neurons=[3], epochs=3, random_state=0, **params).fit(X, VALUES)
        for params in (
            {"optimizer": "sgd", "learning_rate": 0.05, "loss": "mae"},
            {"optimizer": optimizer, "loss": keras.losses.MeanAbsoluteError()},
        )
    )
    assert given.engine_ == "compiled" and not optimizer.built
    np.testing.assert_allclose(given.predict(X), named.predict(X), atol=1e-6)


def test_a_builders_argument_named_like_a_wrapper_parameter_reaches_it():
    def build(optimizer="adam", warmup=1):
        model = uncompiled(warmup)
        model.compile(optimizer, "mse")
        return model

    model = KerasRegressor(build, optimizer="sgd", warmup=7, epochs=1).fit(X, VALUES).model_
    assert type(model.optimizer) is keras.optimizers.SGD and model.layers[0].units == 7


@pytest.mark.parametrize(
    ("build", "params", "message"),
    [
        (compiled, {"optimizer__learning_rate": 0.5}, "would have no effect"),
        (compiled, {"optimizer": "sgd"}, "would have no effect"),
        (compiled, {"optimizer": keras.optimizers.Adam(0.5)}, "would have no effect"),
        (compiled, {"loss": keras.losses.MeanSquaredError("sum")}, "would have no effect"),
        (compiled, {"loss": "mae"}, "would have no effect"),
        (compiled, {"model__widht": 3}, "Did you mean 'width'"),
        (compiled, {"callbacks__0__patience": 3}, "no item '0'"),
        (uncompiled, {}, "no loss"),
        (uncompiled, {"loss": [None]}, "no loss"),
        (uncompiled, {"loss": "mse", "outputs": 2}, "2 outputs"),
        (uncompiled, {"loss": "mse", "metrics": ["mea"]}, "mea"),
        (with_meta, {}, "needs its argument 'width'"),
        (lambda: None, {}, "must return a Keras model"),
    ],
)
def test_a_parameter_that_cannot_take_effect_is_refused(build, params, message):
    with pytest.raises(InputError, match=message):
        KerasRegressor(build, epochs=1, **params).fit(X, VALUES)


def test_repeating_what_the_builder_compiles_is_harmless():
    params = {"optimizer": "adam", "optimizer__learning_rate": 0.05, "loss": "mean_squared_error"}
    assert KerasRegressor(compiled, epochs=20, **params).fit(X, VALUES).score(X, VALUES) > 0.8
    objects = {"optimizer": keras.optimizers.Adam(0.05), "loss": keras.losses.MeanSquaredError()}
    assert KerasRegressor(compiled, epochs=1, **objects).fit(X, VALUES).engine_ == "compiled"


def test_a_loss_that_needs_the_true_zero_gets_the_target_as_given():
    percentage = keras.losses.MeanAbsolutePercentageError()
    wrapper = KerasRegressor(neurons=[], loss=percentage, learning_rate=0.0, epochs=1)
    y = VALUES + 50
    error = 100 * np.mean(np.abs(wrapper.fit(X, y).predict(X) - y) / y)
    assert wrapper.history_["loss"] == pytest.approx([error], rel=1e-4)


def test_the_seed_fixes_an_initializer_that_draws_from_keras_random():
    def noise(shape, dtype):
        return keras.random.normal(shape)

    def build():
        return keras.Sequential([keras.Input((3,)), layers.Dense(1, kernel_initializer=noise)])

    first, again, other = (
        KerasRegressor(build, loss="mse", random_state=seed).initialize(X, VALUES).predict(X)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("params", [{"model": compiled}, {"neurons": [4]}])
def test_a_layer_frozen_before_a_warm_start_stays_as_it_was(params):
    wrapper = KerasRegressor(epochs=1, warm_start=True, **params).fit(X, VALUES)
    next(each for each in wrapper.model_.layers if each.weights).trainable = False
    before = wrapper.model_.get_weights()
    after = wrapper.fit(X, VALUES).model_.get_weights()
    assert list(map(np.array_equal, before, after)) == [True, True, False, False]


@pytest.mark.parametrize(
    ("loss", "n_outputs"),
    [
        (keras.losses.CategoricalCrossentropy(), 2),
        (keras.losses.SparseCategoricalCrossentropy, 2),
        (keras.losses.categorical_crossentropy, 2),
        (keras.losses.BinaryCrossentropy(), 1),
    ],
)
def test_the_output_layer_follows_a_loss_given_as_an_object(loss, n_outputs):
    fitted = KerasClassifier(neurons=[], epochs=1, loss=loss).fit(X, VALUES > 0)
    assert fitted.n_weights_ == 4 * n_outputs and fitted.history_["loss"][0] > 0.05


def test_each_partial_fit_on_keras_draws_new_dropout_masks():
    def build():
        return keras.Sequential([keras.Input((3,)), layers.Dropout(0.5), layers.Dense(1)])

    still = {"optimizer": "sgd", "optimizer__learning_rate": 0.0, "shuffle": False}
    wrapper = KerasRegressor(build, loss="mse", engine="keras", random_state=0, **still)
    for _ in range(3):
        wrapper.partial_fit(X, VALUES)
    assert len(set(wrapper.history_["loss"])) == 3


def test_validation_data_may_be_one_hot_beside_labels():
    one_hot = (LABELS[:, None] == np.unique(LABELS)).astype(float)
    first, second = (
        KerasClassifier(epochs=1, random_state=0).fit(X, LABELS, validation_data=(X, y)).history_
        for y in (LABELS, one_hot)
    )
    assert first == second
    with pytest.raises(InputError, match="rows of shape"):
        KerasClassifier(epochs=1).fit(X, LABELS, validation_data=(X, one_hot + 1))


def test_a_last_axis_of_length_one_is_dropped_as_in_keras():
    flat, deep = (KerasRegressor(compiled).initialize(each, VALUES) for each in (X, X[:, :, None]))
    np.testing.assert_allclose(deep.predict(X[:, :, None]), flat.predict(X), atol=1e-5)


def test_a_fit_on_keras_leaves_the_global_state_as_it_was():
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), dict(os.environ)

    before = state()
    KerasRegressor(neurons=[], epochs=1, engine="keras", random_state=0).fit(X, VALUES)
    assert state() == before
    assert tf.random.normal([1]).shape == (1,)  # which op determinism refuses without a seed


def test_the_target_encoder_turns_labels_into_what_the_model_learns_and_back():
    fitted = KerasClassifier(neurons=[], epochs=1).fit(X, LABELS)
    encoder = fitted.target_encoder_
    np.testing.assert_array_equal(encoder.transform(LABELS), LABELS[:, None] == fitted.classes_)
    assert list(encoder.inverse_transform(fitted.predict_proba(X))) == list(fitted.predict(X))
    assert fitted.partial_fit(X, LABELS).target_encoder_ is encoder
    assert b"scikeras" not in pickle.dumps(fitted)

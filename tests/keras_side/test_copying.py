"""A user's Keras objects outlive cloning and pickling, with all their settings."""

import pickle
from copy import copy
from functools import partial

import cloudpickle
import keras
import numpy as np
import pytest
from keras import layers
from sklearn.base import clone

from hpsearch import KerasRegressor
from hpsearch.estimators import resolve
from tests.keras_side.helpers import VALUES, Times, X, linear, uncompiled


def sparing_biases():
    optimizer = keras.optimizers.AdamW(0.1, weight_decay=5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def test_an_optimizer_keeps_a_schedule_of_the_users_own():
    class Steady(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return keras.ops.convert_to_tensor(0.25)

        def get_config(self):
            return {}

    wrapper = KerasRegressor(uncompiled, loss="mse", optimizer=keras.optimizers.SGD(Steady()))
    assert float(wrapper.initialize(X, VALUES).model_.optimizer.learning_rate) == 0.25


def test_exclusion_from_weight_decay_survives_cloning_and_pickling():
    def build():
        model = uncompiled()
        model.compile(sparing_biases(), "mse")
        return model

    settings = {"epochs": 2, "shuffle": False}
    given = KerasRegressor(uncompiled, loss="mse", optimizer=sparing_biases(), **settings)
    copied = pickle.loads(pickle.dumps(clone(given))).fit(X, VALUES)
    assert copied.history_ == KerasRegressor(build, **settings).fit(X, VALUES).history_


class Constant(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return keras.ops.convert_to_tensor(0.05)


class Squares(keras.regularizers.Regularizer):
    def __call__(self, weights):
        return 1e-3 * keras.ops.sum(weights**2)


class Penalised(keras.losses.Loss):
    def __init__(self, penalty):
        super().__init__()
        self.penalty = penalty

    def call(self, actual, predicted):
        return self.penalty * (actual - predicted) ** 2


def test_settings_that_no_config_shows_pass_through_compile_kwargs():
    def build(compile_kwargs):
        model = uncompiled()
        model.compile(**compile_kwargs)
        return model

    wrapper = KerasRegressor(build, loss=Penalised, loss__penalty=2.0).initialize(X, VALUES)
    assert wrapper.model_.loss.penalty == 2


def test_a_loaded_wrapper_scores_though_keras_cannot_rebuild_its_loss():
    fitted = KerasRegressor(uncompiled, loss=Penalised(2.0)).initialize(X, VALUES)
    assert pickle.loads(pickle.dumps(fitted)).score(X, VALUES) == fitted.score(X, VALUES)


class ScaledError(keras.metrics.Mean):
    def __init__(self, factors=(1,), **kwargs):
        super().__init__(**kwargs)
        self.factors = factors

    def update_state(self, actual, predicted, sample_weight=None):
        super().update_state(sum(self.factors) * (actual - predicted) ** 2)


def test_a_loss_and_a_metric_of_the_users_own_keep_their_settings_in_copies():
    given = {"loss": Penalised(2.0), "metrics": [ScaledError([1, 5], name="scaled")]}
    wrapper = KerasRegressor(uncompiled, epochs=1, **given)
    fitted = resolve(KerasRegressor(uncompiled, epochs=1), given).build().fit(X, VALUES)
    assert fitted.history_["scaled"][0] == pytest.approx(3 * fitted.history_["loss"][0], rel=1e-4)
    loaded = [pickle.loads(pickle.dumps(each)) for each in (wrapper, fitted)]
    for twin in clone(wrapper), copy(wrapper), *loaded:
        assert (twin.loss.penalty, twin.metrics[0].factors) == (2, [1, 5])


@pytest.mark.parametrize(
    "params",
    [
        {"optimizer": "sgd", "optimizer__learning_rate": Constant()},
        {"optimizer": keras.optimizers.SGD(Constant())},
        {"model": lambda: linear(kernel_regularizer=Squares())},
        {"model": lambda: linear(kernel_initializer=partial(keras.random.normal, stddev=0.1))},
        {"loss": Penalised, "loss__penalty": 2.0},
        {"model": lambda compile: linear(compile), "compile": True},
    ],
)
def test_parts_that_keras_cannot_describe_still_train_and_pickle(params):
    wrapper = KerasRegressor(**{"model": lambda: linear(), "loss": "mse", "epochs": 2} | params)
    fitted = wrapper.set_params(batch_size=-1, random_state=0).fit(X, VALUES)
    assert fitted.history_["loss"][1] < fitted.history_["loss"][0]
    loaded = cloudpickle.loads(cloudpickle.dumps(fitted))
    np.testing.assert_allclose(loaded.predict(X), fitted.model_(X)[:, 0], atol=1e-5)


def copies_of(wrapper):
    return clone(wrapper), pickle.loads(pickle.dumps(wrapper))


def test_a_model_with_layers_of_the_users_own_keeps_its_settings_in_copies():
    model = keras.Sequential(
        [keras.Input((3,)), Times(), layers.Lambda(lambda x: x), layers.Dense(1)]
    )
    model.layers[0].factor, model.weights[1].trainable = 3, False
    wrapper = KerasRegressor(model, loss="mse")
    for twin in copies_of(wrapper):
        assert twin.model is not model and not twin.model.weights[1].trainable
        np.testing.assert_array_equal(twin.model(X), model(X))
    loaded = pickle.loads(pickle.dumps(wrapper.initialize(X, VALUES)))
    np.testing.assert_allclose(loaded.predict(X), model(X)[:, 0], atol=1e-6)


def test_an_unbuilt_model_keeps_the_weights_of_its_built_layers_in_copies():
    pretrained = layers.Dense(2)
    pretrained.build((None, 3))
    for twin in copies_of(KerasRegressor(keras.Sequential([pretrained, layers.Dense(1)]))):
        np.testing.assert_array_equal(twin.model.layers[0].kernel, pretrained.kernel)


def test_an_optimizer_keeps_a_schedule_without_a_config_in_copies():
    for twin in copies_of(KerasRegressor(optimizer=keras.optimizers.SGD(Constant(), 0.5))):
        assert (float(twin.optimizer.learning_rate), twin.optimizer.momentum) == pytest.approx(
            (0.05, 0.5)
        )

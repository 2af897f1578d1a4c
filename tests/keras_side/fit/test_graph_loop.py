"""The Keras engine's own loop does what `keras.Model.fit` does."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from tensorflow.python.framework import config as tf_config

from hpsearch import KerasRegressor
from hpsearch.keras_side.fit import graph_loop

X = np.random.default_rng(0).normal(size=(50, 3)).astype("float32")
Y = X[:, :1] - X[:, 1:2]
SETTINGS = {"epochs": 3, "batch_size": 16, "shuffle": False, "validation_data": (X[:20], Y[:20])}


class OwnSteps(keras.Sequential):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            predicted = self(x, training=True)
            loss = tf.reduce_mean(tf.abs(predicted - y))
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        self.compute_metrics(x, y, predicted)
        return {"loss": loss, "rows": tf.shape(x)[0]}


class OwnFit(keras.Sequential):
    def fit(self, *args, **kwargs):
        return super().fit(*args, **kwargs | {"epochs": 2})


def build(kind=keras.Sequential):
    first = layers.Dense(4, "tanh", kernel_initializer=keras.initializers.HeNormal(1))
    last = layers.Dense(1, kernel_initializer=keras.initializers.HeNormal(2))
    model = kind([keras.Input((3,)), first, layers.Dropout(0.2, seed=3), last])
    model.compile(
        keras.optimizers.SGD(0.05, use_ema=True, ema_momentum=0.5), "mse", metrics=["mae"]
    )
    return model


def recorder(calls, hooks):
    class Recorder(keras.callbacks.Callback):
        pass

    def record(name):
        def hook(self, *args, logs=None):
            number = next((each for each in args if isinstance(each, int)), None)
            logs = next((each for each in args if isinstance(each, dict)), logs or {})
            calls.append((name, number, {key: float(value) for key, value in logs.items()}))

        return hook

    for name in hooks:
        setattr(Recorder, name, record(name))
    return Recorder()


BY_EPOCH = [f"on_{part}_{end}" for part in ("train", "epoch", "test") for end in ("begin", "end")]
BY_BATCH = [*BY_EPOCH, "on_batch_begin", "on_train_batch_end", "on_test_batch_end"]


@pytest.mark.parametrize(
    ("kind", "hooks", "more"),
    [
        (keras.Sequential, BY_EPOCH, {"sample_weight": np.linspace(0, 2, 50)}),
        (keras.Sequential, BY_BATCH, {"validation_freq": 2}),
        (OwnSteps, BY_EPOCH, {}),
        (OwnFit, BY_EPOCH, {}),
    ],
)
def test_the_weights_and_the_calls_of_a_callback_are_kerass(kind, hooks, more, monkeypatch):
    monkeypatch.setattr(graph_loop, "MAX_STEPS_PER_CALL", 3)  # of an epoch's four
    ours, theirs, reference = [], [], build(kind)
    reference.fit(X, Y, callbacks=[recorder(theirs, hooks)], verbose=0, **SETTINGS, **more)
    fitted = KerasRegressor(build, kind=kind, engine="keras")
    fitted.fit(X, Y, callbacks=[recorder(ours, hooks)], **SETTINGS, **more)
    assert ours == [(name, at, pytest.approx(logs, abs=1e-5)) for name, at, logs in theirs]
    np.testing.assert_allclose(fitted.predict(X), reference(X), atol=1e-5)


def test_a_callback_may_freeze_a_layer_and_ask_for_a_new_graph():
    class Freeze(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            if epoch == 0:
                self.model.layers[0].trainable = False
                self.model.compile("sgd", "mse")
                self.model.make_train_function()
                self.kernel = self.model.get_weights()[0]

    freeze = Freeze()
    fitted = KerasRegressor(build, epochs=3, engine="keras").fit(X, Y, callbacks=[freeze])
    np.testing.assert_array_equal(fitted.model_.get_weights()[0], freeze.kernel)


def test_partial_fit_goes_on_in_a_model_with_its_own_fit():
    class Forwarding(keras.Sequential):
        def fit(self, *args, **kwargs):
            return super().fit(*args, **kwargs)

    wrapper = KerasRegressor(lambda: build(Forwarding)).partial_fit(X, Y).partial_fit(X, Y)
    assert len(wrapper.history_["loss"]) == 2


def test_kerass_own_fit_runs_if_a_private_part_is_missing(monkeypatch):
    expected = KerasRegressor(build, engine="keras").fit(X, Y, **SETTINGS)
    owner = next(each for each in keras.Model.__mro__ if "_symbolic_build" in vars(each))
    monkeypatch.delattr(owner, "_symbolic_build")
    monkeypatch.delattr(tf_config, "disable_op_determinism")
    calls = []
    monkeypatch.setattr(keras.Model, "make_train_function", counted(calls), raising=False)
    fitted = KerasRegressor(build, engine="keras").fit(X, Y, **SETTINGS)
    assert calls
    np.testing.assert_allclose(fitted.predict(X), expected.predict(X), atol=1e-5)


def counted(calls):
    stock = keras.Model.make_train_function

    def make_train_function(model):
        calls.append(model)
        return stock(model)

    return make_train_function


def test_only_one_file_imports_private_modules():
    pattern = re.compile(r"keras\.src|tensorflow\.python|\b(model|layer|optimizer)\._[a-z]")
    files = Path(graph_loop.__file__).parents[1].rglob("*.py")
    assert [each.name for each in files if pattern.search(each.read_text("utf-8"))] == [
        "private.py"
    ]

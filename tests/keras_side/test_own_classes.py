"""The user's own models and losses train and load as they do in Keras."""

import cloudpickle
import keras
import numpy as np
import pytest
from keras import layers, ops

from hpsearch import InputError, KerasClassifier, KerasRegressor
from tests.keras_side.helpers import LABELS, VALUES, X, uncompiled


class Shift(keras.Layer):
    def __init__(self, by):
        super().__init__()
        self.by = by

    def call(self, inputs):
        return inputs + self.by


class WithoutKwargs(keras.Model):
    def __init__(self, width=2, activation=None):
        super().__init__()
        self.first = layers.Dense(width, activation)
        self.shift, self.last = Shift(0.5), layers.Dense(1)

    def call(self, inputs):
        return self.last(self.shift(self.first(inputs)) ** 2)


class WithoutConfig(WithoutKwargs):
    def __init__(self, widths):
        super().__init__(int(widths[0]))


class WithHalfAConfig(WithoutConfig):
    def get_config(self):
        return {}


@pytest.mark.parametrize("build", [lambda: WithoutKwargs(), lambda: keras.Sequential([Shift(2)])])
def test_a_class_whose_init_takes_no_kwargs_loads(build):
    y = VALUES if isinstance(build(), WithoutKwargs) else X
    fitted = KerasRegressor(build, loss="mse").initialize(X, y)
    loaded = cloudpickle.loads(cloudpickle.dumps(fitted))
    assert loaded.engine_ == "keras"
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    "build",
    [
        lambda: WithoutConfig(np.array([5])),
        lambda: WithHalfAConfig([5]),
        lambda: WithoutKwargs(activation="tanh"),  # Keras would load it without
    ],
)
def test_a_model_that_would_not_load_as_it_was_is_not_saved(build):
    fitted = KerasRegressor(build, loss="mse").initialize(X, VALUES)
    with pytest.raises(InputError, match=r"cannot be saved.*get_config"):
        cloudpickle.dumps(fitted)


def test_a_model_is_not_copied_without_its_arguments():
    with pytest.raises(InputError, match="cannot be copied"):
        KerasRegressor(WithoutKwargs(activation="tanh"), loss="mse").initialize(X, VALUES)


def test_a_subclass_that_runs_compiled_loads_from_its_description():
    class Chain(keras.Model):
        def __init__(self, activation=None):
            super().__init__()
            self.only = layers.Dense(1, activation)

        def call(self, inputs):
            return self.only(inputs)

    fitted = KerasRegressor(lambda: Chain("tanh"), loss="mse", epochs=1).fit(X, VALUES)
    loaded = cloudpickle.loads(cloudpickle.dumps(fitted))
    np.testing.assert_allclose(loaded.model_(X)[:, 0], fitted.predict(X), atol=1e-5)


def test_a_loss_and_a_metric_may_need_a_whole_batch():
    def worst_eight(actual, predicted):
        return ops.mean(ops.top_k(ops.abs(actual - predicted)[:, 0], 8)[0])

    settings = {"loss": worst_eight, "metrics": [worst_eight], "batch_size": 60, "epochs": 1}
    shown_a_scaled_model = {"scale_inputs": True, "callbacks": [keras.callbacks.LambdaCallback()]}
    fitted = KerasRegressor(uncompiled, **settings, **shown_a_scaled_model).fit(X, VALUES)
    untrained = uncompiled()((X - X.mean(axis=0)) / X.std(axis=0))
    expected = float(worst_eight(VALUES[:, None], untrained))
    assert fitted.history_["loss"] == [pytest.approx(expected, rel=1e-4)]


@pytest.mark.parametrize("output", [None, "softmax"])
def test_the_output_and_not_the_last_layer_made_tells_logits(output):
    class Gated(keras.Model):
        def __init__(self):
            super().__init__()
            self.out = layers.Dense(3, output)
            self.gate = layers.Dense(3, None if output else "sigmoid")

        def call(self, inputs):
            return self.out(10 * inputs * self.gate(inputs))

    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    fitted = KerasClassifier(lambda: Gated(), loss=loss).initialize(X, LABELS)
    outputs = fitted.model_(X)
    expected = outputs if output else ops.softmax(outputs)
    np.testing.assert_allclose(fitted.predict_proba(X), expected, atol=1e-5)


def with_auc():
    model = uncompiled(last="sigmoid")
    model.compile("adam", "binary_crossentropy", metrics=[keras.metrics.AUC()])
    return model


@pytest.mark.parametrize("build", [with_auc, lambda hp: with_auc()])
def test_a_metric_has_the_same_name_in_every_build(build):
    keras.metrics.AUC()  # takes the name "auc", unless something has already
    stopping = keras.callbacks.EarlyStopping("val_auc", mode="max", min_delta=1, patience=2)
    wrapper = KerasClassifier(build, epochs=9, validation_split=0.3, callbacks=[stopping])
    assert len(wrapper.fit(X, VALUES > 0).history_["val_auc"]) == 3


def test_layers_of_a_kerastuner_builder_are_named_anew_unless_that_clashes():
    def build(hp, first=()):
        return keras.Sequential([*first, layers.Dense(1)])

    outside = layers.Dense(2, name="dense", trainable=False)
    alone, beside = (
        KerasRegressor(builder, loss="mse").initialize(X, VALUES).model_
        for builder in (build, lambda hp: build(hp, [outside]))
    )
    assert [layer.name for layer in alone.layers] == ["dense"]
    assert len({layer.name for layer in beside.layers}) == 2

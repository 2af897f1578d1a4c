"""Subclasses of the wrappers, and of Keras models."""

import keras
import numpy as np
import pytest
from keras import layers
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error

from hpsearch import KerasRegressor
from tests.keras_side.helpers import VALUES, X, compiled, uncompiled


def test_a_subclassed_model_takes_inputs_of_any_shape():
    class Pooled(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.last = layers.Dense(1)

        def call(self, x):
            return self.last(keras.ops.mean(x, axis=1))

    sequences = np.stack([X, X], axis=1)
    params = {"loss": "mse", "optimizer": "sgd", "optimizer__learning_rate": 0.2, "epochs": 8}
    fitted = KerasRegressor(lambda: Pooled(), scale_target=True, **params).fit(sequences, VALUES)
    assert fitted.score(sequences, VALUES) > 0.99
    np.testing.assert_allclose(fitted.model_(sequences)[:, 0], fitted.predict(sequences), atol=1e-5)


def test_a_wrapper_subclass_may_hold_the_builder():
    class MLP(KerasRegressor):
        def __init__(self, width=2, **kwargs):
            super().__init__(**kwargs)
            self.width = width

        def _keras_build_fn(self):
            return compiled(self.width)

    assert clone(MLP(width=6, epochs=1)).fit(X, VALUES).n_weights_ == 31


class TutorialStyle(KerasRegressor):
    def __init__(self, optimizer="sgd", optimizer__learning_rate=0.25, **kwargs):
        super().__init__(**kwargs)
        self.optimizer = optimizer
        self.optimizer__learning_rate = optimizer__learning_rate
        self.loss = "mae"

    def _keras_build_fn(self):
        assert (self.target_type_, self.X_shape_) == ("continuous", (60, 3))
        return uncompiled()


class Closed(KerasRegressor):
    def __init__(self, width=2):
        super().__init__(uncompiled, epochs=1, loss="mae")
        self.width = width
        self.optimizer = "sgd"


def test_a_subclasss_attributes_are_parameters():
    wrapper = clone(TutorialStyle(epochs=2).set_params(optimizer__learning_rate=0.5)).fit(X, VALUES)
    optimizer = wrapper.model_.optimizer
    assert (type(optimizer), float(optimizer.learning_rate)) == (keras.optimizers.SGD, 0.5)
    assert wrapper.current_epoch == 2 and wrapper.model_.history.history == wrapper.history_
    closed = clone(Closed(width=6)).fit(X, VALUES)
    assert closed.n_weights_ == 31 and type(closed.model_.optimizer) is keras.optimizers.SGD


def test_an_assigned_attribute_is_a_parameter():
    wrapper = KerasRegressor(uncompiled, loss="mse", epochs=1)
    wrapper.optimizer, wrapper.width, wrapper.note = "sgd", 6, "not a parameter"
    fitted = clone(wrapper).fit(X, VALUES)
    assert fitted.n_weights_ == 31 and type(fitted.model_.optimizer) is keras.optimizers.SGD


def test_a_subclasss_scorer_gets_the_score_parameters():
    class Scored(KerasRegressor):
        @staticmethod
        def scorer(y_true, y_pred, factor, **kwargs):
            return factor * mean_absolute_error(y_true, y_pred, **kwargs)

    fitted = Scored(neurons=[], epochs=1, score__factor=-2).fit(X, VALUES)
    assert fitted.score(X, VALUES) == -2 * mean_absolute_error(VALUES, fitted.predict(X))


class ShiftedStep(keras.Sequential):
    def predict_step(self, data):
        return super().predict_step(data) + 100


class ShiftedPredict(keras.Sequential):
    def predict(self, x, **kwargs):
        return super().predict(x, **kwargs) + 100


@pytest.mark.parametrize("kind", [ShiftedStep, ShiftedPredict])
def test_a_models_own_way_of_predicting_is_used(kind):
    wrapper = KerasRegressor(lambda: kind([keras.Input((3,)), layers.Dense(1)]), loss="mse")
    wrapper.initialize(X, VALUES)
    np.testing.assert_allclose(wrapper.predict(X), wrapper.model_(X)[:, 0] + 100, atol=1e-4)


def test_a_models_own_fit_gets_arrays():
    class Centred(keras.Sequential):
        def fit(self, x, y, sample_weight, **kwargs):
            self.weights[1].assign(np.average(y, axis=0, weights=sample_weight))
            self.history = keras.callbacks.History()
            self.history.epoch, self.stop_training = [0], False

    weights = np.arange(len(X))
    wrapper = KerasRegressor(lambda: Centred([layers.Dense(1)]), loss="mse")
    bias = wrapper.fit(X, VALUES, weights).model_.get_weights()[1]
    assert bias == pytest.approx([np.average(VALUES, weights=weights)], abs=1e-5)

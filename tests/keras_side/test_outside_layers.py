"""No fit trains a model or a layer that another fit will start from."""

import keras
import numpy as np
import pytest
from keras import layers
from sklearn.base import clone

from hpsearch import InputError, KerasRegressor
from tests.keras_side.helpers import VALUES, X, compiled, uncompiled


def test_a_model_instance_is_a_starting_point_and_is_left_as_it_was():
    model = compiled()
    before = model.get_weights()[0]
    of_instance, of_builder = (
        KerasRegressor(each, epochs=3, random_state=0).fit(X, VALUES) for each in (model, compiled)
    )
    assert of_instance.engine_ == "compiled" and of_instance.history_ == of_builder.history_
    np.testing.assert_array_equal(model.get_weights()[0], before)

    model.fit(X, VALUES, verbose=0)
    with pytest.raises(InputError, match="already taken steps"):
        KerasRegressor(model, engine="compiled").fit(X, VALUES)


class Times(keras.Layer):
    factor = 1

    def call(self, inputs):
        return self.factor * inputs


@pytest.mark.parametrize("engine", ["compiled", "keras"])
def test_layers_from_outside_the_builder_carry_no_training_into_the_next_fit(engine):
    pretrained, times = uncompiled(), Times()
    times.factor = 2
    stack = [pretrained] if engine == "compiled" else [pretrained, times]
    wrapper = KerasRegressor(
        lambda: keras.Sequential(stack), loss="mse", epochs=2, random_state=0, batch_size=-1
    )
    untrained = np.ravel(keras.Sequential(stack)(X))
    first, second = (clone(wrapper).fit(X, VALUES) for _ in range(2))
    assert first.engine_ == engine
    assert first.history_ == second.history_
    assert first.history_["loss"][0] == pytest.approx(np.mean((untrained - VALUES) ** 2), rel=1e-4)


def test_a_builder_may_build_on_the_model_of_a_fitted_wrapper():
    pretrained = KerasRegressor(neurons=[2], epochs=1).fit(X, VALUES)
    before = pretrained.predict(X)
    stack = [pretrained.model_, layers.Dense(1)]
    KerasRegressor(lambda: keras.Sequential(stack), loss="mse", epochs=1).fit(X, VALUES)
    np.testing.assert_allclose(pretrained.predict(X), before, atol=1e-5)

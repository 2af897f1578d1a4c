"""No fit trains a model or a layer that another fit will start from."""

from functools import cache

import keras
import numpy as np
import pytest
from keras import layers
from sklearn.base import clone

from hpsearch import GridSearchCV, InputError, KerasRegressor
from tests.keras_side.helpers import VALUES, Times, X, compiled, linear, uncompiled


def test_a_model_instance_is_a_starting_point_and_is_left_as_it_was():
    model = compiled()
    before = model.get_weights()[0]
    of_instance, of_builder = (
        KerasRegressor(each, epochs=3, random_state=0).fit(X, VALUES) for each in (model, compiled)
    )
    assert of_instance.engine_ == "compiled" and of_instance.history_ == of_builder.history_
    np.testing.assert_array_equal(model.get_weights()[0], before)

    model.optimizer.apply(list(map(keras.ops.ones_like, model.weights)), model.weights)
    with pytest.raises(InputError, match="already taken steps"):
        KerasRegressor(model, engine="compiled").fit(X, VALUES)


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


def losses_of_two_fits(build, **params):
    wrapper = KerasRegressor(build, loss="mse", epochs=2, random_state=0, **params)
    return [clone(wrapper).fit(X, VALUES).history_["loss"] for _ in range(2)]


def test_an_unbuilt_layer_from_outside_carries_no_training_into_the_next_fit():
    outside = layers.Dense(1)
    first, second = losses_of_two_fits(lambda: keras.Sequential([outside]))
    assert first == second


def test_an_optimizer_from_outside_carries_no_rate_into_the_next_fit():
    optimizer = keras.optimizers.SGD(0.125)

    def build():
        model = linear()
        model.compile(optimizer, "mse")
        return model

    halving = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    first, second = losses_of_two_fits(build, callbacks=[halving])
    assert first == second and float(optimizer.learning_rate) == 0.125


def test_a_layer_that_the_builder_caches_carries_no_training_into_the_next_fit():
    cached = cache(lambda: layers.Dense(1))
    first, second = losses_of_two_fits(lambda: keras.Sequential([cached()]))
    assert first == second


def test_a_search_leaves_the_model_that_a_builder_always_returns_as_it_was():
    model = uncompiled()
    before = model.get_weights()[0]
    wrapper = KerasRegressor(lambda: model, loss="mse", epochs=2)
    search = GridSearchCV(wrapper, {"optimizer": ["adam", "sgd"]}, cv=2, error_score="raise")
    assert len(set(search.fit(X, VALUES).cv_results_["mean_test_score"])) == 2
    assert not model.compiled
    np.testing.assert_array_equal(model.get_weights()[0], before)


def test_a_part_that_the_builder_sets_aside_is_of_the_model_that_trains():
    kept = {}

    def build():
        kept["model"] = compiled()
        return kept["model"]

    fitted = KerasRegressor(build, epochs=2).fit(X, VALUES)
    np.testing.assert_allclose(kept["model"](X)[:, 0], fitted.predict(X), atol=1e-5)


def test_only_a_builders_first_fit_calls_it_twice():
    calls = []

    def build():
        calls.append(len(calls))
        return compiled()

    first, second = losses_of_two_fits(build)
    assert first == second and len(calls) == 3


def test_a_later_branch_of_a_builder_carries_no_training_into_the_next_fit():
    pretrained, cached = uncompiled(), cache(uncompiled)
    before = pretrained.get_weights()[0]

    def build(base):
        make = {"new": uncompiled, "pretrained": lambda: pretrained, "cached": cached}[base]
        return keras.Sequential([make()])

    losses_of_two_fits(build, base="new")
    first, second = losses_of_two_fits(build, base="pretrained")
    assert first == second
    np.testing.assert_array_equal(pretrained.get_weights()[0], before)

    losses_of_two_fits(build, base="new")
    with pytest.raises(InputError, match="from an earlier call"):
        losses_of_two_fits(build, base="cached")


def test_a_builder_may_build_on_its_own_fitted_model():
    def build(base=None):
        return keras.Sequential([base or uncompiled(), layers.Dense(1)])

    wrapper = KerasRegressor(build, loss="mse", epochs=1).fit(X, VALUES).fit(X, VALUES)
    deeper = KerasRegressor(build, loss="mse", epochs=1, base=wrapper.model_).fit(X, VALUES)
    assert deeper.n_weights_ == wrapper.n_weights_ + 2

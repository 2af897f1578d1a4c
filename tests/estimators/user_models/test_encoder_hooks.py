"""Subclasses with SciKeras's `target_encoder` and `feature_encoder`."""

import pickle

import keras
import numpy as np
import pytest
import scikeras.wrappers
from sklearn.base import clone
from sklearn.preprocessing import FunctionTransformer

from hpsearch import InputError, KerasClassifier, KerasRegressor

X = np.random.default_rng(0).normal(size=(40, 3)).astype("float32")


def split(table):
    return [table[:, :1], table[:, 1:]]


def dense(units, activation=None):
    return keras.layers.Dense(units, activation, kernel_initializer=keras.initializers.HeNormal(1))


def two_inputs(meta):
    inputs = [keras.Input((1,)), keras.Input((2,))]
    joined = keras.layers.Concatenate()(inputs)
    return keras.Model(inputs, dense(meta["n_classes_"], "softmax")(joined))


def two_outputs():
    inputs = keras.Input((3,))
    return keras.Model(inputs, [dense(1)(inputs), dense(2)(inputs)])


class SplitsInputs:
    @property
    def feature_encoder(self):
        return FunctionTransformer(split)


class SplitsTargets:
    @property
    def target_encoder(self):
        assert self.target_type_ == "continuous-multioutput"
        return FunctionTransformer(split, np.column_stack, check_inverse=False)


class TwoInputs(SplitsInputs, KerasClassifier):
    pass


class TwoOutputs(SplitsTargets, KerasRegressor):
    pass


@pytest.mark.parametrize(
    ("kind", "build", "loss", "y"),
    [
        (TwoInputs, two_inputs, "categorical_crossentropy", np.array(list("abc"))[X.argmax(1)]),
        (TwoOutputs, two_outputs, ["mse", "mae"], 2 * X),
    ],
)
def test_several_inputs_or_outputs_train_as_in_scikeras(kind, build, loss, y):
    hooks, wrapper = kind.__bases__
    reference = type("Theirs", (hooks, getattr(scikeras.wrappers, wrapper.__name__)), {})
    settings = {"loss": loss, "epochs": 2, "shuffle": False, "verbose": 0}
    theirs = reference(build, **settings).fit(X, y).partial_fit(X, y)
    ours = pickle.loads(pickle.dumps(clone(kind(build, **settings)).fit(X, y).partial_fit(X, y)))
    assert ours.history_["loss"] == theirs.history_["loss"] and ours.current_epoch == 3
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)
    assert ours.model_.count_params() == 12


def test_an_option_that_scikeras_lacks_is_refused():
    with pytest.raises(InputError, match="cannot take patience=3"):
        TwoOutputs(two_outputs, patience=3).fit(X, X)

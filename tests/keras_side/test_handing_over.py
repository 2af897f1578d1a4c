"""A model outside the allow list is left to Keras, with the reason."""

import logging

import keras
import numpy as np
import pytest
from keras import callbacks, constraints, layers, losses, metrics, optimizers, regularizers
from keras.optimizers import schedules

from hpsearch import InputError, KerasRegressor, keras_side
from hpsearch.estimators.fit import backends
from tests.keras_side.small_models import (
    TWO_CLASSES,
    X,
    adapted,
    chain,
    changed,
    compiled,
    in_order,
    subclass,
)


class NeverTraining(keras.Model):
    def __init__(self):
        super().__init__()
        self.drop, self.last = layers.Dropout(0.5), layers.Dense(1)

    def call(self, inputs):
        return self.last(self.drop(inputs))


def with_extra_loss(model, x, training):
    model.add_loss(keras.ops.sum(model.first.kernel))
    return in_order(model, x)


def with_own_update(model, x, training):
    model.first.bias.assign(model.first.bias / 2)
    return in_order(model, x)


class MySchedule(schedules.ExponentialDecay):
    pass


class MyStopping(callbacks.EarlyStopping):
    pass


def graph(wire):
    inputs = keras.Input((4,))
    model = keras.Model(inputs, layers.Dense(1)(wire(inputs)))
    model.compile("adam", "mse")
    return model


class MyDense(layers.Dense):
    pass


class MyAdam(optimizers.Adam):
    pass


class MySteps(keras.Sequential):
    def train_step(self, data):
        return super().train_step(data)


def relu(x):
    return keras.ops.relu(x) * 2


def mean_squared_error(actual, predicted):
    return keras.ops.abs(actual - predicted)


def twice(layer):
    return layer, layer


OUTSIDE = {
    "kernel_constraint": lambda: chain(layers.Dense(3, kernel_constraint="non_neg")),
    "MaxNorm constraint has axis=1": lambda: chain(
        layers.Dense(3, kernel_constraint=constraints.MaxNorm(axis=1))
    ),
    "activity_regularizer": lambda: chain(layers.Dense(3, activity_regularizer="l2")),
    "OrthogonalRegularizer": lambda: chain(
        layers.Dense(3, kernel_regularizer=regularizers.OrthogonalRegularizer())
    ),
    "frozen": lambda: chain(layers.Dense(3, trainable=False)),
    "kernel of a Dense layer has trainable=False": lambda: changed(
        chain(), lambda model: setattr(model.weights[0], "trainable", False)
    ),
    "lora_rank": lambda: chain(layers.Dense(3, lora_rank=1)),
    "float64": lambda: chain(layers.Dense(3, dtype="float64")),
    "hard_tanh": lambda: chain(layers.Dense(3, "hard_tanh")),
    "activation relu": lambda: chain(layers.Dense(3, relu)),
    "PReLU": lambda: chain(layers.Dense(3, layers.PReLU())),
    "softmax is supported only": lambda: chain(layers.Dense(3, "softmax")),
    "max_value": lambda: chain(layers.ReLU(max_value=6)),
    "alpha": lambda: chain(layers.ELU(alpha=0.5)),
    "noise_shape": lambda: chain(layers.Dropout(0.1, noise_shape=(1, 4))),
    "seed=0": lambda: chain(layers.Dropout(0.1, seed=0)),
    "center": lambda: chain(layers.BatchNormalization(center=False)),
    "synchronized": lambda: chain(layers.BatchNormalization(synchronized=True)),
    "scale=False": lambda: chain(layers.LayerNormalization(scale=False)),
    "invert": lambda: chain(adapted(layers.Normalization(invert=True))),
    "does not read the data": lambda: chain(layers.Dense(4), adapted(layers.Normalization())),
    "weights that it does not use": lambda: changed(
        chain(adapted(layers.Normalization())), lambda model: model.weights[0].assign(X[0])
    ),
    "AlphaDropout": lambda: chain(layers.AlphaDropout(0.1)),
    "custom MyDense": lambda: chain(MyDense(3)),
    "GaussianNoise": lambda: chain(keras.Sequential([layers.GaussianNoise(0.1)])),
    "Mine does more": lambda: subclass(with_extra_loss),
    "more than call its layers": lambda: subclass(with_own_update),
    "Dropout layer has training=True": lambda: subclass(
        lambda model, x, _: model.last(model.drop(model.first(x), training=True))
    ),
    "Dropout layer has training=False": lambda: subclass(
        lambda model, x, _: model.last(model.drop(model.first(x), training=False))
    ),
    "no training argument": lambda: compiled(NeverTraining()),
    "training=None": lambda: subclass(
        lambda model, x, _: model.last(model.drop(model.first(x), training=None))
    ),
    "in the order": lambda: subclass(
        lambda model, x, training: in_order(model, x) if training else model.last(model.first(x))
    ),
    "subclass MySteps": lambda: chain(kind=MySteps),
    "custom train_step": lambda: changed(
        chain(), lambda model: setattr(model, "train_step", print)
    ),
    "shared": lambda: chain(*twice(layers.Dense(4))),
    "more than once": lambda: graph(lambda x: (dense := layers.Dense(4))(dense(x))),
    "Multiply layer": lambda: graph(lambda x: layers.Multiply()([x, layers.Dense(4)(x)])),
    "broadcasts": lambda: graph(lambda x: layers.Add()([x, layers.Dense(1)(x)])),
    "axis=0": lambda: graph(lambda x: layers.Concatenate(axis=0)([x, x])),
    "alpha_regularizer": lambda: chain(layers.PReLU(alpha_regularizer="l2")),
    "not layers": lambda: graph(lambda x: layers.Dense(4)(x) * 2),
    "training=True": lambda: graph(lambda x: layers.Dropout(0.1)(x, training=True)),
    "training=False": lambda: graph(lambda x: layers.BatchNormalization()(x, training=False)),
    "amsgrad": lambda: chain(optimizer=optimizers.Adam(amsgrad=True)),
    "use_ema": lambda: chain(optimizer=optimizers.SGD(use_ema=True)),
    "momentum=0.9": lambda: chain(optimizer=optimizers.RMSprop(momentum=0.9)),
    "Lion": lambda: chain(optimizer="lion"),
    "MyAdam": lambda: chain(optimizer=MyAdam()),
    "custom schedule": lambda: chain(optimizer=optimizers.SGD(MySchedule(0.1, 9, 0.5))),
    "rate is a custom": lambda: chain(optimizer=optimizers.SGD(lambda: 0.1)),
    "not a float": lambda: chain(optimizer=optimizers.SGD(schedules.CosineDecay(1, 9))),
    "excludes variables": lambda: changed(
        chain(optimizer="adamw"),
        lambda model: model.optimizer.exclude_from_weight_decay(var_names=["bias"]),
    ),
    "loss is log_cosh": lambda: chain(loss="log_cosh"),
    "loss is mean_squared_error": lambda: chain(loss=mean_squared_error),
    "reduction": lambda: chain(loss=losses.MeanSquaredError(reduction="sum")),
    "not a sigmoid": lambda: chain(loss="binary_crossentropy"),
    "last layer before": lambda: compiled(
        keras.Sequential([layers.Dense(1, "sigmoid"), layers.Flatten()]), loss="binary_crossentropy"
    ),
    "loss_weights": lambda: chain(loss_weights=2.0),
    "weighted_metrics": lambda: chain(weighted_metrics=["mae"]),
    "run_eagerly": lambda: chain(run_eagerly=True),
    "multi_label": lambda: chain(metrics=[metrics.AUC(multi_label=True)]),
    "top_k": lambda: chain(metrics=[metrics.Precision(top_k=1)]),
    "metric mean_squared_error": lambda: chain(metrics=[mean_squared_error]),
    "several thresholds": lambda: chain(metrics=[metrics.Recall([0.2, 0.5])]),
}


@pytest.mark.parametrize("reason", OUTSIDE)
def test_a_model_outside_the_allow_list_is_refused_by_the_compiled_engine(reason):
    with pytest.raises(InputError, match=f"compiled engine cannot.*{reason}"):
        KerasRegressor(OUTSIDE[reason], epochs=1, engine="compiled").fit(X, TWO_CLASSES)


@pytest.mark.parametrize(
    ("reason", "arguments"),
    [
        ("callback LambdaCallback", {"callbacks": [callbacks.LambdaCallback()]}),
        ("callback MyStopping", {"callbacks": [MyStopping()]}),
        ("save_freq=3", {"callbacks": [callbacks.ModelCheckpoint("never.keras", save_freq=3)]}),
        ("steps_per_epoch", {"steps_per_epoch": 1}),
    ],
)
def test_training_outside_the_allow_list_is_refused_by_the_compiled_engine(reason, arguments):
    with pytest.raises(InputError, match=f"compiled engine cannot.*{reason}"):
        KerasRegressor(lambda: chain(), epochs=1, engine="compiled").fit(
            X, TWO_CLASSES, **arguments
        )


def test_a_model_outside_trains_on_keras_and_the_reason_is_given_once(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hpsearch"), "propagate", True)
    backends._warn_once.cache_clear()  # another test may have met the same reason

    def build():
        return chain(layers.Dense(3, kernel_constraint=keras.constraints.UnitNorm()))

    with caplog.at_level(logging.WARNING, "hpsearch"):
        fits = [KerasRegressor(build, epochs=epochs).fit(X, X[:, 0]) for epochs in (0, 1)]

    assert [fitted.engine_ for fitted in fits] == ["keras", "keras"]
    assert caplog.messages == [
        "Training on Keras, which is slower: a Dense layer has kernel_constraint='UnitNorm'."
    ]
    np.testing.assert_allclose(
        np.linalg.norm(fits[1].model_.get_weights()[0], axis=0), 1, atol=1e-5
    )


def test_dropout_of_everything_is_left_to_keras():
    wrapper = KerasRegressor(lambda: chain(layers.Dropout(1.0)), epochs=1, engine="compiled")
    with pytest.raises(InputError, match="a Dropout layer has rate=1"):
        wrapper.fit(X, X[:, 0])


def test_a_global_mixed_precision_policy_reaches_only_a_users_own_model():
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        built_in = KerasRegressor(neurons=[8], epochs=1).fit(X, X[:, 0])
        outputs = built_in.model_(X)[:, 0]
        with pytest.raises(InputError, match="dtype='mixed_bfloat16'"):
            KerasRegressor(lambda: chain(), epochs=1, engine="compiled").fit(X, X[:, 0])
    finally:
        keras.config.set_dtype_policy("float32")
    np.testing.assert_allclose(outputs, built_in.predict(X), atol=1e-5)


def test_another_backend_is_handed_to_keras(monkeypatch):
    model = chain()
    monkeypatch.setattr(keras.config, "backend", lambda: "jax")
    assert keras_side.read_model(model) == (None, "Keras's backend is jax")

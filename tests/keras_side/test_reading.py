"""A user's model runs compiled only where the engine trains the very same model."""

import logging

import keras
import numpy as np
import pytest
from keras import layers, losses, metrics, optimizers, regularizers

from hpsearch import InputError, KerasClassifier, KerasRegressor

X = np.random.default_rng(0).normal(size=(46, 4)).astype("float32")
VALUES = np.column_stack([X[:, 0] * X[:, 1], X[:, 2] + 1])
THREE_CLASSES = X[:, :3].argmax(axis=1)
TWO_CLASSES = (X[:, 0] + X[:, 3] > 0).astype(int)

ACTIVATIONS = ["relu", "elu", "leaky_relu", "selu", "gelu", "swish", "tanh", "sigmoid", None]
LAYERS = [
    lambda draw: layers.Dense(draw([3, 5]), draw(ACTIVATIONS), use_bias=draw([True, False])),
    lambda draw: layers.Dense(4, layers.LeakyReLU(0.1), bias_initializer="random_normal"),
    lambda draw: layers.Dense(
        4, kernel_regularizer=draw([regularizers.L1(0.01), "l2", regularizers.L1L2(0.01, 0.02)])
    ),
    lambda draw: layers.Activation(draw(ACTIVATIONS)),
    lambda draw: draw(
        [layers.ReLU(), layers.ReLU(negative_slope=0.1), layers.LeakyReLU(), layers.ELU()]
    ),
    lambda draw: layers.BatchNormalization(momentum=draw([0.99, 0.8]), epsilon=draw([1e-3, 0.1])),
    lambda draw: layers.Dropout(0.0),
    lambda draw: layers.PReLU(draw(["zeros", "random_normal"])),
]
# Where batch norm cancels a bias, its gradient is rounding noise, which an adaptive optimizer
# with a tiny epsilon blows up to full steps. No two implementations agree on those.
OPTIMIZERS = [
    lambda: optimizers.SGD(0.02, momentum=0.8, nesterov=True, weight_decay=0.1),
    lambda: optimizers.Adam(0.01, beta_1=0.8, beta_2=0.95, epsilon=1e-3),
    lambda: optimizers.AdamW(0.01, weight_decay=0.2, epsilon=1e-3),
    lambda: optimizers.Nadam(0.01, epsilon=1e-3),
    lambda: optimizers.Adamax(0.01, epsilon=1e-3),
    lambda: optimizers.RMSprop(0.003, rho=0.8, epsilon=1e-4),
    lambda: optimizers.Adagrad(0.05, initial_accumulator_value=0.3),
    lambda: optimizers.Adadelta(1.0, rho=0.8),
    lambda: "sgd",
]
# The output layers, the loss, the metrics, and the y that they take.
HEADS = [
    lambda: (
        [layers.Dense(2)],
        "mean_squared_error",
        ("mae", metrics.RootMeanSquaredError()),
        VALUES,
    ),
    lambda: ([layers.Dense(2, "tanh")], losses.Huber(0.4), ["mse"], VALUES),
    lambda: (
        [layers.Dense(2), layers.BatchNormalization()],
        losses.mean_absolute_error,
        None,
        VALUES,
    ),
    lambda: ([layers.Dense(1, "sigmoid")], "binary_crossentropy", ["acc", "mse"], TWO_CLASSES),
    lambda: (
        [layers.Dense(1)],
        losses.BinaryCrossentropy(from_logits=True, label_smoothing=0.1),
        [metrics.BinaryAccuracy(name="right")],
        TWO_CLASSES,
    ),
    lambda: (
        [layers.Dense(3), layers.Softmax()],
        "sparse_categorical_crossentropy",
        ["accuracy"],
        THREE_CLASSES,
    ),
    lambda: (
        [layers.Dense(3)],
        losses.SparseCategoricalCrossentropy(from_logits=True),
        ["sparse_categorical_accuracy"],
        THREE_CLASSES,
    ),
    lambda: (
        [layers.Dense(3, "softmax")],
        losses.CategoricalCrossentropy(label_smoothing=0.2),
        ["accuracy"],
        np.eye(3)[THREE_CLASSES],
    ),
]


def random_model(seed):
    rng = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)

    def draw(choices):
        return choices[rng.integers(len(choices))]

    head, loss, measured, y = HEADS[seed % len(HEADS)]()
    stack = [draw(LAYERS)(draw) for _ in range(rng.integers(2, 6))] + head
    if seed % 3 == 0:
        model = keras.Sequential([keras.Input((4,)), *stack])
    else:
        tensors = [keras.Input((4,))]
        for layer in stack:
            x, earlier = tensors[-1], [draw(tensors) for _ in range(draw([1, 2]))]
            if layer not in head[1:] and draw([True, False]):
                same_width = all(each.shape == x.shape for each in earlier)
                x = (layers.Add() if same_width else layers.Concatenate())([x, *earlier])
            tensors.append(layer(x))
        model = keras.Model(tensors[0], tensors[-1])
    model.compile(OPTIMIZERS[seed % len(OPTIMIZERS)](), loss, metrics=measured)
    return model, y


@pytest.mark.parametrize("seed", range(18))
def test_a_random_model_inside_the_allow_list_matches_keras_after_30_updates(seed):
    reference, y = random_model(seed)
    settings = {"epochs": 5, "batch_size": 8, "shuffle": False, "verbose": 0}
    expected = reference.fit(X, y, **settings).history

    wrapper = KerasRegressor if y is VALUES else KerasClassifier
    fitted = wrapper(lambda: random_model(seed)[0], **settings).fit(X, y)

    assert fitted.engine_ == "compiled"
    assert type(fitted.model_) is type(reference)
    for ours, theirs in zip(fitted.model_.get_weights(), reference.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert fitted.history_.keys() == expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(fitted.history_[key], values, atol=1e-4)
    ours = fitted.predict(X) if y is VALUES else fitted.predict_proba(X)
    theirs = fitted.to_keras()(X).numpy()
    np.testing.assert_allclose(ours[:, -theirs.shape[1] :], theirs, atol=1e-5)


def chain(*middle, optimizer="adam", loss="mse", kind=keras.Sequential, **compiling):
    model = kind([keras.Input((4,)), *middle, layers.Dense(1)])
    model.compile(optimizer, loss, **compiling)
    return model


def graph(wire):
    inputs = keras.Input((4,))
    model = keras.Model(inputs, layers.Dense(1)(wire(inputs)))
    model.compile("adam", "mse")
    return model


def changed(model, change):
    change(model)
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
    "bias_regularizer": lambda: chain(layers.Dense(3, bias_regularizer="l2")),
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
    "softplus": lambda: chain(layers.Dense(3, "softplus")),
    "activation relu": lambda: chain(layers.Dense(3, relu)),
    "PReLU": lambda: chain(layers.Dense(3, layers.PReLU())),
    "softmax is supported only": lambda: chain(layers.Dense(3, "softmax")),
    "max_value": lambda: chain(layers.ReLU(max_value=6)),
    "alpha": lambda: chain(layers.ELU(alpha=0.5)),
    "noise_shape": lambda: chain(layers.Dropout(0.1, noise_shape=(1, 4))),
    "seed=0": lambda: chain(layers.Dropout(0.1, seed=0)),
    "center": lambda: chain(layers.BatchNormalization(center=False)),
    "renorm": lambda: chain(layers.BatchNormalization(renorm=True)),
    "LayerNormalization": lambda: chain(layers.LayerNormalization()),
    "AlphaDropout": lambda: chain(layers.AlphaDropout(0.1)),
    "custom MyDense": lambda: chain(MyDense(3)),
    "Sequential layer": lambda: chain(keras.Sequential([layers.Dense(3)])),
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
    "clipnorm": lambda: chain(optimizer=optimizers.Adam(clipnorm=1)),
    "amsgrad": lambda: chain(optimizer=optimizers.Adam(amsgrad=True)),
    "use_ema": lambda: chain(optimizer=optimizers.SGD(use_ema=True)),
    "momentum=0.9": lambda: chain(optimizer=optimizers.RMSprop(momentum=0.9)),
    "Lion": lambda: chain(optimizer="lion"),
    "MyAdam": lambda: chain(optimizer=MyAdam()),
    "schedule": lambda: chain(optimizer=optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 9))),
    "excludes variables": lambda: changed(
        chain(optimizer="adamw"),
        lambda model: model.optimizer.exclude_from_weight_decay(var_names=["bias"]),
    ),
    "loss is log_cosh": lambda: chain(loss="log_cosh"),
    "loss is mean_squared_error": lambda: chain(loss=mean_squared_error),
    "reduction": lambda: chain(loss=losses.MeanSquaredError(reduction="sum")),
    "not a sigmoid": lambda: chain(loss="binary_crossentropy"),
    "loss_weights": lambda: chain(loss_weights=2.0),
    "weighted_metrics": lambda: chain(weighted_metrics=["mae"]),
    "run_eagerly": lambda: chain(run_eagerly=True),
    "metric AUC": lambda: chain(metrics=["AUC"]),
    "metric mean_squared_error": lambda: chain(metrics=[mean_squared_error]),
    "threshold": lambda: chain(metrics=[metrics.BinaryAccuracy(threshold=0.2)]),
}


@pytest.mark.parametrize("reason", OUTSIDE)
def test_a_model_outside_the_allow_list_is_refused_by_the_compiled_engine(reason):
    with pytest.raises(InputError, match=f"compiled engine cannot.*{reason}"):
        KerasRegressor(OUTSIDE[reason], epochs=1, engine="compiled").fit(X, TWO_CLASSES)


@pytest.mark.parametrize(
    ("reason", "arguments"),
    [
        ("callback ReduceLROnPlateau", {"callbacks": [keras.callbacks.ReduceLROnPlateau()]}),
        ("'val_loss', which is not measured", {"callbacks": [keras.callbacks.EarlyStopping()]}),
        ("more than one rule", {"callbacks": twice(keras.callbacks.EarlyStopping("loss"))}),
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

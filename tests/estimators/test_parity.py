"""Both engines against a hand-written `keras.Model.fit`, and against answers known exactly."""

from functools import cache

import keras
import numpy as np
import pytest
from keras import layers, losses, optimizers, regularizers

from hpsearch import DNN, KerasClassifier, KerasRegressor
from hpsearch.description import ACTIVATIONS, LOSSES, METRICS, UPDATE_RULES
from hpsearch.keras_side.soap import Soap

ENGINES = ["compiled", "keras"]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(57, 4))
WEIGHT = RNG.uniform(0, 2, 57) * (RNG.random(57) > 0.1)
TARGETS = {
    "one value": X[:, 0] * X[:, 1],
    "two values": np.column_stack([X[:, 0] * 3, np.sin(X[:, 2])]),
    "counts": np.floor(np.exp(X[:, 0])),
    "two classes": (X[:, 0] + X[:, 3] > 0).astype(int),
    "three classes": X[:, :3].argmax(axis=1),
}
TRAIN, WATCH = slice(44), slice(44, None)  # batches of 10 leave a short last one
EPOCHS, STEPS = 6, 30


def dense(units, activation=None, penalty=None):
    return layers.Dense(units, activation, kernel_regularizer=penalty)


# The target, DNN's arguments, and the same thing in Keras: layers, optimizer, loss, metrics.
CASES = {
    "adam": (
        "two classes",
        {"neurons": 5, "hidden_layers": 2, "L2_regularizer": True},
        lambda: (
            [dense(5, "relu", "l2"), dense(5, "relu", "l2"), dense(1, "sigmoid")],
            "adam",
            "binary_crossentropy",
            ["accuracy"],
        ),
    ),
    "adamw": (
        "three classes",
        {
            "neurons": [5],
            "activation": "ELU",
            "BatchOpt": True,
            "optimizer": "adamw",
            "learning_rate": 0.01,
            "label_smoothing": 0.1,
        },
        lambda: (
            [dense(5, "elu"), layers.BatchNormalization(), dense(3, "softmax")],
            optimizers.AdamW(0.01),
            losses.CategoricalCrossentropy(label_smoothing=0.1),
            ["accuracy"],
        ),
    ),
    "soap": (
        "two values",
        {
            "neurons": [16, 20],
            "activation": "tanh",
            "optimizer": "soap",
            "learning_rate": 0.002,
            "optimizer__weight_decay": 0.1,
            "optimizer__global_clipnorm": 2,
        },
        lambda: (
            [dense(16, "tanh"), dense(20, "tanh"), dense(2)],
            Soap(0.002, weight_decay=0.1, global_clipnorm=2),
            "mse",
            None,
        ),
    ),
    "nadam": (
        "two values",
        {
            "neurons": [5, 3],
            "activation": ["Leaky_relu", "selu"],
            "optimizer": "nadam",
            "loss": "huber",
            "metrics": ["mae", "mse"],
        },
        lambda: (
            [dense(5, "leaky_relu"), dense(3, "selu"), dense(2)],
            "nadam",
            "huber",
            ["mae", "mse"],
        ),
    ),
    "adamax": (
        "one value",
        {
            "neurons": [4],
            "activation": "gelu",
            "optimizer": "adamax",
            "loss": "mae",
            "L1_regularizer": 0.02,
            "optimizer__beta_2": 0.9,
        },
        lambda: (
            [dense(4, "gelu", regularizers.L1(0.02)), dense(1)],
            optimizers.Adamax(beta_2=0.9),
            "mae",
            None,
        ),
    ),
    "rmsprop": (
        "two classes",
        {
            "neurons": [4],
            "activation": "silu",
            "optimizer": "rmsprop",
            "activation_out": "softmax",
            "class_weight": {0: 1, 1: 3},
        },
        lambda: (
            [dense(4, "silu"), dense(2, "softmax")],
            "rmsprop",
            "categorical_crossentropy",
            ["accuracy"],
        ),
    ),
    "adagrad": (
        "one value",
        {
            "neurons": [4, 4, 4],
            "activation": ["tanh", "softplus", "softsign"],
            "optimizer": "adagrad",
            "optimizer__clipnorm": 0.1,
            "L1_regularizer": True,
            "L2_regularizer": 0.1,
            "metrics": ["rmse"],
        },
        lambda: (
            [
                *(
                    dense(4, name, regularizers.L1L2(0.01, 0.1))
                    for name in ("tanh", "softplus", "softsign")
                ),
                dense(1),
            ],
            optimizers.Adagrad(clipnorm=0.1),
            "mse",
            [keras.metrics.RootMeanSquaredError("rmse")],
        ),
    ),
    "adadelta": (
        "two classes",
        {
            "neurons": [4, 4, 4, 4],
            "activation": ["sigmoid", "linear", "hard_sigmoid", "mish"],
            "optimizer": "adadelta",
            "optimizer__learning_rate": 1,
            "label_smoothing": 0.2,
        },
        lambda: (
            [
                *(dense(4, name) for name in ("sigmoid", None, "hard_sigmoid", "mish")),
                dense(1, "sigmoid"),
            ],
            optimizers.Adadelta(1.0),
            losses.BinaryCrossentropy(label_smoothing=0.2),
            ["accuracy"],
        ),
    ),
    "sgd": (
        "two values",
        {
            "neurons": [],
            "optimizer": "sgd",
            "optimizer__weight_decay": 0.5,
            "lr_schedule": "cosine",
        },
        lambda: (
            [dense(2)],
            optimizers.SGD(optimizers.schedules.CosineDecay(0.01, STEPS), weight_decay=0.5),
            "mse",
            None,
        ),
    ),
    "poisson": (
        "counts",
        {"neurons": [4], "loss": "poisson"},
        lambda: ([dense(4, "relu"), dense(1, "exponential")], "adam", "poisson", None),
    ),
    "momentum": (
        "one value",
        {
            "neurons": [4],
            "activation": "leaky_relu",
            "leaky_slope": 0.05,
            "optimizer": "momentum",
            "lr_schedule": "cosine",
            "warmup": 0.2,
        },
        lambda: (
            [dense(4), layers.LeakyReLU(0.05), dense(1)],
            optimizers.SGD(
                optimizers.schedules.CosineDecay(
                    0.0, STEPS - 6, warmup_target=0.01, warmup_steps=6
                ),
                0.9,
            ),
            "mse",
            None,
        ),
    ),
    "nesterov": (
        "three classes",
        {
            "neurons": [4],
            "optimizer": "nesterov",
            "BatchOpt": True,
            "loss": "sparse_categorical_crossentropy",
        },
        lambda: (
            [dense(4, "relu"), layers.BatchNormalization(), dense(3, "softmax")],
            optimizers.SGD(0.01, 0.9, True),
            "categorical_crossentropy",
            ["accuracy"],
        ),
    ),
}


@cache
def plain_keras_fit(case):
    target, arguments, by_hand = CASES[case]
    keras.utils.set_random_seed(1)
    stack, optimizer, loss, metrics = by_hand()
    model = keras.Sequential([keras.Input((4,)), *stack])
    model.compile(optimizer, loss, metrics=metrics)
    start, y, weight = model.get_weights(), TARGETS[target], WEIGHT[TRAIN]
    if "class_weight" in arguments:
        weight = weight * np.where(y[TRAIN], 3, 1)
    if "classes" in target and stack[-1].units > 1:
        y = np.eye(stack[-1].units)[y]
    history = model.fit(
        X[TRAIN],
        y[TRAIN],
        sample_weight=weight,
        validation_data=(X[WATCH], y[WATCH], WEIGHT[WATCH]),
        epochs=EPOCHS,
        batch_size=10,
        shuffle=False,
        verbose=0,
    ).history
    return start, model.get_weights(), history, model(X).numpy()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES)
def test_an_engine_ends_where_plain_keras_does(case, engine):
    target, arguments, _ = CASES[case]
    start, weights, history, outputs = plain_keras_fit(case)
    y, classifies = TARGETS[target], "classes" in target
    wrapper = KerasClassifier() if classifies else KerasRegressor(scale_target=False)
    wrapper.set_params(engine=engine, epochs=EPOCHS, batch_size=10, shuffle=False, **arguments)

    wrapper.fit(
        X[TRAIN],
        y[TRAIN],
        WEIGHT[TRAIN],
        (X[WATCH], y[WATCH], WEIGHT[WATCH]),
        initial_weights=start,
    )

    assert wrapper.engine_ == engine
    predicted = wrapper.predict_proba(X) if classifies else wrapper.predict(X).reshape(57, -1)
    np.testing.assert_allclose(predicted[:, -outputs.shape[1] :], outputs, atol=1e-4)
    np.testing.assert_allclose(wrapper.model_(X), outputs, atol=1e-4)
    for ours, theirs in zip(wrapper.model_.get_weights(), weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert wrapper.history_.keys() == history.keys()
    for key, values in history.items():
        np.testing.assert_allclose(wrapper.history_[key], values, atol=1e-4)


def test_both_engines_stop_alike_on_the_loss_without_penalties():
    settings = {"neurons": [16], "L2_regularizer": 0.1, "learning_rate": 0.02, "patience": 2}
    compiled, on_keras = (
        KerasRegressor(
            engine=engine, shuffle=False, random_state=0, validation_split=0.3, **settings
        ).fit(X, X[:, 0] + WEIGHT * 3)
        for engine in ENGINES
    )
    assert compiled.kept_epoch_ == on_keras.kept_epoch_ == len(on_keras.history_["loss"]) - 3
    assert compiled.kept_epoch_ != np.argmin(compiled.history_["val_loss"])
    np.testing.assert_allclose(
        compiled.history_["val_loss"], on_keras.history_["val_loss"], atol=1e-4
    )
    np.testing.assert_allclose(compiled.predict(X), on_keras.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "glorot_uniform",
        "glorot_normal",
        "he_uniform",
        "he_normal",
        "lecun_uniform",
        "lecun_normal",
        "normal",
        "uniform",
    ],
)
def test_an_initializer_draws_as_keras_does(name):
    arguments = {"neurons": [300], "init_mode": name}
    keras.utils.set_random_seed(0)
    theirs = DNN(100, **arguments).get_weights()[0]
    wrapper = KerasRegressor(random_state=0, **arguments).initialize(np.eye(100), np.arange(100))
    ours = wrapper.model_.get_weights()[0]
    shares = [0.01, 0.25, 0.75, 0.99]
    np.testing.assert_allclose(np.quantile(ours, shares), np.quantile(theirs, shares), rtol=0.06)


@pytest.mark.parametrize("engine", ENGINES)
def test_dropout_keeps_the_mean_and_adds_its_variance(engine):
    # The output is the mean of 10 ones, each dropped at 0.2: variance 0.2 / 0.8 / 10.
    start = [np.ones((1, 10)), np.zeros(10), np.full((10, 1), 0.1), np.zeros(1)]
    wrapper = KerasRegressor(
        engine=engine,
        neurons=[10],
        dropout_rate=0.2,
        learning_rate=0,
        epochs=1,
        batch_size=4000,
        scale_target=False,
        random_state=0,
    ).fit(np.ones((20_000, 1)), np.ones(20_000), initial_weights=start)
    assert wrapper.history_["loss"][0] == pytest.approx(0.025, rel=0.05)
    assert wrapper.predict([[1]]) == pytest.approx(1)


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_come_in_a_new_order_each_epoch(engine):
    # With nothing learnt, batch norm makes the loss depend only on which rows share a batch.
    settings = {"neurons": [3], "BatchOpt": True, "learning_rate": 0, "epochs": 4, "batch_size": 8}
    wrapper = KerasRegressor(engine=engine, random_state=0, **settings).fit(X, X[:, 0])
    assert len(set(np.round(wrapper.history_["loss"], 5))) == 4


def evenly_spaced_weights(n_inputs, widths, n_outputs):
    weights = []
    for units in widths:
        matrix = np.linspace(-0.01, 0.01, (n_inputs + 1) * units).reshape(n_inputs + 1, units)
        matrix += (np.arange(units) - units / 2) * 0.2
        weights += [matrix[1:], matrix[0]]
        n_inputs = units
    return [*weights, np.zeros((n_inputs, n_outputs)), np.zeros(n_outputs)]


def gradient_descent(engine, widths, rate, epochs):
    return KerasRegressor(
        engine=engine,
        neurons=widths,
        activation="tanh",
        optimizer="sgd",
        learning_rate=rate,
        epochs=epochs,
        batch_size=-1,
        scale_inputs=True,
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_the_exact_answer_after_one_step(engine):
    x = np.arange(0, 10, 0.1)[np.arange(100) % 5 != 0, None]
    wrapper = gradient_descent(engine, [3, 2], 0.05, 1)
    wrapper.fit(x, np.sin(x) + 0.01 * x**2, initial_weights=evenly_spaced_weights(1, [3, 2], 1))
    np.testing.assert_allclose(
        wrapper.model_.get_weights()[-2].ravel(), [1.45977062e-3, 3.30068017e-5], rtol=1e-4
    )


def test_the_exact_answer_after_6000_steps():
    inputs = 0.1 * np.arange(300).reshape(100, 3)
    targets, widths = np.log(inputs + 0.1), [20, 20, 10, 10, 5]
    wrapper = gradient_descent("compiled", widths, 0.005, 6000)
    wrapper.fit(inputs[::2], targets[::2], initial_weights=evenly_spaced_weights(3, widths, 3))
    rmse = np.sqrt(np.mean((wrapper.predict(inputs[1::2]) - targets[1::2]) ** 2))
    assert rmse == pytest.approx(0.0760118, abs=1e-5)


def test_every_update_rule_loss_metric_and_activation_has_a_case():
    networks = []
    for target, arguments, _ in CASES.values():
        wrapper = KerasClassifier if "classes" in target else KerasRegressor
        networks.append(wrapper(**arguments).initialize(X, TARGETS[target]).fitted_.network)
    assert {each.optimizer.rule for each in networks} == set(UPDATE_RULES)
    assert {each.loss.name for each in networks} == set(LOSSES)
    assert {metric.name for each in networks for metric in each.metrics} == set(METRICS)
    used = {layer.name for each in networks for layer in each.layers if hasattr(layer, "name")}
    assert used == {*ACTIVATIONS, "softmax"} - {"linear"}

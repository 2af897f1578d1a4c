"""A user's model runs compiled only where the engine trains the very same model."""

import pickle

import keras
import numpy as np
import pytest
from keras import callbacks, constraints, layers, losses, metrics, optimizers, regularizers
from keras.optimizers import schedules

from hpsearch import KerasClassifier, KerasRegressor, keras_side
from hpsearch.description import Dropout, Network
from tests.keras_side.small_models import (
    THREE_CLASSES,
    TWO_CLASSES,
    VALUES,
    X,
    adapted,
    chain,
    changed,
    compiled,
    in_order,
    subclass,
)

ACTIVATIONS = ["relu", "elu", "leaky_relu", "selu", "gelu", "swish", "tanh", "sigmoid", None]
ACTIVATIONS += ["softplus", "softsign", "hard_sigmoid", "mish"]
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
    lambda draw: layers.LayerNormalization(epsilon=draw([1e-3, 0.1])),
    lambda draw: draw([layers.Flatten, layers.Identity])(),
    lambda draw: layers.Dense(
        4,
        kernel_constraint=constraints.MaxNorm(0.9),
        bias_constraint=draw([None, constraints.MaxNorm(0.02)]),
        bias_regularizer=draw([None, regularizers.L2(0.5)]),
    ),
    lambda draw: keras.Sequential([layers.Dense(3, "tanh"), layers.BatchNormalization()]),
]
FIRST_LAYERS = [
    list,
    lambda: [adapted(layers.Normalization())],
    list,
    lambda: [layers.Flatten(), adapted(layers.Normalization(axis=None))],
    lambda: [layers.Normalization(mean=[0, 1, 0, -1], variance=[4, 1, 2, 1])],
]
CLIPPING = [{}, {"clipnorm": 0.1}, {}, {"clipvalue": 0.05}, {}, {"global_clipnorm": 0.2}, {}]
SCHEDULES = [
    lambda rate: schedules.ExponentialDecay(rate, 8, 0.5, staircase=True),
    lambda rate: schedules.ExponentialDecay(rate, 7, 0.8),
    lambda rate: schedules.InverseTimeDecay(rate, 8, 0.5, staircase=True),
    lambda rate: schedules.PiecewiseConstantDecay([4, 15], [rate, rate / 2, rate / 8]),
    lambda rate: schedules.PolynomialDecay(rate, 20, rate / 10, power=2.0),
    lambda rate: schedules.PolynomialDecay(rate, 8, rate / 10, power=0.5, cycle=True),
    lambda rate: schedules.CosineDecay(rate, 20, alpha=0.1),
    lambda rate: schedules.CosineDecay(rate / 9, 16, warmup_target=rate, warmup_steps=5),
    lambda rate: schedules.CosineDecayRestarts(rate, 4, m_mul=0.8, alpha=0.1),
    lambda rate: schedules.CosineDecayRestarts(rate, 8, t_mul=1.0),
]
# A large min_delta makes each of them act within a few epochs.
STOPPING = [
    list,
    lambda: [callbacks.TerminateOnNaN()],
    lambda: [callbacks.EarlyStopping("val_loss", 0.1, 2, restore_best_weights=True)],
    lambda: [callbacks.EarlyStopping("loss", 9, 3), callbacks.EarlyStopping(patience=2)],
]
RATE_CALLBACKS = [
    lambda: callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=0.1, cooldown=1),
    lambda: callbacks.LearningRateScheduler(lambda epoch, rate: rate / (1 + epoch)),
]
# Where batch norm cancels a bias, its gradient is rounding noise, which an adaptive optimizer
# with a tiny epsilon blows up to full steps. No two implementations agree on those.
OPTIMIZERS = [
    (optimizers.SGD, 0.02, {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1}),
    (optimizers.Adam, 0.01, {"beta_1": 0.8, "beta_2": 0.95, "epsilon": 1e-3}),
    (optimizers.AdamW, 0.01, {"weight_decay": 0.2, "epsilon": 1e-3}),
    (optimizers.Nadam, 0.01, {"epsilon": 1e-3}),
    (optimizers.Adamax, 0.01, {"epsilon": 1e-3}),
    (optimizers.RMSprop, 0.003, {"rho": 0.8, "epsilon": 1e-4}),
    (optimizers.Adagrad, 0.05, {"initial_accumulator_value": 0.3}),
    (optimizers.Adadelta, 1.0, {"rho": 0.8}),
    (optimizers.SGD, 0.01, {}),
]
# The output layers, the loss, the metrics, and the y that they take.
HEADS = [
    lambda: (
        [layers.Dense(2)],
        "mean_squared_error",
        ["mae", metrics.RootMeanSquaredError(), "msle", metrics.R2Score()],
        VALUES,
    ),
    lambda: ([layers.Dense(2, "tanh")], losses.Huber(0.4), ["mse", "mape"], VALUES),
    lambda: (
        [layers.Dense(2), layers.BatchNormalization()],
        losses.mean_absolute_error,
        None,
        VALUES,
    ),
    lambda: (
        [layers.Dense(1, "sigmoid")],
        "binary_crossentropy",
        ["acc", "mse", "AUC", "precision", metrics.Recall(0.4, name="recall")],
        TWO_CLASSES,
    ),
    lambda: (
        [layers.Dense(1)],
        losses.BinaryCrossentropy(from_logits=True, label_smoothing=0.1),
        [
            metrics.BinaryAccuracy(name="right"),
            metrics.BinaryAccuracy(threshold=0.0),
            metrics.AUC(50, "PR", name="area", from_logits=True),
        ],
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
        ["accuracy", "TruePositives", "FalsePositives", "TrueNegatives", "FalseNegatives", "AUC"],
        np.eye(3)[THREE_CLASSES],
    ),
]


def random_model(seed):
    """Those of an odd seed have a schedule, and leave the learning rate to no callback."""
    rng = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)

    def draw(choices):
        return choices[rng.integers(len(choices))]

    head, loss, measured, y = HEADS[seed % len(HEADS)]()
    first = FIRST_LAYERS[seed % len(FIRST_LAYERS)]()
    stack = first + [draw(LAYERS)(draw) for _ in range(rng.integers(2, 6))] + head
    if seed % 3 == 0:
        model = keras.Sequential([keras.Input((4,)), *stack])
    else:
        tensors = [keras.Input((4,))]
        for layer in stack:
            x, earlier = tensors[-1], [draw(tensors) for _ in range(draw([1, 2]))]
            if layer not in first + head[1:] and draw([True, False]):
                same_width = all(each.shape == x.shape for each in earlier)
                x = (layers.Add() if same_width else layers.Concatenate())([x, *earlier])
            tensors.append(layer(x))
        model = keras.Model(tensors[0], tensors[-1])
    kind, rate, settings = OPTIMIZERS[seed % len(OPTIMIZERS)]
    rate = SCHEDULES[seed // 2 % len(SCHEDULES)](rate) if seed % 2 else rate
    optimizer = kind(rate, **settings, **CLIPPING[seed % len(CLIPPING)])
    model.compile(optimizer, loss, metrics=measured)
    return model, y


def random_callbacks(seed, folder):
    rng = np.random.default_rng(seed)
    chosen = STOPPING[rng.integers(len(STOPPING))]()
    if seed % 2 == 0 and seed % 3:
        chosen.append(RATE_CALLBACKS[seed // 4 % 2]())
    if seed < len(OPTIMIZERS):
        folder.mkdir()
        chosen.append(callbacks.CSVLogger(folder / "log.csv"))
        chosen.append(
            callbacks.ModelCheckpoint(
                folder / "best.weights.h5", save_best_only=True, save_weights_only=True
            )
        )
    return chosen


def assert_close(ours, theirs):
    for array, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_model_inside_the_allow_list_matches_keras_after_30_updates(seed, tmp_path):
    reference, y = random_model(seed)
    settings = {"epochs": 5, "batch_size": 8, "shuffle": False, "verbose": 0}
    validation = {"validation_data": (X[:19] + 0.3, y[:19])}
    theirs, ours = (random_callbacks(seed, tmp_path / name) for name in ("theirs", "ours"))
    expected = reference.fit(X, y, callbacks=theirs, **validation, **settings).history

    wrapper = KerasRegressor if y is VALUES else KerasClassifier
    fitted = wrapper(lambda: random_model(seed)[0], callbacks=ours, **settings)
    fitted.fit(X, y, **validation)

    assert fitted.engine_ == "compiled"
    assert type(fitted.model_) is type(reference)
    assert_close(fitted.model_.get_weights(), reference.get_weights())
    assert fitted.history_.keys() == expected.keys()
    assert_close(map(fitted.history_.get, expected), expected.values())
    for name in ("stopped_epoch", "best_epoch"):
        assert [getattr(c, name, None) for c in ours] == [getattr(c, name, None) for c in theirs]
    predicted = fitted.predict(X) if y is VALUES else fitted.predict_proba(X)
    outputs = fitted.to_keras()(X).numpy()
    np.testing.assert_allclose(predicted[:, -outputs.shape[1] :], outputs, atol=1e-5)
    if (tmp_path / "ours").exists():
        assert_close(*(files_in(tmp_path / name, reference) for name in ("ours", "theirs")))


def spoil_layer(name, value):
    def spoil(model, rng):
        dense = [each for each in model._flatten_layers() if type(each) is layers.Dense]
        setattr(dense[rng.integers(len(dense))], name, value)

    return spoil


SPOILERS = {
    "frozen": spoil_layer("trainable", False),
    "activity_regularizer": spoil_layer("activity_regularizer", regularizers.L2()),
    "activation <lambda>": spoil_layer("activation", lambda x: x),
    "custom call": spoil_layer("call", print),
    "use_ema=True": lambda model, rng: setattr(model.optimizer, "use_ema", True),
}


@pytest.mark.parametrize(("seed", "reason"), list(enumerate([*SPOILERS] * 2)))
def test_one_setting_outside_the_allow_list_hands_a_random_model_over(seed, reason):
    model, _ = random_model(seed)
    SPOILERS[reason](model, np.random.default_rng(seed))
    network, given = keras_side.read_model(model)
    assert network is None and reason in given


def files_in(folder, model):
    """The numbers of the log, and of the checkpoint with its optimizer."""
    model.load_weights(folder / "best.weights.h5")
    log = np.genfromtxt(folder / "log.csv", delimiter=",", skip_header=1)
    return [log, *model.get_weights(), *(each.numpy() for each in model.optimizer.variables)]


class Residual(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.block = keras.Sequential([layers.Dense(4, "relu"), layers.Dropout(0.0)])
        self.norm, self.add, self.head = layers.BatchNormalization(), layers.Add(), layers.Dense(2)

    def call(self, inputs, training=False):
        return self.head(self.add([inputs, self.norm(self.block(inputs), training=training)]))


def test_a_subclass_that_only_calls_its_layers_matches_keras():
    def build():
        keras.utils.set_random_seed(0)
        return compiled(Residual(), "sgd")

    settings = {"epochs": 3, "batch_size": 8, "shuffle": False, "verbose": 0}
    fitted = KerasRegressor(build, engine="compiled", **settings).fit(X, VALUES)
    reference = build()
    expected = reference.fit(X, VALUES, **settings).history

    assert_close([fitted.history_["loss"]], [expected["loss"]])
    loaded = pickle.loads(pickle.dumps(fitted))
    assert_close([fitted.predict(X), loaded.predict(X), loaded.model_(X)], [reference(X)] * 3)


def test_dropout_in_a_subclass_inherits_the_mode():
    network, reason = keras_side.read_model(
        changed(subclass(lambda model, x, _: in_order(model, x)), lambda model: model(X))
    )
    assert reason is None
    assert Dropout(0.5) in network.layers


def test_an_adapted_normalization_outlives_a_pickle():
    fitted = KerasRegressor(lambda: chain(adapted(layers.Normalization())), epochs=1)
    loaded = pickle.loads(pickle.dumps(fitted.fit(X, X[:, 0])))
    assert fitted.engine_ == "compiled"
    assert_close([loaded.predict(X), loaded.model_(X)[:, 0]], [fitted.model_(X)[:, 0]] * 2)


def test_a_description_is_built_into_the_model_that_it_was_read_from():
    limited = {"kernel_constraint": "max_norm", "bias_constraint": constraints.MaxNorm(0.5)}
    model = chain(
        layers.Dense(3, **limited),
        optimizer=optimizers.SGD(SCHEDULES[3](0.1), global_clipnorm=2),
        metrics=[metrics.Recall(0.3, name="recall")],
    )
    network, _ = keras_side.read_model(model)
    stored = Network.from_plain(network.to_plain())
    assert keras_side.read_model(keras_side.build_model(stored)) == (network, None)

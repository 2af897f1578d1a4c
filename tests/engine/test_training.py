"""What the comparison with Keras cannot show: randomness, pausing and guards."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hpsearch import engine
from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.description import (
    Activation,
    BatchNorm,
    Dense,
    Dropout,
    EarlyStopping,
    Loss,
    Network,
    Optimizer,
    Training,
)
from hpsearch.engine.workspace import allocate
from hpsearch.errors import Diverged

LAYERS = (Dense(9, l2=0.01), Activation("tanh"), BatchNorm(), Dropout(0.3), Dense(1))
NETWORK = Network(3, LAYERS, Optimizer("nadam", 0.01), Loss("mse"))
WEIGHTS = engine.initial_weights(NETWORK, 0)
X = np.random.default_rng(0).normal(size=(50, 3))
ROWS = engine.Rows(X, X[:, :1] * X[:, 1:2], np.ones(50))


def test_pausing_after_every_batch_changes_nothing():
    training = Training(epochs=6, batch_size=8, stopping=EarlyStopping(patience=9))
    straight, paused = (allocate(NETWORK, training, WEIGHTS, ROWS, ROWS) for _ in range(2))
    engine.compiled_loop()(straight, 1000)
    while paused.state["epoch"] < training.epochs:
        engine.compiled_loop()(paused, 1)
    np.testing.assert_array_equal(paused.weights, straight.weights)
    np.testing.assert_array_equal(paused.history, straight.history)


def test_two_halves_of_a_training_equal_the_whole():
    whole = engine.train(NETWORK, Training(4, 8), WEIGHTS, ROWS)
    half = engine.train(NETWORK, Training(2, 8), WEIGHTS, ROWS)
    rest = engine.train(NETWORK, Training(2, 8), half.weights, ROWS, None, half.optimizer_state)
    assert half.history["loss"] + rest.history["loss"] == pytest.approx(whole.history["loss"])


def test_every_epoch_has_a_new_uniform_order():
    work = allocate(NETWORK, Training(1000, 50), WEIGHTS, ROWS)
    orders = []
    for _ in range(1000):
        engine.compiled_loop()(work, 1)
        orders.append(work.order.copy())
    assert (np.sort(orders, axis=1) == np.arange(50)).all()
    assert len(np.unique(orders, axis=0)) == 1000
    np.testing.assert_allclose(np.mean(orders, axis=0), 24.5, atol=2)


def test_dropout_passes_gradients_only_through_the_units_that_it_kept():
    layers = (Dense(200, use_bias=False), Dropout(0.5), Dense(1, use_bias=False))
    network = Network(1, layers, Optimizer("sgd", 1e-3), Loss("mse"))
    start, one = [np.ones((1, 200)), np.ones((200, 1))], np.ones((1, 1))
    before, after = engine.train(
        network, Training(1, 1), start, engine.Rows(one, one, one[0])
    ).weights
    assert 70 < (before != 1).sum() < 130
    np.testing.assert_allclose(before.ravel(), after.ravel(), rtol=1e-5)


def test_divergence_stops_at_once():
    network = replace(NETWORK, layers=(Dense(1),), optimizer=Optimizer("sgd", 1e6))
    with pytest.raises(Diverged, match="epoch 1:"):
        engine.train(network, Training(10**6, 8), engine.initial_weights(network, 0), ROWS)


def test_training_can_be_called_off():
    answers = iter([False, True])
    with pytest.raises(Cancelled), cancel_when(lambda: next(answers)):
        engine.train(NETWORK, Training(10**6, 8), WEIGHTS, ROWS)


def test_arrays_of_the_wrong_shape_never_reach_the_kernels():
    with pytest.raises(ValueError, match="shapes"):
        engine.train(NETWORK, Training(1, 8), WEIGHTS, ROWS._replace(X=X[:, :2]))


def test_denormals_work_again_after_training():
    engine.train(NETWORK, Training(1, 8), WEIGHTS, ROWS)
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_a_second_process_compiles_nothing():
    engine.compiled_loop()
    program = "from hpsearch import engine; engine.compiled_loop()"
    second = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert second.stderr == b""

"""What the comparison with Keras cannot show: randomness, pausing and guards."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from hpsearch import engine
from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.description import LAYERS as ALL_LAYERS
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
    while paused.memory.state["epoch"] < training.epochs:
        engine.compiled_loop()(paused, 1)
    np.testing.assert_array_equal(paused.memory.weights, straight.memory.weights)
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


def test_training_can_be_cancelled():
    answers = iter([False, True])
    with pytest.raises(Cancelled), cancel_when(lambda: next(answers)):
        engine.train(NETWORK, Training(10**6, 8), WEIGHTS, ROWS)


def test_arrays_of_the_wrong_shape_never_reach_the_kernels():
    with pytest.raises(ValueError, match="shapes"):
        engine.train(NETWORK, Training(1, 8), WEIGHTS, ROWS._replace(X=X[:, :2]))
    state = engine.OptimizerState(1, np.zeros((2, 1)))
    with pytest.raises(ValueError, match="another network"):
        engine.train(NETWORK, Training(1, 8), WEIGHTS, ROWS, optimizer_state=state)


@pytest.mark.parametrize("averaging", [0, 0.2])
def test_a_snapshot_is_what_stopping_there_gives(averaging):
    training = Training(10, 8, schedule="cosine", weight_averaging=averaging)
    whole = engine.train(NETWORK, training, WEIGHTS, ROWS, snapshots=(0.3, 1.0))
    stopped = engine.train(NETWORK, replace(training, stop_at=0.3), WEIGHTS, ROWS)
    assert stopped.history["loss"] == whole.history["loss"][:3]
    np.testing.assert_equal(whole.snapshots, {0.3: (stopped.weights, 3), 1.0: (whole.weights, 10)})


def test_the_engine_predicts_as_numpy_does():
    sets = [WEIGHTS, engine.train(NETWORK, Training(3, 8), WEIGHTS, ROWS).weights]
    many = np.tile(X, (7, 1))
    expected = [NETWORK.predict(weights, many) for weights in sets]
    np.testing.assert_allclose(engine.outputs(NETWORK, sets, many), expected, atol=1e-5)


def test_standardized_weights_give_unit_spread_and_start_near_the_best_constant():
    layers = (Dense(6), Activation("relu"), Dense(1), Activation("sigmoid"))
    network = Network(3, layers, Optimizer(), Loss("binary_crossentropy"))
    rows = engine.Rows(100 * X + 7, (np.arange(50) < 10)[:, None], np.ones(50))
    weights = engine.standardized_weights(network, engine.initial_weights(network, 0), rows, 0)
    sums = rows.X @ weights[0] + weights[1]
    np.testing.assert_allclose(sums.std(axis=0), 1, rtol=1e-4)
    assert ((sums > 0).any(axis=0) & (sums < 0).any(axis=0)).all()
    assert network.predict(weights, rows.X).mean() == pytest.approx(0.2, abs=0.002)


def test_a_setting_that_the_engine_lacks_is_refused(monkeypatch):
    monkeypatch.setattr("hpsearch.description.layers.LAYERS", {})

    @dataclass(frozen=True)
    class Dropout(ALL_LAYERS["Dropout"]):
        noise: float = 0.1

    network = replace(NETWORK, layers=(Dropout(0.1), Dense(1)))
    with pytest.raises(ValueError, match="noise"):
        engine.train(network, Training(1, 8), engine.initial_weights(network, 0), ROWS)


def test_denormals_work_again_after_training():
    engine.train(NETWORK, Training(1, 8), WEIGHTS, ROWS)
    assert np.float32(1e-30) * np.float32(1e-10) > 0

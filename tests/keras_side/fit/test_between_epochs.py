"""Keras's callbacks keep their meaning between the compiled engine's epochs."""

import keras
import numpy as np
import pytest
from keras import callbacks, metrics

from hpsearch import InputError, KerasClassifier, KerasRegressor
from hpsearch.estimators import resolve

X = np.random.default_rng(0).normal(50, 10, size=(40, 3))
Y = 1000 + 30 * X[:, 0]


def halving():
    return callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2 if epoch else rate)


def test_a_checkpoint_takes_raw_inputs_and_gives_the_targets_units(tmp_path):
    saving = callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")
    fitted = KerasRegressor(neurons=[4], epochs=2, callbacks=[saving], engine="compiled").fit(X, Y)
    saved = keras.saving.load_model(tmp_path / "2.keras")
    np.testing.assert_allclose(saved(X)[:, 0], fitted.predict(X), rtol=1e-5)


def test_the_epoch_count_and_a_lowered_rate_carry_over_to_partial_fit():
    settings = {"neurons": [4], "learning_rate": 0.08, "shuffle": False, "random_state": 0}
    whole, stepwise = (
        KerasRegressor(epochs=3, callbacks=[halving()], engine="compiled", **settings)
        for _ in range(2)
    )
    whole.fit(X, Y)
    for _ in range(3):
        stepwise.partial_fit(X, Y)
    np.testing.assert_allclose(stepwise.history_["learning_rate"], [0.08, 0.04, 0.02], rtol=1e-6)
    np.testing.assert_allclose(stepwise.predict(X), whole.predict(X), rtol=1e-5)


def test_early_stopping_maximizes_auc_and_restores_the_best_epoch():
    stopping = callbacks.EarlyStopping("val_auc", patience=3, restore_best_weights=True)
    labels = np.sin(X[:, 0]) + X[:, 1] / 20 > 2.5
    fitted = KerasClassifier(
        neurons=[8],
        metrics=[metrics.AUC(name="auc")],
        learning_rate=0.03,
        epochs=99,
        callbacks=[stopping],
        engine="compiled",
        random_state=0,
    ).fit(X[:24], labels[:24], validation_data=(X[24:], labels[24:]))
    areas, area = fitted.history_["val_auc"], metrics.AUC()
    area.update_state(labels[24:], fitted.predict_proba(X[24:])[:, 1])
    assert fitted.kept_epoch_ == np.argmax(areas) == len(areas) - 4 > 0
    assert float(area.result()) == pytest.approx(max(areas))


def test_early_stopping_with_nothing_to_watch_warns_and_trains_on():
    wrapper = KerasRegressor(neurons=[4], epochs=3, callbacks=[callbacks.EarlyStopping()])
    with pytest.warns(UserWarning, match="'val_loss', which is not measured"):
        wrapper.fit(X, Y)
    assert (wrapper.engine_, len(wrapper.history_["loss"])) == ("compiled", 3)


def test_only_callbacks_that_need_no_keras_model_leave_a_search_on_threads():
    wrapper = KerasRegressor(epochs=3)
    assert resolve(wrapper, {"callbacks": [callbacks.EarlyStopping("loss")]}).runs_on_threads()
    assert not resolve(wrapper, {"callbacks": [halving()]}).runs_on_threads()


def test_a_rate_callback_beside_a_schedule_is_left_to_keras():
    wrapper = KerasRegressor(callbacks=[halving()], lr_schedule="cosine", engine="compiled")
    with pytest.raises(InputError, match="both LearningRateScheduler and lr_schedule"):
        wrapper.fit(X, Y)

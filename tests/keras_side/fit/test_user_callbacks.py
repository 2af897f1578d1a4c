"""A user's callbacks keep their meaning."""

import cloudpickle
import keras
import numpy as np
import pytest
from keras.callbacks import EarlyStopping

from hpsearch import KerasClassifier, KerasRegressor
from tests.keras_side.helpers import LABELS, VALUES, X, compiled


@pytest.mark.parametrize(
    "rules",
    [
        {"patience": 2, "min_delta": 0.01},
        {"monitor": "val_mae", "patience": 1, "restore_best_weights": True, "start_from_epoch": 5},
        {
            "monitor": "loss",
            "mode": "max",
            "patience": 3,
            "baseline": 99,
            "restore_best_weights": True,
        },
    ],
)
def test_the_users_early_stopping_keeps_its_own_rules(rules):
    settings = {"epochs": 30, "shuffle": False, "validation_data": (X, VALUES / 2), "verbose": 0}
    ours, theirs, reference = EarlyStopping(**rules), EarlyStopping(**rules), compiled()
    history = reference.fit(X, VALUES, callbacks=[theirs], **settings).history
    fitted = KerasRegressor(compiled, engine="compiled").fit(
        X, VALUES, callbacks=[ours], **settings
    )
    assert len(fitted.history_["loss"]) == len(history["loss"]) < 30
    assert (ours.stopped_epoch, ours.best_epoch) == (theirs.stopped_epoch, theirs.best_epoch)
    np.testing.assert_allclose(fitted.model_(X), reference(X), atol=1e-4)


def test_a_reused_callback_forgets_the_fit_before_and_can_be_read_after():
    class StopAfterTwo(keras.callbacks.Callback):
        def __init__(self):
            super().__init__()
            self.seen = []

        def on_epoch_end(self, epoch, logs):
            self.seen.append(logs["loss"])
            self.model.stop_training = len(self.seen) >= 2

    callback = StopAfterTwo()
    for in_a_worker in (False, False, True):
        callback = cloudpickle.loads(cloudpickle.dumps(callback)) if in_a_worker else callback
        fitted = KerasRegressor(compiled, epochs=9).fit(X, VALUES, callbacks=[callback])
        assert fitted.history_["loss"] == callback.seen and len(callback.seen) == 2


def test_predict_callbacks_are_called_when_predicting():
    batches = []
    counter = keras.callbacks.LambdaCallback(
        on_predict_batch_end=lambda batch, logs: batches.append(batch)
    )
    fitted = KerasClassifier(neurons=[], epochs=1, predict__callbacks=[counter]).fit(X, LABELS)
    through_keras = fitted.predict_proba(X, batch_size=25)
    assert sorted(batches) == [0, 1, 2]
    direct = fitted.set_params(predict__callbacks=None).predict_proba(X)
    np.testing.assert_allclose(through_keras, direct, atol=1e-5)


def test_callbacks_see_a_model_in_the_users_units(tmp_path):
    class PredictAndStop(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.predicted = self.model.predict(inputs, verbose=0)[:, 0]
            self.model.stop_training = epoch == 1

    inputs, path, callback = X * 50 + 300, tmp_path / "last.keras", PredictAndStop()
    callbacks = [keras.callbacks.ModelCheckpoint(path), EarlyStopping("mae", patience=9), callback]
    fitted = KerasRegressor(neurons=[4], epochs=9, metrics=["mae"], callbacks=callbacks)
    expected = fitted.fit(inputs, VALUES * 100 + 1000).predict(inputs)
    assert fitted.current_epoch == 2
    np.testing.assert_allclose(callback.predicted, expected, rtol=1e-5)
    np.testing.assert_allclose(keras.saving.load_model(path)(inputs)[:, 0], expected, rtol=1e-5)

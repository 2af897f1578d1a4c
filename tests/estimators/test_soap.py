"""What the SOAP optimizer is for, and its state. The parity tests hold its two forms equal."""

import keras
import numpy as np
import pytest

from hpsearch import KerasRegressor
from hpsearch.description.soap import MAX_SIDE

RNG = np.random.default_rng(0)
SOURCES = RNG.normal(size=(400, 4))
X = SOURCES[:, :1] + 0.03 * SOURCES  # four near copies of one column
Y = SOURCES[:, 1] - SOURCES[:, 2]
SETTINGS = {"neurons": [16], "learning_rate": 0.02, "shuffle": False, "random_state": 0}


def test_it_learns_from_correlated_inputs_where_adam_stalls():
    adam, soap = (
        KerasRegressor(optimizer=name, epochs=15, **SETTINGS).fit(X, Y).score(X, Y)
        for name in ("adam", "soap")
    )
    assert adam < 0.7 < 0.9 < soap


def test_a_warm_start_carries_on_in_the_same_bases():
    whole = KerasRegressor(optimizer="soap", epochs=4, **SETTINGS).fit(X, Y)
    halves = KerasRegressor(optimizer="soap", epochs=2, warm_start=True, **SETTINGS)
    np.testing.assert_allclose(halves.fit(X, Y).fit(X, Y).predict(X), whole.predict(X), atol=1e-5)


def test_a_checkpoint_holds_a_basis_of_the_covariances_eigenvectors(tmp_path):
    saving = keras.callbacks.ModelCheckpoint(tmp_path / "last.keras")
    settings = {"epochs": 5, "engine": "compiled", "scale_inputs": False, "scale_target": False}
    KerasRegressor(optimizer="soap", callbacks=[saving], **settings, **SETTINGS).fit(X, Y)
    variables = keras.saving.load_model(tmp_path / "last.keras").optimizer.variables
    covariance, basis = (each.numpy() for each in variables if each.shape == (4, 4))
    np.testing.assert_allclose(basis @ basis.T, np.eye(4), atol=1e-5)
    assert basis[0] @ covariance @ basis[0] == pytest.approx(
        np.linalg.eigvalsh(covariance)[-1], 0.01
    )


def test_both_engines_leave_a_long_side_unrotated():
    wide = np.random.default_rng(0).normal(size=(20, MAX_SIDE + 1))
    compiled, on_keras = (
        KerasRegressor(optimizer="soap", epochs=3, engine=engine, **SETTINGS).fit(wide, wide[:, 0])
        for engine in ("compiled", "keras")
    )
    np.testing.assert_allclose(compiled.predict(wide), on_keras.predict(wide), atol=1e-4)

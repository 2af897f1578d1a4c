import json
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError, KerasRegressor, TableEncoder, TableModel
from hpsearch.export import export
from hpsearch.export.keras_file import export_model


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "offset": 1e9 + rng.normal(size=80),
            "sometimes missing": np.where(rng.random(80) < 0.2, np.nan, rng.lognormal(size=80)),
            "sparse": np.where(rng.random(80) < 0.9, 0, rng.uniform(1e3, 1e5, 80)),
        }
    )


def network(encoder):
    width = len(encoder.get_feature_names_out())
    layers = [keras.Input((width,)), keras.layers.Dense(4, "tanh"), keras.layers.Dense(2)]
    model = keras.Sequential(layers, name="same_name")
    model.compile("adam", "mse")
    return model


def exported(encoders, weights, frame, path):
    """The file as plain Keras loads it, and the answers that it should give."""
    members = [(w, e, network(e)) for w, e in zip(weights, encoders, strict=True)]
    export_model(members, None if "colour" in frame else list(frame), path)
    answers = [m[2](e.transform(frame)) for m, e in zip(members, encoders, strict=True)]
    return keras.saving.load_model(path), np.average(answers, axis=0, weights=weights)


@pytest.mark.parametrize(
    "settings",
    [
        [{}],
        [{"bins": 6}, {"scaling": "standard"}, {"scaling": "standard", "bins": 2}],
    ],
)
def test_takes_raw_columns_with_missing_values_and_large_offsets(settings, frame, tmp_path):
    encoders = [TableEncoder(**given).fit(frame[at::2]) for at, given in enumerate(settings)]
    new = frame.copy()
    new.iloc[0] = np.nan
    model, expected = exported(encoders, [3, 1, 2][: len(settings)], new, tmp_path / "m.keras")
    np.testing.assert_allclose(model.predict_on_batch(new.to_numpy()), expected, atol=1e-5)


def test_takes_encoded_matrices_side_by_side_and_names_nothing_of_ours(frame, tmp_path):
    frame = frame.assign(colour=["red", "blue"] * 40)
    encoders = [TableEncoder().fit(frame), TableEncoder(bins=3).fit(frame)]
    model, expected = exported(encoders, [0.25, 0.75], frame, tmp_path / "m.keras")
    matrix = np.hstack([encoder.transform(frame) for encoder in encoders])
    np.testing.assert_allclose(model(matrix), expected, atol=1e-5)
    config = json.loads(zipfile.ZipFile(tmp_path / "m.keras").read("config.json"))
    assert "hpsearch" not in json.dumps(config)


def test_refuses_another_suffix(tmp_path):
    with pytest.raises(InputError, match=r"end in \.keras"):
        export(TableModel(TableEncoder(), KerasRegressor()), tmp_path / "m.h5")
    assert not list(tmp_path.iterdir())

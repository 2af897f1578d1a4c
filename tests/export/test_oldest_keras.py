"""A file that the newest Keras wrote loads in the oldest that we support.

One environment has only one Keras, so a stored file links the two. `.ci/run-lowest` loads it in the
oldest, and a new export may use no setting that it lacks. To store it again, with the newest Keras:
`python -m tests.export.test_oldest_keras`.
"""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from hpsearch import KerasRegressor, TableEncoder, TableModel
from hpsearch.export import export
from tests.export.runtimes import raw_inputs, run

STORED = Path(__file__).parents[1] / "fixtures" / "exported.keras"
EXPECTED = STORED.with_suffix(".txt")
KINDS = {"size": "number", "day": "date", "shop": "category", "note": "text"}
X = pd.DataFrame(
    {
        "size": np.sin(np.arange(40.0)),
        "day": pd.date_range("2024-01-01", periods=40),
        "shop": ["north", "south", "Île", "far east"] * 10,
        "note": [f"{size} m², {'手机' if size % 2 else 'Garden'}" for size in range(40)],
    }
)
PRICE = 100 + X["size"] + 9 * (X.index % 2)


def fitted():
    layers = {"embedding": "both", "BatchOpt": True, "dropout_rate": 0.1, "skip_connection": True}
    network = KerasRegressor(neurons=[2], epochs=1, parametric_activation=True, **layers)
    return TableModel(TableEncoder(KINDS, max_one_hot=2), network).fit(X, PRICE)


def settings_in(path):
    """Each class in the file, with each setting that it is given."""
    found = set()

    def note(entry):
        if str(entry.get("module")).startswith("keras") and isinstance(entry["config"], dict):
            found.update((entry["class_name"], name) for name in entry["config"])
        return entry

    with ZipFile(path) as archive:
        json.loads(archive.read("config.json"), object_hook=note)
    return found


def test_the_stored_file_loads_and_predicts_as_its_model_did():
    [found] = run(STORED, raw_inputs(X, KINDS))
    assert_allclose(found[:, 0], np.loadtxt(EXPECTED), rtol=1e-6)


def test_an_export_has_no_setting_that_the_stored_file_lacks(tmp_path):
    export(fitted(), path := tmp_path / "model.keras")
    assert ("CategoryEncoding", "num_tokens") in settings_in(path)
    assert settings_in(path) - settings_in(STORED) == set()


if __name__ == "__main__":
    export(model := fitted(), STORED)
    np.savetxt(EXPECTED, model.predict(X))

"""What a run does with a user's Keras code, and under their scikit-learn settings."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context

import hpsearch

MODELS = """
import keras
import numpy

class Unsavable(keras.Model):
    def __init__(self, widths):
        super().__init__()
        self.last = keras.layers.Dense(int(widths[0]))

    def call(self, inputs):
        return 2 * self.last(inputs)

def compiled(model):
    model.compile("adam", "mse")
    return model

def unsavable():
    return compiled(Unsavable(numpy.ones(1)))

def with_lambda():
    return compiled(keras.Sequential([keras.layers.Lambda(lambda x: x), keras.layers.Dense(1)]))

def linear():
    return compiled(keras.Sequential([keras.layers.Dense(1)]))

def misspelt():
    return [keras.callbacks.EarlyStopping("val_los", mode="min")]
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(120, 2))
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x.sum(axis=1)})


def regress(table, tmp_path, builder, fixed=""):
    (tmp_path / "models.py").write_text(MODELS)
    search = f'model = "models.py:{builder}"\n[fixed]\n{fixed}\n[space]\nepochs = [2]\n'
    (tmp_path / "search.toml").write_text(search)
    return hpsearch.regress(table, target="y", search="search.toml", cv=2, out="run", quiet=True)


def test_a_model_that_could_not_be_saved_is_refused_before_any_fit(table, tmp_path, monkeypatch):
    monkeypatch.setattr("hpsearch.keras_side.train", lambda *_, **__: pytest.fail("It trains."))
    with pytest.raises(hpsearch.InputError, match="cannot be saved"):
        regress(table, tmp_path, "unsavable")


def test_fits_of_the_users_own_layers_last_until_the_run_finishes(table, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("hpsearch.runs.run.train_final_models", interrupt)
        regress(table, tmp_path, "with_lambda")
    assert regress(table, tmp_path, "with_lambda").summary["fits"]["trained"] == 0
    assert not list((tmp_path / "run" / "store").glob("*.fit"))


def test_a_monitor_that_does_not_exist_is_among_the_runs_warnings(table, tmp_path):
    with pytest.warns(UserWarning, match="val_los"):
        run = regress(table, tmp_path, "linear", 'callbacks = "models.py:misspelt"')
    warnings = " ".join(run.summary["warnings"])
    assert "EarlyStopping watches 'val_los', which is not measured" in warnings
    assert "were kept" not in warnings


def test_metadata_routing_changes_nothing_in_a_run(table):
    table = table.assign(y=table["y"] > 0, shop=np.arange(120) // 4, w=np.arange(120) % 3 + 1)
    settings = {"target": "y", "group": "shop", "weight": "w", "cv": 2, "n_iter": 1, "quiet": True}
    runs = []
    for routing in False, True:
        with config_context(enable_metadata_routing=routing):
            runs.append(
                hpsearch.classify(table, param={"epochs": [2]}, out=f"{routing}", **settings)
            )
    assert runs[0].summary["holdout"] == runs[1].summary["holdout"]

"""Searches over a user's builder: shared builds, where the fits run, and `build(hp)`."""

import os
import pickle
import subprocess
import sys

import joblib
import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers
from sklearn import model_selection
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from hpsearch import (
    AdaptiveSearchCV,
    GridSearchCV,
    InputError,
    KerasRegressor,
    RandomizedSearchCV,
    make_ensemble,
)
from hpsearch.estimators.user_models.hyperparameters import HyperParameters, listed
from hpsearch.estimators.user_models.tuner_builders import QUIET_RUNS
from hpsearch.search.workers.processes import _Process
from tests.search.helpers import CHILD_ENVIRONMENT, assert_same_results


def build(width=3, activation="relu"):
    print("built", width)
    hidden = layers.Dense(width, activation, kernel_initializer="orthogonal", name="mine")
    model = keras.Sequential([keras.Input((5,)), hidden, layers.Dropout(0.1), layers.Dense(1)])
    model.compile("adam", "mse")
    return model


def where(model, X, y):
    return {"r2": model.score(X, y), "process": os.getpid()}


def test_folds_share_one_build_on_threads_and_give_the_same_models(numbers, capsys):
    network = KerasRegressor(build, epochs=3, random_state=0)
    settings = {"param_grid": {"width": [2, 4]}, "cv": 3, "scoring": where, "refit": False}
    ours = GridSearchCV(network, n_jobs=2, **settings).fit(*numbers)
    assert sorted(capsys.readouterr().out.splitlines()) == ["built 2", "built 4"]
    assert_same_results(ours, model_selection.GridSearchCV(network, **settings).fit(*numbers))

    member = pickle.loads(pickle.dumps(make_ensemble(ours, *numbers))).members_[0]
    assert member.model_.layers[0].name == "mine"
    X, _ = numbers
    np.testing.assert_allclose(member.model_(X)[:, 0], member.predict(X), atol=1e-5)


def test_a_builder_that_learns_from_its_fold_is_called_for_each(numbers):
    class Centred(KerasRegressor):
        def fit(self, X, y):
            self.centre_ = float(y.mean())
            return super().fit(X, y)

        def _keras_build_fn(self):
            bias = keras.initializers.Constant(self.centre_)
            return keras.Sequential([keras.Input((5,)), layers.Dense(1, bias_initializer=bias)])

    network = Centred(loss="mse", random_state=0)
    ours, theirs = (
        kind(network, {"epochs": [1]}, cv=2, refit=False).fit(*numbers)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert_same_results(ours, theirs)


@pytest.mark.parametrize("has_started", [False, True])
def test_a_fit_on_keras_goes_to_a_process_once_one_has_started(numbers, monkeypatch, has_started):
    monkeypatch.setattr(_Process, "has_started", lambda process: has_started)
    network = KerasRegressor(build, epochs=1, random_state=0)
    space, fold = {"activation": [lambda x: x * x]}, [(range(100), range(100, 150))]
    search = GridSearchCV(network, space, cv=fold, scoring=where, refit=False, n_jobs=2)
    (process,) = search.fit(*numbers).cv_results_["mean_test_process"]
    assert (process != os.getpid()) == has_started


def tunable(hp):
    model = keras.Sequential()
    for depth in range(hp.Int("depth", 0, 2)):
        model.add(layers.Dense(hp.Int(f"units_{depth}", 2, 6, step=2)))
    if hp.Boolean("dropout"):
        model.add(layers.Dropout(hp.Float("rate", 0.1, 0.3)))
    model.add(layers.Dense(hp.Fixed("outputs", 1)))
    name = hp.Choice("optimizer", ["adam", "sgd"])
    momentum = hp.Float("momentum", 0.5, 0.9, parent_name="optimizer", parent_values=["sgd"])
    model.compile(name if momentum is None else keras.optimizers.SGD(1e-5, momentum), "mse")
    return model


@pytest.mark.parametrize("kind", [AdaptiveSearchCV, RandomizedSearchCV])
def test_a_kerastuner_builder_brings_its_own_space(numbers, kind, tmp_path):
    settings = {"n_iter": 8, "cv": 2, "random_state": 0, "n_jobs": 2, "store": tmp_path}
    search = kind(KerasRegressor(tunable, epochs=1), **settings).fit(*numbers)
    rows = search.cv_results_["params"]
    for params in rows:
        expected = {"depth", "dropout", "outputs", "optimizer"}
        expected |= {f"units_{depth}" for depth in range(params["depth"])}
        expected |= {"rate"} if params["dropout"] else set()
        expected |= {"momentum"} if params["optimizer"] == "sgd" else set()
        assert params.keys() == expected
    assert len({name for params in rows for name in params}) == 8
    best = search.best_params_
    widths = [each.units for each in search.best_estimator_.model_.layers if each.weights]
    assert widths == [*(best[f"units_{depth}"] for depth in range(best["depth"])), 1]
    assert search.fit(*numbers).fits_["trained"] == 0


def test_a_kerastuner_builder_is_called_no_more_for_a_model_that_exploring_made(numbers, capsys):
    network = KerasRegressor(lambda hp: build(hp.Choice("width", [2, 4])), epochs=1)
    search = GridSearchCV(network, {}, cv=2, refit=False).fit(*numbers)
    assert len(capsys.readouterr().out.splitlines()) <= 2 + QUIET_RUNS
    network.set_params(random_state=search.seed_)
    theirs = model_selection.GridSearchCV(network, {"width": [2, 4]}, cv=2, refit=False)
    assert_same_results(search, theirs.fit(*numbers))


def branching(hp, meta):
    kind = hp.Choice("kind", ["narrow", "wide"])
    with hp.conditional_scope("kind", "narrow"):
        narrow = hp.Int("units", 1, 2)
    with hp.conditional_scope("kind", "wide"):
        wide = hp.Int("units", meta["n_features_in_"], meta["n_features_in_"] + 1)
    hp.Choice("epochs", [7])
    return keras.Sequential([layers.Dense(narrow if kind == "narrow" else wide), layers.Dense(1)])


def test_a_name_keeps_to_the_range_of_its_branch_and_apart_from_the_wrappers(numbers):
    network = KerasRegressor(branching, loss="mse")
    model = Pipeline([("square", PolynomialFeatures()), ("net", network)])
    search = GridSearchCV(model, {"net__epochs": [1]}, cv=2).fit(*numbers)
    rows = search.cv_results_["params"]
    found = sorted((params["net__kind"], params["net__units"]) for params in rows)
    assert found == [("narrow", 1), ("narrow", 2), ("wide", 21), ("wide", 22)]
    assert search.best_params_["net__model__epochs"] == 7
    assert search.best_estimator_[-1].current_epoch == 1


def test_given_values_are_not_searched_and_misspelt_ones_are_refused(numbers):
    network = KerasRegressor(tunable, epochs=1, depth=1, dropout=False, optimizer="adam")
    search = AdaptiveSearchCV(network, {"units_0": [9, 11]}, cv=2).fit(*numbers)
    assert sorted(search.cv_results_["params"], key=lambda params: params["units_0"]) == [
        {"units_0": 9, "outputs": 1},
        {"units_0": 11, "outputs": 1},
    ]
    with pytest.raises(InputError, match="Did you mean 'units_1'"):
        AdaptiveSearchCV(network, {"unit_1": [9]}).fit(*numbers)
    with pytest.raises(InputError, match="Did you mean 'depth'"):
        KerasRegressor(tunable, deph=1).fit(*numbers)
    assert KerasRegressor(tunable, epochs=1, units_1=4).fit(*numbers).n_weights_ == 6


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("Int", (32, 512, 32)),
        ("Int", (1, 4)),
        ("Int", (2, 100, 2, "log")),
        ("Int", (2, 100, None, "log")),
        ("Float", (0, 1, 0.25)),
        ("Float", (1e-4, 1e-2, None, "LOG")),
        ("Float", (1e-4, 1e-1, 10, "log")),
        ("Float", (0.5, 0.99, None, "reverse_log")),
    ],
)
def test_ranges_have_kerastuners_values(kind, arguments):
    theirs = pytest.importorskip("keras_tuner").HyperParameters()
    ours = HyperParameters(lambda name, declared: declared.default)
    assert getattr(ours, kind)("x", *arguments) == getattr(theirs, kind)("x", *arguments)
    for quantile in np.linspace(0.01, 0.99, 23):
        expected = theirs.space[0].prob_to_value(quantile)
        assert ours.declared["x"].ppf(quantile) == pytest.approx(expected)


def test_a_stepped_range_includes_its_end():
    hp = HyperParameters(lambda name, declared: declared.default)
    hp.Float("rate", 0, 0.3, step=0.1)
    assert listed(hp.declared["rate"], 9) == [0, 0.1, 0.2, 0.3]


def test_a_hypermodel_is_a_builder_unless_it_has_its_own_fit(numbers):
    class Model(pytest.importorskip("keras_tuner").HyperModel):
        def build(self, hp):
            return tunable(hp)

    class Trained(Model):
        def fit(self, hp, model, *args, **kwargs):
            return model.fit(*args, batch_size=hp.Choice("size", [8, 16]), **kwargs)

    for model in Model(), Trained().build:
        search = AdaptiveSearchCV(KerasRegressor(model, epochs=1), n_iter=2, cv=2, n_jobs=2)
        assert search.fit(*numbers).best_estimator_.engine_ == "compiled"
    with pytest.raises(InputError, match="fit of its own"):
        KerasRegressor(Trained()).fit(*numbers)
    with pytest.raises(InputError, match="fit of its own"):
        AdaptiveSearchCV(KerasRegressor(Trained())).fit(*numbers)


def test_a_hypermodel_may_declare_its_space_apart_and_keep_the_rest_fixed(numbers):
    class Model(pytest.importorskip("keras_tuner").HyperModel):
        def declare_hyperparameters(self, hp):
            hp.Choice("first", [2, 3])

        def build(self, hp):
            widths = hp.get("first"), hp.Int("second", 1, 2, default=2), 1
            return keras.Sequential(list(map(layers.Dense, widths)))

    def searched(model):
        search = GridSearchCV(KerasRegressor(model, loss="mse", epochs=1), {}, cv=2, refit=False)
        rows = search.fit(*numbers).cv_results_["params"]
        return sorted((params["first"], params["second"]) for params in rows)

    assert searched(Model().build) == [(2, 1), (2, 2), (3, 1), (3, 2)]
    assert searched(Model(tunable=False)) == [(2, 2), (3, 2)]


MODELS = """
import sys
import keras

sys.modules["keras_tuner"] = None  # as if it were not installed

def build(hp):
    hidden = keras.layers.Dense(hp.Choice("units", [2, 3]))
    model = keras.Sequential([hidden, keras.layers.Dense(1)])
    model.compile("adam", "mse")
    return model

def callbacks():
    return [keras.callbacks.EarlyStopping("loss", min_delta=1e9, patience=2)]
"""


def test_a_search_file_names_a_kerastuner_builder_and_callbacks(numbers, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    (tmp_path / "search.toml").write_text(
        'model = "models.py:build"\n[fixed]\nepochs = 50\ncallbacks = "models.py:callbacks"\n'
    )
    rows = np.column_stack(numbers)
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="a,b,c,d,e,y", comments="")
    flags = [
        "regress",
        "rows.csv",
        "--target",
        "y",
        "--search",
        "search.toml",
        "--cv",
        "2",
        "--out",
        "run",
    ]
    command = [sys.executable, "-m", "hpsearch", *flags]
    subprocess.run(command, cwd=tmp_path, env=CHILD_ENVIRONMENT, check=True)
    results = pd.read_csv(tmp_path / "run" / "cv_results.csv")
    assert sorted(results["param_units"]) == [2, 3]
    assert joblib.load(tmp_path / "run" / "best_estimator.joblib")[-1].current_epoch == 3


def test_a_searchs_groups_reach_the_inner_split(numbers):
    X, y = numbers
    groups, folds = np.arange(len(X)) // 10, model_selection.GroupKFold(2)
    network = KerasRegressor(neurons=[], epochs=2, patience=5, random_state=0)
    model, space = Pipeline([("net", network)]), {"net": [DummyRegressor(), network]}
    search = GridSearchCV(model, space, cv=folds, refit=lambda results: 1, error_score="raise")
    search.fit(X, y, groups=groups)
    train, test = next(folds.split(X, y, groups))
    expected = network.fit(X[train], y[train], groups=groups[train]).score(X[test], y[test])
    assert search.cv_results_["split0_test_score"][1] == expected
    assert search.best_estimator_[-1].history_ == network.fit(X, y, groups=groups).history_
    assert search.best_estimator_[-1].history_ != network.fit(X, y).history_
    assert make_ensemble(search, X, y).members_

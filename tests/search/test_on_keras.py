"""Searches over Keras's objects and the user's builders, and on the Keras engine."""

import gc
import os
import weakref

import cloudpickle
import keras
import pytest
from joblib import parallel_config
from keras.callbacks import EarlyStopping, ReduceLROnPlateau
from sklearn import model_selection

from hpsearch import GridSearchCV, KerasRegressor, make_ensemble
from hpsearch.estimators import resolve, with_builders_loaded
from hpsearch.search import fingerprint, session
from tests.search.helpers import BUILDER_FILE, assert_same_results

ONE_FOLD = [(range(100), range(100, 150))]


def test_keras_fits_score_the_same_in_processes(numbers, tmp_path):
    def scores(model, X, y):
        return {"r2": model.score(X, y), "frozen": gc.get_freeze_count() > 100_000}

    network = KerasRegressor(neurons=[4], dropout_rate=0.2, epochs=2, engine="keras")
    settings = {"param_grid": {"random_state": [0]}, "cv": 3, "scoring": scores, "refit": False}
    # Under a budget, even one job gets a process.
    ours = GridSearchCV(network, time_budget=1e12, store=tmp_path, **settings).fit(*numbers)
    alone = model_selection.GridSearchCV(network, **settings).fit(*numbers)
    assert ours.cv_results_["mean_test_r2"] == alone.cv_results_["mean_test_r2"]
    assert ours.cv_results_["mean_test_frozen"] == 1


@pytest.mark.parametrize("searched", [False, True])
def test_an_edited_builder_file_is_trained_again(numbers, tmp_path, searched):
    file = tmp_path / "mine.py"
    name = f"{file}:build"
    network = KerasRegressor(None if searched else name, epochs=1)
    space = {"model": [name]} if searched else {"epochs": [1]}
    search = GridSearchCV(network, space, cv=ONE_FOLD, refit=False, store=tmp_path / "store")
    trained = []
    for source in BUILDER_FILE, BUILDER_FILE, BUILDER_FILE.replace("adam", "rmsprop"):
        file.write_text(source)
        trained.append(search.fit(*numbers).fits_["trained"])
    assert trained == [1, 0, 1]


def test_a_builder_travels_to_a_worker_without_its_file(numbers, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(BUILDER_FILE)
    sent = cloudpickle.dumps(with_builders_loaded(KerasRegressor(f"{file}:build", epochs=1)))
    file.unlink()
    assert cloudpickle.loads(sent).fit(*numbers).n_weights_ == 6


def test_a_keras_fit_leaves_no_model_behind_and_takes_no_whole_gpu(numbers):
    models = []
    watcher = keras.callbacks.LambdaCallback(
        on_train_end=lambda logs: models.append(weakref.ref(watcher.model))
    )
    for _ in range(2):
        KerasRegressor(neurons=[], epochs=1).fit(*numbers, callbacks=[watcher])
    gc.collect()
    assert models[0]() is None
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"


@pytest.mark.parametrize("changed", ["hpsearch", "numba", "tensorflow"])
def test_fits_of_another_version_are_not_reused(numbers, tmp_path, monkeypatch, changed):
    search = GridSearchCV(KerasRegressor(), {"epochs": [1]}, cv=2, store=tmp_path).fit(*numbers)
    assert search.fit(*numbers).fits_["reused"] == 2
    if changed == "hpsearch":
        monkeypatch.setattr(session, "SOURCE_HASH", "another recipe")
    else:
        stock = session.library_version
        monkeypatch.setattr(
            session, "library_version", lambda name: "99" if name == changed else stock(name)
        )
    assert search.fit(*numbers).fits_["reused"] == 0


class Pinball(keras.Loss):
    """Like most that people write, it has no `get_config`."""

    def __init__(self, quantile):
        super().__init__(name="pinball")
        self.quantile = quantile


def test_keras_objects_are_known_by_more_than_their_config():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    keys = []
    for rate, loss in (0.1, "mse"), (0.2, "mse"), (0.1, Pinball(0.1)), (0.1, Pinball(0.9)):
        model.compile(keras.optimizers.SGD(rate, name="sgd"), loss)
        assert fingerprint(model) == fingerprint(model)
        keys.append(fingerprint(model))
    assert len(set(keys)) == 4
    assert fingerprint(Pinball(0.1)) == fingerprint(Pinball(0.1)) != fingerprint(Pinball(0.9))
    assert fingerprint(keras.optimizers.Adam(0.1)) == fingerprint(keras.optimizers.Adam(0.1))


def test_one_early_stopping_serves_many_threads_and_stays_the_same_work(numbers, tmp_path):
    network, space = KerasRegressor(neurons=[8], random_state=0), {"learning_rate": [0.01, 0.1]}
    stopping = EarlyStopping(min_delta=1e-3, patience=5)
    notebook = {"callbacks": [stopping], "validation_data": numbers, "epochs": 1000}
    ours = GridSearchCV(network, space, n_jobs=2, store=tmp_path).fit(*numbers, **notebook)
    assert stopping.stopped_epoch == len(ours.best_estimator_.history_["loss"]) - 1
    with parallel_config(backend="threading"):
        theirs = model_selection.GridSearchCV(network, space, n_jobs=2).fit(*numbers, **notebook)
    assert_same_results(ours, theirs)
    assert make_ensemble(ours, *numbers, **notebook).members_
    assert ours.fit(*numbers, **notebook).fits_["trained"] == 0


def test_the_arguments_of_fit_decide_between_threads_and_processes():
    plain = resolve(KerasRegressor(validation_split=0.2))
    assert plain.runs_on_threads({"callbacks": [EarlyStopping()]})
    assert resolve(KerasRegressor(callbacks=[EarlyStopping("loss")])).runs_on_threads()
    assert not plain.runs_on_threads({"callbacks": [ReduceLROnPlateau()]})
    assert not plain.runs_on_threads({"steps_per_epoch": 2})

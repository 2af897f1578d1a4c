import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from hpsearch import GridSearchCV, InputError, KerasRegressor, RandomizedSearchCV
from hpsearch.search import tracker
from hpsearch.search.fingerprint import fingerprint
from tests.search.helpers import CHILD_ENVIRONMENT, assert_same_results, network_search

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")


def small_grid(store, **settings):
    search = GridSearchCV(KerasRegressor(epochs=2), {"neurons": [4, 6]}, cv=2, store=store)
    return search.set_params(refit=False, **settings)


def test_the_same_search_trains_nothing_again(numbers, tmp_path):
    first = network_search("random", random_state=None, store=tmp_path).fit(*numbers)
    again = network_search("random", random_state=None, store=tmp_path, n_jobs=2).fit(*numbers)
    assert again.fits_ == {"trained": 0, "reused": 60, "failed": 0}
    assert_same_results(again, first)
    np.testing.assert_array_equal(again.finished_at_, first.finished_at_)
    assert again.result_.leading_rows == first.result_.leading_rows
    for row in first.result_.leading_rows:
        ours, theirs = (each.result_.candidates[row].fold_models()[2] for each in (again, first))
        np.testing.assert_array_equal(ours.predict(numbers[0]), theirs.predict(numbers[0]))


def test_a_wider_space_reuses_what_overlaps(numbers, tmp_path):
    first = small_grid(tmp_path).fit(*numbers)
    wider = small_grid(tmp_path, param_grid={"model__neurons": [8, 6, 4]}).fit(*numbers)
    assert wider.fits_ == {"trained": 2, "reused": 4, "failed": 0}
    assert wider.finished_at_[0] > 0
    assert set(wider.finished_at_[1:]) == set(first.finished_at_)


@pytest.mark.parametrize(
    "change",
    [
        {"estimator__epochs": 3},
        {"estimator__random_state": 9},
        {"cv": KFold(2, shuffle=True, random_state=0)},
        {"scoring": "neg_mean_absolute_error"},
        {"return_train_score": True},
        "X",
        "y",
        "weights",
    ],
    ids=str,
)
def test_other_work_is_never_reused(numbers, tmp_path, change):
    X, y = (part.copy() for part in numbers)
    weights = np.ones(len(y))
    small_grid(tmp_path).fit(X, y, sample_weight=weights)
    if isinstance(change, str):
        {"X": X, "y": y, "weights": weights}[change][-1] += 1e-9
    search = small_grid(tmp_path, **change if isinstance(change, dict) else {})
    assert search.fit(X, y, sample_weight=weights).fits_["reused"] == 0


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-5], lambda b: b.replace(b"0.", b"1.")]
)
def test_a_damaged_file_is_trained_again(numbers, tmp_path, damage):
    first = small_grid(tmp_path).fit(*numbers)
    file = next(tmp_path.glob("*.fit"))
    file.write_bytes(damage(file.read_bytes()))
    (tmp_path / ".draft-0.fit").write_text("half")
    again = small_grid(tmp_path).fit(*numbers)
    assert again.fits_ == {"trained": 1, "reused": 3, "failed": 0}
    assert_same_results(again, first)
    assert not list(tmp_path.glob(".draft*"))


def test_only_lasting_failures_are_stored(numbers, tmp_path, monkeypatch):
    def fit(self, X, y, stock=Ridge.fit):
        if self.alpha > 1:
            raise RuntimeError("told to") if self.alpha == 2 else MemoryError
        return stock(self, X, y)

    monkeypatch.setattr(Ridge, "fit", fit)
    search = GridSearchCV(Ridge(), {"alpha": [1, 2, 3]}, cv=2, store=tmp_path).fit(*numbers)
    assert list(search.failures_) == ["", "RuntimeError: told to", "MemoryError"]
    assert len(list(tmp_path.glob("*.fit"))) == 4
    with pytest.raises(RuntimeError, match="told to"):
        search.set_params(param_grid={"alpha": [2]}, error_score="raise").fit(*numbers)


def test_two_searches_cannot_share_a_folder(numbers, tmp_path):
    def intrude(_):
        with pytest.raises(InputError, match="Another search is writing"):
            small_grid(tmp_path).fit(*numbers)

    small_grid(tmp_path, progress=intrude).fit(*numbers)
    assert small_grid(tmp_path).fit(*numbers).fits_["reused"] == 4


def test_a_file_is_no_store(numbers, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="must be a folder"):
        small_grid(tmp_path / "notes").fit(*numbers)


@pytest.mark.filterwarnings("ignore:The total space")
def test_only_the_best_and_the_earliest_keep_their_models(numbers, tmp_path, monkeypatch):
    (tmp_path / "my.models").write_text("mine")
    worst_first = [{"alpha": alpha} for alpha in range(400, 0, -10)]
    search = RandomizedSearchCV(Ridge(), {"alpha": [1]}, n_iter=40, cv=2, store=tmp_path)
    search.set_params(initial_candidates=worst_first)
    kept = search.fit(*numbers).result_.leading_rows
    assert kept == [*range(39, 29, -1), *range(27, -1, -1)]
    assert len(list(tmp_path.glob("*.models"))) == 38 + 1
    monkeypatch.setattr(tracker, "MAX_MODEL_BYTES", 7 * search.result_.bytes_per_model)
    assert search.fit(*numbers).result_.leading_rows == [39, 38, 37]
    assert len(list(tmp_path.glob("*.models"))) == 3 + 1


BUILDER = """
import numpy
from types import SimpleNamespace
def make(width=8):
    class Block:
        rates = numpy.array([0.25, 0.5])
        options = SimpleNamespace(bias=True)
        def size(self):
            return super().size() + 5
    def build(depth=3, kinds={"relu", "elu", "tanh"}):
        return [width * 2 for _ in range(depth)], Block(), build
    return build
build = make()
build.noise = 0.125
"""


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return KerasRegressor(namespace["build"])


@pytest.mark.parametrize(
    "edit",
    [
        ("=8", "=9"),
        ("* 2", "* 3"),
        ("=3", "=4"),
        ("+ 5", "- 5"),
        ("elu", "selu"),
        ("0.25", "0.75"),
        ("True", "False"),
        ("0.125", "0.1"),
    ],
)
def test_a_builder_is_known_by_its_code_and_its_closure(edit):
    assert fingerprint(defined(BUILDER)) == fingerprint(defined("# moved\n" + BUILDER))
    assert fingerprint(defined(BUILDER)) != fingerprint(defined(BUILDER.replace(*edit)))


def test_an_arrow_table_is_known_by_its_content():
    columns = {"a": [1, None, 2**60], "b": ["x", "y", None], "c": [0.5, 1.5, 2.5]}
    whole = pyarrow.table(columns)
    assert fingerprint(whole) == fingerprint(pyarrow.concat_tables([whole[:1], whole[1:]]))
    edits = [{}, {"a": [1, None, 2**60 + 1]}, {"b": ["x", None, "y"]}, {"c": [0.5, 1.5, 3.5]}]
    tables = [*(pyarrow.table(columns | edit) for edit in edits), whole.rename_columns(list("xyz"))]
    assert len(set(map(fingerprint, tables))) == 5


def assorted():
    frame = pd.DataFrame({"a": ["x", None], "b": pd.Categorical(["u", "v"]), "c": [1, "1"]})
    frame["d"] = pd.to_datetime(["2020-01-01", None], utc=True)
    return frame, defined(BUILDER), Ridge().set_params(alpha={"p", "q", "r"}), np.tanh, np.mean


def test_keys_are_the_same_in_another_process():
    code = "from tests.search.test_store import *; print(fingerprint(assorted()))"
    environment = CHILD_ENVIRONMENT | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == fingerprint(assorted())


def test_things_that_differ_have_different_keys():
    def scaled(factor):
        return lambda x: x * factor

    values = [1, 1.0, True, "1", [1], (1,), {1}, {1: 1}, None, [[1], 2], [1, [2]]]
    values += [scaled(1), scaled(2), threading.Lock(), threading.Lock()]
    values += [np.zeros(4), np.zeros((2, 2)), np.zeros(4, dtype=int), np.tanh, np.sin]
    values += [pd.DataFrame({name: cells}) for name in "ab" for cells in ([1, "1"], ["1", 1])]
    values += [pd.Series([2**60 + n, None], dtype="Int64") for n in (0, 1)]
    values += [pd.Categorical(["a", "b"], ordered=ordered) for ordered in (True, False)]
    assert len({fingerprint(value) for value in values}) == len(values)


def from_files(folder, noise):
    import keras

    extra = [keras.layers.GaussianNoise(noise)] if noise else []  # which only Keras trains
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1), *extra])
    model.load_weights(f"{folder}/start.weights.h5")
    rate = pd.read_parquet(f"{folder}/settings.parquet").rate.item()
    model.compile(keras.optimizers.SGD(rate), "mse")
    return model


def tunable_from_files(hp, folder, noise):
    hp.Fixed("depth", 1)
    return from_files(folder, noise)


@pytest.mark.parametrize(
    ("builder", "noise"), [(from_files, 0), (from_files, 0.1), (tunable_from_files, 0)]
)
def test_a_changed_file_that_a_builder_reads_trains_again(numbers, tmp_path, builder, noise):
    import keras

    def save_weights():
        model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1)])
        model.save_weights(tmp_path / "start.weights.h5")

    def n_reused():
        network = KerasRegressor(builder, model__folder=str(tmp_path), model__noise=noise)
        search = GridSearchCV(network, {"epochs": [1]}, cv=2, store=tmp_path, refit=False)
        return search.fit(*numbers).fits_["reused"]

    save_weights()
    pd.DataFrame({"rate": [0.01]}).to_parquet(tmp_path / "settings.parquet")
    assert [n_reused(), n_reused()] == [0, 2]
    pd.DataFrame({"rate": [0.002]}).to_parquet(tmp_path / "settings.parquet")
    assert n_reused() == 0
    save_weights()
    assert n_reused() == 0


PATIENCE = 1


def stopping():
    import keras

    return [keras.callbacks.EarlyStopping("loss", patience=PATIENCE)]


def test_a_function_that_returns_callbacks_is_known_by_them(numbers, tmp_path, monkeypatch):
    search = small_grid(tmp_path, estimator__callbacks=stopping)
    assert [search.fit(*numbers).fits_["reused"] for _ in range(2)] == [0, 4]
    monkeypatch.setitem(globals(), "PATIENCE", 2)
    assert search.fit(*numbers).fits_["reused"] == 0


def test_a_layer_of_the_users_own_is_trained_again_after_a_finished_search(numbers, tmp_path):
    import keras

    def build():
        return keras.Sequential(
            [keras.layers.Lambda(lambda x: x * PATIENCE), keras.layers.Dense(1)]
        )

    network = KerasRegressor(build, loss="mse")
    search = GridSearchCV(network, {"epochs": [0]}, cv=2, store=tmp_path, refit=False)
    assert [search.fit(*numbers).fits_["trained"] for _ in range(2)] == [2, 2]


def test_a_scorer_of_the_users_own_is_reused_only_to_resume(numbers, tmp_path):
    def interrupt(progress):
        if progress.best_score is not None:
            raise KeyboardInterrupt

    path = tmp_path / "score.txt"
    path.write_text("1")
    search = GridSearchCV(Ridge(), {"alpha": [1, 2, 3]}, cv=2, store=tmp_path, progress=interrupt)
    search.set_params(scoring=lambda *_: float(path.read_text()))
    with pytest.raises(KeyboardInterrupt):
        search.fit(*numbers)
    assert search.set_params(progress=False).fit(*numbers).fits_["reused"] == 2
    path.write_text("20")
    assert (search.fit(*numbers).best_score_, search.fits_["reused"]) == (20, 0)

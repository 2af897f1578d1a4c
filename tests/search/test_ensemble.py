import pickle
import subprocess
import sys
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline

from hpsearch import GridSearchCV, InputError, KerasClassifier, RandomizedSearchCV, make_ensemble
from hpsearch.search import Blender, blending, tracker
from hpsearch.search.workers import workload
from tests.search.helpers import Scripted, network_search


class Weighable(Scripted):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y)


def test_opposite_errors_cancel():
    X, y = np.zeros((20, 1)), np.zeros(20)
    space = {"level": [-1.0, 3.0, 50.0]}
    search = GridSearchCV(Scripted(), space, cv=2, scoring="neg_max_error").fit(X, y)
    ensemble = make_ensemble(search, X, y)
    assert is_regressor(ensemble)
    assert ensemble.candidates_ == {0: 0.75, 1: 0.25}
    np.testing.assert_allclose(ensemble.weights_, [0.375, 0.375, 0.125, 0.125])
    np.testing.assert_allclose(ensemble.predict(X), 0, atol=1e-12)
    assert make_ensemble(search, X, y, time_budget=0).candidates_ == ensemble.candidates_
    for leader in search.result_.leaders:
        leader.kept.clear()
    assert make_ensemble(search, X, y, time_budget=0).candidates_ == {0: 1.0}


@pytest.mark.filterwarnings("ignore:The total space")
def test_an_early_candidate_corrects_the_many_best_that_err_alike():
    X, y = np.zeros((20, 1)), np.zeros(20)
    alike = {"level": np.linspace(-1, -1.1, 30)}
    search = RandomizedSearchCV(Scripted(), alike, n_iter=31, cv=2, scoring="neg_max_error")
    search.set_params(initial_candidates=[{"level": 3.0}]).fit(X, y)
    assert search.cv_results_["rank_test_score"][0] == 31
    np.testing.assert_allclose(make_ensemble(search, X, y).predict(X), 0, atol=1e-12)


def test_row_weights_decide_the_blend():
    X, y = np.zeros((20, 1)), np.tile([0.0, 1.0], 10)
    weights = {"model__sample_weight": 1 + 2 * y}
    search = GridSearchCV(Pipeline([("model", Weighable())]), {"model__level": [0.0, 1.0]}, cv=2)
    ensemble = make_ensemble(search.fit(X, y, **weights), X, y, **weights)
    assert ensemble.candidates_ == {0: 0.25, 1: 0.75}


def squared_error(truth, blends):
    return np.square(blends - truth).sum(axis=-1)


def log_loss(truth, blends):
    return -(truth * np.log(blends)).sum(axis=-1)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(1, 20), st.integers(1, 10), st.booleans())
def test_a_blend_is_the_plain_greedy_one_and_beats_its_members(
    seed, count, max_members, classifies
):
    rng = np.random.default_rng(seed)
    outputs = rng.dirichlet([2, 2], (count, 12))
    truth, row_weights = np.eye(2)[rng.integers(2, size=12)], rng.uniform(size=12)
    if classifies:
        loss, fast = log_loss, blending.log_loss_trials(outputs[:, truth == 1], row_weights)
    else:
        loss, fast = squared_error, blending.squared_error_trials(outputs, truth, row_weights)
    plain = blending.loss_trials(loss, outputs, truth, row_weights)
    with patch.object(blending, "BLOCK_VALUES", 24):
        weights, expected = (blending.greedy_weights(t, count, max_members) for t in (fast, plain))
    np.testing.assert_allclose(weights, expected)
    assert np.count_nonzero(weights) <= max_members
    assert weights.sum() == pytest.approx(1)
    blended = loss(truth, np.tensordot(weights, outputs, 1)) @ row_weights
    assert blended <= (loss(truth, outputs) @ row_weights).min() + 1e-9


def test_the_caller_may_give_the_loss():
    X, y = np.zeros((20, 1)), np.tile([0.0, 0.0, 0.0, 1.0, 0.0], 4)
    search = GridSearchCV(Scripted(), {"level": [0.0, 1.0]}, cv=2).fit(X, y)
    assert make_ensemble(search, X, y).candidates_ == {0: 0.8, 1: 0.2}
    by_median = make_ensemble(search, X, y, loss=lambda truth, blends: abs(blends - truth)[..., 0])
    assert by_median.candidates_ == {0: 1.0}
    with pytest.raises(InputError, match="one value per blend and row"):
        make_ensemble(search, X, y, loss=lambda truth, blends: abs(blends - truth).mean())


@pytest.mark.parametrize("max_rows", [1000, 60])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_out_of_fold_predictions_are_scikit_learns(classes, numbers, monkeypatch, max_rows, method):
    monkeypatch.setattr(workload, "MAX_ROWS", max_rows)
    if method == "predict":
        (X, y), estimator = numbers, KNeighborsRegressor()
    else:
        (X, y), estimator = classes, KNeighborsClassifier()
    cv, sizes = KFold(3, shuffle=True, random_state=0), [1, 4, 20]
    search = GridSearchCV(estimator, {"n_neighbors": sizes}, cv=cv).fit(X, y)
    expected = [
        cross_val_predict(estimator.set_params(n_neighbors=size), X, y, cv=cv, method=method)
        for size in sizes
    ]
    blender = Blender(search, X, y)
    rows, of_best = blender.out_of_fold()
    assert sorted(rows) == list(range(len(y)))
    np.testing.assert_allclose(of_best, expected[search.best_index_][rows], rtol=1e-6)
    blend = blender.choose()
    assert len(blend) > 1
    blended = sum(weight * expected[member.row] for member, weight in blend.items())
    np.testing.assert_allclose(blender.out_of_fold(blend).predictions, blended[rows], rtol=1e-6)


def test_only_chosen_models_are_unpickled_and_none_predicts(monkeypatch):
    X, y = np.zeros((20, 1)), np.zeros(20)
    search = GridSearchCV(Scripted(), {"level": [0, 1, 2]}, cv=2, scoring="neg_max_error").fit(X, y)
    loaded = []
    monkeypatch.setattr(
        Scripted, "__setstate__", lambda model, state: loaded.append(state["level"])
    )
    monkeypatch.delattr(Scripted, "predict")
    assert make_ensemble(search, X, y).candidates_ == {0: 1.0}
    assert loaded == [0, 0]


def test_kept_models_are_used_and_lost_ones_trained_alike(numbers, tmp_path):
    X, y = numbers
    kept = make_ensemble(network_search("adaptive", store=tmp_path).fit(X, y), X, y)
    for file in tmp_path.glob("*.models"):
        file.unlink()
    resumed = network_search("adaptive", store=tmp_path).fit(X, y)
    assert not any(leader.kept for leader in resumed.result_.leaders)
    np.testing.assert_array_equal(make_ensemble(resumed, X, y).predict(X), kept.predict(X))
    assert set(resumed.status_[list(kept.candidates_)]) == {"finished"}


def test_nothing_is_trained_when_the_models_were_kept(numbers):
    search = GridSearchCV(Scripted(), {"level": [0, 1]}, cv=2).fit(*numbers)
    search.estimator.set_params(mischief="raise")
    assert make_ensemble(search, *numbers).members_


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()])
def test_after_forward_folds_each_member_learns_from_all_rows(classes, estimator):
    X, y = classes[0], np.array(["b", "c"])[classes[1]]
    y[100::3] = "a"
    search = GridSearchCV(estimator, {"tol": [1e-4, 1]}, cv=TimeSeriesSplit(4)).fit(X, y)
    ensemble = make_ensemble(search, X, y)
    assert is_classifier(ensemble)
    for member in ensemble.members_:
        np.testing.assert_array_equal(member.coef_, clone(member).fit(X, y).coef_)
    assert list(ensemble.classes_) == ["a", "b", "c"]
    np.testing.assert_allclose(ensemble.predict_proba(X).sum(axis=1), 1)
    assert len(ensemble.members_) == len(ensemble.candidates_)
    assert ensemble.score(X[:100], y[:100]) > 0.6


def test_several_targets(numbers):
    X, y = numbers[0], pd.DataFrame({"one": numbers[1], "other": -numbers[1]})
    ensemble = make_ensemble(GridSearchCV(Ridge(), {"alpha": [1, 9]}).fit(X, y), X, y)
    assert ensemble.predict(X[:1]).shape == (1, 2)
    assert ensemble.score(X, y) > 0.8


def test_members_are_bounded_in_number_and_bytes(numbers, monkeypatch):
    search = GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=KFold(60)).fit(*numbers)
    assert len(make_ensemble(search, *numbers).members_) == 40
    monkeypatch.setattr(tracker, "MAX_MODEL_BYTES", 3 * search.result_.bytes_per_model)
    assert len(make_ensemble(search.set_params(cv=5).fit(*numbers), *numbers).members_) == 3


class Remembering(Scripted):
    def fit(self, X, y):
        self.rows_ = tuple(X[:, 0])
        return super().fit(X, y)


def test_members_get_different_ones_of_repeated_folds():
    X, y = np.arange(20.0)[:, None], np.zeros(20)
    folds = model_selection.RepeatedKFold(n_splits=5, n_repeats=6, random_state=0)
    search = GridSearchCV(Remembering(), {"level": [-1, 3]}, cv=folds, scoring="neg_max_error")
    ensemble = make_ensemble(search.fit(X, y), X, y)
    assert ensemble.candidates_ == {0: 0.75, 1: 0.25}
    np.testing.assert_allclose(ensemble.weights_, np.repeat([0.75, 0.25], 20) / 20)
    assert len({member.rows_ for member in ensemble.members_}) == 30


@pytest.mark.parametrize(("n_folds", "share"), [(2, 2 / 3), (5, 1 / 3), (20, 1 / 3)])
def test_a_refit_has_a_third_of_the_weight_or_more(n_folds, share):
    X, y = np.arange(20.0)[:, None], np.zeros(20)
    search = GridSearchCV(Scripted(), {"level": [1]}, cv=n_folds, scoring="neg_max_error").fit(X, y)
    blender = Blender(search, X, y)
    (member,) = blend = blender.choose()
    ensemble = blender.ensemble(blend, {member: search.best_estimator_})
    assert ensemble.weights_[-1] == pytest.approx(share)


def test_other_data_and_other_searches_are_refused(numbers):
    X, y = numbers
    search = GridSearchCV(Ridge(), {"alpha": [1]})
    for wrong in search, model_selection.GridSearchCV(Ridge(), {"alpha": [1]}).fit(X, y):
        with pytest.raises(InputError, match="needs a fitted"):
            make_ensemble(wrong, X, y)
    search.fit(X, y)
    for data, params in ((X[::-1], y[::-1]), {}), ((X, y), {"sample_weight": abs(y)}):
        with pytest.raises(InputError, match="not the data"):
            make_ensemble(search, *data, **params)


LOAD = """
import sys, joblib
ensemble, X, expected = joblib.load("saved")
assert (ensemble.predict_proba(X) == expected).all()
assert not {"optuna", "dask", "distributed", "tensorflow"} & sys.modules.keys()
"""


def test_a_saved_ensemble_loads_by_public_names_alone(classes, tmp_path):
    X, y = pd.DataFrame(classes[0], columns=list("abcdef")), pd.Series(classes[1] == 1)
    search = GridSearchCV(KerasClassifier(epochs=30), {"neurons": [8, 16]}, cv=2).fit(X, y)
    ensemble = make_ensemble(search, X, y)
    assert ensemble.predict(X).dtype == bool
    assert get_scorer("roc_auc")(ensemble, X, y) > 0.7
    joblib.dump((ensemble, X, ensemble.predict_proba(X)), tmp_path / "saved")
    assert b"hpsearch.search" not in (tmp_path / "saved").read_bytes()
    subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, check=True)


def test_the_result_has_the_rows_and_its_pickle_does_not(numbers):
    X, y = numbers
    search = network_search("random", n_iter=3).fit(X, y)
    assert Blender(search.result_).choose() == Blender(search, X, y).choose()
    pickled = pickle.dumps(search)
    assert X[0].tobytes() not in pickled and b"hpsearch.search" not in pickled
    for ours, theirs in zip(
        search.result_.ranked, pickle.loads(pickled).result_.ranked, strict=True
    ):
        assert ours.active_params == theirs.active_params == search.cv_results_["params"][ours.row]
        assert ours.n_weights == theirs.n_weights == theirs.fold_models()[0].n_weights_

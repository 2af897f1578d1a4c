import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import loguniform
from sklearn import clone, config_context, model_selection
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, get_scorer, make_scorer, mean_absolute_error
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hpsearch
from hpsearch import (
    GridSearchCV,
    InputError,
    KerasClassifier,
    KerasRegressor,
    TableEncoder,
    TableModel,
    make_ensemble,
)
from tests.search.helpers import assert_same_results

WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 150)
GROUPS = np.arange(150) % 7


def compare(name, estimator, space, data, fit=None, **settings):
    ours, theirs = (
        getattr(home, name)(estimator, space, **{"cv": 3} | settings).fit(*data, **fit or {})
        for home in (hpsearch, model_selection)
    )
    assert isinstance(ours, type(theirs))
    assert_same_results(ours, theirs)
    for attribute in "best_index_", "best_score_", "best_params_", "multimetric_", "n_splits_":
        assert getattr(ours, attribute, None) == getattr(theirs, attribute, None)
    assert {name for name in vars(theirs) if name.endswith("_")} <= vars(ours).keys()
    if hasattr(theirs, "predict"):
        np.testing.assert_array_equal(ours.predict(data[0]), theirs.predict(data[0]))
        assert ours.score(*data) == theirs.score(*data)
    return ours


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "settings"),
    [("GridSearchCV", {}), ("RandomizedSearchCV", {"n_iter": 5, "random_state": 3})],
)
def test_a_pipeline_with_metrics_groups_weights_and_a_failing_candidate(classes, name, settings):
    network = KerasClassifier(epochs=4, optimizer="sgd", activation="linear", random_state=1)
    search = compare(
        name,
        Pipeline([("scale", StandardScaler()), ("net", network)]),
        {"net__neurons": [[4], [6, 6]], "net__learning_rate": [0.01, 0.1, 1e30]},
        (pd.DataFrame(classes[0], columns=list("abcdef")), pd.Series(classes[1])),
        fit={"groups": GROUPS, "net__sample_weight": WEIGHTS},
        cv=GroupKFold(3),
        scoring=["accuracy", "neg_log_loss", "roc_auc"],
        refit="neg_log_loss",
        return_train_score=True,
        **settings,
    )
    assert set(search.status_) == {"finished", "failed"}
    assert list(search.feature_names_in_) == list("abcdef")


@pytest.mark.parametrize("state", [5, "object"])
def test_random_candidates_are_scikit_learns(numbers, state):
    space = [{"alpha": loguniform(0.01, 100)}, {"fit_intercept": [True, False], "alpha": [1, 2.5]}]
    ours, theirs = (
        home.RandomizedSearchCV(
            Ridge(), space, cv=2, random_state=np.random.RandomState(5) if state != 5 else 5
        ).fit(*numbers)
        for home in (hpsearch, model_selection)
    )
    assert_same_results(ours, theirs)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", ["accuracy", "neg_log_loss"]])
def test_weights_reach_the_scorers(classes, scoring):
    refit = "accuracy" if isinstance(scoring, list) else True
    X, y = classes
    train, test = np.arange(100), np.arange(100, 150)
    settings = {"scoring": scoring, "refit": refit, "cv": [(train, test)]}
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, **settings)
    results = search.fit(X, y, sample_weight=list(WEIGHTS)).cv_results_
    model = LogisticRegression().fit(X[train], y[train], sample_weight=WEIGHTS[train])
    names = scoring if isinstance(scoring, list) else [scoring or "accuracy"]
    for name in names:
        expected = get_scorer(name)(model, X[test], y[test], sample_weight=WEIGHTS[test])
        assert results[f"mean_test_{name if len(names) > 1 else 'score'}"] == [expected]


@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: model.score(X, y),
        make_scorer(lambda y, predicted: accuracy_score(y, predicted)),
    ],
)
def test_a_scorer_without_weights_is_warned_of(classes, scoring):
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, cv=3)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search.fit(*classes, sample_weight=WEIGHTS)
    assert list(search.status_) == ["finished"]


def test_metadata_routing(numbers):
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        settings = {
            "cv": GroupKFold(3),
            "scoring": {"mae": scorer.set_score_request(sample_weight="for_scores")},
            "refit": "mae",
        }
        estimator = Ridge().set_fit_request(sample_weight="for_fits")
        metadata = {"groups": GROUPS, "for_fits": WEIGHTS, "for_scores": WEIGHTS[::-1]}
        compare("GridSearchCV", estimator, {"alpha": [1, 50]}, numbers, metadata, **settings)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("error_score", [np.nan, -1, 0.0])
def test_a_candidate_that_fails_on_one_fold(classes, error_score):
    rows = np.arange(150)
    folds = [(rows[:20], rows[100:]), (rows[:100], rows[100:])]
    space = {"n_neighbors": [3, 50, -1]}
    arguments = "GridSearchCV", KNeighborsClassifier(), space, classes
    search = compare(*arguments, cv=folds, error_score=error_score)
    assert list(search.status_) == ["finished", "failed", "failed"]
    assert search.fits_ == {"trained": 3, "reused": 0, "failed": 3}


def test_a_failed_candidate_cannot_win_by_its_error_score(numbers):
    search = GridSearchCV(Ridge(), {"alpha": [-1, 1]}, scoring="neg_max_error", error_score=0)
    with pytest.warns(FitFailedWarning, match="1 of 2 candidates failed"):
        assert search.fit(*numbers).best_params_ == {"alpha": 1}


def test_error_score_raise(numbers):
    with pytest.raises(ValueError, match="'alpha' parameter of Ridge"):
        GridSearchCV(Ridge(), {"alpha": [1, -1]}, error_score="raise").fit(*numbers)


def test_a_second_metric_may_fail(classes):
    with pytest.warns(UserWarning, match="Scoring failed"):
        scoring = {"right": "accuracy", "broken": make_scorer(lambda y, predicted: 1 / 0)}
        search = GridSearchCV(SVC(), {"C": [1]}, scoring=scoring, refit="right").fit(*classes)
    assert np.isnan(search.cv_results_["mean_test_broken"][0])
    assert search.best_score_ > 0.5


def test_callable_refit_and_callable_scoring(numbers):
    def scoring(model, X, y):
        return {"r2": model.score(X, y), "size": -abs(model.coef_).sum()}

    def smallest(results):
        return results["mean_test_size"].argmax()

    settings = {"cv": 3, "scoring": scoring, "refit": smallest}
    ours, theirs = (
        home.GridSearchCV(Ridge(), {"alpha": [1, 100, 10]}, **settings).fit(*numbers)
        for home in (hpsearch, model_selection)
    )
    assert_same_results(ours, theirs)
    assert ours.best_estimator_.alpha == 100
    assert not hasattr(ours, "best_score_")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("choice", "error"), [(0, InputError), (2, IndexError), (-1, IndexError), (1.0, TypeError)]
)
def test_callable_refit_must_choose_a_finished_row(numbers, choice, error):
    with pytest.raises(error, match="refit"):
        GridSearchCV(Ridge(), {"alpha": [-1, 1]}, refit=lambda _: choice).fit(*numbers)


def test_several_metrics_without_refit(classes):
    settings = {"scoring": ("accuracy", "f1"), "refit": False}
    compare("GridSearchCV", SVC(), {"C": [0.1, 1]}, classes, **settings)


def test_other_kinds_of_data(classes):
    X, y = classes
    compare("GridSearchCV", SVC(kernel="precomputed"), {"C": [0.1, 1]}, (X @ X.T, y))
    compare("GridSearchCV", SVC(), {"C": [0.1, 1]}, (sparse.coo_matrix(X), y))
    compare("GridSearchCV", SVC(), {"C": [0.1, 1]}, (X.tolist(), y.tolist()))
    compare("GridSearchCV", KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, (X,))


def test_a_list_of_grids_over_steps(classes):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    space = [
        {"model": [SVC()], "model__C": [0.1, 1, 10], "scale": ["passthrough", StandardScaler()]},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": np.arange(1, 5)},
        {},
    ]
    compare("GridSearchCV", pipeline, space, classes)


@pytest.mark.parametrize("name", ["GridSearchCV", "RandomizedSearchCV", "AdaptiveSearchCV"])
@pytest.mark.filterwarnings("ignore:The total space")
def test_a_search_clones_nests_and_pickles(classes, name):
    X, y = classes
    search = getattr(hpsearch, name)(KerasClassifier(epochs=5), {"neurons": [4, 8]}, cv=2)
    assert np.isfinite(cross_val_score(clone(search), X, y, cv=2, scoring="roc_auc")).all()
    copy = pickle.loads(pickle.dumps(search.fit(X, y)))
    np.testing.assert_array_equal(copy.predict_proba(X), search.predict_proba(X))
    assert hpsearch.make_ensemble(copy, X, y).members_


@pytest.mark.parametrize("scoring", ["f1", None])
def test_a_table_models_threshold_and_positive_class_count(classes, scoring):
    model = TableModel(TableEncoder(), KerasClassifier(epochs=5, random_state=0))
    space = {"threshold": [0.53, None, 0.47], "positive_class": [0, 1]}
    search = compare("GridSearchCV", model, space, classes, scoring=scoring)
    assert len(set(search.cv_results_["mean_test_score"])) == 3  # each twice, by symmetry


def test_an_ensemble_keeps_the_threshold_that_won(classes):
    model = TableModel(TableEncoder(), KerasClassifier(epochs=5, random_state=0))
    search = GridSearchCV(model, {"threshold": [0.99, 0.4]}, scoring="f1", cv=2).fit(*classes)
    assert make_ensemble(search, *classes).threshold == 0.4


class Shifted:
    def predict(self, X):
        return super().predict(X) + 100


class ShiftedPipeline(Shifted, Pipeline):
    pass


class ShiftedRegressor(Shifted, KerasRegressor):
    pass


SETTINGS = {"epochs": 4, "patience": None, "random_state": 0}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "prefix"),
    [
        (TableModel(TableEncoder(), KerasClassifier(**SETTINGS), threshold=0.3), "network__"),
        (ShiftedPipeline([("scale", StandardScaler()), ("n", KerasRegressor(**SETTINGS))]), "n__"),
        (ShiftedRegressor(**SETTINGS), ""),
    ],
)
def test_a_snapshot_is_scored_by_the_whole_models_predictions(classes, model, prefix):
    shared = {"cv": 2, "scoring": "neg_mean_absolute_error", "refit": False}
    ours = GridSearchCV(model, {}, snapshots=[0.5], **shared).fit(*classes)
    theirs = model_selection.GridSearchCV(model, {f"{prefix}stop_at": [0.5]}, **shared)
    assert_same_results(ours, theirs.fit(*classes))

import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from hpsearch import AdaptiveSearchCV, GridSearchCV, InputError, TableEncoder, make_ensemble
from hpsearch.models import TableModel
from hpsearch.search import session
from tests.search.helpers import Climber, assert_same_results

SHARES = (1.0, 0.25, 0.5)
X, Y = np.arange(20.0).reshape(-1, 1) % 7, np.repeat([1.0, 4.0], 10)  # the folds disagree
MSE = "neg_mean_squared_error"


def own_scorer(model, X, y):
    return -np.mean(np.square(model.predict(X) - y))


@pytest.mark.parametrize("scoring", [MSE, own_scorer])
@pytest.mark.parametrize(
    ("model", "prefix", "routing"),
    [
        (Climber(), "", False),
        (Pipeline([("scale", StandardScaler()), ("net", Climber())]), "net__", False),
        (Pipeline([("scale", StandardScaler()), ("net", Climber())]), "net__", True),
        (TableModel(TableEncoder(), Climber()), "network__", False),
    ],
)
def test_a_length_is_chosen_over_all_folds_and_refitted(model, prefix, routing, scoring):
    height, stop_at = f"{prefix}height", f"{prefix}stop_at"
    settings = {"cv": 2, "scoring": scoring, "return_train_score": True}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(model, {height: [4, 10, 1]}, snapshots=SHARES, **settings).fit(X, Y)
    assert list(search.cv_results_[f"param_{stop_at}"]) == [0.5, 0.25, 1.0]
    assert search.best_params_ == {height: 10, stop_at: 0.25}
    assert search.fits_["trained"] == 6
    np.testing.assert_array_equal(search.predict(X), 2.5)
    chosen = [{k: [v] for k, v in params.items()} for params in search.cv_results_["params"]]
    assert_same_results(search, GridSearchCV(model, chosen, **settings).fit(X, Y))


@pytest.mark.parametrize("models_are_lost", [False, True])
def test_the_store_resumes_them_and_the_ensemble_picks_among_all(
    tmp_path, models_are_lost, monkeypatch
):
    monkeypatch.setattr(session, "refers_to_users_code", lambda *_, **__: False)  # keeps the fits
    search = GridSearchCV(Climber(), {"height": [4]}, cv=2, scoring=MSE, store=tmp_path)
    search.set_params(snapshots=(0.5, 1.0)).fit(X, Y)
    if models_are_lost:
        next(tmp_path.glob("*.models")).unlink()
    assert search.fit(X, Y).fits_["trained"] == 0
    assert search.best_params_ == {"height": 4, "stop_at": 0.5}
    ensemble = make_ensemble(search, X, Y)
    assert ensemble.candidates_ == {0: 1.0}
    assert [member.stop_at for member in ensemble.members_] == [0.5, 0.5, 1.0, 1.0]
    np.testing.assert_allclose(ensemble.predict(X), 2.5)
    assert search.set_params(snapshots=(0.75, 1.0)).fit(X, Y).fits_["reused"] == 0


def test_pruning_compares_candidates_at_their_best_snapshot():
    first = [{"height": height} for height in (1.2, 1.21, 1.22, 1.23, 1.24, 4.0, 40.0)]
    search = AdaptiveSearchCV(Climber(), {"height": [1.2]}, initial_candidates=first, scoring=MSE)
    search.set_params(snapshots=SHARES).fit(X, np.ones(20))
    assert list(search.status_[-2:]) == ["finished", "dropped"]
    assert search.best_params_ == {"height": 4.0, "stop_at": 0.25}


def test_a_snapshot_without_a_score_does_not_fail_its_candidate():
    def scorer(model, X, y):
        return np.nan if model.stop_at == 1 and y[0] == 4 else model.stop_at

    search = GridSearchCV(Climber(), {}, cv=2, scoring=scorer, snapshots=SHARES).fit(X, Y)
    assert (search.best_params_, search.best_score_) == ({"stop_at": 0.5}, 0.5)


@pytest.mark.parametrize(
    ("estimator", "space", "snapshots", "message"),
    [
        *((Climber(), {}, bad, "snapshots must be") for bad in (3, [], [0], [2], "1", [np.nan])),
        (Ridge(), {}, SHARES, "Ridge offers no snapshots"),
        (Climber(stop_at=0.5), {}, SHARES, "the search chooses it"),
        (Climber(), {"stop_at": [1, 0.5]}, SHARES, "the search chooses it"),
    ],
)
def test_wrong_snapshots_are_refused(estimator, space, snapshots, message):
    with pytest.raises(InputError, match=message):
        GridSearchCV(estimator, space, snapshots=snapshots).fit(X, Y)

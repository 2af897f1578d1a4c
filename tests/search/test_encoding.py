"""Each fold is encoded once for all candidates, and nothing else changes."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, model_selection
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline

from hpsearch import GridSearchCV, KerasClassifier, TableEncoder
from hpsearch.models import TableModel
from hpsearch.search import Blender, BlendMember
from hpsearch.search.workers import dataset
from hpsearch.search.workers.dataset import SharedCache
from tests.search.helpers import assert_same_results

SPACE = {"encoder__bins": [0, 4], "network__neurons": [[4], [6], [8]]}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    shop = rng.integers(150, size=600)  # so many labels that they get a target encoding
    X = pd.DataFrame({"size": rng.normal(size=600), "shop": [f"shop {n}" for n in shop]})
    return X, np.where(X["size"] + shop % 2 + rng.normal(size=600) > 0.5, "yes", "no")


def table_model():
    encoder = TableEncoder({"size": "number", "shop": "category"})
    return TableModel(encoder, KerasClassifier(epochs=2, random_state=0))


@pytest.fixture
def encodings(monkeypatch):
    """The encodings that were computed, not found in the cache."""
    computed, get = [], SharedCache.get

    def counting(cache, key, encode):
        return get(cache, key, lambda: computed.append(key) or encode())

    monkeypatch.setattr(SharedCache, "get", counting)
    return computed


def scorer_of_the_whole_model(model, X, y):
    assert type(model[0]) is TableEncoder
    X["size"] = 0.0
    return model.score(X, y)


@pytest.mark.parametrize("scoring", [None, ["roc_auc", "neg_log_loss"], scorer_of_the_whole_model])
def test_results_are_scikit_learns(table, scoring):
    settings = {"cv": 2, "scoring": scoring, "refit": False, "return_train_score": True}
    weights = {"network__sample_weight": np.arange(600) % 3 + 1.0}
    ours = GridSearchCV(table_model(), SPACE, n_jobs=2, **settings).fit(*table, **weights)
    theirs = model_selection.GridSearchCV(table_model(), SPACE, **settings).fit(*table, **weights)
    assert_same_results(ours, theirs)


@pytest.mark.parametrize(
    "setting", [{}, {"enable_metadata_routing": True}, {"transform_output": "pandas"}]
)
def test_a_plain_pipeline_whose_last_step_overwrites_its_inputs(table, encodings, setting):
    X, y = table[0], table[0]["size"] ** 2
    model = Pipeline([("encode", table_model().encoder), ("ridge", Ridge(copy_X=False))])
    with config_context(**setting):
        ours, theirs = (
            search(model, {"ridge__alpha": [1, 10, 100]}, cv=2).fit(X, y)
            for search in (GridSearchCV, model_selection.GridSearchCV)
        )
    assert_same_results(ours, theirs)
    assert len(encodings) == 2 * 2


@pytest.mark.filterwarnings("ignore::hpsearch.models.DataShiftWarning")
def test_a_fold_is_encoded_once_per_setting_and_its_models_share_the_encoder(
    table, encodings, tmp_path
):
    search = GridSearchCV(table_model(), SPACE, cv=2, n_jobs=3, store=tmp_path).fit(*table)
    assert len(encodings) == len(set(encodings)) == 2 * 2 * 2  # folds, settings, parts
    models = [model for each in search.result_.candidates for model in each.fold_models()]
    assert len({id(model.encoder) for model in models}) == 2 * 2
    resumed = Blender(search.fit(*table), *table)
    ensemble = resumed.ensemble({BlendMember(row, 0): 1 / 6 for row in range(6)})
    assert len({id(member.encoder) for member in ensemble.members_}) == 2 * 2
    expected = np.mean([model.predict_proba(table[0]) for model in models], axis=0)
    np.testing.assert_allclose(ensemble.predict_proba(table[0]), expected, rtol=1e-5)


def test_our_networks_share_one_matrix_however_large(table, encodings, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_CACHE_BYTES", 20_000)
    matrices, fit = [], KerasClassifier._fit

    def recording(self, overrides, X, *rest, **options):
        matrices.append(X)
        return fit(self, overrides, X, *rest, **options)

    monkeypatch.setattr(KerasClassifier, "_fit", recording)
    fold = np.arange(590), np.arange(590, 600)
    space = {"network__neurons": [[4], [6], [8]]}
    GridSearchCV(table_model(), space, cv=[fold], refit=False).fit(*table)
    assert matrices[0].nbytes > 20_000 and len(encodings) == 2
    assert len(matrices) == 3 and all(each is matrices[0] for each in matrices)


def test_the_cache_forgets_what_was_used_longest_ago(encodings):
    cache = SharedCache(2 * 400)
    for key in "abacab":
        cache.get(key, lambda: dataset.Encoded(None, np.zeros((10, 10), np.float32)))
    assert encodings == list("abcb")

import numpy as np
import pandas as pd
import pytest

from hpsearch import KerasRegressor
from hpsearch.runs.searching import ScalingUpSearchCV


@pytest.mark.parametrize(("best_width", "scaled"), [(100, [48, 64]), (32, [48])])
def test_the_leader_is_scaled_up_for_as_long_as_that_takes_the_lead(best_width, scaled):
    X = np.random.default_rng(0).normal(size=(40, 2))
    search = ScalingUpSearchCV(
        KerasRegressor(patience=None),
        {"neurons": [32], "epoch_scale": [0.01], "learning_rate": list(np.arange(1, 30) / 1000)},
        n_iter=16,
        cv=2,
        scoring=lambda model, X, y: model.learning_rate / 10 - abs(model.neurons - best_width),
        initial_candidates=[{"neurons": 32, "epoch_scale": 0.01, "learning_rate": 0.05}],
        random_state=0,
        refit=False,
    ).fit(X, X[:, 0])
    wider = pd.DataFrame(search.cv_results_["params"]).query("neurons > 32")
    assert wider["neurons"].tolist() == scaled
    assert wider["epoch_scale"].tolist() == [0.02, 0.04][: len(scaled)]

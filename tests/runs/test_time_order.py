import numpy as np
import pandas as pd
import pytest

import hpsearch


@pytest.fixture(scope="module")
def index():
    """A price that climbs for 600 days. The close is the open, give or take 1."""
    rng = np.random.default_rng(0)
    opens = 100 + np.cumsum(rng.normal(0.4, 1, 600))
    days = pd.date_range("2021-01-01", periods=600)
    return pd.DataFrame({"day": days, "open": opens, "close": opens + rng.normal(0, 1, 600)})


@pytest.fixture(scope="module")
def run(index, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return hpsearch.regress(index, order_by="day", n_iter=4, cv=3, out=out, quiet=True)


def test_a_linear_relation_is_followed_past_the_range_of_training(run):
    assert run.summary["holdout"]["best_estimator"]["rmse"] < 1.5
    assert run.summary["holdout"]["ensemble"]["rmse"] < 1.5


def test_only_networks_of_all_training_rows_are_in_the_ensemble(run):
    rows_seen = {member.network.X_shape_[0] for member in run.ensemble.members_}
    assert rows_seen == {run.summary["n_train"]}
    assert run.ensemble.weights_.sum() == pytest.approx(1)

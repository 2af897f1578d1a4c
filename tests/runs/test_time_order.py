from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hpsearch
from hpsearch.runs.time_order import equal_blend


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


def blend_of(*errors):
    """Each candidate's errors are by snapshot and fold, the best candidate's first."""
    leaders = []
    for row, each in enumerate(errors):
        scores = -np.array(each, float).T
        best = int(np.nanargmax(scores.mean(axis=0)))
        leaders.append(
            SimpleNamespace(
                row=row, snapshot=best, snapshot_scores=scores, fold_scores=scores[:, best]
            )
        )
    data = SimpleNamespace(folds=[(np.arange(100 * k), None) for k in range(1, 6)])
    return equal_blend(SimpleNamespace(leaders=leaders, best=leaders[0], data=data))


BEST = np.array([10, 12, 9, 11, 10])
NOISE = np.array([2, -1, 1, -1, 1])


def test_candidates_that_the_folds_cannot_tell_from_the_best_get_equal_weights():
    steadily_worse, exploding = BEST + 1 + NOISE / 10, BEST + np.array([0, 0, 900, 0, 0])
    blend = blend_of([BEST], [BEST + NOISE], [steadily_worse], [exploding])
    assert blend == {(0, 0): 0.5, (1, 0): 0.5}


def test_the_latest_folds_count_most():
    bad_at_first, bad_at_last = BEST + np.array([[30, 0, 0, 0, 0], [0, 0, 0, 0, 30]])
    assert blend_of([BEST], [bad_at_first], [bad_at_last]).keys() == {(0, 0), (1, 0)}


def test_members_train_somewhat_longer_unless_that_is_clearly_worse():
    assert blend_of([BEST + 5, BEST, *[BEST + NOISE] * 4]) == {(0, 3): 1}
    assert blend_of([BEST, BEST + NOISE, BEST + 3]) == {(0, 1): 1}
    assert blend_of([BEST, BEST * np.nan]) == {(0, 0): 1}

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest

from hpsearch.evaluation.scores import Sample
from hpsearch.evaluation.uncertainty import Jackknife
from hpsearch.metrics import RMSE, Metric
from hpsearch.models.tasks import Classification, Regression

NUMBER, CLASSES = Regression(["y"]), Classification(["y"], classes=np.array([0, 1]))


def errors_in_groups(rng, n_rows):
    groups = np.arange(n_rows) // 20
    return (
        (2 * rng.normal(size=n_rows // 20)[groups] + rng.normal(size=n_rows)) / 5**0.5,
        groups,
        None,
    )


def errors_in_time(rng, n_rows):
    steps = rng.normal(size=100 + n_rows) * np.sqrt(1 - 0.9**2)
    return lfilter([1], [1, -0.9], steps)[100:], None, np.arange(n_rows)


# Each gives errors whose root mean square is 1, then their groups and times.
SETTINGS = {
    "four rows": (4, lambda rng, n: (rng.normal(size=n), None, None)),
    "heavy tails": (40, lambda rng, n: (rng.standard_t(3, n) / np.sqrt(3), None, None)),
    "five groups": (100, errors_in_groups),
    "autocorrelation": (200, errors_in_time),
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_interval_of_an_error_covers_the_truth(setting):
    rng, (n_rows, draw), scores = np.random.default_rng(0), SETTINGS[setting], []

    def sample(n_rows):
        errors, groups, times = draw(rng, n_rows)
        return Sample(NUMBER, errors, np.ones(n_rows), groups, times)

    for _ in range(200):
        profile = sample(4 * n_rows).profile(np.zeros(4 * n_rows))
        held, outputs = sample(n_rows), np.zeros(n_rows)
        scores.append(
            held.jackknife(outputs, profile).score(NUMBER, RMSE, held.y, outputs, profile)
        )
    given = [score for score in scores if not score.remark]
    assert len(given) > 190
    assert 0.9 <= np.mean([score.low <= 1 <= score.high for score in given]) < 1


@pytest.mark.parametrize("n_wrong", [0, 1, 20])
def test_a_share_has_wilsons_interval(n_wrong):
    y = np.arange(69) % 2
    outputs = np.eye(2)[y ^ (np.arange(69) < n_wrong)]
    score = Jackknife.of(np.ones(69)).score(CLASSES, Metric("accuracy"), y, outputs)
    wilson = binomtest(69 - n_wrong, 69).proportion_ci(method="wilson")
    assert (score.low, score.high) == pytest.approx(wilson, abs=0.005)


def test_rows_that_are_all_right_count_by_their_groups_and_their_class():
    y, weights = (np.arange(400) < 40).astype(int), np.ones(400)

    def low(metric, groups=None):
        return Jackknife.of(weights, groups).score(CLASSES, Metric(metric), y, np.eye(2)[y]).low

    assert low("accuracy") > 0.99 > low("recall") > 0.9
    assert low("recall", groups=np.arange(400) // 8) < 0.6  # of five positive groups


def test_errors_that_stay_alike_throughout_give_no_interval():
    drifting = Sample(NUMBER, np.linspace(1, 2, 100), np.ones(100), times=np.arange(100))
    score = drifting.scores(np.zeros(100))[RMSE]
    assert np.isnan(score.low)
    assert "fewer than 4 independent stretches" in score.remark


def test_a_lead_is_surer_than_either_score():
    rng = np.random.default_rng(0)
    y, jackknife = rng.normal(size=200), Jackknife.of(np.ones(200))
    lead = jackknife.lead(RMSE, RMSE.measure(y, 0.01 * y), RMSE.measure(y, 0 * y))
    assert 0 < lead.low < lead.value < lead.high < 0.012

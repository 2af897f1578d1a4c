import numpy as np
import pytest
from scipy import stats

from hpsearch.estimators.params.ranges import Range


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Range(0.2, 0.6), stats.uniform(0.2, 0.6 - 0.2)),
        (Range(1.5e-3, 2.5e-2, sampling="log"), stats.loguniform(1.5e-3, 2.5e-2)),
        (Range(-2, 40, step=1, is_whole=True), stats.randint(-2, 41)),
    ],
)
def test_a_range_draws_what_scipy_draws(ours, theirs):
    one, other = np.random.RandomState(0), np.random.RandomState(0)
    assert [ours.rvs(one) for _ in range(200)] == [
        theirs.rvs(random_state=other) for _ in range(200)
    ]


@pytest.mark.parametrize("sampling", ["linear", "log", "reverse_log"])
@pytest.mark.parametrize(
    ("step", "is_whole"), [(None, False), (None, True), (2, True), (1.5, False)]
)
def test_a_values_quantile_leads_back_to_it(sampling, step, is_whole):
    values = Range(2, 100, step, sampling, is_whole)
    for value in map(values.ppf, np.linspace(0, 1, 30)):
        assert value in values
        assert values.ppf(values.cdf(value)) == pytest.approx(value)
    assert 1 not in values and (step is None or 99.9 not in values)

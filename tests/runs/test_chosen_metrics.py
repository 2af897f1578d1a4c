import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from hpsearch import InputError
from hpsearch.metrics import Metric
from hpsearch.runs.request.request import read_request
from hpsearch.runs.scoring import check_metric

rng = np.random.default_rng(0)
SKEWED = rng.lognormal(size=200)
WEIGHTS = rng.integers(3, size=200).astype(float)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mape", metrics.mean_absolute_percentage_error),
        ("poisson", metrics.mean_poisson_deviance),
    ],
)
def test_a_metric_and_the_loss_of_its_blend_are_scikit_learns(name, reference):
    metric, predicted = Metric.named(name), np.sqrt(SKEWED)
    expected = reference(SKEWED, predicted, sample_weight=WEIGHTS)
    assert (metric.name, metric.sign) == (name, -1)
    assert metric.measure(SKEWED, predicted)(WEIGHTS) == pytest.approx(expected)
    (losses,) = metric.blend_loss(SKEWED[:, None], predicted[None, :, None])
    power = 2 if name == "rmsle" else 1
    assert np.average(losses, weights=WEIGHTS) == pytest.approx(expected**power)


def test_average_precision_is_scikit_learns_with_ties_and_weights():
    truth, probability = (SKEWED > 1).astype(int), np.linspace(0, 1, 200).round(1)
    measure = Metric("average_precision").measure(truth, np.c_[1 - probability, probability])
    expected = metrics.average_precision_score(truth, probability, sample_weight=WEIGHTS)
    assert measure(WEIGHTS) == pytest.approx(expected)


def test_mape_is_refused_for_a_target_with_zeros(prepared):
    table = pd.DataFrame({"x": SKEWED, "y": SKEWED.round()})
    problem = prepared(table, task="regress", scoring="mape")
    with pytest.raises(InputError, match="0 in some rows"):
        check_metric(problem)


@pytest.mark.parametrize(
    ("y", "flags", "params", "expected"),
    [
        (SKEWED, {}, [], {"plain", "log", "poisson"}),
        (SKEWED - 1, {}, [], {"plain"}),
        (np.arange(9.0), {}, [], {"plain"}),
        (np.arange(9.0), {"scoring": "rmsle"}, [], {"plain", "log"}),
        (np.arange(9.0), {"scoring": "poisson"}, [], {"plain", "poisson"}),
        (SKEWED, {}, ["loss=mae"], {"plain"}),
    ],
)
def test_the_default_search_tries_what_the_target_calls_for(y, flags, params, expected):
    def kind(is_logged, is_poisson):
        return {(0, 0): "plain", (1, 0): "log", (0, 1): "poisson"}[is_logged, is_poisson]

    space = read_request("regress", flags, None, params).suited_to(3, y).space
    starts = {kind(s.get("log_target", 0), s.get("loss") == "poisson") for s in space.starts}
    grids = {kind(g.get("log_target") == [True], g.get("loss") == ["poisson"]) for g in space.grids}
    assert starts == grids == expected

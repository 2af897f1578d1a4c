import numpy as np
import pytest
from sklearn import metrics as reference

from hpsearch import InputError
from hpsearch.metrics import Metric

WEIGHTS = np.random.default_rng(0).integers(0, 4, 400) / 2


@pytest.mark.parametrize(
    "name", ["accuracy", "balanced_accuracy", "log_loss", "roc_auc", "precision", "recall", "f1"]
)
def test_weighted_class_metrics_equal_scikit_learns(name):
    rng, metric = np.random.default_rng(1), Metric.named(name)
    y, p = rng.integers(2, size=400), rng.uniform(0.05, 0.95, 400).round(1)  # rounded, for ties
    p = np.column_stack([1 - p, p])
    assert metric.is_quick
    assert metric.measure(y, p)(WEIGHTS) == pytest.approx(
        metric.measure_by_scikit_learn(y, p)(WEIGHTS)
    )


@pytest.mark.parametrize("shape", [(400,), (400, 3)])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("rmse", reference.root_mean_squared_error),
        ("mae", reference.mean_absolute_error),
        ("mse", reference.mean_squared_error),
        ("r2", reference.r2_score),
    ],
)
def test_weighted_regression_metrics_equal_scikit_learns(shape, name, function):
    rng = np.random.default_rng(1)
    y = 1e9 + rng.normal(size=shape)
    p = y + rng.normal(size=shape) / 2
    for weights in (WEIGHTS, 2 * WEIGHTS):  # the second are whole numbers
        expected = function(y, p, sample_weight=weights)
        assert Metric.named(name).measure(y, p)(weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "name", "label", "sign"),
    [
        ("RMSE", "rmse", "RMSE", -1),
        ("neg_root_mean_squared_error", "rmse", "RMSE", -1),
        ("log_loss", "log_loss", "log loss", -1),
        ("auc", "roc_auc", "ROC AUC", 1),
    ],
)
def test_a_metric_has_one_name_and_sign_however_it_is_spelt(given, name, label, sign):
    metric = Metric.named(given)
    assert (metric.name, metric.label, metric.sign) == (name, label, sign)


def test_a_misspelt_metric_gets_a_hint():
    with pytest.raises(InputError, match="Did you mean 'accuracy'"):
        Metric.named("acuracy")

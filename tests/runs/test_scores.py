import numpy as np
import pytest
from sklearn import metrics as reference

from hpsearch import metrics
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.model import build_pipeline
from hpsearch.runs.refitting import refit
from hpsearch.runs.request.settings import Settings
from hpsearch.runs.scoring import make_scorer

rng = np.random.default_rng(0)
WEIGHTS = rng.integers(0, 4, 400).astype(float)


def test_weighted_class_metrics_equal_scikit_learns():
    y, p = rng.integers(2, size=400), rng.uniform(0.05, 0.95, 400).round(1)  # rounded, for ties
    p, classes = np.column_stack([1 - p, p]), np.array([0, 1])
    weighted = {"sample_weight": WEIGHTS}
    assert metrics.measure_all(metrics.all_metrics(y, p, classes), WEIGHTS) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, p.argmax(axis=1), **weighted),
            "balanced_accuracy": reference.balanced_accuracy_score(y, p.argmax(axis=1), **weighted),
            "log_loss": reference.log_loss(y, p, **weighted),
            "roc_auc": reference.roc_auc_score(y, p[:, 1], **weighted),
        }
    )


@pytest.mark.parametrize("shape", [(400,), (400, 3)])
def test_weighted_regression_metrics_equal_scikit_learns(shape):
    y = 1e9 + rng.normal(size=shape)
    p = y + rng.normal(size=shape) / 2
    assert metrics.measure_all(metrics.all_metrics(y, p, None), WEIGHTS) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(y, p, sample_weight=WEIGHTS),
            "mae": reference.mean_absolute_error(y, p, sample_weight=WEIGHTS),
            "r2": reference.r2_score(y, p, sample_weight=WEIGHTS),
        }
    )


def test_the_interval_has_the_textbook_width_and_groups_widen_it():
    truth, always_one = np.repeat([0, 1], 200), np.tile([0.0, 1.0], (400, 1))
    measured = {"accuracy": metrics.accuracy(truth, always_one)}
    for units, n_independent in ((None, 400), (np.arange(400) // 16, 25)):
        low, high = metrics.intervals(measured, np.ones(400), units, seed=0)["accuracy"]
        assert high - low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(n_independent), rel=0.15)


@pytest.mark.parametrize(("learning_rate", "collapses"), [(0.01, False), (1e-9, True)])
def test_a_refit_far_below_its_cross_validation_score_is_noticed(learning_rate, collapses):
    settings = Settings(task="regress", data="housing")
    problem = prepare(settings)
    model = build_pipeline(
        settings, {"epochs": 10, "learning_rate": learning_rate}, problem.encoder
    )
    result = refit(model, problem, problem.train, make_scorer(None, problem), [-4.2, -4.6])
    assert any("collapsed" in warning for warning in result.warnings) == collapses

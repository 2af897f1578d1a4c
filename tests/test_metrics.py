import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.naive_bayes import GaussianNB

from hpsearch import InputError
from hpsearch.metrics import Metric
from hpsearch.models.tasks import task_of

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3)).round()  # rounded, for ties
LATENT = X + rng.normal(size=X.shape)
TARGETS = {
    "two classes": (GaussianNB, np.where(LATENT[:, 0] > 0.5, "yes", "no")),
    "three classes": (GaussianNB, LATENT.argmax(axis=1)),
    "a number": (LinearRegression, 10 + LATENT[:, 0]),
    "a large number": (LinearRegression, 1e6 + 1e3 * LATENT[:, 0]),
    "three numbers": (LinearRegression, (10 + LATENT) * [1, 10, 100]),
}
WEIGHTS = {"none": None, "whole": rng.integers(4, size=300) * 1.0, "any": rng.random(300)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weighted", WEIGHTS)
@pytest.mark.parametrize("target", TARGETS)
def test_every_metric_has_scikit_learns_value_or_is_refused_with_it(target, weighted):
    (kind, y), weights = TARGETS[target], WEIGHTS[weighted]
    model = kind().fit(X, y)
    task = task_of(model)
    given = {} if weights is None else {"sample_weight": weights}

    def value(metric):
        measure = task.measure(metric, y, task.outputs(model, X))
        return measure(np.ones(len(y)) if weights is None else weights)

    # scikit-learn takes the class 1 for the positive one.
    numbered = kind().fit(X, task.as_numbers(y))
    compared = set()
    for metric in map(Metric, get_scorer_names()):
        try:
            score = get_scorer(metric.scoring)(numbered, X, task.as_numbers(y), **given)
        except (ValueError, TypeError, AttributeError):
            if metric.is_about_positive_class and target == "three classes":
                with pytest.raises((ValueError, TypeError), match=r"multiclass|binary|weight"):
                    value(metric)
        else:
            assert value(metric) == pytest.approx(metric.sign * score), metric.name
            compared.add(metric)
    assert compared > set(task.metrics)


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

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble  # noqa: F401  # loads OpenMP, so that it can be limited
from threadpoolctl import threadpool_limits

from hpsearch.runs.scoring import predict_baselines


def losses(problem, seconds):
    task, test = problem.task, problem.test
    with threadpool_limits(1):  # as in a run
        outputs = predict_baselines(problem, seconds, seed=0).outputs
    return {name: task.measure(task.metric, test.y, o)(test.weights) for name, o in outputs.items()}


def test_the_trees_are_near_a_constant_on_a_few_positives_in_noise(prepared):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 5))).add_prefix("x")
    found = losses(prepared(frame.assign(y=np.arange(5000) % 625 == 0)), seconds=10)
    assert found["boosted_trees"] < 1.1 * found["constant"]


def test_the_baselines_learn_a_hundred_classes_in_little_time(prepared):
    rng, y = np.random.default_rng(0), np.arange(2500) % 100
    frame = pd.DataFrame(rng.normal(size=(100, 6))[y] + rng.normal(0, 0.5, (2500, 6)))
    found = losses(prepared(frame.add_prefix("x").assign(y=y)), seconds=1)
    assert found["constant"] == pytest.approx(np.log(100))
    assert max(found["boosted_trees"], found["linear"]) < 0.75 * found["constant"]


@pytest.mark.filterwarnings("error")
def test_a_class_of_no_weight_is_never_predicted(prepared):
    rows = np.arange(120)
    frame = pd.DataFrame({"x": np.sin(rows), "w": rows % 3, "y": np.resize(list("abc"), 120)})
    problem = prepared(frame, weight="w", class_weight="balanced")
    for outputs in predict_baselines(problem, 10, seed=0).outputs.values():
        assert not outputs[:, 0].any()


def test_the_linear_model_sees_a_long_tail_unclipped(prepared):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 600)
    found = losses(
        prepared(pd.DataFrame({"x": x, "y": x + rng.normal(size=600)}), task="regress"), 10
    )
    assert found["linear"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("scoring", ["rmsle", "mape"])
def test_relative_errors_are_learnt_on_the_logarithm(prepared, scoring):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1000)
    frame = pd.DataFrame({"x": x, "y": np.exp(9 + x + rng.normal(0, 0.25, 1000))})
    found = losses(prepared(frame, task="regress", scoring=scoring), 10)
    assert max(found["linear"], found["boosted_trees"]) < 0.3  # the noise alone gives about 0.25
    assert found["constant"] < {"rmsle": 1.8, "mape": 1}[scoring]


def test_absolute_errors_are_learnt_as_medians_and_counts_as_rates(prepared):
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=1000), np.where(np.arange(1000) % 5, 0, 100)
    problem = prepared(pd.DataFrame({"x": x, "y": x + errors}), task="regress", scoring="mae")
    least = np.abs(problem.test.y - problem.test.X["x"]).mean()
    assert max(losses(problem, 10).values()) < 1.1 * least  # a mean would give 1.6 times
    frame = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1 + 1.5 * x))})
    assert losses(prepared(frame, task="regress", scoring="poisson"), 10)["linear"] < 1.3


def test_balanced_accuracy_is_learnt_with_balanced_classes(prepared):
    y = np.arange(2000) % 20 == 0
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(1.5 * y), "y": y})
    found = losses(prepared(frame, scoring="balanced_accuracy"), 10)
    assert min(found["linear"], found["boosted_trees"]) > 0.65


def test_time_order_adds_the_recent_mean_and_lets_the_line_go_on(prepared):
    day = np.arange(500)
    frame = pd.DataFrame({"day": day, "x": day + 0.5, "y": np.random.default_rng(0).normal(day)})
    found = losses(prepared(frame, task="regress", order_by="day"), 10)
    assert found["linear"] < 1.5
    assert found["recent_mean"] == pytest.approx(
        np.sqrt(np.mean((day[400:] - 379.5) ** 2)), rel=0.1
    )


def test_the_linear_model_follows_a_value_far_beyond_those_of_training(prepared):
    x = np.random.default_rng(0).normal(size=300)
    train, test = (
        pd.DataFrame({"x": each, "y": 2 * each}) for each in (x, np.append(x[:9] + 1, 50))
    )
    assert losses(prepared(train, test, "regress"), 10)["linear"] < 0.5

import numpy as np
import pandas as pd
import pytest

from hpsearch.runs.scoring import predict_baselines


def losses(problem, seconds):
    task, test = problem.task, problem.test
    outputs = predict_baselines(problem, seconds, seed=0).outputs
    return {name: task.measure(task.loss, test.y, o)(test.weights) for name, o in outputs.items()}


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

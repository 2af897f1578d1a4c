from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hpsearch.runs.scoring import Scorer, score_holdout

NETWORKS = dict.fromkeys(("model", "ensemble"), SimpleNamespace(threshold=None, error_profile=None))
N = 400


def frame(seed, y=None):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=N) if y is None else y
    return pd.DataFrame({"x": rng.normal(size=N), "site": np.arange(N) // 16, "y": y})


@pytest.mark.parametrize(("flags", "n_independent"), [({}, N), ({"group": "site"}, 25)])
def test_the_interval_has_the_textbook_width_and_groups_widen_it(prepared, flags, n_independent):
    problem = prepared(frame(0, np.arange(N) % 2), frame(1, np.arange(N) // 200), **flags)
    models = ["model", "ensemble", "linear", "boosted_trees", "constant"]
    outputs = dict.fromkeys(models, np.tile([0.0, 1.0], (N, 1)))
    scored = score_holdout(outputs, problem, NETWORKS)
    width = np.ptp(scored["holdout_intervals"]["model"]["accuracy"])
    assert width == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(n_independent), rel=0.15)


@pytest.mark.parametrize(
    ("best", "ensemble", "trees", "expected"),
    [
        (0.5, 0.5, 0.495, None),
        (0.5, 0.5, 0.3, "boosted trees beat the model: RMSE 0.3000 against 0.5000."),
        (0.5, 0.3, 0.3, "boosted trees beat the model: RMSE 0.3000 against 0.5000."),
        (0.5, 0.3, 0.5, "the ensemble beat the model: RMSE 0.3000 against 0.5000."),
        (0.5, 0.495, 0.5, None),
        (3.0, 0.5, 4.0, "the model is no better than a constant: RMSE 3.000"),
    ],
)
def test_the_verdict_names_only_what_is_beyond_noise(prepared, best, ensemble, trees, expected):
    problem, rng = prepared(frame(0), frame(1), "regress"), np.random.default_rng(2)
    errors = {"model": best, "ensemble": ensemble, "boosted_trees": trees, "linear": 5}
    outputs = {"constant": np.zeros(N)}
    for name, error in errors.items():
        noise = rng.normal(size=N)
        outputs[name] = problem.test.y + error * noise / np.sqrt(np.mean(noise**2))
    verdict = score_holdout(outputs, problem, NETWORKS)["verdict"]
    assert verdict is None if expected is None else expected in verdict


def test_a_model_that_beats_only_a_spoilt_constant_gets_a_verdict(prepared):
    problem = prepared(frame(0), frame(1), "regress")
    errors = {"model": 3, "ensemble": 3, "boosted_trees": 9, "linear": 9, "constant": 20}
    outputs = {name: problem.test.y + error for name, error in errors.items()}
    verdict = score_holdout(outputs, problem, NETWORKS)["verdict"]
    assert "worse than the hold-out's own mean: R² is −" in verdict


def test_one_held_out_group_has_no_interval_and_a_reason(prepared):
    problem = prepared(frame(0), frame(1).assign(site=99), "regress", group="site")
    outputs = dict.fromkeys([*NETWORKS, "linear", "boosted_trees", "constant"], np.zeros(N))
    scored = score_holdout(outputs, problem, NETWORKS)
    assert np.isnan(scored["holdout_intervals"]["ensemble"]["rmse"]).all()
    assert scored["missing_intervals"] == [
        "There is no 95% interval: the score is from 1 independent group, and it takes 4."
    ]


@pytest.mark.parametrize("scoring", [None, "mae", "mse", "r2"])
def test_units_of_several_targets_change_neither_score_nor_blend(prepared, scoring):
    errors, found = np.random.default_rng(2).normal(size=(N, 2)) * [0.1, 0.7], []
    for unit in (1, 1000):
        train, test = (frame(seed).assign(z=frame(seed + 2).y * unit) for seed in (0, 1))
        problem = prepared(train, test, "regress", target=["y", "z"], scoring=scoring)
        y = problem.test.y
        outputs = y + errors * [1, unit]
        model = SimpleNamespace(predict=lambda X, outputs=outputs: outputs)
        score = Scorer(problem.task)(model, None, y)
        found.append([score, *problem.task.blend_loss(y, outputs[None])[0]])
        names = [*NETWORKS, "linear", "boosted_trees", "constant"]
        scored = score_holdout(dict.fromkeys(names, outputs), problem, NETWORKS)
        own = [scored["holdout_by_target"][name]["ensemble"]["mae"] for name in "yz"]
        assert own == pytest.approx(np.abs(errors).mean(axis=0) * [1, unit])
    assert found[0] == pytest.approx(found[1])

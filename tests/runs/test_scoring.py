import numpy as np
import pandas as pd
import pytest

from hpsearch.metrics import RMSE, Metric
from hpsearch.runs.scoring import score_holdout

N = 400


def frame(seed, y=None):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=N) if y is None else y
    return pd.DataFrame({"x": rng.normal(size=N), "site": np.arange(N) // 16, "y": y})


@pytest.mark.parametrize(("flags", "n_independent"), [({}, N), ({"group": "site"}, 25)])
def test_the_interval_has_the_textbook_width_and_groups_widen_it(prepared, flags, n_independent):
    problem = prepared(frame(0, np.arange(N) % 2), frame(1, np.arange(N) // 200), **flags)
    models = ["best_estimator", "ensemble", "linear", "boosted_trees", "constant"]
    outputs = dict.fromkeys(models, np.tile([0.0, 1.0], (N, 1)))
    scored = score_holdout(outputs, problem, Metric("accuracy"), seed=0)
    width = np.ptp(scored["holdout_intervals"]["best_estimator"]["accuracy"])
    assert width == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(n_independent), rel=0.15)


@pytest.mark.parametrize(
    ("best", "ensemble", "trees", "expected"),
    [
        (0.5, 0.5, 0.495, None),
        (0.5, 0.5, 0.3, "boosted trees beat both the best estimator and the ensemble: RMSE 0.3000"),
        (0.5, 0.3, 0.3, "beat the best estimator: RMSE 0.3000 against 0.5000. The ensemble h"),
        (3.0, 2.0, 4.0, "the networks are no better than a constant: RMSE 2.000"),
        (3.0, 0.5, 4.0, "the best estimator is no better than a constant: RMSE 3.000"),
    ],
)
def test_the_verdict_names_only_what_is_beyond_noise(prepared, best, ensemble, trees, expected):
    problem, rng = prepared(frame(0), frame(1), "regress"), np.random.default_rng(2)
    errors = {"best_estimator": best, "ensemble": ensemble, "boosted_trees": trees, "linear": 5}
    outputs = {"constant": np.zeros(N)}
    for name, error in errors.items():
        noise = rng.normal(size=N)
        outputs[name] = problem.test.y + error * noise / np.sqrt(np.mean(noise**2))
    verdict = score_holdout(outputs, problem, RMSE, seed=0)["verdict"]
    assert verdict is None if expected is None else expected in verdict

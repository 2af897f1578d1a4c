"""The numbers that a run works out for its report."""

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.inspection import permutation_importance

from hpsearch import plots
from tests.report.helpers import figure_texts, titles


def test_the_winner_s_scores_by_length_peak_at_its_fold_scores(binary, regression):
    for folder in (binary, regression):
        details = folder.read_details()
        snapshots, winner = details.learning_curve.snapshots, details.candidates[0]
        scores, kept = np.array(snapshots.fold_scores), snapshots.kept
        assert snapshots.shares[kept] == winner.params["stop_at"]
        np.testing.assert_allclose(scores[:, kept], winner.fold_scores, rtol=1e-5)


def test_each_candidate_has_the_size_of_its_own_network(awkward):
    candidates = awkward.read_details().candidates
    by_width = sorted(candidates, key=lambda each: each.n_weights)
    assert by_width[0].params["neurons"] < by_width[-1].params["neurons"]


def test_importance_is_scikit_learn_s_in_the_run_s_metric(run, monkeypatch):
    """On a sample of a third of the hold-out, whose rarest class it must not lose."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["a", "b", "idle"])
    y = np.select([X.b > 1.7, X.a > 0], ["rare", "high"], "low")
    monkeypatch.setattr("hpsearch.runs.details.MAX_IMPORTANCE_ROWS", 200)
    flags = "--n-iter 1 --scoring f1_macro --param learning_rate=0.02"
    folder = run("classify", X.assign(y=y), flags)
    model = joblib.load(folder / "best_estimator.joblib")
    expected = permutation_importance(
        model, X, y, scoring="f1_macro", random_state=0
    ).importances_mean
    assert expected[:2].min() > 0.2
    found = folder.read_details().models["best_estimator"].importance
    assert list(found.values()) == pytest.approx(expected, abs=0.07)
    assert "fall in f1 macro" in figure_texts(folder)
    ax = plots.column_importance(model, X, y, ax=Figure().add_subplot())
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(sorted(expected, reverse=True))


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_a_run_in_time_order_shows_each_day_s_actual_and_predicted_mean(run, numbers, task):
    days = pd.date_range("2024-03-01", periods=40).repeat(3)
    y = numbers.y if task == "regress" else (numbers.y > 0).astype(int)
    folder = run(task, numbers[["a", "b"]].assign(day=days, y=y), "--n-iter 1 --order-by day")
    rows = pd.read_csv(folder / "holdout_predictions.csv")
    shown = rows[["actual", "predicted" if task == "regress" else "proba_1"]]
    expected = shown.groupby(days[rows.row]).mean()
    course = folder.read_details().models["best_estimator"].over_time
    assert pd.to_datetime(np.round(course.values), unit="us").tolist() == expected.index.tolist()
    np.testing.assert_allclose(course.means, expected, atol=1e-6)
    assert "Over time" in titles(folder)
    assert "2024-04-09" in figure_texts(folder)

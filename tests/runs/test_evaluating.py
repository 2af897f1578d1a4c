"""What a run's models promise on new rows, on the smallest of searches."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import hpsearch
from hpsearch import TableModel
from hpsearch.runs import decisions

SMALL = {"n_iter": 1, "cv": 3, "n_jobs": 1, "quiet": True}


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n_rows), "kind": rng.choice(["a", "b"], n_rows)})
    return frame.assign(y=(frame.x + rng.normal(size=n_rows) > 0) * 1)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return hpsearch.classify(table(200, seed=0), out=tmp_path_factory.mktemp("run"), **SMALL)


@pytest.fixture
def evaluated(capsys):
    """Gives the scores, and the notes as one text."""
    return lambda run, rows: (run.evaluate(rows), capsys.readouterr().err)


def test_without_a_positive_row_recall_has_no_value(classifier, evaluated):
    scores, notes = evaluated(classifier, table(100, seed=1).assign(y=0))
    assert scores.loc[["recall", "f1", "roc_auc"], ["value", "low", "high"]].isna().all(axis=None)
    assert 0 < scores.loc["accuracy", "low"] < scores.loc["accuracy", "value"]
    assert "too alike to give a value of ROC AUC, precision, recall" in notes


def test_each_segment_is_scored_as_its_rows_alone_would_be(classifier):
    rows = table(200, seed=1).assign(price=np.arange(200))  # which the model does not know
    scores = classifier.evaluate(rows, by="PRICE")
    assert list(scores.index.unique("price"))[:2] == ["0 to 39", "40 to 79"]
    alone = classifier.evaluate(rows[40:80]).assign(n_rows=40)
    pd.testing.assert_frame_equal(scores.loc["40 to 79"], alone)
    with pytest.raises(hpsearch.InputError, match=r"no column 'kinds'\. Did you mean 'kind'"):
        classifier.evaluate(rows, by="kinds")


def test_without_targets_the_predictions_shift_first_and_then_what_matters_most(classifier):
    rows = table(300, seed=1).drop(columns="y")
    with pytest.warns(hpsearch.DataShiftWarning) as caught:
        classifier.predict(rows.assign(x=rows.x / 2 + 1, kind="a"))
    predictions, first, second = (str(each.message) for each in caught)
    assert predictions.startswith("The prediction of P(1) has") and "above" in predictions
    assert first.startswith("'x'") and second.startswith("'kind'") and "importance" in first


def test_a_hold_out_of_a_few_groups_makes_no_shift_of_the_predictions(tmp_path, recwarn):
    def shops(seed):
        rows = table(600, seed).assign(shop=np.arange(600) % 10)
        return rows.assign(x=rows.x / 10 + rows.shop, y=rows.shop + rows.x)

    run = hpsearch.regress(shops(0), "y", group="shop", out=tmp_path, **SMALL)
    run.predict(shops(1))
    assert not [each for each in recwarn if each.category is hpsearch.DataShiftWarning]


def test_contributions_are_said_to_be_towards_the_positive_class(classifier, capsys):
    classifier.explain(table(1, seed=1))
    classifier.predict(table(1, seed=1), reasons=1)
    assert capsys.readouterr().err.count("raises the probability of '1'") == 2


def test_training_rows_are_known_again(classifier, evaluated):
    assert "About 80% of these rows equal a training row" in evaluated(classifier, table(200, 0))[1]
    assert "training row" not in evaluated(classifier, table(200, seed=1))[1]


def test_each_target_has_its_own_scores(tmp_path):
    rows = table(200, seed=0).assign(z=lambda frame: 1000 * frame.x**2)
    run = hpsearch.regress(rows, ["y", "z"], out=tmp_path, **SMALL)
    scores, errors = run.evaluate(rows), run.predict(rows)["predicted_z"] - rows.z
    assert scores.loc["mae_z", "value"] == pytest.approx(errors.abs().mean())
    held = run.summary["holdout_by_target"]["z"]["model"]["mae"]
    assert scores.loc["mae_z", "holdout"] == held


def series(level):
    days = pd.date_range("2020-01-01", periods=len(level))
    rng = np.random.default_rng(0)
    x = rng.normal(size=len(level))
    return pd.DataFrame({"day": days, "x": x, "y": x + level + rng.normal(0, 0.3, len(level))})


def test_in_time_order_intervals_come_from_errors_as_far_ahead_as_the_hold_out(prepared):
    problem = prepared(series(np.arange(1200) / 10), task="regress", order_by="day")
    train, test = problem.train, problem.test

    def last_level(fold, X):  # its error grows with the horizon
        return X["x"].to_numpy() + problem.folds[fold][0].max() / 10

    rows = np.concatenate([scored for _, scored in problem.folds])
    outputs = [last_level(at, train.X.iloc[scored]) for at, (_, scored) in enumerate(problem.folds)]
    model = TableModel(problem.encoder, LinearRegression()).fit(train.X, train.y)
    held_out = decisions.HeldOut.of(train, rows, np.concatenate(outputs))
    decisions.calibrate(model, held_out, problem, None, last_level)
    coverage = decisions.coverage(model, test, test.X["x"].to_numpy() + len(train) / 10)
    assert 0.8 < coverage.coverage < 0.97  # the folds' own errors would cover 0.6


def test_poor_coverage_of_the_hold_out_is_a_warning(tmp_path):
    rows = series(np.where(np.arange(400) < 330, 0, 9))
    summary = hpsearch.regress(rows, order_by="day", out=tmp_path, **SMALL).summary
    assert any("cover too little of the hold-out" in each for each in summary["warnings"])
    assert summary["holdout"]["recent_mean"]["rmse"] > 8

import re
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression, LogisticRegression

import hpsearch
from benchmarks.explaining import exact_values, relative_error
from hpsearch import InputError, TableEncoder, TableModel
from hpsearch.cli import main
from hpsearch.inspection import explanations
from hpsearch.inspection.explanations import Explainer, as_text, keep_background, made_up_background
from hpsearch.runs.predicting import explain_rows, predict_rows
from hpsearch.tables import ReadOptions

FORMAT_2 = Path(__file__).parents[1] / "fixtures" / "format-2"

pytestmark = pytest.mark.filterwarnings("ignore::hpsearch.DataShiftWarning")


def numbers(n_columns, n_rows=600):
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return pd.DataFrame(values).add_prefix("x")


def fitted(estimator, X, y, screen=False, **keywords):
    encoder = TableEncoder(scaling="none", screen=screen)
    model = TableModel(encoder, estimator, **keywords).fit(X, y)
    keep_background(model, X, np.ones(len(X)))
    return model


def explained(model, X):
    return explain_rows(model, X, ReadOptions()).frame.drop(columns="row")


def command(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def reviews():
    rng = np.random.default_rng(0)
    words = rng.choice(["box", "came", "on", "monday", "with", "a", "note", "lid"], (300, 6))
    mood = rng.choice(["awful", "lovely"], len(words))
    table = pd.DataFrame({"base": rng.normal(size=300).round(2), "shop": rng.choice([*"ab"], 300)})
    table["review"] = [" ".join([*each, last]) for each, last in zip(words, mood, strict=True)]
    return table.assign(outcome=np.where(mood == "awful", "back", "kept"))


@pytest.fixture(scope="module")
def run(reviews, tmp_path_factory):
    out = tmp_path_factory.mktemp("explained") / "run"
    quick = {"n_iter": 1, "cv": 2, "n_jobs": 1, "quiet": True, "param": {"neurons": [8]}}
    return hpsearch.classify(reviews, text="review", positive="back", out=out, **quick)


@pytest.mark.parametrize("n_columns", [2, 6, 10])
def test_few_columns_are_within_a_twentieth_of_exact_shapley_values(n_columns):
    X = numbers(n_columns)
    model = fitted(LogisticRegression(), X, X.sum(axis=1) > 1)  # steep, so columns interact
    rows = X[:4].to_numpy()
    exact = exact_values(lambda x: model.network.predict_proba(x)[:, 1], rows, *model.background)
    assert relative_error(explained(model, X[:4]).iloc[:, 1:].to_numpy(), exact) < 0.05


@pytest.mark.parametrize("cells", [2000, explanations.MAX_CELLS])
def test_many_columns_and_two_targets_get_their_own_terms(cells, monkeypatch):
    monkeypatch.setattr(explanations, "MAX_CELLS", cells)
    X = numbers(15)
    y = np.column_stack([3 * X.x0 - X.x1, X.x2])
    model = fitted(LinearRegression(), X, y, screen=True, targets=["u", "v"])
    assert len(model.used_columns) < 15
    found = explained(model, X[:3])
    assert list(found) == [f"{name}_{target}" for target in "uv" for name in ["base", *X]]
    expected = pd.DataFrame(0.0, found.index, found.columns)
    expected[["x0_u", "x1_u", "x2_v"]] = (X - X.mean()).iloc[:3, :3].to_numpy() * [3, -1, 1]
    expected[["base_u", "base_v"]] = y.mean(axis=0)
    np.testing.assert_allclose(found, expected, atol=0.05)
    reasons = predict_rows(model, X[:3], ReadOptions(), reasons=1).frame
    assert reasons["reason_1_v"].str.startswith("x2 = ").all()


def test_beyond_two_classes_the_predicted_one_is_explained():
    X = numbers(20)
    model = fitted(LogisticRegression(), X, X.iloc[:, :3].to_numpy().argmax(axis=1))
    found = explained(model, X[:20])
    np.testing.assert_allclose(found.sum(axis=1), model.outputs(X[:20]).max(axis=1), atol=1e-12)
    assert set(found.iloc[:, 1:].abs().mean().nlargest(3).index) == {"x0", "x1", "x2"}


def test_the_background_follows_the_weighted_rows_and_is_none_of_them():
    X = numbers(4).assign(x1=lambda t: t.x0 + 0.3 * t.x1)
    model, is_high = fitted(LinearRegression(), X, X.x0), X.x2.to_numpy() > 0
    background = pd.DataFrame(made_up_background(model, X, is_high.astype(float)))
    np.testing.assert_allclose(background.mean(), X[is_high].mean(), atol=0.03)
    np.testing.assert_allclose(background.corr(), X[is_high].corr(), atol=0.15)
    assert background.merge(X).empty


@pytest.mark.parametrize("model", [None, "best", "ensemble"])
def test_each_model_adds_up_and_explains_a_row_alone_as_among_others(run, reviews, model):
    rows = reviews[5:25]
    found, predicted = run.explain(rows, model=model), run.predict(rows, model=model)
    assert list(found) == ["base", "input_base", "shop", "review"]
    pd.testing.assert_series_equal(
        found.sum(axis=1), predicted["proba_back"], check_names=False, rtol=0, atol=1e-12
    )
    assert ((found["review"] > 0) == (rows["outcome"] == "back")).all()
    assert run.explain(rows, model=model).equals(found)
    np.testing.assert_allclose(run.explain(rows[7:8], model=model), found[7:8], rtol=0, atol=1e-7)


def test_a_saved_model_explains_alone_and_holds_no_text(run, reviews, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = Path(shutil.copy(run.folder / "model.joblib", ".")).read_bytes()
    assert not any(text.encode() in saved for text in reviews["review"])
    reviews[:5].to_csv("new.csv", index=False)
    for _ in range(2):  # the second replaces the first
        assert command("explain model.joblib new.csv --out why.csv").exit_code == 0
    written = pd.read_csv("why.csv")
    pd.testing.assert_frame_equal(written.set_index("row"), run.explain("new.csv"))
    written.assign(checked=1).to_csv("why.csv", index=False)
    assert "add --overwrite" in command("explain model.joblib new.csv --out why.csv").output


def test_a_reason_shows_a_day_without_midnight_and_the_start_of_a_long_text():
    assert as_text(pd.Timestamp("2024-03-01")) == "2024-03-01"
    assert as_text("Slow\n  router. " * 9) == "Slow router. " * 4 + "Slow ro…"


def test_reasons_are_the_largest_contributions_with_their_cells(run, reviews):
    rows = reviews[:1].assign(review="a lid awful", shop=None)
    found, reasons = run.explain(rows).iloc[0], run.predict(rows, reasons=5).iloc[0]
    assert reasons["reason_1"] == f"review = a lid awful ({found['review']:+.2g})"
    others = " ".join(reasons[["reason_2", "reason_3"]])
    assert re.search(r"shop = \(missing\) \([-+]", others)
    with pytest.raises(InputError, match="--reasons is 0"):
        run.predict(rows, reasons=0)


def test_an_earlier_model_is_told_to_refit_which_mends_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_2 / "intervals", "run")
    rows = pd.read_csv(shutil.copy(FORMAT_2 / "orders.csv", "."))[:2]
    assert "refit RUN" in command("explain run orders.csv").output
    command("refit run --out model.joblib")
    model = joblib.load("model.joblib")
    np.testing.assert_allclose(explained(model, rows).sum(axis=1), model.predict(rows), rtol=1e-6)
    with pytest.raises(InputError, match="no background"):
        Explainer(fitted(LinearRegression(), numbers(2), np.arange(600)).fit(rows, [1, 2]))

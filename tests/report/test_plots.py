import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn import metrics, model_selection
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hpsearch import GridSearchCV, InputError, KerasRegressor, plots


@pytest.fixture
def ax():
    """Axes that must be drawable afterwards."""
    figure = Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


@pytest.fixture(scope="module", params=[GridSearchCV, model_selection.GridSearchCV])
def search(request, numbers):
    network = KerasRegressor(hidden_layers=1, epochs=20, patience=3, random_state=0)
    grid = {"learning_rate": [1e-6, 0.02], "neurons": [8, 9, 10, 11]}
    searcher = request.param(network, grid, cv=2, scoring="neg_root_mean_squared_error")
    return searcher.fit(numbers[["b"]], numbers.y)


@pytest.fixture(scope="module")
def labelled(numbers):
    X, y = numbers[["a", "b"]], np.where(numbers.y + 2 * numbers.z > 0, "$yes", "$no$")
    return LogisticRegression().fit(X, y), X, y


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_importance_puts_the_learning_rate_first(search, ax):
    assert plots.param_importance(search, ax=ax) is ax
    assert [each.get_text() for each in ax.get_yticklabels()] == ["learning_rate", "neurons"]


def test_scores_are_shown_as_errors(search, ax):
    plots.score_by_param(search, "neurons", ax=ax)
    assert ax.get_ylabel() == "RMSE"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), -search.cv_results_["mean_test_score"])


def test_the_record_only_improves_and_ends_at_the_best(search, ax):
    record = plots.best_over_time(search, ax=ax).lines[0].get_ydata()
    assert (np.diff(record) <= 0).all()
    assert record[-1] == pytest.approx(-search.best_score_)


def test_the_learning_curve_marks_the_kept_epoch(search, ax):
    _, validation, kept = plots.learning_curve(search, ax=ax).lines
    assert kept.get_xdata()[0] == validation.get_xdata()[np.argmin(validation.get_ydata())]


def test_a_search_gives_a_curve_for_each_top_candidate(search, numbers, ax):
    plots.fitted_curves(search, numbers[["b"]], numbers.y, top=2, ax=ax)
    assert legend(ax) == ["rank 1", "rank 2"]
    grid, curve = ax.lines[1].get_data()
    assert curve[0] == pytest.approx(search.predict(numbers[["b"]].min().to_frame().T)[0], rel=1e-4)
    assert grid[-1] == numbers.b.max()


def test_any_metric_of_any_search(numbers, ax):
    grid, scoring = {"ridge__alpha": [0.1, 1000]}, {"fit": "r2", "off": "neg_mean_absolute_error"}
    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = model_selection.GridSearchCV(pipeline, grid, scoring=scoring, refit="fit")
    search.fit(numbers[["a", "b"]], numbers.y)
    assert plots.best_over_time(search, ax=ax).get_ylabel() == "R²"
    assert plots.score_by_param(search, "ridge__alpha", metric="off", ax=ax).get_ylabel() == "MAE"


def test_the_confusion_matrix_is_scikit_learn_s(labelled, ax):
    model, X, y = labelled
    counts = [int(text.get_text()) for text in plots.confusion_matrix(*labelled, ax=ax).texts]
    assert counts == metrics.confusion_matrix(y, model.predict(X)).ravel().tolist()


@pytest.mark.parametrize(
    ("plot", "measure"),
    [
        (plots.roc_curve, metrics.roc_auc_score),
        (plots.precision_recall, metrics.average_precision_score),
    ],
)
def test_the_areas_are_scikit_learn_s(labelled, ax, plot, measure):
    model, X, y = labelled
    area = measure(y == "$yes", model.predict_proba(X)[:, 1])
    assert legend(plot(*labelled, positive="$yes", ax=ax))[0].endswith(f" {area:.2f})")


def test_the_curves_are_of_the_rarer_class_by_default(labelled, ax):
    _, X, y = labelled
    y = np.where(np.arange(len(y)) % 4, "paid", "default")
    assert legend(plots.roc_curve(LogisticRegression().fit(X, y), X, y, ax=ax))[0].startswith(
        "class def"
    )


def test_a_class_that_the_model_never_saw_gets_a_row(labelled, ax):
    model, X, y = labelled
    plots.confusion_matrix(model, X, ["new", *y[1:]], ax=ax)
    assert ax.get_yticklabels()[-1].get_text() == "new"


def test_residuals_of_a_chosen_target(numbers, ax):
    X, y = numbers[["a", "b"]], numbers[["y", "z"]]
    model = Ridge().fit(X, y)
    drawn = plots.residuals(model, X, y, target=1, ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(sorted(drawn), sorted(y.z - model.predict(X)[:, 1]))
    assert ax.get_xlabel() == "predicted z"


def test_a_skewed_target_has_log_axes(numbers, ax):
    X, y = numbers[["a"]], np.exp(2 * numbers.a)
    plots.predicted_vs_actual(Ridge().fit(X, y), X, y, ax=ax)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


def test_the_column_that_makes_the_target_comes_first(numbers, ax):
    X = numbers[["a", "b"]]
    plots.column_importance(Ridge().fit(X, X.b), X, X.b, ax=ax)
    assert [each.get_text() for each in ax.get_yticklabels()] == ["b", "a"]


@pytest.mark.parametrize("scoring", ["average_precision", "f1_macro", "roc_auc_ovr"])
def test_the_importance_for_three_classes_is_scikit_learn_s(numbers, ax, scoring):
    X, y = numbers[["a", "b"]], np.digitize(numbers.y, [-0.5, 0.5])
    model = LogisticRegression().fit(X, y)
    expected = permutation_importance(model, X, y, scoring=scoring, random_state=0).importances_mean
    bars = plots.column_importance(model, X, y, scoring=scoring, ax=ax).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(sorted(expected, reverse=True))
    with pytest.raises(InputError, match=r"cannot be scored by f1.*multiclass"):
        plots.column_importance(model, X, y, scoring="f1")


def test_the_trade_off_is_scikit_learn_s_at_each_threshold(labelled, ax):
    model, X, y = labelled
    lines = plots.threshold_tradeoff(*labelled, positive="$no$", ax=ax).lines
    for at in (0, 60, 150, 200):
        flagged = model.predict_proba(X)[:, 0] >= lines[0].get_xdata()[at]
        scores = metrics.precision_recall_fscore_support(y == "$no$", flagged, average="binary")
        drawn = [line.get_ydata()[at] for line in lines[:4]]
        assert drawn == pytest.approx([*scores[:3], flagged.mean()])


@pytest.mark.parametrize("named", [True, False])
def test_a_linear_model_s_partial_dependence_is_its_line(numbers, ax, named):
    X = numbers[["a", "b"]] if named else numbers[["a", "b"]].to_numpy()
    model = Ridge().fit(X, numbers.y)
    x, y = plots.partial_dependence(model, X, "b" if named else 1, ax=ax).lines[0].get_data()
    slopes, offset = model.coef_, model.intercept_
    np.testing.assert_allclose(y, offset + slopes[0] * numbers.a.mean() + slopes[1] * x)


def test_any_pipeline_has_a_partial_dependence_on_labels_and_whole_numbers(numbers):
    X = pd.DataFrame(
        {"sign": np.where(numbers.a > 0, "$+", "$-"), "n": (3 * numbers.b).astype(int)}
    )
    y = np.array(["x", "y", "z"])[np.digitize(numbers.y, [-0.5, 0.5])]
    encoder = make_column_transformer((OneHotEncoder(), ["sign"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(X, y)

    def drawn(column):
        return plots.partial_dependence(model, X, column, ax=Figure().add_subplot())

    def exact(column, values):
        return np.array([model.predict_proba(X.assign(**{column: v})).mean(0) for v in values]).T

    ax = drawn("sign")
    signs = [label.get_text() for label in ax.get_xticklabels()]
    assert sorted(signs) == ["$+", "$-"]
    assert legend(ax) == ["x", "y", "z"]
    np.testing.assert_allclose([dots.get_ydata() for dots in ax.lines], exact("sign", signs))
    lines = drawn("n").lines[::2]
    values = lines[0].get_xdata()
    np.testing.assert_allclose([line.get_ydata() for line in lines], exact("n", values))


def test_of_many_classes_those_that_move_most_are_drawn(numbers, ax):
    X = numbers[["a", "b"]]
    y = np.where(X.a > 0, np.digitize(X.b, [-0.9, -0.3, 0.3, 0.9]) + 1, 0)  # b does not move 0
    plots.partial_dependence(DecisionTreeClassifier(random_state=0).fit(X, y), X, "b", ax=ax)
    assert legend(ax) == ["1", "2", "3", "4", "5"]


def test_an_ensemble_s_partial_dependence_is_of_its_positive_class(binary, numbers, ax):
    model, X = joblib.load(binary / "ensemble.joblib"), numbers[["a", "b"]]
    x, y = plots.partial_dependence(model, X, "b", ax=ax).lines[0].get_data()
    assert ax.get_ylabel() == "P(default)"
    exact = [model.outputs(X.assign(b=value))[:, 0].mean() for value in x]
    np.testing.assert_allclose(y, exact, atol=0.01)


def test_the_intervals_mark_the_values_that_they_miss(regression, numbers, ax):
    model, rows = joblib.load(regression / "ensemble.joblib"), numbers[:80]
    low, high = model.predict_interval(rows[["a"]], 0.5)
    _, outside = plots.prediction_intervals(model, rows[["a"]], rows.y, level=0.5, ax=ax).lines
    assert sorted(outside.get_ydata()) == sorted(rows.y[(rows.y < low) | (rows.y > high)])


def test_without_axes_each_call_makes_a_figure(labelled, numbers):
    pyplot.switch_backend("agg")
    X, y = numbers[["a"]].to_numpy(), numbers.y.to_numpy()
    fitted = Ridge().fit(X, y), X, y
    made = [plot(*labelled) for plot in (plots.calibration, plots.column_importance)]
    made += [plot(*fitted) for plot in (plots.predicted_vs_actual, plots.sorted_predictions)]
    made += [plots.fitted_curves(*fitted)]
    assert len({ax.figure.number for ax in made if ax.has_data()}) == 5
    pyplot.close("all")


def test_mistakes_are_explained(search, labelled):
    model, X, y = labelled
    for call, message in [
        (lambda: plots.score_by_param(search, "nuerons"), "Did you mean 'neurons'"),
        (lambda: plots.best_over_time(model), "Give a fitted search"),
        (lambda: plots.best_over_time(search, metric="f1"), "this search has: score"),
        (lambda: plots.learning_curve(search, "auc"), "only: loss"),
        (lambda: plots.learning_curve(model), "no training history"),
        (lambda: plots.residuals(model, X, y), "needs a regressor"),
        (lambda: plots.calibration(search, X, y), "needs a classifier"),
        (lambda: plots.roc_curve(model, X[:1], y[:1]), "two classes or more"),
        (lambda: plots.partial_dependence(model, X, "bb"), "no column 'bb'"),
        (lambda: plots.partial_dependence(model, X.assign(a=np.nan), "a"), "is missing"),
        (lambda: plots.threshold_tradeoff(model, X, ["new", *y[1:]]), "there are 3"),
        (lambda: plots.prediction_intervals(search, X, y), "a regression run's"),
        (lambda: plots.fitted_curves(search, X, X.a), "one feature"),
    ]:
        with pytest.raises(InputError, match=message):
            call()

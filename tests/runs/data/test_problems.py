"""Targets, test files and folds that are unusual, but not wrong."""

import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError
from hpsearch.runs.data.overview import data_warnings, describe
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.request.settings import Settings

N = 120


def table(labels, **columns):
    """Tables of different labels share no rows."""
    x = np.random.default_rng(list(repr(labels).encode())).normal(size=N).round(6)
    return pd.DataFrame({"x": x, "day": np.arange(N) // 4, **columns, "y": np.resize(labels, N)})


@pytest.mark.parametrize(
    "labels",
    [["01", "02"], ["Mild", "None"], ["10%", "5%"], ["18:00", "9:00"], ["2024-01", "2024-02"]],
)
def test_classes_are_the_files_own(prepared, labels):
    assert prepared(table(labels)).task.classes.tolist() == labels
    assert prepared(table(labels), table(labels * 2)).test.y[:2].tolist() == labels


def test_classes_too_large_for_integers_stay_apart(prepared):
    assert prepared(table([1e30, 2e30])).task.classes.tolist() == ["1e+30", "2e+30"]


def test_a_class_that_is_spelt_like_a_missing_value_is_named(prepared):
    problem = prepared(table(["EU", "NA", "SA"]))
    assert problem.n_without_target == N / 3
    assert "'NA' in the target" in problem.notes[0]
    assert not prepared(table(["EU", "", "SA"])).notes


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        (["<=50K", ">50K"], ["<=50K.", ">50K."], ["<=50K", ">50K"]),
        (["no", "yes"], ["no", "Yes", "maybe"], ["no", "yes", "maybe"]),
        (["0", "1"], ["0.0", "1.0", "2.0"], [0, 1, 2]),
        (["0.5", "1", "2"], ["1", "2"], ["1.0", "2.0"]),
        (["True", "False", "Unsure"], ["True", "False"], ["True", "False"]),
        (["True", "False"], ["TRUE", "FALSE"], [True, False]),
    ],
)
def test_a_test_files_classes_are_spelt_as_in_training(prepared, train, test, expected):
    problem = prepared(table(train), table(test))
    assert problem.test.y[: len(test)].tolist() == expected
    assert set(problem.task.classes) == {*problem.train.y, *expected}


@pytest.mark.parametrize(("train", "test"), [(["a", "b"], ["c", "d"]), ([0, 1], [1, 1.5])])
def test_a_test_file_of_other_classes_is_refused(prepared, train, test):
    with pytest.raises(InputError, match="Spell them the same"):
        prepared(table(train), table(test))


def test_the_flags_for_reading_apply_to_the_test_file(prepared):
    rows = table(["a", "b"], town=np.resize(["Київ", "Львів", "Одеса"], N))
    for name in ("train", "test"):
        rows.to_csv(f"{name}.csv", index=False, sep=":", encoding="cp1251")
        with pd.ExcelWriter(f"{name}.xlsx") as book:
            rows[:9].to_excel(book, sheet_name="Draft", index=False)
            rows.to_excel(book, sheet_name="Final", index=False)
    rows.to_excel("alone.xlsx", index=False)
    for data, test, flags in [
        ("train.csv", "test.csv", {"delimiter": ":", "encoding": "cp1251"}),
        ("train.xlsx", "test.xlsx", {"sheet": "Final"}),
        ("train.xlsx", "alone.xlsx", {"sheet": "Final"}),
    ]:
        problem = prepare(
            Settings(task="classify", data=data, test=test, split_duplicates=True, **flags)
        )
        assert problem.test.X["town"].tolist() == rows["town"].tolist()


@pytest.mark.parametrize("flags", [{"group": "DAY"}, {"drop": "Day"}])
def test_the_order_may_be_named_by_another_flag(prepared, flags):
    problem = prepared(table([0, 1]), order_by="day", **flags)
    assert problem.train.X["day"].max() < problem.test.X["day"].min()


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        (table([0] * 20 + [0, 1] * 50), {}),
        (table([0, 1], w=np.arange(N) // 20), {"weight": "w"}),
    ],
    ids=["one class", "no weight"],
)
def test_a_fold_that_nothing_could_learn_from_is_skipped(prepared, rows, flags):
    problem = prepared(rows, order_by="day", **flags)
    assert [len(train) for train, _ in problem.folds] == [32, 48, 64, 80]
    assert "Skipped 1 of 5 folds" in " ".join(describe(problem, Settings(task="classify", data="")))


def test_too_few_folds_or_a_weightless_holdout_are_refused(prepared):
    with pytest.raises(InputError, match="Only 1 of 5 folds"):
        prepared(table([0] * 70 + [0, 1] * 25), order_by="day")
    with pytest.raises(InputError, match="Every hold-out row has the weight 0"):
        prepared(table([0, 1], w=1 * (np.arange(N) < 90)), order_by="day", weight="w")


def test_dates_as_categories_match_in_a_frame_that_holds_dates(prepared):
    days = pd.date_range("2024-01-01", periods=3).repeat(N // 3)
    rows = table([0, 1]).assign(day=days)
    problem = prepared(rows, categorical="day")
    expected = problem.encoder.fit_transform(problem.train.X)
    actual = problem.encoder.transform(rows.loc[problem.train.X.index])
    np.testing.assert_array_equal(actual, expected)


def test_a_class_spelt_na_is_kept_under_categorical(prepared):
    problem = prepared(table(["EU", "NA", "SA"]), categorical="y")
    assert problem.task.classes.tolist() == ["EU", "NA", "SA"]


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [
        (["no", "Yes", "Yes"], None, "Yes"),
        (["N", "y", "y"], None, "y"),
        (["F", "T", "T"], None, "T"),
        (["negative", "Positive", "Positive"], None, "Positive"),
        (["Nein", "Ja", "Ja"], None, "Ja"),
        ([False, True, True], None, True),
        ([1, 1, 2], None, 1),
        (["default", "paid", "paid"], None, "default"),
        (["a", "b"], None, "b"),
        (["no", "Yes"], "NO", "no"),
        ([0, 1], "0", 0),
        (["a", "b", "c"], None, None),
    ],
)
def test_the_positive_class(prepared, labels, given, expected):
    assert prepared(table(labels), positive=given).task.positive_class == expected


def test_a_class_with_few_holdout_rows_gets_a_warning(prepared):
    (warning,) = data_warnings(prepared(table(["rare"] + ["usual"] * 11)))
    assert "too few rows of a class" in warning and "2 of 'rare'" in warning
    assert not data_warnings(prepared(table(["a", "b"])))


def test_a_mistyped_target_is_named_and_a_long_tail_is_not(prepared):
    prices = np.random.default_rng(0).lognormal(10, 1.5, N).round()
    assert not prepared(table(prices), task="regress").warnings
    prices[40] *= 10_000
    (warning,) = prepared(table(prices), task="regress").warnings
    assert "line 42, column 'y'" in warning


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_stray_value_is_named_and_leaves_the_range_as_it_was(prepared, column):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=500), "skewed": rng.lognormal(0, 2, 500)})
    frame["y"] = frame["x"] + rng.normal(size=500)
    frame.loc[7, column] = 1e9
    problem = prepared(frame, task="regress")
    (warning,) = problem.warnings
    assert "line 9" in warning and f"{column!r} is 1e+09" in warning
    new = frame[10:30].assign(x=[500.0, *frame["x"][11:30]])
    (shift,) = problem.encoder.fit(frame).check(new)
    assert "'x'" in shift and "500" in shift

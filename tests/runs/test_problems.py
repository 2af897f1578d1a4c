"""Targets, test files and folds that are unusual, but not wrong."""

import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError
from hpsearch.runs.baselines import fit_baselines
from hpsearch.runs.data.overview import describe
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.request.request import read_request
from hpsearch.runs.request.settings import Settings
from hpsearch.runs.scoring import make_scorer
from hpsearch.runs.summary import score_holdout

N = 120


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(labels, **columns):
    x = np.random.default_rng(0).normal(size=N).round(3)
    return pd.DataFrame({"x": x, "day": np.arange(N) // 4, **columns, "y": np.resize(labels, N)})


def prepared(train, test=None, **flags):
    train.to_csv("train.csv", index=False)
    if test is not None:
        test.to_csv("test.csv", index=False)
        flags["test"] = "test.csv"
    return prepare(Settings(task="classify", data="train.csv", **flags))


@pytest.mark.parametrize(
    "labels",
    [["01", "02"], ["Mild", "None"], ["10%", "5%"], ["18:00", "9:00"], ["2024-01", "2024-02"]],
)
def test_classes_are_the_files_own(labels):
    assert prepared(table(labels)).classes.tolist() == labels
    assert prepared(table(labels), table(labels)).test.y[:2].tolist() == labels


def test_classes_too_large_for_integers_stay_apart():
    assert prepared(table([1e30, 2e30])).classes.tolist() == ["1e+30", "2e+30"]


def test_a_class_that_is_spelt_like_a_gap_is_named():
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
def test_a_test_files_classes_are_spelt_as_in_training(train, test, expected):
    problem = prepared(table(train), table(test))
    assert problem.test.y[: len(test)].tolist() == expected
    assert set(problem.classes) == {*problem.train.y, *expected}


@pytest.mark.parametrize(("train", "test"), [(["a", "b"], ["c", "d"]), ([0, 1], [1, 1.5])])
def test_a_test_file_of_other_classes_is_refused(train, test):
    with pytest.raises(InputError, match="Spell them the same"):
        prepared(table(train), table(test))


def test_the_flags_for_reading_apply_to_the_test_file():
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
        problem = prepare(Settings(task="classify", data=data, test=test, **flags))
        assert problem.test.X["town"].tolist() == rows["town"].tolist()


def test_a_test_files_groups_are_resampled_whole():
    def width(**flags):
        problem = prepared(table([0, 1]), table([0] * 60 + [1] * 60), **flags)
        outputs = dict.fromkeys(["best_estimator", "linear", "boosted_trees"], np.eye(2)[[0] * N])
        scored = score_holdout(outputs, problem, make_scorer(None, problem), seed=0)
        return np.ptp(scored["holdout_intervals"]["best_estimator"]["accuracy"])

    assert width(group="day") > 1.5 * width()


@pytest.mark.parametrize("flags", [{"group": "DAY"}, {"drop": "Day"}])
def test_the_order_may_be_named_by_another_flag(flags):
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
def test_a_fold_that_nothing_could_learn_from_is_skipped(rows, flags):
    problem = prepared(rows, order_by="day", **flags)
    assert [len(train) for train, _ in problem.folds] == [32, 48, 64, 80]
    assert "Skipped 1 of 5 folds" in " ".join(describe(problem, Settings(task="classify", data="")))


def test_too_few_folds_or_a_weightless_holdout_are_refused():
    with pytest.raises(InputError, match="Only 1 of 5 folds"):
        prepared(table([0] * 70 + [0, 1] * 25), order_by="day")
    with pytest.raises(InputError, match="Every hold-out row has the weight 0"):
        prepared(table([0, 1], w=1 * (np.arange(N) < 90)), order_by="day", weight="w")


@pytest.mark.filterwarnings("error")
def test_baselines_cope_with_a_class_of_no_weight():
    problem = prepared(table(["a", "b", "c"], w=np.arange(N) % 3), weight="w")
    settings = Settings(task="classify", data="", class_weight="balanced")
    for model in fit_baselines(problem, problem.train, settings).values():
        assert model.classes_.tolist() == ["b", "c"]


def test_dates_as_categories_match_in_a_frame_that_holds_dates():
    days = pd.date_range("2024-01-01", periods=3).repeat(N // 3)
    rows = table([0, 1]).assign(day=days)
    problem = prepared(rows, categorical="day")
    expected = problem.encoder.fit_transform(problem.train.X)
    actual = problem.encoder.transform(rows.loc[problem.train.X.index])
    np.testing.assert_array_equal(actual, expected)


def test_no_scaling_may_be_spelt_as_in_python():
    space = read_request("regress", {}, None, ["scaling=None,robust"]).space
    assert space.grids[0]["scaling"] == ["none", "robust"]

import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError
from hpsearch.runs.data.duplicates import find_duplicates


def survey(n, levels, seed=0):
    """Answers on scales of these sizes, and a noisy class."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"q{at}": rng.integers(size, size=n) for at, size in enumerate(levels)})
    return frame.assign(y=(frame["q0"] + rng.normal(size=n) > levels[0] / 2).astype(int))


def duplicates(frame):
    return find_duplicates(frame.drop(columns="y"), frame["y"].to_numpy())


def coarse_tables():
    rng, answers = np.random.default_rng(1), survey(2000, [2] * 6)
    yield "three yes/no columns", survey(500, [2, 2, 2])
    yield "a few rows for each cell", survey(1000, [4, 4, 4, 4])
    yield "a few repeats", survey(1000, [30, 10, 10, 4])
    yield "one column", survey(1000, [60])
    yield "a column in two units", survey(800, [20, 30]).eval("litres = q1 / 4")
    yield "a target without noise", answers.assign(y=answers.drop(columns="y").sum(axis=1) % 2)
    yield "a continuous target", answers.assign(y=rng.normal(size=2000))
    yield "one-hot columns", pd.get_dummies(survey(2000, [4, 10]), columns=["q0", "q1"])


@pytest.mark.parametrize("frame", [pytest.param(f, id=name) for name, f in coarse_tables()])
def test_rows_that_repeat_by_chance_are_no_copies(frame):
    assert duplicates(frame) is None


@pytest.mark.parametrize("levels", [[1000] * 4, [30, 10, 10, 4], [4, 4, 4, 4]])
def test_a_table_that_was_copied_is_found_however_coarse(levels):
    numbers = duplicates(pd.concat([survey(300, levels)] * 3)).reshape(3, -1)
    assert (numbers == numbers[0]).all()
    assert len(set(numbers[0])) > 150


def test_an_oversampled_class_is_found():
    frame = survey(500, [1000] * 4)
    numbers = duplicates(pd.concat([frame, *[frame[:25]] * 19]))
    assert len(set(numbers)) == 500


def test_a_usual_case_such_as_all_zeros_is_not_held_together():
    frame = survey(500, [1000] * 4)
    frame.loc[:199] = 0
    numbers = duplicates(pd.concat([frame, frame[-10:]]))
    assert len(set(numbers)) == 500


@pytest.fixture
def copied():
    """Each row three times, under different identifiers, sites and days."""
    frame = pd.concat([survey(200, [1000] * 3)] * 3).sample(frac=1, random_state=0)
    rows = np.arange(len(frame))
    return frame.assign(id=[f"r{row}" for row in rows], site=rows % 30, day=rows // 10)


@pytest.mark.parametrize(
    "flags",
    [
        {"drop": ["site", "day"]},
        {"drop": ["site", "day"], "task": "regress"},
        {"drop": "day", "group": "site"},
        {"drop": ["site", "day"], "order_by": "day"},
    ],
)
def test_copies_stay_on_one_side_of_every_split(prepared, copied, flags):
    problem = prepared(copied, target="y", **flags)
    keys = [
        part.X["q0"] * 10**6 + part.X["q1"] * 1000 + part.X["q2"]
        for part in (problem.train, problem.test)
    ]
    splits = [
        keys,
        *((keys[0].iloc[train], keys[0].iloc[scored]) for train, scored in problem.folds),
    ]
    assert all(not set(train) & set(test) for train, test in splits)
    assert "400 duplicate rows" in problem.notes[-1] and problem.n_without_target == 0


def test_copies_are_still_stratified(prepared, copied):
    problem = prepared(copied.drop(columns=["site", "day"]), target="y")
    assert len(problem.test) == 120
    share = copied["y"].mean()
    for y in [problem.test.y, *(problem.train.y[scored] for _, scored in problem.folds)]:
        assert y.sum() == pytest.approx(share * len(y), abs=4)


def test_copies_can_be_split(prepared, copied):
    problem = prepared(copied, target="y", drop=["site", "day"], split_duplicates=True)
    assert problem.train.groups is None and not problem.notes


def test_training_goes_without_the_copies_of_a_test_files_rows(prepared):
    frame = survey(300, [1000] * 3)
    problem = prepared(frame[:250], frame[200:])
    assert (len(problem.train), len(problem.test)) == (200, 100)
    assert "training goes without 50 rows" in problem.notes[-1]
    with pytest.raises(InputError, match="Every training row has a copy"):
        prepared(frame, frame)


def measured(n=300, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, n_columns))).add_prefix("x")
    return frame.assign(y=rng.integers(2, size=n))


def inexact_copies():
    rng, rows = np.random.default_rng(1), measured()
    thrice = pd.concat([rows] * 3)
    seconds = rng.integers(10**7, size=900)
    yield "rounded", pd.concat([rows, rows.round(4), rows.round(2)])
    yield "one decimal", pd.concat([rows, rows.round(1), rows.round(3)])
    yield "jittered", thrice.assign(x0=thrice["x0"] + rng.normal(0, 0.001, 900))
    yield "timestamps", thrice.assign(at=pd.to_datetime(seconds, unit="s"))
    yield "seconds", thrice.assign(at=1_700_000_000 + seconds)
    yield "three exports", thrice.assign(at=pd.date_range("2024-01-01", periods=3).repeat(300))
    both = pd.concat([rows, rows.round(3), rows.round(2)])
    yield "both", both.assign(at=pd.to_datetime(seconds, unit="s"), shop=["a", "b", "c"] * 300)


@pytest.mark.parametrize("frame", [pytest.param(f, id=name) for name, f in inexact_copies()])
def test_copies_may_differ_by_rounding_or_a_timestamp(frame):
    numbers = duplicates(frame).reshape(3, -1)
    assert (numbers == numbers[0]).all() and len(set(numbers[0])) >= 298


def test_far_values_do_not_make_a_columns_other_values_alike():
    frame = survey(240, [60, 6]).assign(size=np.random.default_rng(0).normal(50, 10, 240))
    frame.loc[:20, "size"] = 999_999
    assert duplicates(frame) is None


def test_rounded_copies_are_found_in_a_long_table():
    rows = measured(10_000)
    numbers = duplicates(pd.concat([rows, rows[:2000].round(3)]))
    assert (numbers[:2000] == numbers[10_000:]).all()


@pytest.mark.parametrize("n_columns", [1, 2, 3])
@pytest.mark.parametrize("n", [100, 3000])
def test_rows_that_are_close_by_chance_or_in_a_smooth_series_are_no_copies(n, n_columns):
    rows = measured(n, n_columns).assign(at=pd.date_range("2024-01-01", periods=n))
    assert duplicates(rows) is None
    series = rows.filter(like="x").cumsum().cumsum()
    assert duplicates(rows.assign(**series)) is None


@pytest.mark.parametrize("text", ["the {} of them", "第{}号の感想"])
def test_rows_that_differ_in_real_text_are_no_copies(prepared, text):
    rows = pd.concat([measured()] * 2).assign(remark=[text.format(n) for n in range(600)])
    for flags in ({}, {"drop": "remark"}):
        assert prepared(rows, target="y", **flags).train.copies is None


@pytest.mark.parametrize(
    "flags", [{"keep": "id"}, {"drop": "x0"}, {"drop": ["at", "site"]}, {"categorical": "at"}]
)
def test_the_holdout_does_not_depend_on_the_features(prepared, flags):
    rows = measured().round(3)
    rows = pd.concat([rows, rows[:100], rows[50:150].assign(x0=0.5)]).assign(
        id=[f"r{n}" for n in range(500)],
        site=np.arange(500) % 3,
        at=pd.date_range("2024-01-01", periods=100).repeat(5),
    )
    plain, other = (prepared(rows, target="y", **each) for each in ({}, flags))
    assert plain.train.copies is not None and plain.test.X.index.equals(other.test.X.index)


def test_in_time_order_snapshots_are_no_copies_but_stamped_rows_are(prepared):
    rows = pd.concat([measured(100)] * 8)
    snapshots = prepared(rows.assign(at=np.arange(800) // 100), target="y", order_by="at")
    assert snapshots.train.copies is None
    stamps = pd.to_datetime(np.random.default_rng(0).integers(10**7, size=200), unit="s")
    stamped = prepared(rows[:200].assign(at=stamps), target="y", order_by="at")
    assert not set(stamped.train.X["x0"]) & set(stamped.test.X["x0"])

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
    problem = prepared(copied, target="y", drop=["site", "day"])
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

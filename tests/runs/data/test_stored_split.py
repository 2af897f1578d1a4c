"""A run's folder holds its split, so `refit` decides nothing again."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

from hpsearch import InputError
from hpsearch.runs.data.overview import describe
from hpsearch.runs.data.problem import restore
from hpsearch.runs.request.settings import Settings


@pytest.mark.parametrize(
    "flags",
    [{"repeats": 2}, {"group": "site"}, {"order_by": "day", "weight": "w"}, {}],
)
def test_the_stored_split_wins_over_the_settings(prepared, flags):
    rng, n = np.random.default_rng(0), 200
    rows = pd.DataFrame(rng.normal(size=(n, 2)).round(3), columns=["a", "b"]).assign(
        site=rng.choice(list("ABCDEFGHIJ"), n),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(50, size=n), "D"),
        w=rng.integers(1, 4, n),
        y=rng.choice(["no", "yes", ""], n),
    )
    test = None if flags else rows[:30]
    first = prepared(pd.concat([rows, rows[:60]]), test, **flags)
    others = Settings(
        task="classify", data="train.csv", seed=1, cv=2, test=None if flags else "test.csv"
    )
    again = restore(
        others, first.roles, first.columns, first.formats, lambda *_: first.split_arrays()
    )
    assert again.digest == first.digest
    assert_equal(again.folds, first.folds)
    assert_array_equal(*(each.train.followed_by(each.test).groups for each in (first, again)))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["a"], "1 feature, a number."),
        (["a", "b"], "2 features, all numbers."),
        (["a", "c", "d"], "3 features: 2 categories, 1 number."),
        (["a", "b", "e"], "3 features: 2 numbers, 1 text column."),
    ],
)
def test_the_overview_counts_the_features(prepared, columns, expected):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("aby"))
    rows = rows.assign(c=["p", "q"] * 20, d=["r", "s", "t", "u"] * 10)
    rows["e"] = [f"a note of {n} words" + " more" * n for n in range(40)]
    problem = prepared(rows[[*columns, "y"]], task="regress")
    assert expected in describe(problem, Settings(task="regress", data=""))


def test_numbers_are_kept_when_their_only_word_is_held_out(prepared):
    rows = pd.DataFrame({"power": [*(f"{n}.5" for n in range(199)), "van"], "day": range(200)})
    rows = rows.assign(y=np.sin(rows["day"]))
    problem = prepared(rows, task="regress", order_by="day")
    assert "van" in set(problem.test.X["power"])
    assert problem.columns.used["power"] == "text"


def test_an_infinite_weight_is_refused_by_its_line(prepared):
    rows = pd.DataFrame(np.random.default_rng(0).uniform(size=(40, 3)), columns=list("awy"))
    rows.loc[5, "w"] = np.inf
    with pytest.raises(InputError, match="line 7, column 'w': 'inf'"):
        prepared(rows, task="regress", weight="w")

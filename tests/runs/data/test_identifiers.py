"""Rows of one patient or customer stay together, and categories stay categories."""

import numpy as np
import pandas as pd
import pytest

from hpsearch.runs.data.overview import describe
from hpsearch.runs.request.settings import Settings

N = 150
EVEN = np.repeat(np.arange(N), 8)
UNEVEN = np.repeat(np.arange(N), np.random.default_rng(0).geometric(0.2, N))
LONG_TAILED = np.random.default_rng(0).zipf(1.3, 1200) % 400
RANDOM = np.random.default_rng(0).integers(N, size=1200)


def word(number):
    return "".join("bdfgklmnpr"[int(digit)] + "a" for digit in str(number))


def visits(name, owners, spelt="C{:04}".format):
    """Each owner has a class of their own, which no feature explains."""
    rng = np.random.default_rng(1)
    owners = rng.permutation(owners)
    x, y = rng.normal(size=len(owners)).round(4), rng.integers(2, size=owners.max() + 1)[owners]
    return pd.DataFrame({name: list(map(spelt, owners)), "x": x, "y": y})


@pytest.mark.parametrize(
    ("name", "owners", "spelt"),
    [
        ("customer_id", EVEN, "C{:04}".format),
        ("customer_id", LONG_TAILED, int),
        ("patient", np.repeat(np.arange(60), 40), word),
        ("device_id", RANDOM, int),
        ("Kunde", UNEVEN, "K-{}".format),
        ("患者", RANDOM, lambda n: f"{(n + 1) * 2654435761 % 2**32:08x}"),
        ("contact", UNEVEN, lambda n: f"{word(n)}@example.com"),
        ("nom", EVEN, lambda n: f"{word(n)} {word(n + 7)}"),
        ("пациент", UNEVEN, lambda n: 1001 + n),
    ],
)
def test_an_identifier_keeps_its_rows_on_one_side(prepared, name, owners, spelt):
    problem = prepared(visits(name, owners, spelt), cv=3)
    ids = problem.train.X[name]
    assert not set(ids) & set(problem.test.X[name])
    assert all(not set(ids.iloc[a]) & set(ids.iloc[b]) for a, b in problem.folds)
    assert problem.roles.group == problem.task.group == name
    assert list(problem.columns.used) == ["x"] and "--keep" in problem.notes[-1]
    assert f"whole groups of {name}" in describe(problem, Settings(task="classify", data=""))[-1]


@pytest.mark.parametrize(
    ("name", "owners", "spelt"),
    [
        ("store", np.repeat(np.arange(45), 20), "S{}".format),
        ("store_id", np.repeat(np.arange(45), 100), "S{}".format),
        ("resource_id", LONG_TAILED, "c{}".format),
        ("brand", RANDOM, word),
    ],
)
def test_a_category_stays_one(prepared, name, owners, spelt):
    problem = prepared(visits(name, owners, spelt))
    assert problem.roles.group is None and problem.columns.used[name] == "category"


@pytest.mark.parametrize("slope", [0, 1])
def test_a_whole_number_that_repeats_stays_a_number(prepared, slope):
    rows = visits("dose", EVEN, int)
    rows["y"] = slope * rows["dose"] + rows["x"]
    problem = prepared(rows, task="regress")
    assert problem.roles.group is None and problem.columns.used["dose"] == "number"


def test_keep_undoes_the_grouping_and_drop_does_not(prepared):
    rows = visits("customer_id", EVEN, int)
    kept = prepared(rows, keep="customer_id")
    assert kept.train.groups is None and "customer_id" in kept.columns.used
    assert prepared(rows, drop="customer_id").test.X.index.equals(prepared(rows).test.X.index)


def test_a_row_without_an_identifier_is_a_group_of_its_own(prepared):
    rows = visits("customer_id", EVEN)
    rows.loc[:29, "customer_id"] = None
    problem = prepared(rows)
    assert len({*problem.train.groups, *problem.test.groups}) == N + 30


def test_customers_who_are_alike_are_no_copies(prepared):
    rows = visits("customer_id", EVEN)
    rows["x"] = rows["customer_id"].str[1:].astype(int) % 40
    problem = prepared(rows.assign(z=rows["x"] % 3))
    assert len(problem.train) + len(problem.test) == len(rows)


def test_a_test_file_or_an_order_tells_whether_customers_return(prepared):
    rows = visits("customer_id", EVEN)
    rows.insert(0, "month", np.arange(len(rows)) % 12)
    is_new = rows["customer_id"] < "C0030"
    assert prepared(rows[~is_new], rows[is_new]).roles.group == "customer_id"
    for problem in (prepared(rows[200:], rows[:200]), prepared(rows, order_by="month")):
        assert problem.roles.group is None and "--group customer_id" in problem.notes[-1]


@pytest.mark.parametrize(
    ("name", "spelt"),
    [("week", int), ("fiscal quarter", lambda n: f"{1990 + n // 4}-Q{n % 4 + 1}")],
)
def test_a_period_stays_a_feature_although_its_rows_are_alike(prepared, name, spelt):
    problem = prepared(visits(name, EVEN, spelt))
    assert problem.roles.group is None and name in problem.columns.used

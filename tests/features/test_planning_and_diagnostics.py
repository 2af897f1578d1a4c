"""Which columns are left out, and which are warned of."""

import numpy as np
import pandas as pd
import pytest

from hpsearch.features import (
    count_shared_rows,
    leakage_warnings,
    missing_code_warnings,
    plan_columns,
)

N = 200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_plan(rng):
    frame = pd.DataFrame(
        {
            "instant": np.arange(1, N + 1),
            "before sorting": rng.permutation(N),
            "CustomerID": rng.permutation(10**6)[:N],
            "remark": [f"said {n}" for n in range(N)],
            "same": "x",
            "empty": np.nan,
            "founded": np.arange(1800, 1800 + N),
            "paid": rng.permutation(10**6)[:N],
            "tick": ["x", None] * (N // 2),
            "when": pd.date_range("2020", periods=N),
        }
    ).sample(frac=0.8, random_state=0)
    plan = plan_columns(frame)
    numbers = {"founded": "number", "paid": "number"}
    assert plan.used == numbers | {"remark": "text", "tick": "category", "when": "date"}
    reasons = [reason.split(":")[0] for reason in plan.dropped.values()]
    assert reasons == [*["a row number"] * 2, "an identifier", "constant", "empty"]
    overruled = plan_columns(frame, keep=["INSTANT"], categorical=["customerid"]).used
    assert (overruled["instant"], overruled["CustomerID"]) == ("number", "category")


def test_a_lone_feature_that_counts_up_is_kept():
    assert plan_columns(pd.DataFrame({"dose": range(N)})).used == {"dose": "number"}


@pytest.mark.parametrize("spell", [int, "p{}".format])
def test_an_identifier_that_repeats_is_left_out_with_a_hint(rng, spell):
    people = rng.permutation(10**6)[:N]
    ids = {"patient_id": people[: N - 6], "ID": people[: N // 8], "store_id": people[:25]}
    frame = pd.DataFrame({name: map(spell, np.resize(each, N)) for name, each in ids.items()})
    plan = plan_columns(frame)
    assert list(plan.used) == ["store_id"]
    assert all(f"--group {name!r}" in reason for name, reason in plan.dropped.items())


def test_target_leakage(rng):
    features = pd.DataFrame(rng.normal(size=(N, 4)), columns=list("abcd"))
    features["band"] = np.where(features["d"] > 0, "up", "down")
    kinds = plan_columns(features).used

    def suspects(target, classify):
        warned = " ".join(leakage_warnings(features, target.rename("y"), kinds, classify))
        return [name for name in features if f"--drop {name!r}" in warned]

    assert suspects(features["a"] + 2 * features["c"], False) == ["a", "c"]
    assert suspects(np.tanh(features["b"]), False) == ["b"]
    assert suspects(features["d"] > 0, True) == ["d", "band"]
    noisy = features["a"] + rng.normal(0, 0.2, N)
    assert suspects(noisy, False) == suspects(noisy > 0, True) == []
    assert suspects(features["a"] == features["a"].max(), True) == []


@pytest.mark.parametrize(
    ("values", "flag"),
    [
        ([*range(20), -999], "--missing -999"),
        ([*range(900), -200, -200], "--missing -200"),
        ([*range(20), 99, 99], "--missing 99"),
        ([*range(100), 99], None),
        ([-1, 0, 1] * 9, None),
        ([-1, 1] * 9, None),
        ([*range(-200, 200, 10), -200], None),
    ],
)
def test_missing_codes(values, flag):
    warnings = missing_code_warnings(pd.DataFrame({"x": values, "t": "text"}))
    assert [flag in warning for warning in warnings] == ([True] if flag else [])


def test_shared_rows_whatever_the_types():
    train = pd.DataFrame({"n": [1, 2, 3], "c": pd.Categorical(["a", "b", None])})
    test = pd.DataFrame({"c": ["a", "a", None, "b"], "n": [1.0, 1.0, 3.0, 2.5]})
    assert count_shared_rows(train, test) == 3


def test_identifiers_are_known_without_a_separator_in_their_names():
    numbers = np.random.default_rng(0).integers(100, size=150)
    frame = pd.DataFrame(dict.fromkeys(["userid", "customer_no", "uid", "lipid", "paid"], numbers))
    assert list(plan_columns(frame).used) == ["lipid", "paid"]

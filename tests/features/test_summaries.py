"""New rows are checked against the training columns."""

import pickle

import numpy as np
import pandas as pd
import pytest

from hpsearch import TableEncoder


def table(seed, n):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.uniform(30, 150, n),
            "income": rng.lognormal(10, 1, n),
            "claims": np.where(rng.random(n) < 0.8, 0, rng.pareto(2, n)),
            "weight": np.where(rng.random(n) < 0.1, np.nan, rng.normal(75, 10, n)),
            "month": rng.integers(1, 13, n),
            "smoker": rng.choice(["yes", "no"], n),
            "town": pd.Categorical([f"town {number}" for number in rng.zipf(1.5, n)]),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D"),
        }
    )


@pytest.fixture(scope="module")
def encoder():
    return pickle.loads(pickle.dumps(TableEncoder().fit(table(0, 1000))))


@pytest.mark.parametrize("n", [1, 3, 30, 1000])
def test_ordinary_rows_pass(encoder, n):
    assert [sentence for seed in range(1, 11) for sentence in encoder.check(table(seed, n))] == []


@pytest.mark.parametrize("n_labels", [150, 400, 1500, 6000])
def test_new_rows_of_a_column_of_rare_labels_pass(n_labels):
    shops = np.random.default_rng(0).integers(n_labels, size=6 * n_labels)
    frame = pd.DataFrame({"shop": shops.astype(str)})
    encoder = TableEncoder({"shop": "category"}).fit(frame[: 2 * n_labels])
    assert encoder.check(frame[2 * n_labels :]) == []
    assert len(encoder.check(frame + "x")) == 1


def test_rows_of_one_later_day_pass(encoder):
    assert encoder.check(table(1, 200).assign(day=pd.Timestamp("2022-12-01"))) == []


def test_one_odd_value_among_as_many_rows_as_trainings_is_no_shift(encoder):
    new = table(1, 1000)
    new.loc[0, ["size", "smoker", "month"]] = 300, "pipe", np.nan
    assert encoder.check(new) == []
    assert len(encoder.check(new[:1])) == 3
    assert len(encoder.check(new.replace({"size": {300: 1e9}}))) == 1


def test_changed_distributions_are_named_the_largest_first(encoder):
    new = table(1, 500)
    smoker = np.where(np.arange(500) < 445, "yes", "no")
    changed = new.assign(size=new["size"] * 1.25, smoker=smoker, claims=0.0, month=12)
    month, smoker, size, claims = encoder.check(changed)
    assert month.startswith("'month' has 100%") and claims.startswith("'claims' is 0 in 100.0%")
    assert "89.0% of its values" in smoker or "11.0% of its values" in smoker
    assert size.startswith("'size' has") and "of its values above" in size


@pytest.mark.parametrize(
    ("name", "change", "says"),
    [
        ("smoker", lambda c: c.str[0].str.upper(), "labels that training never had"),
        ("smoker", lambda c: c.mask(c.index == 0, "pipe"), "('pipe') in 1 of 50 rows"),
        ("smoker", lambda c: "?", "is missing in 50 of 50 rows"),
        ("town", lambda c: c.str.replace("town", "city"), "labels that training never had"),
        ("size", lambda c: c.mask(c.index < 2), "2 of 50 rows, against no row in training"),
        ("weight", lambda c: np.nan, "is missing in 50 of 50 rows"),
        ("size", lambda c: c.mask(c.index == 0, 300), "in 1 of 50 rows, reaching 300."),
        ("weight", lambda c: c * 2.2, "100% of its values above"),
        ("income", lambda c: c / 1000, "100% of its values below"),
        ("claims", lambda c: c * 1000, "100% of its values other than 0 above"),
        ("income", lambda c: c.mask(c.index == 0, -999), "in 1 of 50 rows, reaching -999."),
        ("day", lambda c: pd.Timestamp("2053-10-28"), "reaching 2053-10-28."),
    ],
)
def test_a_changed_column_gets_one_sentence(encoder, name, change, says):
    new = table(1, 50)
    (sentence,) = encoder.check(new.assign(**{name: change(new[name])}))
    assert sentence.startswith(repr(name)) and says in sentence


def test_one_row_far_outside_the_range():
    encoder = TableEncoder().fit(pd.DataFrame({"size": np.linspace(30, 150, 100)}))
    assert encoder.check(pd.DataFrame({"size": [170]})) == []
    assert encoder.check(pd.DataFrame({"size": [300]})) == [
        "'size' lies far outside training's range of 30 to 150 in its one row, reaching 300."
    ]


def test_a_column_that_was_empty():
    encoder = TableEncoder({"x": "number"}).fit(pd.DataFrame({"x": [np.nan] * 5}))
    assert encoder.check(pd.DataFrame({"x": [np.nan]})) == []
    assert encoder.check(pd.DataFrame({"x": [1]})) == ["'x' has values, and training had none."]


def test_zeros_and_the_first_of_1970_in_place_of_missing_values_are_named():
    heights = np.r_[120, np.linspace(160, 190, 29)]  # its long tail gives a wide margin
    frame = pd.DataFrame({"height": heights, "day": pd.date_range("2024-01-01", periods=30)})
    new = frame.assign(height=0, day=pd.Timestamp(0))
    of_height, of_day = TableEncoder().fit(frame).check(new)
    assert of_height.endswith("30 of 30 rows, reaching 0.") and of_day.endswith(
        "reaching 1970-01-01."
    )

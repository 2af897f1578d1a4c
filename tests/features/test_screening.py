import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hpsearch import InputError, TableEncoder

NOISE = [f"noise {n}" for n in range(20)]


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 600
    return pd.DataFrame(rng.normal(size=(n, 23)), columns=[*NOISE, "a", "b", "c"]).assign(
        colour=rng.choice(["red", "blue"], n),
        town=rng.choice([f"town {n}" for n in range(30)], n),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n), "D"),
    )


def screened(frame, y, **settings):
    return list(TableEncoder(screen=True, **settings).fit(frame, y).schema_.columns)


def test_keeps_columns_that_matter_only_together(frame):
    y = 3 * np.sign(frame["a"] * frame["b"]) + 2 * (frame["colour"] == "red")
    assert screened(frame, y) == ["a", "b", "colour"]


@pytest.mark.parametrize("labels", [["low", "high"], [False, True], [7, -7]])
def test_classes_of_any_type(frame, labels):
    assert screened(frame, [labels[value > 0] for value in frame["c"]]) == ["c"]


def test_each_target_counts_whatever_its_unit(frame):
    assert screened(frame, frame[["a", "b"]] * [1e6, 1e-6]) == ["a", "b"]


def test_keeps_every_column_if_all_matter(frame):
    assert screened(frame[NOISE[:8]], frame[NOISE[:8]].sum(axis=1)) == NOISE[:8]


@pytest.mark.parametrize("y", [np.zeros(600), np.random.default_rng(1).normal(size=600)])
def test_something_is_left_when_nothing_matters(frame, y):
    assert screened(frame, y)


def test_a_screened_encoder_takes_the_same_table_and_encodes_the_rest_as_usual(frame):
    y = frame["a"] + np.random.default_rng(1).normal(0, 0.5, len(frame))
    encoder = TableEncoder(screen=True, bins=4).fit(frame, y)
    matrix = pickle.loads(pickle.dumps(encoder)).transform(frame.to_numpy())
    rest = frame[list(encoder.schema_.columns)]
    assert "a" in rest and rest.shape[1] <= 3
    assert_array_equal(matrix, TableEncoder(bins=4).fit_transform(rest))


def test_refusals(frame):
    with pytest.raises(InputError, match="needs a target"):
        TableEncoder(screen=True).fit(frame)
    with pytest.raises(InputError, match="screen is 'yes'"):
        TableEncoder(screen="yes").fit(frame, frame["a"])


@pytest.mark.parametrize("small", [0, 1e-4])
def test_a_column_that_matters_only_in_rows_of_little_weight_is_left_out(frame, small):
    counts = np.arange(len(frame)) % 2 == 0
    y = np.where(counts, frame["a"], frame["b"])
    assert screened(frame, y) == ["a", "b"]
    encoder = TableEncoder(screen=True).fit(frame, y, sample_weight=np.where(counts, 1, small))
    assert encoder.schema_.columns.keys() & {"a", "b"} == {"a"}

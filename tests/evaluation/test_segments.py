"""Cutting a column into segments, and naming those where a model does worse."""

import numpy as np
import pandas as pd
import pytest

from hpsearch.evaluation.scores import Sample
from hpsearch.evaluation.segments import segments, weak_segments
from hpsearch.models.tasks import Classification, Regression

DAYS = pd.date_range("2024-01-01", periods=20)
BOTH = np.array([0, 1])


@pytest.mark.parametrize(
    ("values", "first", "last", "sizes"),
    [
        (["b", None, "a", "a"], "a", "(missing)", [2, 1, 1]),
        ([3.0, 1.0, 1.0], "1", "3", [2, 1]),
        ([0] * 80 + list(range(1, 21)), "0", "1 to 20", [80, 20]),
        (DAYS, "2024-01-01 to 2024-01-04", "2024-01-17 to 2024-01-20", [4] * 5),
        (list(map(str, range(60))), "0", "(other labels)", [1] * 50 + [10]),
        (pd.to_timedelta([0, 9], "h"), "00:00:00", "09:00:00", [1, 1]),
        ([np.nan], "(missing)", "(missing)", [1]),
    ],
)
def test_segments_are_labels_or_bands(values, first, last, sizes):
    codes, names = segments(pd.Series(values))
    assert (names[0], names[-1], np.bincount(codes).tolist()) == (first, last, sizes)


def test_a_contract_whose_leavers_are_all_missed_is_named():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(1400, 15))).assign(contract=["long"] * 300 + ["short"] * 1100)
    y = np.r_[np.arange(300) < 8, rng.random(1100) < 0.35].astype(int)
    flagged = np.where(X.contract == "long", 0, y ^ (rng.random(1400) < 0.12))
    sample = Sample(Classification().for_split(y, y), y, np.ones(1400))
    inaccurate, weak = weak_segments(sample, np.eye(2)[flagged], X)
    assert inaccurate[:4] == ("contract", "short", 1100, "accuracy")
    assert weak[:5] == ("contract", "long", 8, "recall", 0.0)
    assert weak.elsewhere == pytest.approx(flagged[300:][y[300:] == 1].mean())


@pytest.mark.parametrize("task", [Classification().for_split(BOTH, BOTH), Regression()])
def test_a_segment_of_most_rows_is_set_against_the_rest(task):
    X = pd.DataFrame({"contract": ["short"] * 360 + ["long"] * 40})
    is_wrong = (np.arange(400) < 140) * 1
    outputs = is_wrong if isinstance(task, Regression) else np.eye(2)[is_wrong]
    (weak,) = weak_segments(Sample(task, np.zeros(400, int), np.ones(400)), outputs, X)
    assert (weak.segment, weak.n_rows) == ("short", 360)
    assert abs(weak.value - weak.elsewhere) == pytest.approx(140 / 360)


def test_only_errors_that_are_larger_beyond_chance_are_named():
    rng = np.random.default_rng(0)
    X, errors = pd.DataFrame(rng.normal(size=(600, 60))), rng.standard_t(3, 600)
    sample = Sample(Regression(), np.zeros(600), np.ones(600))
    assert weak_segments(sample, errors, X) == []
    (weak,) = weak_segments(sample, errors * np.where(X[7] > 0.85, 3, 1), X)
    assert (weak.column, weak.metric, weak.n_rows) == ("7", "mae", 120)


def test_the_rows_of_one_group_are_not_much_evidence():
    groups = np.arange(600) // 30
    errors, X = (
        np.random.default_rng(0).normal(size=20)[groups],
        pd.DataFrame({"shop": groups % 10}),
    )
    assert weak_segments(Sample(Regression(), np.zeros(600), np.ones(600)), errors, X)
    assert not weak_segments(Sample(Regression(), np.zeros(600), np.ones(600), groups), errors, X)

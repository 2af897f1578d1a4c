from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError
from hpsearch.models.tasks import new_task
from hpsearch.runs.data.overview import data_warnings
from hpsearch.runs.data.problem import prepare
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.data.splits import effective_rows, hold_out, single_fold
from hpsearch.runs.model import build_model
from hpsearch.runs.request.settings import Settings


@pytest.fixture
def visits(tmp_path):
    rng, n = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "ward": [chr(0x3041 + number) for number in rng.integers(60, size=n)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=n), "D"),
            "dose": rng.normal(size=n),
            "ill": rng.random(n) < 0.3,
        }
    )
    frame.to_csv(tmp_path / "visits.csv", index=False)
    return lambda **flags: Settings(task="classify", data=str(tmp_path / "visits.csv"), **flags)


def splits_of(problem, column):
    values = problem.train.X[column]
    folds = [(values.iloc[train], values.iloc[scored]) for train, scored in problem.folds]
    return [(values, problem.test.X[column]), *folds]


@pytest.mark.parametrize("flags", [{}, {"group": "ward"}])
def test_each_repeat_scores_every_row_once_in_other_folds(visits, flags):
    once, thrice = (prepare(visits(repeats=count, **flags)) for count in (1, 3))
    scored = [tuple(rows) for _, rows in thrice.folds]
    assert scored[:5] == [tuple(rows) for _, rows in once.folds] and len(set(scored)) == 15
    for start in (0, 5, 10):
        assert sorted(np.concatenate(scored[start : start + 5])) == list(range(len(once.train)))


@pytest.mark.parametrize(
    ("flags", "n_folds"),
    [
        ({}, 15),
        ({"time": 600}, 15),
        ({"repeats": 1}, 5),
        ({"strategy": "random"}, 5),
        ({"order_by": "day"}, 5),
        ({"group": "ward"}, 5),
        ({"cv": 10}, 10),
        ({"test_size": 0.2}, 5),
    ],
)
def test_an_adaptive_search_of_a_tiny_table_repeats_its_folds(visits, flags, n_folds):
    settings = visits(**{"strategy": "adaptive", "test_size": 0.5} | flags)
    assert len(prepare(settings).folds) == n_folds


def test_folds_in_time_cannot_repeat(visits):
    with pytest.raises(InputError, match="cannot repeat"):
        prepare(visits(order_by="day", repeats=2))


@pytest.mark.parametrize("order_by", [None, "day"])
def test_a_group_is_on_one_side_of_every_split(visits, order_by):
    problem = prepare(visits(group="ward", order_by=order_by))
    assert all(not set(train) & set(test) for train, test in splits_of(problem, "ward"))
    assert len(problem.test) == pytest.approx(80, abs=10)
    assert "ward" not in problem.columns.used
    advice = "give --order-by without --group"
    assert any(advice in warning for warning in data_warnings(problem)) == bool(order_by)


def test_every_split_looks_forward_and_no_day_is_cut_in_two(visits):
    problem = prepare(visits(order_by="day"))
    assert all(train.max() < test.min() for train, test in splits_of(problem, "day"))
    assert len(problem.folds) == 5
    assert len(problem.test) == pytest.approx(80, abs=5)


@pytest.mark.parametrize("flags", [{"group": "ward"}, {"order_by": "day"}])
def test_early_stoppings_own_split_respects_groups_and_time(visits, flags):
    """A row changes the weights only if it is trained on, which shows where each row went."""
    settings = visits(**flags)
    problem = prepare(settings)
    fixed = {"neurons": [], "epochs": 1, "patience": 1, "validation_split": 0.3}
    network = build_model(settings, problem.task, problem.encoder, fixed).network
    rows, n_rows = problem.train, len(problem.train)
    start = [np.zeros((n_rows, 1)), np.zeros(1)]
    groups = rows.groups
    network.fit(np.eye(n_rows), rows.y, groups=groups, initial_weights=start)
    trained = network.fitted_.weights[0].ravel() != 0
    column = rows.X[next(iter(flags.values()))]
    assert 0.2 < (~trained).mean() < 0.4
    assert not set(column[trained]) & set(column[~trained])
    assert "group" in flags or column[trained].max() < column[~trained].min()


def test_folds_are_shuffled_and_stratified(visits):
    problem = prepare(visits())
    for _, scored in problem.folds:
        assert np.ptp(scored) > 250
        assert problem.train.y[scored].mean() == pytest.approx(problem.train.y.mean(), abs=0.015)


def test_few_groups_or_a_rare_class_count_as_fewer_rows():
    task, rows = new_task("classify", ["y"], None, None), np.arange(90_000)
    table = LabelledRows(pd.DataFrame(index=rows), rows % 2, np.ones(len(rows)), units=rows % 50)
    assert effective_rows(table, task) == 90_000
    assert effective_rows(table, replace(task, group="ward")) == 30 * 50
    assert effective_rows(replace(table, y=rows < 400), task) == 30 * 400


def test_a_single_fold_keeps_every_class_in_its_sample():
    task, rows = new_task("classify", ["y"], None, None), np.arange(200_000)
    y = np.where(rows < 10, 2, rows % 2)
    table = LabelledRows(pd.DataFrame(index=rows), y, np.ones(len(rows)))
    ((train, scored),) = single_fold(table, task, Settings(task="classify", data=""), max_rows=500)
    assert (len(train), len(scored), {*y[train]}) == (501, 10_000, {0, 1, 2})
    assert not {*train} & {*scored}


@pytest.mark.parametrize("flags", [{}, {"group": "ward"}, {"order_by": "day"}])
def test_a_short_time_takes_one_validation_set_unless_cv_is_given(visits, monkeypatch, flags):
    monkeypatch.setattr("hpsearch.runs.data.problem.CV_CELLS_PER_SECOND", 10)
    whole, short = (prepare(visits(time=time, **flags)) for time in (None, 20))
    assert short.digest == whole.digest  # so `refit`, which knows no --time, finds the same rows
    assert len(whole.folds) == len(prepare(visits(time=20, cv=5, **flags)).folds) == 5
    ((train, scored),) = short.folds
    assert sorted([*train, *scored]) == list(range(len(short.train)))
    if flags:
        assert not {*short.train.units[train]} & {*short.train.units[scored]}
    if "order_by" in flags:
        assert train.max() < scored.min()


def held_out_groups(y, groups, seed, task="regress", kind="units"):
    rows = LabelledRows(pd.DataFrame(index=range(len(y))), y, np.ones(len(y)), **{kind: groups})
    return hold_out(rows, new_task(task, ["y"]), Settings(task=task, data="", seed=seed, cv=2))


@pytest.mark.parametrize(("kind", "n_groups"), [("units", 7), ("units", 10), ("copies", 10)])
def test_held_out_groups_are_as_hard_to_predict_as_new_ones(kind, n_groups):
    """Each group has a level of its own, so the training mean's error on new groups is known."""
    rng, groups, ratios = np.random.default_rng(0), np.repeat(np.arange(n_groups), 20), []
    for seed in range(600):
        y = rng.normal(size=n_groups)[groups] + rng.normal(0, 0.3, len(groups))
        train, test = held_out_groups(y, groups, seed, kind=kind)
        mean = y[train].mean()
        ratios.append((np.mean((y[test] - mean) ** 2), 1 + 0.3**2 + mean**2))
    on_holdout, on_new_groups = np.mean(ratios, axis=0)
    assert on_holdout == pytest.approx(on_new_groups, rel=0.15)


def test_held_out_groups_have_each_class_and_a_usable_size():
    groups = np.repeat(np.arange(12), [200, *[20] * 11])
    y = np.isin(groups, [3, 4, 5])
    for seed in range(20):
        train, test = held_out_groups(y, groups, seed, "classify")
        assert set(y[train]) == set(y[test]) == {False, True} and 42 <= len(test) <= 168


def dated_tables():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    rows = pd.DataFrame({"day": days, "x": rng.normal(size=200), "y": rng.normal(size=200)})
    shuffled = rows.sample(frac=1, random_state=0)
    yield "sorted", rows, {}, True
    yield "latest first, and left out", rows[::-1], {"drop": "day"}, True
    yield "sorted by shop", rows.assign(day=np.tile(days[:40], 5)), {}, True
    yield "shuffled, with a trend", shuffled.assign(y=shuffled["y"] + shuffled.index / 20), {}, True
    yield "dates of birth", shuffled, {}, False
    yield "already in order", rows, {"order_by": "day"}, False


@pytest.mark.parametrize(
    ("rows", "flags", "is_told"), [pytest.param(*case, id=name) for name, *case in dated_tables()]
)
def test_a_date_that_orders_the_rows_is_pointed_out(prepared, rows, flags, is_told):
    warnings = " ".join(data_warnings(prepared(rows, task="regress", **flags)))
    assert ("for dates like these" in warnings and "--order-by day" in warnings) == is_told

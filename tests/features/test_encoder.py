import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hpsearch import InputError, TableEncoder, read_table
from hpsearch.features import plan_columns
from hpsearch.tables import ReadOptions, load_table

MESSY = """size, job ,grade,code,ok,day,clock,note
1.5, Private,1,007,true,13/01/2024,08:00,None
?, State,2,012,false,02/03/2024,23:30,x
-200, ?,,007,true,04/05/2024,12:00,None
4, Private,1,120,false,05/12/2024,,y
"""


def encoded(train, new=None, **settings):
    encoder = TableEncoder(**settings).fit(pd.DataFrame(train))
    matrix = encoder.transform(pd.DataFrame(train if new is None else new))
    return pd.DataFrame(matrix, columns=encoder.get_feature_names_out())


@pytest.fixture
def messy(saved):
    path = saved(MESSY)
    table = load_table(path, ReadOptions(missing=("-200",)), text=["grade"])
    encoder = TableEncoder(plan_columns(table.frame).used, table.formats, bins=2)
    return path, encoder, encoder.fit_transform(table.frame)


def test_a_frame_from_pandas_encodes_as_the_file_did(messy):
    path, encoder, matrix = messy
    raw = pd.read_csv(path)
    assert matrix.dtype == np.float32
    shuffled = raw.iloc[:, ::-1].rename(columns=str.upper).assign(extra="?")
    for frame in (raw, shuffled, raw.to_numpy(), raw.convert_dtypes(), raw.astype("category")):
        assert_array_equal(encoder.transform(frame), matrix)


@pytest.mark.parametrize("row", range(4))
def test_one_row_from_pandas(row, messy):
    path, encoder, matrix = messy
    raw = pd.read_csv(path, skiprows=range(1, row + 1), nrows=1)
    assert_array_equal(encoder.transform(raw), matrix[[row]])


def test_pickles_as_plain_data(messy):
    path, encoder, matrix = messy
    pickled = pickle.dumps(encoder, protocol=2)
    named = {name for code, name, _ in pickletools.genops(pickled) if code.name == "GLOBAL"}
    assert {n for n in named if not n.startswith(("numpy", "_codecs"))} == {"hpsearch TableEncoder"}
    assert_array_equal(pickle.loads(pickled).transform(pd.read_csv(path)), matrix)


def test_plans_and_parses_by_itself_in_a_pipeline():
    x = np.random.default_rng(0).normal(size=60).round(3)
    frame = pd.DataFrame({"id": range(60), "x": ["?", *map(str, x[1:])], "same": 1})
    assert TableEncoder().fit(frame).kinds_ == {"x": "number"}
    assert cross_val_score(make_pipeline(TableEncoder(), Ridge()), frame, x, cv=3).min() > 0.9


def test_standard_and_no_scaling_across_blocks():
    x = np.random.default_rng(0).normal(1e9, 2, (3000, 100))
    expected = StandardScaler().fit_transform(x)
    assert_allclose(TableEncoder(scaling="standard").fit_transform(x), expected, atol=1e-4)
    assert_array_equal(TableEncoder(scaling="none").fit_transform(x), x.astype(np.float32))


def test_an_outlier_does_not_swamp_the_rest():
    x = encoded({"x": [*np.linspace(0, 1, 99), 1e300]})["x"]
    assert x[:99].std() > 0.5
    assert x[99] == pytest.approx(13.4, abs=0.1)


def test_a_column_of_mostly_zeros_keeps_its_sizes_apart():
    gain = encoded({"gain": [0] * 95 + [2000, 3000, 5000, 8000, 99999]})["gain"]
    assert gain[0] == 0
    assert np.diff(gain[94:]).min() > 0.15


@pytest.mark.parametrize("scaling", ["robust", "standard"])
def test_constant_and_empty_columns_do_no_harm(scaling):
    kinds = {"same": "number", "empty": "number"}
    matrix = encoded({"same": [0.1] * 7, "empty": np.nan}, kinds=kinds, scaling=scaling)
    assert_allclose(matrix, [[0, 0, 1]] * 7, atol=1e-9)


def test_missing_values_and_bins():
    matrix = encoded({"x": [0, 2, 10, None]}, {"x": [-5, 1, 6, None]}, bins=2, scaling="none")
    assert list(matrix) == ["x", "x_missing", "x_bin_1", "x_bin_2"]
    uncentred = np.array([[-5, 0, 0, 0], [1, 0, 0.5, 0], [6, 0, 1, 0.5], [2, 1, 1, 0]])
    np.testing.assert_array_equal(matrix, uncentred - [0, 0, 0.75, 0.25])


def test_a_column_of_mostly_zeros_gets_centred_bins_over_its_other_values():
    column = {"x": np.append(np.zeros(900), np.arange(1, 101))}
    bins = encoded(column, column, bins=16).filter(like="bin")
    assert bins.shape[1] >= 12
    np.testing.assert_allclose(bins.mean(), 0, atol=0.01)


def test_a_wide_table_gets_fewer_bins():
    x = np.random.default_rng(0).normal(size=(50, 500))
    assert TableEncoder(bins=32).fit_transform(x).shape == (50, 2000)


def test_rare_and_unseen_labels_share_an_input():
    train = {"c": ["red", "blue"] * 20 + [f"rare {n}" for n in range(10)]}
    matrix = encoded(train, {"c": ["RED ", "rare 3", "new", None]})
    assert matrix.idxmax(axis=1).tolist() == ["c=red", "c_other", "c_other", "c_other"]
    assert not encoded({"c": ["a", "b"]}, {"c": ["new"]}).any(axis=None)


@pytest.fixture
def towns():
    town = np.random.default_rng(0).integers(600, size=4000)
    return town, pd.DataFrame({"town": [f"town {number}" for number in town]})


@pytest.mark.parametrize("as_classes", [False, True])
def test_labels_without_an_input_of_their_own_get_their_mean_target(towns, as_classes):
    town, frame = towns
    effect = np.random.default_rng(1).normal(size=600)[town]
    encoder = TableEncoder().fit(
        frame, np.where(effect > 1, "high", "low") if as_classes else effect
    )
    assert encoder.get_feature_names_out()[100:].tolist() == ["town_other", "town_mean_1"]
    encoder = pickle.loads(pickle.dumps(encoder))
    other, mean = encoder.transform(frame.map(str.upper))[:, 100:].T
    truth = effect <= 1 if as_classes else effect
    assert np.corrcoef(mean[other == 1], truth[other == 1])[0, 1] > 0.95
    assert encoder.transform(pd.DataFrame({"town": ["new"]}))[0, 100:].tolist() == [1, 0]


def test_no_training_row_sees_its_own_target_in_a_mean(towns):
    y = np.random.default_rng(1).normal(size=4000)
    encoder = TableEncoder()
    other, mean = encoder.fit_transform(towns[1], y)[:, 100:].T
    with_own = encoder.transform(towns[1])[:, -1]
    honest, leaky = np.corrcoef(np.array([y, mean, with_own])[:, other == 1])[0, 1:]
    assert abs(honest) < 0.08 < 0.3 < leaky
    assert not mean[other == 0].any()


def test_a_training_row_gets_no_mean_from_its_own_group(towns):
    town, frame = towns
    y = np.random.default_rng(1).normal(size=600)[town]
    assert not TableEncoder().fit_transform(frame, y, groups=town)[:, -1].any()


def test_the_targets_kind_decides_between_classes_and_numbers(towns):
    town, frame = towns
    numbered = TableEncoder(target_kind="category").fit_transform(frame, town % 25)
    assert_array_equal(numbered, TableEncoder().fit_transform(frame, (town % 25).astype(str)))
    two_scores = np.column_stack([town % 20, np.where(town == 0, np.nan, town % 3)])
    matrix = TableEncoder(target_kind="number").fit_transform(frame, two_scores)
    assert matrix.shape[1] == 103 and np.isfinite(matrix).all()


def test_dates_give_the_cycles_that_they_span():
    days = pd.date_range("2020-01-01", periods=800)
    matrix = encoded({"d": days})
    assert {name.split("_")[1] for name in matrix.columns[1:]} == {"week", "year"}
    assert matrix["d"].is_monotonic_increasing
    assert_allclose(matrix["d_week_sin1"][:7], matrix["d_week_sin1"][7:14], atol=1e-5)
    assert "t_day_cos1" in encoded({"t": pd.to_timedelta(range(24), "h")})


def test_the_schema_says_what_each_input_is():
    frame = pd.DataFrame({"x": [0, 2, 10, None], "c": ["a", "b", "a", "b"]})
    schema = TableEncoder(bins=2).fit(frame).schema_
    assert [(each.name, each.column, each.kind, each.derived) for each in schema.features] == [
        ("x", "x", "continuous", False),
        ("x_missing", "x", "indicator", False),
        ("x_bin_1", "x", "continuous", True),
        ("x_bin_2", "x", "continuous", True),
        ("c=a", "c", "one_hot", False),
        ("c=b", "c", "one_hot", False),
    ]
    assert schema.columns == {"x": slice(0, 4), "c": slice(4, 6)}


@pytest.mark.parametrize("label", ["None", "NA"])
def test_a_label_that_looks_missing_stays_apart_from_missing_values(label):
    matrix = encoded({"c": [label, None, "EU"]}, {"c": [label, None, "?"]})
    assert matrix.idxmax(axis=1).tolist() == [f"c={label}", "c_missing", "c_missing"]


def test_a_label_that_pandas_reads_as_missing_is_still_found():
    assert encoded({"c": ["None", "tv"]}, {"c": [np.nan]})["c=None"].tolist() == [1]
    assert encoded({"c": [np.nan, "tv"]}, {"c": ["None"]})["c_missing"].tolist() == [1]
    assert encoded({"c": [np.nan, "none"]}, {"c": ["None"]})["c=none"].tolist() == [1]


def test_a_percentage_is_the_same_as_text_and_as_a_fraction():
    train = {"rate": [f"{n}%" for n in range(1, 30)]}
    assert_array_equal(encoded(train, {"rate": [0.05]}), encoded(train, {"rate": ["5%"]}))


def test_formats_of_version_1_take_a_percentage_as_written(saved):
    rate = {"name": "rate", "kind": "number", "unit": "%", "scale": 1.0}
    formats = {"header": True, "missing": [], "columns": [rate]}
    encoder = TableEncoder(formats=formats, scaling="none").fit(pd.DataFrame({"rate": [1, 9]}))
    path = saved("rate,y\n5%,1\n7%,2\n")
    for new in (pd.read_csv(path), read_table(path)):
        assert encoder.transform(new).tolist() == [[5], [7]]


def test_dates_stored_as_numbers_are_dates():
    numbers = [20240102, 20240315, 20241130]
    dates = pd.to_datetime(["2024-01-02", "2024-03-15", "2024-11-30"])
    assert_array_equal(encoded({"date": dates}, {"date": numbers}), encoded({"date": dates}))


@pytest.mark.parametrize(("fitted", "given"), [([0, 1], ["0", "1"]), (["0", "1"], [0, 1])])
def test_numbers_and_numerals_name_the_same_columns(fitted, given):
    values = np.array([[1.5, 20], [2.5, 10], [9, 40]])
    train = pd.DataFrame(values, columns=fitted)
    new = pd.DataFrame(values, columns=given).iloc[:, ::-1]
    assert_array_equal(encoded(train, new), encoded(train))


def test_a_number_and_its_numeral_are_one_label():
    matrix = encoded({"c": [1, "1", 2, "two"]}, kinds={"c": "category"})
    assert matrix.idxmax(axis=1).tolist() == ["c=1", "c=1", "c=2", "c=two"]


@pytest.mark.parametrize(
    ("new", "settings", "message"),
    [
        ({"prize": [1]}, {}, "lacks the column 'price'.*'prize'"),
        ({"price": [1, np.inf]}, {}, "Row 1 .*'price'.*infinite"),
        ({"price": ["cheap"]}, {}, "'cheap' is not a number"),
        ([[1, 2]], {}, "2 unnamed columns"),
        (None, {"scaling": "standart"}, "Did you mean 'standard'"),
        (None, {"bins": -1}, "bins is -1"),
        (None, {"kinds": {"price": "money"}}, "'money'"),
    ],
)
def test_refusals(new, settings, message):
    with pytest.raises(InputError, match=message):
        encoded({"price": [1.5, 2.5]}, new, **settings)


def test_not_fitted():
    with pytest.raises(NotFittedError):
        TableEncoder().transform([[1]])


def test_equal_points_of_a_calendar_wave_are_equal_to_the_last_bit():
    hours = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=500, freq="h")})
    encoder = TableEncoder().fit(hours)
    wave = encoder.transform(hours)[:, encoder.schema_.names.index("at_day_sin1")]
    np.testing.assert_allclose(wave, np.sin(2 * np.pi * np.arange(500) / 24), atol=1e-6)
    assert len(np.unique(wave)) == 13


def test_max_one_hot_numbers_the_common_labels_and_gives_the_rare_ones_means():
    labels = pd.DataFrame({"shop": ["b"] * 100 + ["a"] * 100 + ["high"] * 9 + ["low"] * 9})
    y = np.array([0.0] * 200 + [1.0] * 9 + [-1.0] * 9)
    encoder = TableEncoder(max_one_hot=3, target_kind="number").fit(labels, y)
    matrix = encoder.transform(pd.DataFrame({"shop": ["a", "B ", "b", "HIGH", "low", "new"]}))
    assert encoder.schema_.categories == {0: 3}
    assert matrix[:, 0].tolist() == [0, 2, 1, 2, 2, 2]
    mean = 9 / 12 / y.std(ddof=1)
    np.testing.assert_allclose(matrix[:, 1], [0, 0, 0, mean, -mean, 0], rtol=1e-6)

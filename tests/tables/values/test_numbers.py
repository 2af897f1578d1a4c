import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError, TableEncoder, read_table
from hpsearch.migrations.table_model import formats_from_version_2
from hpsearch.tables.loading import LAST_COLUMN, load_table
from hpsearch.tables.options import ReadOptions, on_trained_scale

MEASURED = [n + 0.5 for n in range(12)]
VERSION_1 = formats_from_version_2(
    {
        "header": True,
        "missing": [],
        "columns": [{"name": "x", "kind": "number", "unit": "%", "style": "."}],
    }
)
RENTS = [840, 2080, 1600, 980, 1410, 615, 12500, *range(1010, 1500, 10)]


def column(cells):
    return "n,x\n" + "".join(f"1,{cell}\n" for cell in cells)


def test_bounds_are_numbers(saved):
    table = load_table(saved(column([*MEASURED, *["<0.5", "< 1", ">20", "≥30", "40+", "ND"] * 5])))
    np.testing.assert_array_equal(table.frame["x"][12:18], [0.5, 1, 20, 30, 40, np.nan])
    assert "read each bound as its number: '<0.5'" in table.notes[0]
    assert "read 'ND' as a missing value" in table.notes[1]
    assert load_table(saved(column(["<2"])), like=table.formats).frame["x"][0] == 2


@pytest.mark.parametrize("labels", [["<30", ">30"], ["<1", "1", "2", ">2"], ["ND", "NY"]])
def test_a_few_levels_with_bounds_are_labels(labels, saved):
    table = load_table(saved(column(labels * 3)), targets=["x"])
    assert table.frame["x"].tolist() == labels * 3


@pytest.mark.parametrize("targets", [["X"], LAST_COLUMN])
@pytest.mark.parametrize(
    ("word", "advice"),
    [("<1.0", "Replace each"), ("ND", "Replace each"), ("lost", "rows aside"), ("inf", "infinite")],
)
def test_a_target_gets_its_own_advice(word, advice, targets, saved):
    with pytest.raises(InputError, match=f"line 14.*{advice}") as raised:
        load_table(saved(column([*MEASURED, word])), targets=targets)
    assert "--drop" not in str(raised.value)


@pytest.mark.parametrize("words", [["V57"], ["5%"], ["3 lb"], ["-inf"], [*"abcdefghijkl"]])
def test_numbers_with_words_are_text_with_a_note(words, saved):
    cells = [*map(str, MEASURED * 2), *words]
    table = load_table(saved(column(cells)))
    assert table.frame["x"].tolist() == cells
    (note,) = table.notes
    assert f"line 26, column 'x': {words[0]!r} is not a number" in note


@pytest.mark.parametrize("form", ["{:,.1f} mi.", "${:,.1f}", "{:_.1f}€", "{:_.1f} kg", "{:.1f}%"])
def test_one_row_is_read_as_it_is_among_others(form):
    cells = [form.format(n * 250.5) for n in range(-3, 12)]
    if "_" in form:
        cells = [cell.replace(".", ",").replace("_", ".") for cell in cells]
    frame = pd.DataFrame({"x": cells})
    encoder = TableEncoder().fit(frame)
    alone = [encoder.parse(frame[at : at + 1])["x"][0] for at in range(len(frame))]
    assert alone == encoder.parse(frame)["x"].tolist()
    assert alone[-1] == pytest.approx(27.555 if "%" in form else 2755.5)


def test_a_word_among_new_numbers_is_missing_with_a_note(saved):
    trained = load_table(saved(column(MEASURED)))
    new = load_table(saved(column([1.5, "van", 2])), like=trained.formats)
    np.testing.assert_array_equal(new.frame["x"], [1.5, np.nan, 2])
    assert "line 3, column 'x': 'van' is not a number" in new.notes[0]
    encoder = TableEncoder({"x": "number"}, trained.formats).fit(trained.frame)
    with pytest.warns(UserWarning, match="'van' is not a number"):
        encoded = encoder.transform({"x": ["1.5", "van", "2"]})
    np.testing.assert_array_equal(encoded, encoder.transform(new.frame))


@pytest.mark.parametrize("targets", [(), ["x"]])
@pytest.mark.parametrize(
    "form",
    [
        *("{} m²", "{} µg/m³", "{} zł", "{} лв.", "{}万円", "{}TL", "{}M", "{} out of 5 stars"),
        *("{}/10", "Rs. {}", "RM{}", "R$ {}", "${} per night", "₴{}", "{} ‰"),
    ],
)
def test_a_shared_prefix_or_suffix_is_a_unit(form, targets, saved):
    table = load_table(saved(column(map(form.format, MEASURED))), targets=targets)
    assert table.frame["x"].tolist() == MEASURED
    for new in (form.format(7.25), "7.25"):
        assert load_table(saved(column([new])), like=table.formats).frame["x"][0] == 7.25


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4.1M", "950K", "12"], [4_100_000, 950_000, 12]),
        (["$1.2bn", "$3m", "$950k"], [1.2e9, 3e6, 950_000]),
        (["512 MB", "8 GB"], [512e6, 8e9]),
        (["1.2 km", "500 m"], [1200, 500]),
        (['"51,000 mi."', "900 mi."], [51_000, 900]),
        (["8 reviews", "1 review", "20 reviews"], [8, 1, 20]),
        (["kr 500", "kr 120", "kr -75"], [500, 120, -75]),
    ],
)
def test_magnitudes_and_other_amounts(cells, values, saved):
    table = load_table(saved(column(cells)))
    assert table.frame["x"].tolist() == values
    assert load_table(saved(column(cells[1:2])), like=table.formats).frame["x"][0] == values[1]


@pytest.mark.parametrize("targets", [(), ["x"]])
@pytest.mark.parametrize("form", ["c{}", "Store {}", "INV-{}", "#{}", "{}.jpg", "{}h {}m"])
def test_numbered_names_are_no_amounts(form, targets, saved):
    cells = [form.format(n, n) for n in range(1, 40)] * 2
    assert load_table(saved(column(cells)), targets=targets).frame["x"].tolist() == cells


@pytest.mark.parametrize("n_copies", [1, 3000])
@pytest.mark.parametrize("unit", ["", " TL"])
def test_points_beside_larger_whole_numbers_mark_thousands(unit, n_copies, saved):
    rents = sorted(RENTS * n_copies)
    rows = "".join(f"0.25,{rent:_}{unit}\n".replace("_", ".") for rent in rents)
    table = load_table(saved(f"rate,x\n{rows}"))
    assert table.frame["x"].tolist() == rents
    assert "'1.010" in table.notes[0] and "--decimal '.'" in table.notes[0]


@pytest.mark.parametrize("decimal", [None, ","])
def test_one_slip_does_not_choose_the_decimal_mark(decimal, saved):
    path = saved(column([*(f"{rent:_}".replace("_", ".") for rent in RENTS), "1.25"]))
    with pytest.raises(InputError, match=r"line 58.*'1\.25' cannot be read with a decimal comma"):
        load_table(path, ReadOptions(decimal=decimal), targets=["x"])


@pytest.mark.parametrize(
    ("cells", "decimal", "value", "note"),
    [
        (
            ["1.234", "2.500"],
            None,
            1.234,
            "read '1.234' as 1.234. If that is wrong, give --decimal",
        ),
        (['"1,234"', "25"], None, 1234, "read '1,234' as 1234. If that is wrong, give --decimal"),
        (["1.25", "2.5"], ",", 1.25, "with a decimal point, unlike --decimal ','"),
    ],
)
def test_a_guessed_decimal_mark_is_named(cells, decimal, value, note, saved):
    table = load_table(saved(column(cells)), ReadOptions(decimal=decimal))
    assert table.frame["x"][0] == value
    assert note in table.notes[0]


def test_an_identifier_that_looks_like_a_huge_number_warns_of_nothing(saved):
    cells = ["838e11574456", "5bc507ecd41a", "b35b0aeb94b7"]
    with np.errstate(all="raise"):
        assert read_table(saved(column(cells)))["x"].tolist() == cells


def test_a_percentage_is_one_value_in_text_a_workbook_and_a_frame(saved, tmp_path):
    trained = load_table(saved(column(["5%", "35%", "0.5%"])))
    assert trained.frame["x"].tolist() == [0.05, 0.35, 0.005]
    encoder = TableEncoder({"x": "number"}, trained.formats).fit(trained.frame)
    stored = pd.DataFrame({"n": [1], "x": [0.35]})
    stored.to_excel(tmp_path / "t.xlsx", index=False)
    text = saved(column(["35%"]))
    files = [load_table(path, like=trained.formats).frame for path in (text, tmp_path / "t.xlsx")]
    for frame in (*files, stored, pd.read_csv(text), read_table(text)):
        np.testing.assert_array_equal(
            encoder.transform(frame), encoder.transform(trained.frame)[1:2]
        )


def test_a_version_1_model_keeps_its_scale_for_percentages(saved, tmp_path):
    text = saved(column(["5%"]))
    assert load_table(text, like=VERSION_1, needed=["x"]).frame["x"][0] == 5
    assert on_trained_scale(read_table(text)["x"], VERSION_1["columns"][0])[0] == 5
    pd.DataFrame({"n": [1], "x": [0.05]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="not written as in training"):
        load_table(tmp_path / "t.xlsx", like=VERSION_1, needed=["x"])


def test_digits_of_another_script_are_text(saved):
    cells = ["١٢", "٣٤"]
    assert read_table(saved(column(cells)))["x"].tolist() == cells


def test_a_version_1_model_refuses_a_percentage_as_a_fraction(saved):
    encoder = TableEncoder({"x": "number"}, VERSION_1, scaling="none")
    encoder.fit(pd.DataFrame({"x": [2, 30, 60]}))
    text = saved(column(["0.05%"]))
    for rows in (pd.read_csv(text), read_table(text), load_table(text, like=VERSION_1).frame):
        assert encoder.transform(rows)[0, 0] == pytest.approx(0.05)
    assert encoder.transform(pd.DataFrame({"x": [1]}))[0, 0] == 1
    with pytest.raises(InputError, match="'x' seems to hold fractions"):
        encoder.transform(pd.DataFrame({"x": [0.05]}))


@pytest.mark.parametrize(("prefix", "is_number"), [("USD", True), ("Rs.", True), ("town", False)])
def test_scattered_whole_numbers_are_amounts_only_after_an_abbreviation(saved, prefix, is_number):
    cells = [f"{prefix} {number**3}" for number in range(1, 60)]
    assert (read_table(saved(column(cells)))["x"].dtype.kind in "if") == is_number

import numpy as np
import pandas as pd
import pytest

from hpsearch import InputError, TableEncoder, read_table
from hpsearch.tables import LAST_COLUMN, load_table, on_trained_scale

MEASURED = [n + 0.5 for n in range(12)]
VERSION_1 = {
    "header": True,
    "missing": [],
    "columns": [{"name": "x", "kind": "number", "unit": "%", "style": "."}],
}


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
    ("word", "advice"), [("<1.0", "Replace each"), ("ND", "Replace each"), ("lost", "rows aside")]
)
def test_a_target_gets_its_own_advice(word, advice, targets, saved):
    with pytest.raises(InputError, match=f"line 14.*{advice}") as raised:
        load_table(saved(column([*MEASURED, word])), targets=targets)
    assert "--drop" not in str(raised.value)


def test_measurements_among_many_words_are_not_taken_for_labels(saved):
    with pytest.raises(InputError, match="also has 'b', 'c', 'd', 'e'"):
        read_table(saved(column([*MEASURED, *"abcde"])))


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

import csv
import io

import numpy as np
import pandas as pd
import pytest

from hpsearch.tables import write_csv, writing


def cells(frame):
    text = io.StringIO()
    write_csv(frame, text)
    return list(csv.reader(io.StringIO(text.getvalue())))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =A1", "-x"])
@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_formulas_become_text(text, dtype):
    assert cells(pd.DataFrame({text: [text]}, dtype=dtype)) == [[f"'{text}"]] * 2


@pytest.mark.parametrize("text", ["+", "-", "--", "-1", "+1.5e3", "-5%", "<=50K", "a=b", "00123"])
def test_ordinary_labels_stay(text):
    assert cells(pd.DataFrame({text: [text]})) == [[text]] * 2


def test_a_return_cannot_start_a_new_row():
    assert cells(pd.DataFrame({"a": ["x\r=1+1"]})) == [["a"], ["x\n=1+1"]]


def test_numbers_round_trip(tmp_path):
    values = np.random.default_rng(0).normal(size=50) * 1e-7
    write_csv(pd.DataFrame({"x": values}), tmp_path / "t.csv")
    assert [float(x) for x in (tmp_path / "t.csv").read_text().split()[1:]] == values.tolist()
    assert cells(pd.DataFrame({"n": [50, None], "m": 1}, dtype=object))[1] == ["50", "1"]


def test_a_failed_write_leaves_the_old_file(saved):
    path = saved("old")
    with pytest.raises(UnicodeError):
        write_csv(pd.DataFrame({"a": ["\ud800"]}, dtype=object), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_extreme_floats_round_trip_and_a_missing_one_is_empty():
    values = [0.1, -0.0, 2.0, 5e-324, 1.7976931348623157e308, 2.0**53 + 2, np.inf, -np.inf]
    frame = pd.DataFrame({"x": [*values, np.nan], "whole": 2.0}, index=[7] * 9)
    *numbers, missing = cells(frame)[1:]
    assert [float(x).hex() for x, _ in numbers] == [value.hex() for value in values]
    assert missing == ["", "2.0"]


def test_blocks_make_one_table(monkeypatch):
    frame = pd.DataFrame({"row": range(5), "label": ["a", "b", None, "=c", "d"], "p": 0.25})
    whole = cells(frame)
    monkeypatch.setattr(writing, "BLOCK_ROWS", 2)
    assert cells(frame) == whole and whole[4] == ["3", "'=c", "0.25"]
    assert cells(frame[:0]) == [["row", "label", "p"]]

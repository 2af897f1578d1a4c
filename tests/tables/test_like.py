"""New rows are read as the training file was."""

import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from hpsearch import InputError
from hpsearch.tables import ReadOptions, load_table

HEADER = "id;code;day;price;y\n"
ROWS = ["1;007;02/01/2024;1.234;a\n", "2;A12;13/01/2024;-200;b\n", "3;B;03/02/2024;0,5;a\n"]
NEEDED = ["code", "day", "price"]


@pytest.fixture
def trained(saved):
    return load_table(saved(HEADER + "".join(ROWS), "train.csv"), ReadOptions(missing=("-200",)))


@pytest.fixture
def read(trained, saved):
    formats = json.loads(json.dumps(trained.formats))
    return lambda text: load_table(saved(text), like=formats, needed=NEEDED, targets=["y"])


@pytest.mark.parametrize("row", range(3))
@pytest.mark.parametrize("header", [HEADER, ""])
def test_one_row_reads_as_it_did_among_many(row, header, trained, read):
    expected = trained.frame.loc[[row], NEEDED].reset_index(drop=True)
    assert_frame_equal(read(header + ROWS[row]).frame[NEEDED], expected, check_dtype=False)


def test_without_a_header_the_target_may_be_left_out(read):
    assert read("1;007;02/01/2024;\n").frame.columns.tolist() == ["id", *NEEDED]
    with pytest.raises(InputError, match="give 5 or 4 columns"):
        read("007;02/01/2024;3\n")


def test_another_form_that_is_clear_wins_over_training(read):
    frame = read(" PRICE,Day,code\n1.234,01/02/2024,B\n0.5,01/13/2024,B\n").frame
    assert frame.loc[0, NEEDED].tolist() == ["B", pd.Timestamp("2024-01-02"), 1.234]


def test_unused_columns_cause_no_refusal_and_keep_their_text(read):
    table = read("id;note;note;code;day;price\n00123;inf;01/02/24;B;;1,50\nNA;1;2;B;;2\n")
    assert table.written("ID").tolist() == ["00123", "NA"]
    assert table.written("price").tolist() == ["1,50", "2"]


def test_a_row_of_missing_values_keeps_its_place(read):
    frame = read(f"{HEADER}{ROWS[0]};;;;\n\nNA;NA;NA;NA;NA\n{ROWS[2]};;;;\n").frame
    assert frame["price"].isna().tolist() == [False, True, True, False]


def test_a_single_column(trained, saved):
    table = load_table(saved("price\n1,5\n\n2,5\n"), like=trained.formats, needed=["price"])
    assert table.frame["price"].fillna(0).tolist() == [1.5, 0, 2.5]


def test_one_row_of_text_is_no_header(saved):
    formats = load_table(saved("x,s,p\ny,t,e\nx,t,p\ny,s,e\n")).formats
    assert load_table(saved("y,s\n"), like=formats).frame.to_numpy().tolist() == [["y", "s"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code;day;prize\nB;;1\n", "lacks the column 'price'.*'prize'"),
        ("code;day;price;price\nB;;1;2\n", "both named 'price'"),
        ("code;day;price\nB;;cheap\n", "line 2, column 'price': 'cheap' is not a number"),
        ("code;day;price\nB;;5%\n", "not written as in training"),
        ("code;day;price\nB;45293;5\n", "spreadsheet's number for a date"),
    ],
)
def test_refusals(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)

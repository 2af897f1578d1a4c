"""A table as people save it reads as the clean one does."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from hpsearch import read_table
from hpsearch.tables import ReadOptions, load_table

HEADER = "town,day,price,count\n"
ROWS = (
    "Zoë,2024-01-02,1234.5,12000\nAyr,2024-01-13,-0.25,3\nRye,2024-02-03,,4\nAyr,2024-03-04,7,5\n"
)
CLEAN = HEADER + ROWS
EXPECTED = pd.DataFrame(
    {
        "town": ["Zoë", "Ayr", "Rye", "Ayr"],
        "day": np.array(["2024-01-02", "2024-01-13", "2024-02-03", "2024-03-04"], "M8[us]"),
        "price": [1234.5, -0.25, np.nan, 7],
        "count": [12000, 3, 4, 5],
    }
)
GERMAN = CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25")
FORMS = {
    "clean": CLEAN,
    "mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows code page": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "spaces": CLEAN.replace(",", " , ").replace("Zoë", '"Zoë"'),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("\n", " \n  "),
    "thousands points": GERMAN.replace("12000", "12.000"),
    "thousands spaces": GERMAN.replace("1.234", "1\xa0234"),
    "thousands commas": CLEAN.replace("12000", '"12,000"').replace("1234.5", '"$1,234.50"'),
    "brackets": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "typographic minus": CLEAN.replace("-0.25", "−0.25"),
    "dash for a missing value": CLEAN.replace(",,", ",-,"),
    "error for a missing value": CLEAN.replace(",,", ",#DIV/0!,"),
    "title": "Sales,,,\n,,,\n" + CLEAN,
    "title with commas": "Sales north, south, east, west\n\n" + CLEAN,
    "remarks": "# Exported: 2024-03-25\n# By: us\n" + CLEAN,
    "details": "Exported:,2024-03-25,,\n" + CLEAN,
    "declared delimiter": "sep=;\n" + GERMAN,
    "groups above names": "Where,,Amounts,\n" + CLEAN,
    "units": HEADER + ",,$,-\n" + ROWS,
    "totals": CLEAN + "Total,,1241.25,12012\n",
    "footnote": CLEAN + "\nSource: the till\n",
    "code fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": CLEAN.replace("Rye", "\n  \n,,,\nRye") + ",,,\n" * 50,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "delimiter after rows only": HEADER + ROWS.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_text(form, saved):
    assert_frame_equal(read_table(saved(FORMS[form])), EXPECTED)


def test_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("folder/t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
    assert_frame_equal(read_table(tmp_path / "t.zip"), EXPECTED)


def test_parquet(tmp_path):
    stored = EXPECTED.astype({"town": "category", "count": "int32"}).set_axis([9, 4, 7, 1])
    stored.assign(day=stored["day"].dt.date).to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), EXPECTED)


def test_workbook_with_an_offset_table_and_other_sheets(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        EXPECTED.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
        EXPECTED[:2].to_excel(book, sheet_name="Later", index=False)
        book.sheets["Sales"]["B1"] = "A title"
    table = load_table(path)
    assert_frame_equal(table.frame, EXPECTED)
    assert "--sheet" in table.notes[0]
    assert "A title" in table.notes[1]
    assert table.where(1, "price").endswith("sheet 'Sales', row 5, column 'price'")
    assert len(read_table(path, sheet="later")) == len(read_table(path, sheet=2)) == 2


def test_formatting_far_from_a_table_is_no_part_of_it(tmp_path):
    book = openpyxl.Workbook()
    for row in [("a", "b"), (1, 2)]:
        book.active.append(row)
    book.active["XFD1000000"].number_format = "0.0"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").shape == (1, 2)


@pytest.mark.parametrize(
    ("cells", "instant"),
    [
        (["13/01/2024", "02/01/2024"], "2024-01-02"),
        (["1/13/24", "1/2/24"], "2024-01-02"),
        (["01.01.2024", "02.01.2024"], "2024-01-02"),
        (["13 Jan 2024", "2nd January 2024"], "2024-01-02"),
        (["Jan 13 2024", "Sept. 2 2024"], "2024-09-02"),
        (["2024/1/13 1:00 AM", "2024/1/2 12:30:15 PM"], "2024-01-02 12:30:15"),
        (["2024-01-13T00:00Z", "2024-01-02T10:00:00+02:00"], "2024-01-02 08:00Z"),
        (["13/01/2024", "02/01/2024 10:00 -0030"], "2024-01-02 10:30Z"),
        (["2024-01", "2024-02"], "2024-02-01"),
    ],
)
def test_dates(cells, instant, saved):
    frame = read_table(saved("n,when\n" + "".join(f"1,{cell}\n" for cell in cells)))
    assert frame["when"][1] == pd.Timestamp(instant)


def test_dates_saved_as_serial_numbers_are_pointed_out(saved):
    (note,) = load_table(saved("date,pay\n45293,45000\n45304,46000\n")).notes
    assert note.startswith("Read 'date' as numbers")


def test_a_unit_never_retypes_labels_unsaid(saved):
    rows = "".join(f"{n:05}x,{n}a,{n} m2\n" for n in range(1, 40))
    table = load_table(saved(f"code,flat,area\n{rows}"))
    assert table.frame.loc[11].tolist() == ["00012x", 12, 12]
    assert all(f"--categorical {name}" in " ".join(table.notes) for name in ("flat", "area"))


def test_a_letter_in_one_identifier_is_no_error(saved):
    rows = "".join(f"{n + 1000},{n % 3}\n" for n in range(40))
    assert read_table(saved(f"InvoiceID,y\nC17,1\n{rows}"))["InvoiceID"][1] == "1000"


def test_times_of_day(saved):
    frame = read_table(saved("a,b\n18.00.00,6:30 pm\n10.00.00,12:05 am\n"))
    assert (frame / pd.Timedelta(minutes=1)).to_numpy().tolist() == [[1080, 1110], [600, 5]]


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("1,a\n2,b\n3,a\n", ["column_1", "column_2"], 3),
        ("?,2.5\n1,2\n3,4\n", ["column_1", "column_2"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("1,5  2,5\n3,5  4,5\n", ["column_1", "column_2"], 2),
        ("x,s\ny,t\nx,t\ny,s\n", ["column_1", "column_2"], 4),
        ("cap,stem\ny,t\nx,t\ny,s\n", ["cap", "stem"], 3),
        ("0,1,2\n.5,.1,.7\n.2,.3,.1\n", ["0", "1", "2"], 2),
        ("town,2019,2020,2021\nAyr,5,6,3\nRye,2,3,1\n", ["town", "2019", "2020", "2021"], 2),
        (",a,b\n0,5,6\n1,2,3\n", ["column_1", "a", "b"], 2),
        ("a,b,c\n1,,\n,,3\n", ["a", "b", "c"], 2),
        ("# x y\n1.0 2.0\n3.0 4.0\n", ["x", "y"], 2),
        ("# made by our lab\n1.0 2.0\n3.0 4.0\n", ["column_1", "column_2"], 2),
        ('"x" "y"\n"1" 5 2\n"2" 3 4\n"3" 5 6\n', ["column_1", "x", "y"], 3),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n", ["a", "b"], 2),
        ("level,v\nlow,1\nhigh,2\naverage,3\n", ["level", "v"], 3),
        ("n,v\n1,1\n2,2\nAverage,1.5\n", ["n", "v"], 2),
        ("6,9,<1,2\n" + "5,3,2,4\n" * 3, [f"column_{n}" for n in (1, 2, 3, 4)], 4),
        ("9,7,5,y\n" + "5,3,2,4\n" * 3, ["9", "7", "5", "y"], 3),
        ("T,t\n1,2\n", ["T", "t"], 1),
        ("a,b\n3+,3+\n1,2\n2,1\n0,1\n1,1\n3+,3+\n0,0\n", ["a", "b"], 7),
        ('1  2\t"a b"\n3  4\t"c d e"\n', ["column_1", "column_2", "column_3"], 2),
    ],
)
def test_header_or_none(text, names, n_rows, saved):
    frame = read_table(saved(text))
    assert (list(frame), len(frame)) == (names, n_rows)


def test_an_empty_line_under_the_header_does_not_make_a_row_of_words_the_header(saved):
    path = saved("colour,size,kind\n\nred,unknown,a\nblue,2,b\nred,3,a\nblue,4,b\nred,5,a\n")
    frame = read_table(path, categorical="size")
    assert (list(frame), len(frame)) == (["colour", "size", "kind"], 5)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "012", "120", "007"],
        ["12345678901234567", "12345678901234568"],
        ["0", "1", "2", "3+", "3+", "1"],
        ["1 star", "2 star", "1 star", "2 star"],
        ["+", "-", "None", "Na"],
        ["AA", "Aa", "aa"],
    ],
)
def test_labels_stay_as_written(labels, saved):
    frame = read_table(saved("n,label\n" + "".join(f"1,{label}\n" for label in labels)))
    assert frame["label"].tolist() == labels


def test_typists_variants_of_a_label_are_one(saved):
    path = saved("n,answer\n1,yes\n2,YES\n3,yes\n4,no\n5,No.\n")
    table = load_table(path)
    assert table.frame["answer"].tolist() == ["yes", "yes", "yes", "no", "no"]
    assert "'YES' as 'yes'" in table.notes[0]
    assert read_table(path, categorical="answer")["answer"].nunique() == 4


@pytest.mark.parametrize(
    "text",
    [
        "Spalte;;1;2\nland;town;homes;people\n{rows}",
        "land;town;homes;people\n1;2;3;4\n{rows}",
    ],
)
def test_a_row_that_numbers_the_columns_is_skipped(text, saved):
    path = saved(text.format(rows="A;Ayr;12;30\nA;Rye;7;11\nB;Ely;9;25\nB;Wem;4;6\n"))
    table = load_table(path)
    assert table.frame["people"].tolist() == [30, 11, 25, 6]
    assert_frame_equal(load_table(path, like=table.formats).frame, table.frame)


def test_the_header_row_can_be_named_and_new_files_need_no_flag(saved):
    path = saved("7,3\n2,9\nx,y\n1,2\n5,4\n")
    table = load_table(path, ReadOptions(header_row=3))
    assert table.frame.to_dict("list") == {"x": [1, 5], "y": [2, 4]}
    assert_frame_equal(load_table(path, like=table.formats).frame, table.frame)
    test = load_table(saved("x,y\n1,2\n5,4\n"), ReadOptions(header_row=3), table.formats)
    assert_frame_equal(test.frame, table.frame)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("cap,stem\ny,t\nx,t\ny,s\n", "--no-header"),
        ("1,5;2\n3,5;4\n", "--delimiter ','"),
        ("a,b\n1,2\n# paused\n3,4\n", "Skipped line 3"),
    ],
)
def test_a_guess_about_the_layout_is_named(text, note, saved):
    assert note in load_table(saved(text)).notes[0]


def test_examples_are_the_cells_that_could_be_misread(saved):
    text = "rent;day;lap;ok;none\n9,5 zł;13.01.2024;1:35:57;yes;\n"
    text += "2.080 zł;02.01.2024;51:49;yes;\n7 zł;;;YES;\n"
    table = load_table(saved(text))
    assert table.examples(table.frame) == {
        "rent": {"written": "2.080 zł", "read": "2080"},
        "day": {"written": "02.01.2024", "read": "2 January 2024"},
        "lap": {"written": "51:49", "read": "0 h 51 min 49 s"},
        "ok": {"written": "YES", "read": "yes"},
    }


def test_missing_codes_match_as_numbers_and_as_words(saved):
    frame = read_table(saved("a;b\n-200,0;1\n1,5;lost\n-200;3\n"), missing=[-200, "lost"])
    assert frame.isna().sum().tolist() == [2, 1]


def test_lines_are_counted_through_blank_lines_and_quoted_breaks(saved):
    table = load_table(saved('a,b\n1,"x\ny"\n\n2,z\n'), ReadOptions())
    assert table.where(1, "b").endswith("table.csv, line 5, column 'b'")

"""Workbooks, Parquet files and DataFrames, whose cells come typed."""

from datetime import date, timedelta
from decimal import Decimal
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hpsearch import InputError, TableEncoder, read_table
from hpsearch.models.tasks.labels import read_labels
from hpsearch.tables import ReadOptions
from hpsearch.tables.loading import as_source, frame_of_records, load_table

LONG = 1234567890123456789


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([LONG, LONG + 1, None]),
        pa.array([-LONG, LONG, None]),
        pa.array([LONG * 10, LONG * 10 + 1, None], pa.uint64()),
        pa.array([Decimal(LONG), Decimal(LONG + 1), None], pa.decimal128(38, 0)),
    ],
)
def test_long_whole_numbers_in_parquet_are_exact(ids, tmp_path):
    price = pa.array([Decimal("1.250"), None, Decimal(2)])
    pq.write_table(pa.table({"key": ids, "n": [1, None, 3], "price": price}), tmp_path / "t")
    table = load_table(tmp_path / "t")
    exact = [str(value) for value in ids[:2].to_pylist()]
    assert table.written("key").tolist() == [*exact, ""]
    assert table.frame["key"][:2].tolist() == exact
    assert table.frame.loc[0, ["n", "price"]].tolist() == [1, 1.25]


@pytest.fixture(params=["frame", "arrow frame", "parquet"])
def stored(request, tmp_path):
    """Turns columns of Arrow values into a DataFrame or a file."""

    def store(**columns):
        table = pa.table(columns)
        if request.param != "parquet":
            return table.to_pandas(types_mapper=pd.ArrowDtype if "arrow" in request.param else None)
        pq.write_table(table, tmp_path / "t.parquet")
        return tmp_path / "t.parquet"

    return store


def test_stored_columns_read_as_declared_or_as_in_a_csv(stored):
    source = stored(
        shop=pa.array([30, 7, None]).dictionary_encode(),
        key=[LONG, LONG + 1, LONG],
        day=[date(2024, 1, 2), None, date(2024, 3, 4)],
        blob=[b"\xff\x00a", b"ok", None],
        tags=[["a"], ["a", "b"], None],
    )
    table = load_table(source)
    assert table.frame["shop"].cat.add_categories("").fillna("").tolist() == ["30", "7", ""]
    assert table.frame["key"][1] == str(LONG + 1)
    assert table.frame["day"][2] == pd.Timestamp("2024-03-04")
    assert table.frame["blob"][1] == "ok"
    new = load_table(pd.DataFrame({"shop": [7]}), like=table.formats, needed=["shop"])
    assert new.frame["shop"][0] == "7"


def test_stored_text_follows_the_flags_and_an_idle_flag_is_named(stored):
    source = stored(price=["1.234", "2.500"], day=["01/02/2024", "03/04/2024"])
    table = load_table(source, ReadOptions(decimal=",", date_order="dmy", delimiter=";"))
    assert table.frame.loc[0].tolist() == [1234, pd.Timestamp("2024-02-01")]
    assert "has no use for --delimiter" in table.notes[0]


@pytest.mark.parametrize(
    "labels", [["0", "1"], ["1.0", "2.50"], ["True", "False"], [0, 1], [True, False]]
)
def test_classes_keep_their_stored_type(labels, stored):
    table = load_table(stored(y=labels), targets=["y"])
    read = read_labels(table.frame["y"], table).tolist()
    assert [(each, type(each)) for each in read] == [(each, type(each)) for each in labels]


def test_fractions_held_as_objects_have_no_decimal_mark():
    frame = pd.DataFrame({"x": [1.234, None, 2]}, dtype=object)
    assert load_table(frame, ReadOptions(decimal=",")).frame["x"][0] == 1.234


def test_records_are_rows():
    frame = pd.DataFrame({"size": [1.5, 4.0], "colour": ["red", "blue"]})
    encoder = TableEncoder().fit(frame)
    for rows in (frame.to_dict("list"), frame.to_dict("records"), frame.to_dict("records")[0]):
        source = as_source(rows)
        assert source.equals(frame[: len(source)])
        assert (encoder.transform(rows) == encoder.transform(source)).all()
    with pytest.raises(InputError, match="make no table"):
        frame_of_records({"size": [1], "colour": ["red", "blue"]})


def test_long_durations_in_a_workbook(tmp_path):
    book, waits = openpyxl.Workbook(), [timedelta(hours=2), timedelta(hours=26), timedelta(days=3)]
    for row in [("n", "wait"), *enumerate(waits)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["wait"].tolist() == waits


def test_a_merged_value_fills_its_rows_and_a_merged_title_stays_a_title(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Harvest"], ["farm", "acres", "a", "b"], ["Ayr", 7, 1, 2], [None, None, 3, 4]]
    rows += [[None, 8, 5], ["Rye", 9, 6, 7], [], ["From the census"]]
    for row in rows:
        book.active.append([None, *row])
    for merged in ("B1:E1", "B3:B5", "C3:C4", "D5:E5", "B8:E9"):
        book.active.merge_cells(merged)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_dict("list") == {
        "farm": ["Ayr", "Ayr", "Ayr", "Rye"],
        "acres": [7, 7, 8, 9],
        "a": [1, 3, 5, 6],
        "b": [2, 4, 5, 7],
    }


def test_a_merged_value_fills_its_rows_in_an_ods_file(tmp_path):
    def cell(text, rows=1):
        attributes = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    def sheet(name, *rows):
        above = '<table:table-row table:number-rows-repeated="2"><table:table-cell/>'
        beside = '<table:table-row><table:table-cell table:number-columns-repeated="2"/>'
        body = "".join(f"{r}</table:table-row>" for r in [above, *(beside + r for r in rows)])
        return f'<table:table table:name="{name}">{body}</table:table>'

    header, covered = cell("farm") + cell("crop"), "<table:covered-table-cell/>"
    last = "<table:table-cell/>" + cell(3)
    sheets = sheet("merged", header, cell("Ayr", 2) + cell(1), covered + cell(2), last)
    sheets += sheet("plain", header, cell("Ayr") + cell(1), last)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with ZipFile(tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f"<office:document {spaces}>{sheets}</office:document>")
    for name, farms in (("merged", ["Ayr", "Ayr", ""]), ("plain", ["Ayr", ""])):
        assert read_table(tmp_path / "t.ods", sheet=name)["farm"].fillna("").tolist() == farms


def test_an_absent_column_names_the_other_sheets(tmp_path, saved):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for sheet, names in [(book.active, ["a", "b"]), (book.create_sheet("Sales"), ["a", "Price"])]:
        sheet.append(names)
        sheet.append([1, 2])
    book.save(path)
    like = load_table(saved("a,price\n1,2\n")).formats
    for read in (
        lambda: load_table(path).find_column("price"),
        lambda: load_table(path, targets=["price"]),
        lambda: load_table(path, like=like, needed=["price"]),
    ):
        with pytest.raises(InputError, match="--sheet reads another sheet: 'Sales'"):
            read()


def test_parquet_is_read_by_the_columns_in_use(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"a": [1.5, 2.5], "B": [3, 4], "c": ["x", "y"]}).to_parquet(path)
    like = load_table(path).formats
    assert load_table(path, like=like, needed=["B"], only=["b"]).frame.to_dict("list") == {
        "B": [3, 4]
    }
    # With a name that is absent, all columns are there for the error to suggest.
    assert list(load_table(path, like=like, needed=["B"], only=["B", "d"]).frame) == ["a", "B", "c"]

"""Bad input gets one message, with the place and the remedy."""

import gzip

import openpyxl
import pandas as pd
import pytest

from hpsearch import InputError, read_table
from hpsearch.tables import limits
from hpsearch.tables.names import find_column

ROWS = "".join(f"{n},{n}.5\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "no rows of data"),
        (f"a,b\n{ROWS}1,2,3\n{ROWS}", "line 22: the row has 3 fields where the table has 2"),
        (f"a,b\n1,2,\n{ROWS}", "line 2: the row has 3 fields"),
        (f"a,b\n{ROWS}7", "line 22: the row has 1 fields"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: the row has 4 fields where the table has 2"),
        (f"1,2,3\n{ROWS}", "line 1: the row has 3 fields"),
        (f"a,b\n{ROWS}1,1e999\n", "line 22, column 'b': 'inf' is infinite"),
        (f'a,b\n{ROWS}1,"x\n{ROWS}', "line 22: a quote is not closed"),
        (f'a,b\n{ROWS}1,"x', "line 22: a quote is not closed"),
        ('a,b\n1,"x\n2,"y"\n3,"z"\n', "line 2: a quote is not closed"),
        ("a, a \n1,2\n", "columns 1 and 2 are both named 'a'"),
        ("a,b\n1,01/02/2024\n2,03/04/2024\n", "line 2, column 'b'.*--date-order"),
        ("a;b\n1;1.234\n2;12.000\n", "line 2, column 'b'.*--decimal"),
        ("a\tb\n1\t1,234\n", "line 2, column 'b'.*--decimal"),
        ('{"a": [1, 2]}', "not delimited text"),
        (bytes(range(256)) * 8, "not delimited text"),
        (gzip.compress(ROWS.encode())[:30], "cannot be read"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"\xd0\xcf\x11\xe0 cut short", "cannot be read as a workbook"),
        (b"PAR1\0\0\0", "cannot be read as Parquet"),
        ("1," * 10_001, "columns, and the limit is 10,000"),
        ("1," * 600_000, "A line of"),
    ],
    ids=lambda given: given[:30] if isinstance(given, str) else "bytes",
)
def test_message(content, message, saved):
    with pytest.raises(InputError, match=message) as raised:
        read_table(saved(content))
    assert "table.csv" in str(raised.value)


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("a;b\n1;1.234\n", {"decimal": ","}, 1234),
        ("a;b\n1;1.234\n", {"decimal": "."}, 1.234),
        ("a,b\n1,01/02/2024\n", {"date_order": "dmy"}, pd.Timestamp("2024-02-01")),
        ("a,b\n1,01/02/2024\n", {"date_order": "mdy"}, pd.Timestamp("2024-01-02")),
        ("a:b\n1:2\n", {"delimiter": ":"}, 2),
        ("7,9\n1,2\n", {"header": True}, 2),
        ("a,b\nc,d\n", {"header": False}, "b"),
        ("a,b\n1,Київ\n".encode("cp1251"), {"encoding": "cp1251"}, "Київ"),
        (f"a,b\n1,about 2\n{ROWS}", {"categorical": ["B"]}, "about 2"),
    ],
)
def test_the_flag_settles_it(content, options, value, saved):
    assert read_table(saved(content), **options).iloc[0, 1] == value


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"clock": "h"},
        {"header_row": 0},
        {"header_row": 9},
        {"date_order": "ydm"},
        {"delimiter": "::"},
        {"encoding": "x"},
        {"sheet": 1},
    ],
)
def test_a_bad_option_is_named(options, saved):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read_table(saved("a,b\n1,2\n"), **options)


def test_no_file(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path)


def test_size_limits(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_table(saved(ROWS * 20))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(saved(gzip.compress(ROWS.encode() * 20)))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_beyond_the_memory_is_refused(name, tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"a": range(1000), "b": 1}), tmp_path / name
    frame.to_csv(path) if name == "t.csv" else frame.to_parquet(path)
    monkeypatch.setattr(limits, "CONTAINER_LIMIT", tmp_path / "memory.max")
    limits.CONTAINER_LIMIT.write_text("max\n")
    assert len(read_table(path)) == 1000
    limits.CONTAINER_LIMIT.write_text("30000\n")
    with pytest.raises(InputError, match=r"GB of memory or more.*Use fewer rows"):
        read_table(path)


def test_a_far_off_cell_is_refused_before_the_sheet_is_allocated(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ100000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"A sheet of .* has 70,200,000 cells"):
        read_table(tmp_path / "t.xlsx")


def test_find_column():
    frame = pd.DataFrame(columns=["Heating Load", "T", "t"])
    assert [find_column(frame, name) for name in (" heating load", "t", "T ")] == [
        "Heating Load",
        "t",
        "T",
    ]
    with pytest.raises(InputError, match="Did you mean 'Heating Load'"):
        find_column(frame, "heating lod")


def test_all_problems_are_listed_at_once(saved):
    rows = "".join(f"{n},{n}.5,01/02/2024,1,1\n" for n in range(20))
    text = f"a,b,c,d,d\n{rows}one,1e999,01/02/2024,1,1\n1,2\ntwo,1,01/02/2024,1,1\n1,2,3\n{rows}"
    with pytest.raises(InputError, match="has 5 problems") as raised:
        read_table(saved(text), categorical="e")
    for problem in [
        "line 23: the row has 2 fields",
        "Other such lines: 25",
        "both named 'd'",
        "no column 'e'",
        "'inf' is infinite",
        "--date-order",
    ]:
        assert problem in str(raised.value)

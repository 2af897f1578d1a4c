"""Tables written in random dialects read back the same, small or large."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from hpsearch import InputError, read_table
from hpsearch.tables import load_table

WORDS = ["red", "dark blue", "a, b", "x;y", 'say "hi"', "Zoë", "it's", "p|q", "<=50K"]
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t| "),
        "decimal": st.sampled_from(".,"),
        "thousands": st.booleans(),
        "date": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "missing": st.sampled_from(["NA", "?", "n/a", ""]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "end": st.sampled_from(["\n", "\r\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "header": st.booleans(),
        "title": st.booleans(),
    }
)


def random_table(kinds, n_rows, seed):
    """The first row proves the decimal mark and the order of dates."""
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(0, 5000, n_rows).round(2))
    makers = {
        "whole": lambda: rng.integers(-5000, 5000, n_rows),
        "word": lambda: rng.choice(WORDS, n_rows),
        "day": lambda: (
            np.datetime64("2024-01-25", "us")
            + np.r_[0, rng.integers(999, size=n_rows - 1)].astype("m8[D]")
        ),
    }
    columns = [np.r_[0.25, numbers[1:-1], 7], *(makers[kind]() for kind in kinds)]
    return pd.DataFrame({f"column_{at + 1}": column for at, column in enumerate(columns)})


def written(frame, dialect):
    def cell(value):
        if pd.isna(value):
            return dialect["missing"] or ("NA" if dialect["delimiter"] == " " else "")
        if isinstance(value, str):
            return value
        if isinstance(value, pd.Timestamp):
            return value.strftime(dialect["date"])
        text = f"{value:,}" if dialect["thousands"] else str(value)
        return text.translate(str.maketrans(".,", ",.")) if dialect["decimal"] == "," else text

    text = io.StringIO()
    text.write("Report\n\n" * dialect["title"])
    writer = csv.writer(
        text,
        delimiter=dialect["delimiter"],
        quoting=dialect["quoting"],
        lineterminator=dialect["end"],
    )
    writer.writerows([frame.columns] * dialect["header"])
    writer.writerows(map(cell, row) for row in frame.itertuples(index=False))
    return text.getvalue().encode(dialect["encoding"])


@settings(max_examples=100)
@given(
    dialect=DIALECTS,
    kinds=st.lists(st.sampled_from(["whole", "word", "day"]), min_size=1, max_size=4),
    n_rows=st.integers(4, 30),
    seed=st.integers(0, 999),
)
def test_round_trip(dialect, kinds, n_rows, seed, saved):
    frame = random_table(kinds, n_rows, seed)
    assert_frame_equal(read_table(saved(written(frame, dialect))), frame, check_exact=True)


BLOCK = "".join(f"{n}.25,{n},label number {n % 3} of three\n" for n in range(300))
TIMES = 120  # past a megabyte


@pytest.mark.parametrize(
    "odd",
    [
        "",
        "\n",
        ",,\n",
        "NA,?,\n",
        "1.5,N.A.,x\n",
        '1.5,2,"a\nb"\n',
        '1.5,2, "b"\n',
        '1,"2,000",x\n',
    ],
)
def test_a_large_file_reads_as_a_small_one(odd, saved):
    small = read_table(saved(f"a,b,c\n{BLOCK}{odd}{BLOCK}"))
    large = read_table(saved(f"a,b,c\n{BLOCK * TIMES}{odd}{BLOCK}"))
    assert_frame_equal(large[300 * (TIMES - 1) :].reset_index(drop=True), small)


@pytest.mark.parametrize("odd", ["1,2\n", "inf,2,x\n", '1,2,"x\n'])
@pytest.mark.parametrize("after", ["", BLOCK], ids=["last", "inside"])
def test_a_large_file_is_refused_by_line(odd, after, saved):
    with pytest.raises(InputError, match=f"line {300 * TIMES + 2}"):
        load_table(saved(f"a,b,c\n{BLOCK * TIMES}{odd}{after}"), targets=["a"])


def test_thousands_points_in_a_large_file(saved):
    frame = read_table(saved("a;b\n" + "12.000;0,5\n" * 100_000 + "Total;1\n"))
    assert frame.shape == (100_000, 2)
    assert frame.iloc[-1].tolist() == [12_000, 0.5]


@pytest.mark.parametrize(
    ("name", "cells", "last"),
    [
        ("status", ["not sold", "on hold"], "on hold"),
        ("order status", ["not sold", "on hold"], "on hold"),
        ("town", ["San Luis Obispo", "Ayr", "New York", "Palo Alto"], "Palo Alto"),
        ("kind", ["Type 1", "Type 2"], "Type 2"),
        ("net weight", ["5 kg", "7 kg"], 7),
        ("price", ["1 250", "12 400"], 12400),
        ("sold at", ["2024-01-02 10:30", "2024-01-03 11:00"], pd.Timestamp("2024-01-03 11:00")),
    ],
)
def test_one_column_is_not_split_at_its_spaces(name, cells, last, saved):
    frame = read_table(saved("\n".join([name, *cells])))
    assert frame.shape == (len(cells), 1) and frame[name].iloc[-1] == last


@pytest.mark.parametrize(
    "text",
    [
        "x y\n1 250\n2 400",
        "name age\nAnn 31\nBo 4",
        "1 250\n2 400",
        "dose cured\n1.5 yes\n2.5 no",
        "month sales\nJan 1200\nFeb 1300",
        "Results\nx y\n100 200\n200 300",
    ],
)
def test_two_columns_are_split_at_their_spaces(text, saved):
    assert read_table(saved(text)).shape == (2, 2)

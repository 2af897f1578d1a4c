"""`refit` reads the table of a version 1 run as that version did."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hpsearch import TableEncoder
from hpsearch.migrations import migrate
from hpsearch.runs.data.roles import read_data
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import load_table


def table(labels):
    return pd.DataFrame({"shop": labels * 10, "y": np.arange(10.0 * len(labels))})


def labels_read(path, as_then, tmp_path, **flags):
    """The labels that `refit` finds in the file, for a run that read it as the frame `as_then`."""
    as_then.to_csv(tmp_path / "then.csv", index=False)
    read = load_table(tmp_path / "then.csv")
    encoder = TableEncoder({"shop": "category"}, read.formats).fit(read.frame)
    record = migrate("run.json", 1, {"settings": {}})
    formats = encoder.with_samples(encoder.formats_) | record["formats"]
    shops = read_data(Settings(task="regress", data=str(path), **flags), formats).frame["shop"]
    return shops.astype(object).fillna("")


def test_merged_cells_stay_empty(tmp_path):
    table(["north", "north", "south"]).to_excel(path := tmp_path / "t.xlsx", index=False)
    workbook = openpyxl.load_workbook(path)
    for row in range(2, 32, 3):
        workbook.active.merge_cells(f"A{row}:A{row + 1}")
    workbook.save(path)
    then = table(["north", "", "south"])
    assert_array_equal(labels_read(path, then, tmp_path), then["shop"])


@pytest.mark.parametrize(
    ("labels", "encoding"), [(["Москва", "Тверь"], "cp1251"), (["Kraków", "Łódź"], "cp1250")]
)
def test_the_labels_tell_the_code_page_that_was_guessed(labels, encoding, tmp_path):
    table(labels).to_csv(path := tmp_path / "t.csv", index=False, encoding=encoding)
    assert_array_equal(labels_read(path, table(labels), tmp_path), labels * 10)


def test_na_stays_missing_in_a_categorical_column(tmp_path):
    table(["NA", "EU", "AS"]).to_csv(path := tmp_path / "t.csv", index=False)
    then = table(["", "EU", "AS"])
    assert_array_equal(labels_read(path, then, tmp_path, categorical=["shop"]), then["shop"])

"""Totals are found by their values, and rows of data never pass for them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from hpsearch import read_table
from hpsearch.migrations.table_model import formats_from_version_2
from hpsearch.tables import ReadOptions, load_table

SIZES = [6, 9, 1, 12, 4, 7]


def districts(columns=("homes", "area", "year")):
    rng, n_rows = np.random.default_rng(0), sum(SIZES)
    frame = pd.DataFrame(
        {
            "land": np.repeat([*"ABCDEF"], SIZES),
            "homes": rng.integers(90, 160, n_rows),
            "area": rng.uniform(5, 50, n_rows).round(2),
            "year": rng.integers(1990, 2020, n_rows),
        }
    )
    return frame[["land", *columns]]


def total(rows, label):
    sums = rows.drop(columns=["land", "year"], errors="ignore").sum().round(2)
    return pd.DataFrame([{"land": label, **sums}])


def with_subtotals(frame, label, fewest=1):
    parts = []
    for _, rows in frame.groupby("land"):
        parts += [rows, total(rows, label)] if len(rows) >= fewest else [rows]
    return pd.concat(parts)


@pytest.mark.parametrize("columns", [("homes",), ("homes", "area", "year")])
@pytest.mark.parametrize(
    "summed",
    [
        lambda frame: pd.concat([frame, total(frame, "合计")]),
        lambda frame: with_subtotals(frame, "Итого"),
        lambda frame: pd.concat([with_subtotals(frame, "Summe"), total(frame, "Insgesamt")]),
        lambda frame: pd.concat([with_subtotals(frame, "Toplam", 2), total(frame, "Genel")]),
    ],
    ids=["total", "subtotals", "both", "no subtotal of one row"],
)
def test_totals_in_any_language(summed, columns, saved):
    clean = districts(columns)
    written = summed(clean)
    path = saved(written.to_csv(index=False))
    for source in (path, written):
        table = load_table(source)
        assert_frame_equal(table.frame, clean)
        assert "--keep-totals" in table.notes[0]
        assert_frame_equal(load_table(source, like=table.formats).frame, clean)


def test_a_cell_below_a_subtotal_keeps_its_line(saved):
    table = load_table(saved(with_subtotals(districts(), "Summe").to_csv(index=False)))
    assert table.where(SIZES[0], "homes").endswith("line 9, column 'homes'")


def test_sums_of_signed_columns_and_a_summary_below_numbered_rows(saved):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=[*"abc"]).round(3)
    rows = frame.to_csv(index_label="n")
    sums, means = (",".join(map(str, each.round(3))) for each in (frame.sum(), frame.mean()))
    for footer in (f",{sums}\n", f"Somme,{sums}\nMoyenne,{means}\n", f"Medel,{means}\n"):
        assert read_table(saved(rows + footer))["n"].tolist() == list(range(300))


@pytest.mark.parametrize(
    ("label", "share"), [("合计", 1.001), ("Total", 1.3)], ids=["rounded", "filtered"]
)
def test_a_total_that_does_not_add_up_exactly(label, share, saved):
    clean = districts(["homes"])
    footer = f"{label},{round(share * clean['homes'].sum())}\n"
    assert_frame_equal(read_table(saved(clean.to_csv(index=False) + footer)), clean)


@pytest.mark.parametrize("first", [0.125, 1])
def test_a_doubling_series_has_no_totals(first):
    doses = pd.DataFrame({"drug": "a", "dose": first * 2.0 ** np.arange(14)})
    assert_frame_equal(read_table(doses), doses, check_dtype=False)


def test_kept_totals_are_kept_in_new_files_and_frames_to_predict_are_whole(saved):
    written = with_subtotals(districts(), "Summe")
    path = saved(written.to_csv(index=False))
    kept = load_table(path, ReadOptions(keep_totals=True))
    assert len(kept.frame) == len(load_table(path, like=kept.formats).frame) == len(written)
    new = load_table(written, like=load_table(path).formats, needed=["homes"], targets=["area"])
    assert len(new.frame) == len(written)


def test_a_model_of_version_2_skips_only_the_totals_that_it_knew(saved):
    like = formats_from_version_2(load_table(districts()).formats)
    subtotals = with_subtotals(districts(), "Итого")
    path = saved(pd.concat([subtotals, total(districts(), "Grand total")]).to_csv(index=False))
    assert len(load_table(path, like=like).frame) == len(subtotals)


@pytest.mark.parametrize("n_rows", [3, 6, 12, 30, 300])
def test_chance_makes_no_totals(n_rows):
    rng, count = np.random.default_rng(n_rows), np.arange(n_rows)
    for _ in range(15):
        columns = {
            "label": rng.choice(["a", "b"], n_rows),
            "cycle": count % 3 + 1,
            "tens": 10 * (count % 3 + 1),
            "twice": count // 2,
            "rare": rng.poisson(0.3, n_rows),
            "stars": rng.integers(1, 6, n_rows),
            "sign": rng.choice([-1, 1], n_rows),
            "tail": rng.lognormal(0, 2, n_rows),
        }
        for names in (list(columns), ["label", "cycle", "tens"]):
            assert len(load_table(pd.DataFrame(columns)[names]).frame) == n_rows

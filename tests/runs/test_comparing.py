"""Runs side by side, and a run in a notebook."""

import re
from contextlib import chdir
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hpsearch
from hpsearch.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
SMALL = {
    "cv": 2,
    "n_jobs": 1,
    "quiet": True,
    "param": {"epochs": [30], "neurons": [8]},
    "n_iter": 1,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """With the column that matters, and without. Prices in the north are far noisier."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"size": rng.normal(size=600), "region": rng.choice(["n", "s"], 600)})
    rows["price"] = 5 * rows["size"] + rng.normal(size=600) * np.where(rows.region == "n", 4, 0.1)
    with chdir(tmp_path_factory.mktemp("runs")):
        yield [hpsearch.regress(rows, "price", drop=drop, **SMALL) for drop in (None, ["size"])]


def test_the_lead_is_paired_and_only_what_differs_is_listed(runs, capsys):
    table = hpsearch.compare(runs[0], runs[1].folder)
    assert list(table["rmse"]) == [run.summary["holdout"]["model"]["rmse"] for run in runs]
    second = table.iloc[1]
    assert second.shared_rows == 120 and second.lead_low < second.lead < second.lead_high < 0
    assert second.lead == pytest.approx(-table["rmse"].diff().iloc[1], rel=1e-5)
    assert list(table["own_columns"]) == ["size (number)", "none"]
    assert list(table["drop"]) == ["default", "[size]"] and "cv" not in table
    assert "is worse than" in capsys.readouterr().err


def test_the_command_spells_metrics_and_ranges_as_people_do(runs):
    folders = [runs[0].folder, FIXTURES / "format-1/builder"]
    lines = CliRunner().invoke(main, ["compare", *map(str, folders)]).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:5]] == ["RMSE", "95%", "MAE", "R²"]
    (rates,) = (line for line in lines if line.startswith("learning_rate"))
    assert re.search(r"\{low=[\d.]+, high=[\d.]+, log=True\}", rates)


def test_a_frames_run_is_named_by_its_target_size_and_flags(runs):
    names = [run.folder.name[:-9] for run in runs]
    assert names == ["price-600x2-cv-2", "price-600x1-drop-size-cv-2"]


def test_the_report_shows_inline_and_names_the_weak_segment(runs):
    page = (runs[0].folder / "report.html").read_text(encoding="utf-8")
    assert unescape(runs[0].report._repr_html_().split('srcdoc="')[1].split('"')[0]) == page
    assert "Where <b><bdi>region</bdi></b> is <b><bdi>n</bdi></b>" in page


def test_plots_take_a_run(runs):
    from matplotlib.figure import Figure

    rows = pd.DataFrame({"size": np.linspace(-1, 1, 9), "region": [*"nsnsnsnsn"]})
    ax = hpsearch.plots.predicted_vs_actual(runs[0], rows, rows["size"], ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), runs[0].model.predict(rows))
    for plot in (hpsearch.plots.best_over_time, hpsearch.plots.learning_curve):
        assert plot(runs[0], ax=Figure().subplots()).has_data()


@pytest.mark.parametrize("old", ["format-1/screen", "format-2/time-order", "format-2/test-file"])
def test_an_old_run_is_level_with_itself(old):
    second = hpsearch.compare(FIXTURES / old, FIXTURES / old).iloc[1]
    assert second.shared_rows == hpsearch.load_run(FIXTURES / old).summary["n_holdout"]
    assert second.lead == 0


def test_an_old_run_says_that_it_can_miss_shifts(capsys):
    hpsearch.load_run(FIXTURES / "format-1/classify").evaluate(FIXTURES / "format-1/table.csv")
    assert "too little of its training rows to find most shifts" in capsys.readouterr().err


def test_runs_of_other_rows_have_no_lead_and_other_targets_are_refused(runs):
    def said(*folders):
        return CliRunner().invoke(main, ["compare", *map(str, folders)]).output

    assert "too few for a paired interval" in said(runs[0].folder, FIXTURES / "format-1/builder")
    assert "Compare runs of one task and target" in said(
        runs[0].folder, FIXTURES / "format-1/regress"
    )
    assert "two runs or more" in said(runs[0].folder)

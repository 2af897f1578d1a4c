"""The named searches, and public tables as their users have them."""

import joblib
import pytest

from hpsearch.runs.request.search_file import named_searches, parse_toml

STUDIES = {name: parse_toml(path) for name, path in named_searches().items()}


def test_list_shows_searches_and_data_sets(hp):
    listed = hp("list").stdout
    assert all(name in listed for name in [*STUDIES, "penguins", "breast-cancer"])


@pytest.mark.usefixtures("quick_baselines")
@pytest.mark.parametrize("name", STUDIES)
def test_every_named_search_runs(hp, request, name):
    if STUDIES[name].get("data") in ("energy", "power-plant"):
        request.getfixturevalue("real_tables")
    command = f"{STUDIES[name].get('task', 'regress')} --search {name}"
    run = hp.search(command, budget="--param epochs=1 --cv 2 --n-iter 2")
    assert set(run.results["status"]) == {"finished"}
    assert not {"Cooling Load", "Heating Load"} & set(run.summary["features"]["used"])


@pytest.mark.usefixtures("quick_baselines")
@pytest.mark.parametrize(
    ("line", "rows", "columns", "warning"),
    [
        ("regress ENB2012_data.xlsx --target y1", 768, 10, None),
        ("classify Building_Heating_Load.csv --target 'Binary Classes'", 768, 11, "Heating Load"),
        ("regress Folds5x2_pp.xlsx", 9568, 5, None),
        ("regress Concrete_Data.xls", 1030, 9, None),
        ("classify titanic_train.csv --target Survived", 891, 12, None),
        ("classify bank.csv", 4521, 17, None),
        ("regress AirQualityUCI.csv --target C6H6(GT)", 9357, 15, "-200"),
        (
            "regress AirQualityUCI.csv --target C6H6(GT) --missing -200 --order-by Date",
            9357,
            15,
            "PT08.S2(NMHC)",
        ),
        ("regress SeoulBikeData.csv --target 'Rented Bike Count'", 8760, 14, None),
        ("classify glass.csv", 214, 10, None),
        ("classify adult-train.csv", 32561, 15, "99999"),
        ("regress auto-mpg.csv --target mpg", 398, 9, None),
        ("regress airfoil_self_noise.dat", 1503, 6, None),
        ("regress california_housing.csv --target median_house_value", 20640, 10, None),
        ("regress bike_day.csv", 731, 16, "casual"),
    ],
)
def test_public_tables_run_as_they_are(hp, real_tables, line, rows, columns, warning):
    task, rest = line.split(" ", 1)
    quick = "--n-iter 1 --cv 2 --param epochs=1 --param neurons=8"
    summary = hp.search(f"{task} {real_tables}/{rest}", budget=quick).summary
    assert summary["n_rows"] == rows
    roles = ("used", "screened_out", "dropped")
    assert 1 + sum(len(summary["features"][role]) for role in roles) == columns
    about_columns = [each for each in summary["warnings"] if "--drop" in each or "code for" in each]
    if warning is None:
        assert about_columns == []
    else:
        assert any(warning in each for each in about_columns)


def test_a_ragged_public_table_is_refused_at_its_first_bad_line(hp, real_tables):
    assert "line 34" in hp.refusal(f"regress {real_tables}/auto-mpg_ragged.csv --target mpg")


def test_the_classic_search_varies_five_parameters_and_shows_them_first(hp):
    run = hp.search("classify --search classic", budget="--n-iter 3 --cv 2")
    five = ["init_mode", "neurons", "dropout_rate", "activation", "L2_regularizer"]
    assert set(run.summary["best_params"]) == {*five, "stop_at"}
    rows = [line.split() for line in run.stdout.split("± over folds")[1].splitlines()[1:8]]
    assert [row[0] for row in rows] == [*five, "epochs", "batch_size"]
    network = joblib.load(run.path / "model.joblib").network
    assert [row[1] for row in rows[5:]] == [str(len(network.history_["loss"])), "64"]


def test_a_bare_run_fits_on_a_terminal_of_100_by_40(hp):
    result = hp("classify --n-iter 5 --cv 2")
    lines = result.output.strip().splitlines()
    assert sum(-(-max(1, len(line)) // 100) for line in lines) < 40
    assert "more parameters are in cv_results.csv" in result.output

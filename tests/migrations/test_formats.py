"""What an older hpsearch stored still opens, and what is damaged or too new is refused."""

import json
import pickle
import shutil
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import hpsearch
from hpsearch import InputError, KerasRegressor, TableEncoder, TableModel, make_ensemble, read_table
from hpsearch.cli import main
from hpsearch.migrations import FORMAT_VERSION, MIGRATIONS
from hpsearch.models import load_model
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.refit_command import stored_problem
from hpsearch.runs.request.settings import Settings
from tests.export.runtimes import raw_inputs

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1, FORMAT_2 = FIXTURES / "format-1", FIXTURES / "format-2"
RUNS_2 = sorted(path.parent.name for path in FORMAT_2.glob("*/run.json"))
TABLES = {
    "classify": "table.csv",
    "regress": "table.csv",
    "label-means": "rentals.csv",
    "screen": "rentals.csv",
    "builder": "rentals.csv",
}
MODELS = [(run, name) for run in TABLES for name in ("best_estimator", "ensemble")]


def rows_and_outputs(run, name):
    """Raw rows, and the outputs that version 1 gave for them."""
    expected = pd.read_csv(FORMAT_1 / run / f"{name}.expected.csv")
    probabilities = expected.filter(like="proba_")
    outputs = expected["predicted"] if probabilities.empty else probabilities
    rows = pd.read_csv(FORMAT_1 / TABLES[run], keep_default_na=False).head(len(expected))
    return rows, outputs.to_numpy()


def command(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(("run", "name"), MODELS)
def test_a_model_of_version_1_predicts_what_it_did(run, name, tmp_path):
    rows, expected = rows_and_outputs(run, name)
    path = FORMAT_1 / run / f"{name}.joblib"
    plain = joblib.load(path)
    predict = plain.predict_proba if expected.ndim == 2 else plain.predict
    assert_allclose(predict(rows), expected, rtol=1e-5)

    joblib.dump(load_model(path), tmp_path / "again.joblib")
    model = load_model(tmp_path / "again.joblib")
    assert_allclose(model.outputs(rows), expected, rtol=1e-5)
    assert all(type(member) is TableModel for _, member in model.weighted_members)
    assert len(model.targets) == 1 and "targets" not in model.formats
    assert model.check(rows.assign(size=1e9)) == []


@pytest.mark.parametrize("run", ["label-means", "screen", "builder"])
def test_a_run_of_version_1_predicts_reports_and_refits(run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "old"))
    command(f"predict {run} rentals.csv --out predicted.csv")
    expected = pd.read_csv(f"{run}/best_estimator.expected.csv")
    predicted = pd.read_csv("predicted.csv").head(len(expected))
    pd.testing.assert_frame_equal(predicted[expected.columns], expected)

    command(f"report {run}")
    old = load_model(f"{run}/best_estimator.joblib")
    assert old.targets[0] in Path(run, "report.html").read_text(encoding="utf-8")

    command(f"refit {run} --out refitted.joblib")
    refitted = load_model("refitted.joblib")
    assert (refitted.targets, refitted.used_columns) == (old.targets, old.used_columns)
    assert np.isfinite(refitted.outputs(read_table("rentals.csv"))).all()


def test_a_run_of_version_1_reads_its_table_as_it_did(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "old"))
    rows = pd.read_csv("loans.csv").dropna()
    for name in ("best_estimator", "ensemble"):
        command(f"predict old-reading/{name}.joblib loans.csv --out {name}.csv")
        expected = pd.read_csv(f"old-reading/{name}.expected.csv")
        assert_allclose(pd.read_csv(f"{name}.csv"), expected, rtol=1e-5)
        with pytest.raises(InputError, match="'rate' seems to hold fractions"):
            joblib.load(f"old-reading/{name}.joblib").predict(rows.assign(rate=0.05))


def test_a_run_of_version_1_refits_on_the_columns_and_values_that_it_had(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "old"))
    rows = pd.read_csv("loans.csv").dropna()
    command("refit old-reading --out refitted.joblib")
    old, refitted = map(load_model, ("old-reading/best_estimator.joblib", "refitted.joblib"))
    assert list(refitted.used_columns) == ["ID", "DATE", "born", "rate"]
    assert_allclose(refitted[0].transform(rows), old[0].transform(rows), atol=1e-5)


def test_version_1_scored_the_class_that_sorts_last():
    assert load_model(FORMAT_1 / "classify" / "ensemble.joblib").positive_class == "poor"


def stored(run, name):
    return json.loads(Path(run, f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture
def in_format_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_2, tmp_path / "old"))


@pytest.mark.usefixtures("in_format_2")
@pytest.mark.parametrize("run", RUNS_2)
def test_a_run_of_version_2_predicts_what_it_did(run):
    table = stored(run, "summary")["data"]
    for which, name in (("best", "best_estimator"), ("ensemble", "ensemble")):
        expected = pd.read_csv(f"{run}/{name}.expected.csv")
        flags = "--interval 0.9" if "low" in expected else ""
        joblib.dump(load_model(f"{run}/{name}.joblib"), "again.joblib")
        for model in (f"{run} --model {which}", "again.joblib"):
            command(f"predict {model} {table} {flags} --out predicted.csv")
            predicted = pd.read_csv("predicted.csv").head(len(expected))
            pd.testing.assert_frame_equal(predicted, expected, rtol=1e-5)


@pytest.mark.usefixtures("in_format_2")
@pytest.mark.parametrize("run", ["threshold", "intervals", "groups", "copies"])
def test_a_run_of_version_2_reports_and_scores_its_holdout_as_it_did(run):
    summary = stored(run, "summary")
    command(f"report {run}")
    assert summary["targets"][0] in Path(run, "report.html").read_text(encoding="utf-8")

    held_out = pd.read_csv(summary["data"]).iloc[stored(run, "split.expected")["test"]]
    held_out.to_csv("held-out.csv", index=False)
    scores = hpsearch.load_run(run).evaluate("held-out.csv", model="ensemble")
    for metric, value in summary["holdout"]["ensemble"].items():
        assert scores.loc[metric, ["value", "holdout"]].tolist() == pytest.approx([value] * 2, 1e-5)


@pytest.mark.usefixtures("in_format_2")
@pytest.mark.parametrize("run", RUNS_2)
def test_a_run_of_version_2_gets_back_its_own_rows_and_groups(run):
    problem = stored_problem(RunFolder(Path(run)), Settings(**stored(run, "run")["settings"]))
    groups = problem.train.groups
    assert stored(run, "split.expected") == {
        "train": problem.train.X.index.tolist(),
        "test": problem.test.X.index.tolist(),
        "groups": None if groups is None else groups.tolist(),
    }


@pytest.mark.usefixtures("in_format_2")
@pytest.mark.parametrize(
    ("run", "flags"),
    [
        ("threshold", "--model best"),
        ("intervals", "--rank 2"),
        ("time-order", "--model ensemble"),
        ("test-file", "--model best --all-rows"),
        ("builder", "--model best"),
    ],
)
def test_a_run_of_version_2_refits(run, flags):
    command(f"refit {run} {flags} --out refitted.joblib")
    old, refitted = map(load_model, (f"{run}/best_estimator.joblib", "refitted.joblib"))
    assert refitted.needed_columns == old.needed_columns
    assert refitted.task.threshold == old.task.threshold
    assert np.isfinite(refitted.outputs(read_table(stored(run, "summary")["data"]))).all()


@pytest.mark.usefixtures("in_format_2")
@pytest.mark.parametrize("run", ["threshold", "intervals", "time-order"])
def test_a_run_of_version_2_exports_what_it_predicted(run):
    command(f"export {run} --model ensemble --out model.onnx")
    expected = pd.read_csv(f"{run}/ensemble.expected.csv")
    rows = read_table("orders.csv").head(len(expected))
    inputs = raw_inputs(rows, load_model(f"{run}/ensemble.joblib").needed_columns)
    found = onnxruntime.InferenceSession("model.onnx").run(None, inputs)[-1]
    outputs = expected.filter(like="proba_" if run == "threshold" else "predicted")
    assert_allclose(found, outputs, rtol=1e-4)


@pytest.mark.parametrize("name", ["format-1/search", "format-2/search", "format-2/adaptive-search"])
def test_a_pickled_search_predicts_and_makes_its_ensemble_as_it_did(name):
    search = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())
    X = pd.read_csv((FIXTURES / name).with_name("search.csv"))
    y = X.pop("y").to_numpy()
    X = X if "adaptive" in name else X.to_numpy()
    expected = pd.read_csv(FIXTURES / f"{name}.expected.csv")
    for opened in (search, pickle.loads(pickle.dumps(search))):
        assert "snapshots" in opened.get_params()
        assert_allclose(opened.predict(X), expected["best_estimator"], atol=1e-5)
        assert_allclose(make_ensemble(opened, X, y).predict(X), expected["ensemble"], atol=1e-5)


def test_every_migration_is_of_something_that_is_stored():
    stored = {*hpsearch.__all__, "SearchCV", "run.json", "summary.json", "details.json"}
    assert list(MIGRATIONS) == list(range(1, FORMAT_VERSION))
    assert all(step.keys() <= stored for step in MIGRATIONS.values())


class OwnEncoder(TableEncoder):
    pass


def test_a_subclass_is_migrated_as_the_class_that_it_extends():
    encoder = OwnEncoder.__new__(OwnEncoder)
    state = {"kinds": None, "formats": None, "scaling": "robust", "bins": 3}
    encoder.__setstate__({"format_version": 1, "state": state})
    assert encoder.get_params() == TableEncoder(bins=3).get_params()


def test_a_later_format_is_refused():
    saved = TableEncoder().__getstate__() | {"format_version": FORMAT_VERSION + 1}
    with pytest.raises(InputError, match="Upgrade hpsearch"):
        TableEncoder().__setstate__(saved)


@pytest.fixture(scope="module")
def wide_model():
    X = np.random.default_rng(0).normal(size=(40, 3))
    network = KerasRegressor(neurons=[64, 64], epochs=1, random_state=0)
    return TableModel(TableEncoder(), network).fit(X, X[:, 0]), X


def test_zeroed_bytes_anywhere_in_a_file_are_noticed(wide_model, tmp_path):
    path = tmp_path / "model.joblib"
    joblib.dump(wide_model[0], path)
    whole, messages = path.read_bytes(), []
    for start in range(0, len(whole), 2048):
        path.write_bytes((whole[:start] + bytes(4096) + whole[start + 4096 :])[: len(whole)])
        with pytest.raises(InputError, match="damaged") as refusal:
            load_model(path)
        messages.append(str(refusal.value))
    assert any("content is not what was saved" in message for message in messages)


@pytest.mark.parametrize("run", ["threshold", "intervals"])
def test_no_flipped_bit_changes_what_a_model_predicts(run, tmp_path):
    model, path = load_model(FORMAT_2 / run / "best_estimator.joblib"), tmp_path / "model.joblib"
    rows = read_table(FORMAT_2 / "orders.csv")[:20]
    joblib.dump(model, path)
    whole, expected, rng = path.read_bytes(), model.outputs(rows), np.random.default_rng(0)
    for position in rng.choice(len(whole), 150):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(4)
        path.write_bytes(damaged)
        try:
            opened = load_model(path)
        except InputError as refusal:
            assert str(path) in str(refusal)
        else:
            assert_array_equal(opened.outputs(rows), expected)


def test_a_model_of_version_2_is_verified_by_its_own_checksum(tmp_path):
    path = FORMAT_2 / "groups" / "best_estimator.joblib"
    weight = load_model(path).network.fitted_.weights[0].tobytes()[:4]
    (tmp_path / "model.joblib").write_bytes(path.read_bytes().replace(weight, bytes(4)))
    with pytest.raises(InputError, match="content is not what was saved"):
        load_model(tmp_path / "model.joblib")


@pytest.mark.usefixtures("in_format_2")
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("cv_results.csv", None),
        ("ensemble.joblib", None),
        ("summary.json", None),
        ("holdout.npz", "report threshold"),
        ("oof.npz", "report threshold"),
        ("details.json", "report threshold"),
        ("holdout_predictions.csv", "refit threshold --out m.joblib"),
    ],
)
def test_a_file_that_was_cut_short_is_named(name, line):
    path = Path("threshold", name)
    whole = path.read_bytes()
    for share in (0, 0.1, 0.5, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        if line:
            assert f"{path} is damaged" in CliRunner().invoke(main, line.split()).output
        else:
            with pytest.raises(InputError, match=f"{name} is .*damaged"):
                hpsearch.load_run("threshold")


def test_the_checksum_holds_however_a_model_is_stored(wide_model, tmp_path):
    model, X = wide_model
    joblib.dump(model, tmp_path / "plain.joblib")
    joblib.dump(model, tmp_path / "packed.joblib", compress=3)
    for loaded in (
        joblib.load(tmp_path / "plain.joblib", mmap_mode="r"),
        joblib.load(tmp_path / "packed.joblib"),
        pickle.loads(pickle.dumps(model, protocol=2)),
    ):
        assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_model_of_version_2_finds_a_shift_by_its_median():
    model = load_model(FORMAT_2 / "time-order" / "best_estimator.joblib")
    rows = pd.read_csv(FORMAT_2 / "orders.csv")
    assert model.check(rows) == []
    (sentence,) = model.check(rows.assign(size=rows["size"] * 1.6))
    assert sentence.startswith("'size' has 72% of its values above")

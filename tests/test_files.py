"""`--out` replaces only what hpsearch wrote."""

import shutil
from pathlib import Path
from zipfile import ZipFile

import joblib
import onnx
import pandas as pd
import pytest
from click.testing import CliRunner

import hpsearch
from hpsearch.cli import main

FORMAT_2 = Path(__file__).parent / "fixtures" / "format-2"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_2 / "intervals", "run")
    shutil.copy(FORMAT_2 / "orders.csv", ".")


def command(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def titled_table(path):
    path.write_text("Survey 2024\n\n" + Path("orders.csv").read_text())


def annotated_predictions(path):
    pd.read_csv(path).assign(checked="yes").to_csv(path, index=False)


def other_onnx(path):
    model = onnx.load(path)
    model.producer_name = "mine"
    onnx.save(model, path)


def other_archive(path):
    with ZipFile(path, "w") as archive:
        archive.writestr("config.json", "{}")


@pytest.mark.parametrize(
    ("line", "write_own"),
    [
        ("predict run orders.csv --out x.csv", titled_table),
        ("predict run orders.csv --copy site --interval 0.9 --out x.csv", annotated_predictions),
        ("evaluate run orders.csv --out x.json", lambda path: path.write_text('{"model": 1}')),
        ("refit run --out x.joblib", lambda path: joblib.dump({"made by": "hpsearch"}, path)),
        ("export run --out x.onnx", other_onnx),
        ("export run --out x.keras", other_archive),
    ],
)
def test_a_file_of_the_users_is_replaced_only_on_request(line, write_own):
    assert [command(line).exit_code for _ in range(2)] == [0, 0]
    write_own(out := Path(line.split()[-1]))
    own, refused = out.read_bytes(), command(line)
    assert refused.exit_code == 2 and "--overwrite" in refused.output and out.read_bytes() == own
    assert command(f"{line} --overwrite").exit_code == 0 and out.read_bytes() != own


def test_python_has_the_same_guard():
    run = hpsearch.load_run("run")
    for name, write in {
        "x.csv": lambda **flags: run.predict("orders.csv", **flags),
        "x.joblib": run.refit,
        "x.onnx": run.export,
    }.items():
        Path(name).write_text("mine")
        with pytest.raises(hpsearch.InputError, match="would replace"):
            write(out=name)
        write(out=name, overwrite=True)
        assert Path(name).read_bytes() != b"mine"


@pytest.mark.parametrize("out", ["orders.csv", "run/holdout_predictions.csv"])
def test_what_is_still_needed_is_never_replaced(out):
    assert "still needed" in command(f"predict run orders.csv --out {out} --overwrite").output

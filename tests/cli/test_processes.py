"""The command as a real process: signals, a full disk, Keras, and an installed wheel."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from hpsearch import datasets, engine

pytestmark = pytest.mark.usefixtures("quick_baselines")

CHECKOUT = Path(__file__).parents[2]
HPSEARCH = [sys.executable, "-m", "hpsearch"]
LONG = "regress concrete --cv 2 --n-iter 16 --param epochs=30 --param neurons=64 --param bins=0"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def start_and_wait_for_fits(count, *flags):
    child = subprocess.Popen(
        [*HPSEARCH, *LONG.split(), "--out", "run", "--n-jobs", "1", *flags],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(Path("run").rglob("[!.]*.fit"))) < count:  # drafts start with a dot
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.01)
    return child


@posix_only
def test_the_same_command_carries_on_after_ctrl_c_a_kill_and_a_full_disk(hp):
    import resource

    child = start_and_wait_for_fits(5)
    child.send_signal(signal.SIGINT)
    assert "Traceback" not in child.communicate()[1]
    assert child.returncode == 130
    assert pd.read_csv("run/cv_results.csv")["status"][0] == "finished"
    assert not Path("run/summary.json").exists()

    child = start_and_wait_for_fits(14)
    child.kill()
    child.communicate()

    full = subprocess.run(
        [*HPSEARCH, *LONG.split(), "--out", "run"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)),
    )
    assert full.returncode == 2 and "Traceback" not in full.stderr
    assert "Make room" in full.stderr and "carries on" in full.stderr

    resumed, straight = hp.search(LONG, budget=""), hp.search(LONG, "straight", "")
    assert resumed.summary["fits"]["reused"] >= 14
    pd.testing.assert_frame_equal(resumed.scores, straight.scores)
    assert resumed.summary["holdout"] == straight.summary["holdout"]


@posix_only
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_an_overwrite_that_is_cut_short_leaves_the_old_run_whole(hp, ending):
    hp.search("regress housing --cv 2 --param epochs=2", budget="--n-iter 1")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    child = start_and_wait_for_fits(2 + 5, "--overwrite")
    child.send_signal(getattr(signal, ending))
    child.communicate()
    assert child.returncode != 0
    assert {path: path.read_bytes() for path in before} == before
    summary = hp.search(f"{LONG} --overwrite --n-iter 2", budget="").summary
    assert summary["data"] == "concrete" and summary["fits"]["reused"] >= 2


def test_output_in_a_code_page_without_a_labels_letters_is_escaped(hp, shop):
    shop.replace({"good": "良い"}).to_csv("shop.csv", index=False)
    command = "classify shop.csv --n-iter 1 --cv 2 --param epochs=1 --out run"
    windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*HPSEARCH, *command.split()], env=windows, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert rb"the positive class is \u826f\u3044" in done.stdout


@posix_only
def test_predictions_stay_text_on_a_terminal_and_exact_in_a_pipe(hp, shop):
    label = "\x1b[2J\u202egood"
    shop.replace({"good": label}).to_csv("shop.csv", index=False)
    hp.search("classify shop.csv --cv 2 --param epochs=1", budget="--n-iter 1")
    shop[:2].to_csv("new.csv", index=False)
    assert f"proba_{label}".encode() in hp("predict run new.csv").stdout_bytes
    screen, terminal = os.openpty()
    subprocess.run([*HPSEARCH, "predict", "run", "new.csv"], stdout=terminal, check=True)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    os.close(terminal)
    assert r"proba_\x1b[2J\u202egood" in shown and not {"\x1b", "\u202e"} & set(shown)


def test_predict_imports_neither_the_searches_nor_numba(hp, shop):
    hp.search("classify shop.csv --cv 2 --param epochs=1", budget="--n-iter 1")
    program = """
import sys, hpsearch.cli
hpsearch.cli.main(["predict", "run", "shop.csv", "--out", "new.csv"], standalone_mode=False)
assert not {"hpsearch.search", "numba", "optuna", "keras", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


ON_KERAS = "--engine keras --n-iter 1 --cv 2 --n-jobs 1 --param epochs=2 --out run --quiet"


def assert_keras_model_repeats_its_predictions(data):
    model, held = (
        joblib.load("run/best_estimator.joblib"),
        pd.read_csv("run/holdout_predictions.csv"),
    )
    assert model[-1].engine_ == "keras"
    again = model.predict(datasets.load(data).loc[held["row"]])
    pd.testing.assert_series_equal(pd.Series(again, name="predicted"), held["predicted"])


def test_the_keras_engine_runs_end_to_end_and_quietly(hp):
    command = [*HPSEARCH, "classify", "penguins", *ON_KERAS.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert_keras_model_repeats_its_predictions("penguins")


def test_a_regression_runs_on_the_keras_engine(hp):
    assert hp(f"regress housing {ON_KERAS}").stderr == ""
    assert_keras_model_repeats_its_predictions("housing")


def test_a_search_file_can_name_a_builder_whose_model_outlives_it(hp):
    Path("mine").mkdir()
    Path("mine/nets.py").write_text(
        "import keras\n"
        "def build(meta, width):\n"
        "    inputs = keras.Input((meta['n_features_in_'],))\n"
        "    model = keras.Sequential([inputs, keras.layers.Dense(width), keras.layers.Dense(1)])\n"
        "    model.compile('adam', 'mse')\n"
        "    return model\n"
    )
    Path("mine/search.toml").write_text(
        'model = "nets.py:build"\nstrategy = "grid"\n[fixed]\nepochs = 3\n[space]\nwidth = [2, 5]'
    )
    run = hp.search("regress --search mine/search.toml --cv 2 --n-jobs 1", budget="")
    assert sorted(run.results["param_width"]) == [2, 5]
    Path("mine/nets.py").unlink()
    model = joblib.load("run/best_estimator.joblib")
    assert model[-1].engine_ == "compiled"
    again = model.predict(pd.read_csv(CHECKOUT / "data/concrete.csv").loc[run.predictions["row"]])
    np.testing.assert_allclose(again, run.predictions["predicted"])


def test_help_imports_no_scientific_library():
    program = (
        "import sys, hpsearch.cli; assert not {'numpy', 'pydantic', 'rich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_built_wheel_holds_the_data_the_searches_and_the_report(hp):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", "site", CHECKOUT], check=True, capture_output=True)
    # Numba takes the checkout's compiled loop if the source has the same digest and time stamp.
    kernels = Path("hpsearch/engine/kernels")
    shutil.copystat(CHECKOUT / kernels / "loop.py", "site" / kernels / "loop.py")
    shutil.copytree(engine.compiled_loop().stats.cache_path, "site" / kernels / "__pycache__")
    installed = {**os.environ, "PYTHONPATH": str(Path("site").absolute()), "NUMBA_CACHE_DIR": ""}
    where = [sys.executable, "-c", "import hpsearch; print(hpsearch.__file__)"]
    assert Path(subprocess.check_output(where, env=installed, text=True)).is_relative_to(Path.cwd())
    study = "regress --search housing --param L2_regularizer=0.001 --param epochs=2 --out run"
    done = subprocess.run([*HPSEARCH, *study.split()], env=installed, capture_output=True)
    assert done.returncode == 0 and b"Compiling" not in done.stderr
    assert len(pd.read_csv("run/cv_results.csv")) == 4
    assert Path("run/report.html").exists()


SHORT_LOOP = """
from numba import njit
from hpsearch.engine.kernels import loop

def count_epoch(work, n_batches):
    work.memory.state.epoch += n_batches

loop.make_loop = lambda digest, cache: njit(count_epoch, cache=cache)
"""


def test_a_machines_first_run_loads_what_another_process_compiled(tmp_path):
    """Or it would add in another order than the runs that follow it."""
    # Each process imports this file as it starts. The true loop takes half a minute to compile.
    (tmp_path / "sitecustomize.py").write_text(SHORT_LOOP)
    path = os.pathsep.join(map(str, [tmp_path, CHECKOUT]))
    cold = {**os.environ, "PYTHONPATH": path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    program = "from hpsearch import engine; assert engine.compiled_loop().stats.cache_hits.total()"
    first = subprocess.run([sys.executable, "-c", program], env=cold, capture_output=True)
    assert first.returncode == 0, first.stderr
    assert first.stderr.count(b"Compiling the training engine") == 1

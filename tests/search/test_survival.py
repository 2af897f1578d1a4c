"""Real child processes are killed, interrupted and starved of disk."""

import os
import pickle
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from hpsearch import GridSearchCV
from hpsearch.search import session
from tests.search.helpers import (
    CHILD_ENVIRONMENT,
    Scripted,
    assert_same_results,
    network_search,
    wait_until,
)

PRELUDE = """
import pickle, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
from hpsearch import GridSearchCV
from tests.search.helpers import *
"""


@contextmanager
def child(code, folder):
    process = subprocess.Popen(
        [sys.executable, "-c", f"{PRELUDE}\n{code}"],
        cwd=folder,
        env=CHILD_ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stored(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("[!.]*.fit")}


@pytest.mark.parametrize("strategy", ["random", "adaptive"])
def test_a_search_killed_at_random_moments_ends_as_if_undisturbed(numbers, tmp_path, strategy):
    moments, survivors = random.Random(strategy), {}
    for most in (80, 170):  # of 180: a kill that comes late must still find work undone
        stall = f"lambda now: now.fits_done > {most} and time.sleep(FOREVER)"
        settings = f"n_iter=60, n_jobs=2, store='.', progress={stall}"
        code = f"network_search({strategy!r}, {settings}).fit(*table())"
        with child(code, tmp_path) as process:
            enough = len(survivors) + moments.randint(5, 25)
            wait_until(lambda enough=enough: len(stored(tmp_path)) >= enough)
            time.sleep(moments.uniform(0, 0.005))
            process.kill()
        assert survivors.items() <= stored(tmp_path).items()
        survivors = stored(tmp_path)
    resumed = network_search(strategy, n_iter=60, store=tmp_path).fit(*numbers)
    assert_same_results(resumed, network_search(strategy, n_iter=60).fit(*numbers))
    assert resumed.fits_["reused"] == len(survivors)
    assert resumed.fits_["trained"] > 0
    assert survivors.items() <= stored(tmp_path).items()


ENDLESS = {
    "threads": "KerasRegressor(), [{'epochs': [1]}, {'epochs': [FOREVER]}]",
    "processes": "Scripted(), [{'seconds': [0]}, {'seconds': [FOREVER]}]",
}
INTERRUPTED = """
def note(progress):
    if progress.best_score is not None:
        Path("leader").touch()
search = GridSearchCV({}, cv=2, n_jobs=2, time_budget=1e12, store=".", progress=note)
try:
    search.fit(*table())
except KeyboardInterrupt:
    Path("search").write_bytes(pickle.dumps(search.set_params(progress=False)))
    sys.exit(130)
"""


@pytest.mark.parametrize("workers", ENDLESS)
def test_ctrl_c_leaves_what_finished(tmp_path, workers):
    with child(INTERRUPTED.format(ENDLESS[workers]), tmp_path) as process:
        wait_until((tmp_path / "leader").exists)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert process.communicate(timeout=30)[1] == ""
        assert process.returncode == 130
    search = pickle.loads((tmp_path / "search").read_bytes())
    assert list(search.status_) == ["finished", "unfinished"]
    assert search.best_index_ == 0
    assert not hasattr(search, "best_estimator_")


def test_workers_do_not_outlive_a_killed_search(tmp_path, monkeypatch):
    def ended(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    # As on Windows, a worker's `getppid` goes on naming the search after it has died.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nparent = os.getppid()\nos.getppid = lambda: parent"
    )
    path = os.pathsep.join([str(tmp_path), CHILD_ENVIRONMENT["PYTHONPATH"]])
    monkeypatch.setitem(CHILD_ENVIRONMENT, "PYTHONPATH", path)
    with child(INTERRUPTED.format(ENDLESS["processes"]), tmp_path) as process:
        wait_until((tmp_path / "leader").exists)
        workers = psutil.Process(process.pid).children()
        process.kill()
        assert len(workers) >= 2
        wait_until(lambda: all(map(ended, workers)))


FULL_DISK = """
import resource
def fill_up(progress):
    if progress.fits_done >= 10:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
network_search("random", n_jobs=2, store=".", progress=fill_up).fit(*table())
"""


def test_a_full_disk_loses_nothing(numbers, tmp_path):
    with child(FULL_DISK, tmp_path) as process:
        assert process.communicate(timeout=60)[1].splitlines()[-1].startswith("OSError")
    assert not list(tmp_path.glob(".draft*"))
    resumed = network_search("random", store=tmp_path).fit(*numbers)
    assert resumed.fits_["reused"] == 10
    assert_same_results(resumed, network_search("random").fit(*numbers))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_worker_that_dies_fails_only_its_own_candidate(numbers, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "refers_to_users_code", lambda *_, **__: False)  # keeps the fits
    space = [{"mischief": ["die"]}, {"level": [1, 2, 3]}]
    one_fold = [(range(100), range(100, 150))]
    search = GridSearchCV(Scripted(), space, cv=one_fold, n_jobs=2, store=tmp_path).fit(*numbers)
    assert list(search.status_) == ["failed", "finished", "finished", "finished"]
    assert "died" in search.failures_[0]
    assert len(stored(tmp_path)) == 3


def test_a_worker_that_grows_is_kept_and_its_errors_come_back(numbers):
    space = {"mischief": ["grow"], "seconds": [1.2]}
    search = GridSearchCV(Scripted(), space, cv=3, refit=False, time_budget=1e12).fit(*numbers)
    models = search.result_.candidates[0].fold_models()
    [worker] = {model.process_ for model in models}
    assert worker != os.getpid() and not psutil.pid_exists(worker)

    with pytest.raises(RuntimeError, match="told to"):
        search.set_params(param_grid={"mischief": ["raise"]}, error_score="raise").fit(*numbers)

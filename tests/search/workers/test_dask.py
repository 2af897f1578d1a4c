"""A real scheduler and real worker processes, all on loopback and without dashboards."""

import json
import logging
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from joblib import parallel_config

from hpsearch import GridSearchCV, InputError, KerasRegressor, make_ensemble
from hpsearch.search import cluster
from hpsearch.search.workers import connection
from hpsearch.search.workers import dask as dask_workers
from tests.search.helpers import (
    CHILD_ENVIRONMENT,
    FOREVER,
    ROOT,
    Scripted,
    assert_same_results,
    network_search,
    wait_until,
)

distributed = pytest.importorskip("distributed")

# As `dask scheduler` and `dask worker` do, but with their status servers on loopback too.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments, folder):
    folder.mkdir(exist_ok=True)
    process = subprocess.Popen(
        [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
        cwd=folder,
        env=CHILD_ENVIRONMENT | {"DASK_TEMPORARY_DIRECTORY": str(folder)},
        stderr=subprocess.DEVNULL,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def worker(address, folder):
    return dask("worker", address, "--nthreads", "1", "--no-nanny", folder=folder)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scheduler")
    file = folder / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", str(file), folder=folder):
        wait_until(file.exists)
        with distributed.Client(scheduler_file=str(file), set_as_default=False) as client:
            yield client


@pytest.fixture
def address(client):
    wait_until(lambda: not client.nthreads())
    return client.scheduler.address


def tasks_held(client):
    def count(dask_worker):
        return len(dask_worker.state.tasks)

    return sum(client.run(count).values())


def test_searches_on_a_cluster_that_loses_a_worker(client, address, numbers, tmp_path, monkeypatch):
    with ExitStack() as stack:
        workers = [stack.enter_context(worker(address, tmp_path / name)) for name in "ab"]
        client.wait_for_workers(2, timeout=120)

        def kill_the_first_holder_of_the_data(progress):
            if progress.fits_done >= 15 and all(each.poll() is None for each in workers):
                held = client.who_has()
                [holders] = [held[key] for key in held if "data" in key]
                victim = client.run(lambda: __import__("os").getpid())[min(holders)]
                [process] = [each for each in workers if each.pid == victim]
                process.kill()
                process.wait()

        settings = {"store": tmp_path / "store", "progress": kill_the_first_holder_of_the_data}
        with cluster(address):
            remote = network_search("adaptive", **settings).fit(*numbers)
        local = network_search("adaptive").fit(*numbers)
        assert len(client.nthreads()) == 1
        assert_same_results(remote, local)
        assert all(len(leader.kept) == 3 for leader in remote.result_.leaders)
        ensembles = [make_ensemble(search, *numbers) for search in (remote, local)]
        assert ensembles[0].candidates_ == ensembles[1].candidates_

        with parallel_config(backend="dask", client=client):
            check_that_an_endless_fit_is_stopped(client, numbers)
            monkeypatch.setattr(
                dask_workers, "source_hash", lambda: "newer than the worker's process"
            )
            with pytest.raises(InputError, match="runs another hpsearch"):
                network_search("random").fit(*numbers)


def check_that_an_endless_fit_is_stopped(client, numbers):
    def ctrl_c(progress):
        if progress.best_score is not None:
            raise KeyboardInterrupt

    search = GridSearchCV(KerasRegressor(), {"epochs": [1, FOREVER]}, cv=2)
    with pytest.raises(KeyboardInterrupt):
        search.set_params(time_budget=1e12, progress=ctrl_c).fit(*numbers)
    assert list(search.status_) == ["finished", "unfinished"]
    wait_until(lambda: tasks_held(client) == 0)


def test_a_lost_scheduler_is_one_error_and_no_logged_traceback(
    numbers, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(connection, "WORKER_SECONDS", 120)
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [caplog.handler])
    file = tmp_path / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", str(file), folder=tmp_path) as server:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        search = GridSearchCV(Scripted(), {"seconds": [FOREVER]}, progress=lambda _: server.kill())
        with (
            worker(address, tmp_path / "worker"),
            pytest.raises(ConnectionError, match="scheduler went away"),
            cluster(address),
        ):
            search.fit(*numbers)
    assert not [record for record in caplog.records if record.exc_info]


def test_a_worker_with_other_code_is_refused(client, address, tmp_path):
    other = tmp_path / "hpsearch"  # in the worker's own folder, where it is found first
    shutil.copytree(ROOT / "hpsearch", other, ignore=shutil.ignore_patterns("__pycache__"))
    with (other / "errors.py").open("a") as file:
        file.write("CHANGED = True\n")
    with worker(address, tmp_path):
        client.wait_for_workers(1, timeout=120)
        with pytest.raises(InputError, match="Install the same hpsearch"), cluster(address):
            pass


def test_a_scheduler_without_workers_is_refused(address, monkeypatch):
    monkeypatch.setattr(connection, "WORKER_SECONDS", 0.2)
    with pytest.raises(InputError, match="has no workers"), cluster(address):
        pass


@pytest.mark.parametrize("scheme", ["tcp", "nonsense"])
@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_is_refused(monkeypatch, scheme, listening):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        address = f"{scheme}://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"), cluster(address):
            pass


def test_dask_may_be_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'install "\.\[dask\]"'), cluster("unused"):
        pass

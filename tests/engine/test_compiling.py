"""The loop is compiled once, and still runs where its cache cannot be used."""

import subprocess
import sys
from functools import cache

import pytest
from numba import config, njit

from hpsearch import engine
from hpsearch.engine import compiling
from hpsearch.engine.kernels import loop


def test_a_second_process_compiles_nothing():
    engine.compiled_loop()
    program = "from hpsearch import engine; engine.compiled_loop()"
    second = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert second.stderr == b""


def count_epoch(work, n_batches):
    work.memory.state.epoch += n_batches


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Loads a short loop through Numba's real cache: the true one takes many seconds to compile."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(loop, "make_loop", lambda digest, cache: njit(count_epoch, cache=cache))
    monkeypatch.setattr(compiling, "_fill_cache", lambda: None)  # so it is compiled here
    monkeypatch.setattr(compiling, "_cached_loop", compiling._cached_loop.__wrapped__)
    return compiling._load.__wrapped__


def runs(loaded):
    work = compiling.smallest_workspace()
    loaded(work, 3)
    return work.memory.state["epoch"] == 3


@pytest.mark.parametrize("content", [b"", b"not a pickle"])
@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_damaged_cache_is_written_again(load, tmp_path, suffix, content):
    load()
    (file,) = tmp_path.rglob(f"*{suffix}")
    file.write_bytes(content)
    assert runs(load())
    assert load().stats.cache_hits.total() == 1


def test_it_runs_where_no_folder_can_be_written(load, monkeypatch, tmp_path):
    def refuse(*arguments, **keywords):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # how Numba tries a folder, also as root
    assert runs(load())
    assert not list(tmp_path.rglob("*.nb?"))


def test_asking_whether_the_loop_is_compiled_compiles_nothing(load, monkeypatch):
    monkeypatch.setattr(compiling, "_load", cache(load))
    assert not compiling.is_compiled() and not compiling.is_compiled()
    load()
    assert compiling.is_compiled()

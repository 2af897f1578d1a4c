import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Compile before the workers start, or each of them would."""
    from hpsearch import engine

    engine.compiled_loop()


@pytest.fixture
def quick_baselines(monkeypatch):
    """The baselines get their fewest rounds, which saves a quarter of a small run."""
    monkeypatch.setattr("hpsearch.runs.budget.MAX_BASELINE_SECONDS", 0.01)


@pytest.fixture(scope="session")
def real_tables():
    """The folder of public tables that HPSEARCH_DATA names. They do not ship with the project."""
    folder = Path(os.environ.get("HPSEARCH_DATA", "no folder"))
    if not (folder / "adult-train.csv").exists():
        pytest.skip("HPSEARCH_DATA names no folder of the public tables")
    return folder.resolve()


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save

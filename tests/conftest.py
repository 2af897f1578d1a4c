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


@pytest.fixture(scope="session")
def real_tables():
    """The folder of public tables that HPSEARCH_DATA names. They do not ship with the project."""
    folder = Path(os.environ.get("HPSEARCH_DATA", "no folder"))
    if not (folder / "adult-train.csv").exists():
        pytest.skip("HPSEARCH_DATA names no folder of the public tables")
    return folder.resolve()

import pytest

from hpsearch.runs.data.problem import prepare
from hpsearch.runs.request.settings import Settings


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    """Saves a frame, and a test frame if one is given, and prepares them as a run would."""
    monkeypatch.chdir(tmp_path)

    def prepare_frames(train, test=None, task="classify", **flags):
        train.to_csv("train.csv", index=False)
        if test is not None:
            test.to_csv("test.csv", index=False)
            flags["test"] = "test.csv"
        return prepare(Settings(task=task, data="train.csv", **flags))

    return prepare_frames

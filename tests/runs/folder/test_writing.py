"""Replacing a folder's results, when the process is killed at any step."""

import shutil
from pathlib import Path

import pytest

from hpsearch.runs.folder import files, writing
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.schemas import RunRecord

IDENTITY = dict.fromkeys(["data", "target", "features", "group", "order_by", "weight"])
RECORD = RunRecord(identity=IDENTITY, settings={}, fixed_params={}, formats={})
RESULTS = (files.SUMMARY, files.BEST_ESTIMATOR, files.ENSEMBLE, files.CV_RESULTS)


def publish(folder, text):
    with writing.claim(folder, RECORD, overwrite=False) as claim, claim.publishing() as new:
        for name in RESULTS:
            (new / name).write_text(text)


def texts(folder):
    return {(folder / name).read_text() for name in RESULTS}


def test_results_stay_whole_if_writing_new_ones_is_interrupted(tmp_path):
    publish(folder := RunFolder(tmp_path), "old")
    with (
        pytest.raises(KeyboardInterrupt),
        writing.claim(folder, RECORD, overwrite=False) as claim,
        claim.publishing() as new,
    ):
        (new / files.ENSEMBLE).write_text("new")
        raise KeyboardInterrupt
    assert texts(folder) == {"old"}


def test_the_next_command_restores_a_folder_that_a_kill_left_half_replaced(tmp_path, monkeypatch):
    publish(folder := RunFolder(tmp_path / "run"), "old")
    replace, moments = Path.replace, []

    def remembering(source, target):
        moments.append(RunFolder(shutil.copytree(folder.path, tmp_path / str(len(moments)))))
        return replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", remembering)
        publish(folder, "new")
    assert texts(folder) == {"new"} and len(moments) > len(RESULTS)
    for killed in moments:
        with writing.claim(killed, RECORD, overwrite=False):
            assert texts(killed) == {"old"}

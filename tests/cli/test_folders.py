"""Where a run goes, and what it may replace."""

from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from hpsearch.runs.folder.files import RunFolder

SMALL = "regress concrete --cv 2 --param epochs=2"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_command_finds_its_own_work_and_another_gets_its_own_folder(hp):
    hp(f"{SMALL} --n-iter 1")
    assert "2 fits trained, 2 reused" in hp(f"{SMALL} --n-iter 2 --n-jobs 1").stdout
    (folder,) = Path("results").iterdir()
    assert folder.name.startswith("concrete-")
    hp(f"{SMALL} --n-iter 1 --seed 1")
    assert len(list(Path("results").iterdir())) == 2


def test_a_larger_budget_continues_to_the_scores_of_one_long_run(hp):
    command = f"{SMALL} --strategy adaptive"
    hp.search(command, budget="--n-iter 6")
    continued = hp.search(command, budget="--n-iter 14")
    straight = hp.search(command, "straight", "--n-iter 14")
    assert continued.summary["fits"]["reused"] >= 6
    pd.testing.assert_frame_equal(continued.scores, straight.scores)


def test_another_run_is_refused_until_overwrite_and_nothing_stale_is_reused(hp, shop):
    command = "regress shop.csv --target sales --drop grade"
    hp.search(command)
    Path("run/notes.txt").write_text("mine")
    before = contents("run")
    shop.assign(size=shop["size"] + 1).to_csv("shop.csv", index=False)
    message = hp.refusal(f"{command} --out run")
    assert "--overwrite" in message and "data" in message
    assert "--seed" in hp.refusal(f"{command} --out run --overwrite --seed -1")
    assert contents("run") == before
    assert hp.search(f"{command} --overwrite").summary["fits"]["reused"] == 0
    assert Path("run/notes.txt").read_text() == "mine"


def test_a_users_own_files_are_not_taken_for_a_run(hp):
    Path("summary.json").write_text("mine")
    assert "--overwrite" in hp.refusal(f"{SMALL} --out .")
    assert "is a file" in hp.refusal(f"{SMALL} --out summary.json")
    assert Path("summary.json").read_text() == "mine"


def test_overwrite_spares_the_input_and_a_users_own_store(hp, shop):
    Path("shop.csv").rename("cv_results.csv")
    assert "would replace" in hp.refusal("classify cv_results.csv --out . --overwrite")
    Path("store").mkdir()
    assert "not a run's" in hp.refusal(f"{SMALL} --out . --overwrite")


def test_results_stay_whole_if_writing_new_ones_is_interrupted(tmp_path):
    folder = RunFolder(tmp_path)
    for name in ("summary.json", "details.json"):
        folder.write_json(name, {"run": 1})
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), folder.new_results() as draft:
        draft.write_json("details.json", {"run": 2})
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_ctrl_c_during_the_final_scoring_leaves_the_searchs_results(hp, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("hpsearch.runs.details.column_importance", interrupt)
    hp(f"{SMALL} --n-iter 2 --out run", status=130)
    assert list(pd.read_csv("run/cv_results.csv")["status"]) == ["finished"] * 2


def test_two_commands_cannot_write_one_folder(hp):
    Path("run").mkdir()
    with FileLock("run/.lock"):
        assert "Another hpsearch command" in hp.refusal(f"{SMALL} --out run")

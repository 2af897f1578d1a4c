"""Where a run goes, and what it may replace."""

import errno
import json
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from hpsearch.runs.folder.files import RunFolder

pytestmark = pytest.mark.usefixtures("quick_baselines")

SMALL = "regress concrete --cv 2 --param epochs=2 --param neurons=8"
DIVERGING = "--n-iter 1 --param optimizer=sgd --param learning_rate=1e12"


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


@pytest.mark.parametrize("name", ["summary.json", "run.json", "store/stock.csv", ".lock"])
def test_a_users_own_files_are_never_taken_for_a_run(hp, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text('{"mine": true}')
    assert "not a run's" in hp.refusal(f"{SMALL} --out . --overwrite")
    assert contents(".") == {Path(name): b'{"mine": true}'}


def test_a_file_or_an_input_is_not_replaced(hp, shop):
    assert "is a file" in hp.refusal(f"{SMALL} --out shop.csv")
    Path("shop.csv").rename("cv_results.csv")
    assert "would replace" in hp.refusal("classify cv_results.csv --out . --overwrite")


def test_overwrite_removes_only_what_hpsearch_wrote(hp):
    hp.search(SMALL, budget="--n-iter 1")
    old_fits = set(Path("run/store").glob("*.fit"))
    own = [Path("run", name) for name in (".draft-notes.md", "store/stock.csv", "notes.txt")]
    for path in own:
        path.write_text("mine")
    hp.search(f"{SMALL} --seed 1 --overwrite", budget="--n-iter 1")
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert old_fits and not any(path.exists() for path in old_fits)
    assert hp.search(f"{SMALL} --seed 1", budget="--n-iter 1").summary["fits"]["reused"] == 2


def test_overwrite_keeps_the_old_run_if_the_new_search_fails(hp):
    hp.search(SMALL, budget="--n-iter 1")
    before = contents("run")
    hp(f"{SMALL} {DIVERGING} --out run --overwrite", status=1)
    assert before.items() <= contents("run").items()


def test_a_run_that_fitted_nothing_gives_way_to_the_next(hp):
    hp(f"{SMALL} {DIVERGING} --out run", status=1)
    assert hp.search(SMALL, budget="--n-iter 1").summary["n_candidates"] == 1


def test_a_shorter_search_leaves_a_longer_ones_results(hp):
    hp.search(SMALL, budget="--n-iter 4")
    before = {path: data for path, data in contents("run").items() if path.parent.name == "run"}
    assert "Kept the results" in hp.search(SMALL, budget="--n-iter 1").stderr
    assert before.items() <= contents("run").items()
    assert hp.search(f"{SMALL} --overwrite", budget="--n-iter 1").summary["n_candidates"] == 1


def test_a_file_that_another_program_holds_leaves_the_old_run_whole(hp, monkeypatch):
    hp.search(SMALL, budget="--n-iter 1")
    before = {path: data for path, data in contents("run").items() if path.parent.name == "run"}
    replace = Path.replace

    def as_on_windows(source, target):
        if Path(target) == Path("run/cv_results.csv"):
            raise PermissionError(errno.EACCES, "Access is denied", source, None, target)
        return replace(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", as_on_windows)
        message = hp.refusal(f"{SMALL} --n-iter 2 --out run")
    assert "cv_results.csv" in message and "Close any program" in message
    assert before.items() <= contents("run").items()
    assert hp.search(SMALL, budget="--n-iter 2").summary["fits"]["trained"] == 0


def test_any_missing_entry_of_a_json_file_gets_one_message(hp):
    folder = RunFolder(hp.search(SMALL, budget="--n-iter 1").path)
    optional = {"fitted_nothing", "missing_intervals", "holdout_by_target", "score_label", "words"}
    optional |= {"n_validation", "model", "holdout_costs", "explained"}  # version 2 has none
    for name in ("run.json", "summary.json", "details.json"):
        whole = json.loads((folder / name).read_bytes())
        for key in whole.keys() - optional:
            (folder / name).write_text(json.dumps({k: v for k, v in whole.items() if k != key}))
            assert f"{name} is damaged" in hp.refusal("refit run --out again.joblib")
        (folder / name).write_text(json.dumps(whole))


def test_ctrl_c_during_the_final_scoring_leaves_the_searchs_results(hp, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("hpsearch.runs.details.holdout_importance", interrupt)
    hp(f"{SMALL} --n-iter 2 --out run", status=130)
    assert list(pd.read_csv("run/cv_results.csv")["status"]) == ["finished"] * 2


def test_two_commands_cannot_write_one_folder(hp):
    Path("run").mkdir()
    with FileLock("run/.lock"):
        assert "Another hpsearch command" in hp.refusal(f"{SMALL} --out run")

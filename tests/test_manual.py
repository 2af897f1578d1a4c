"""The manual's examples run, on a small budget, and its links lead somewhere."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^python (?:-m hpsearch|start\.py(?! test)) (.*)", re.MULTILINE)

# Their commands need a cluster or downloads, and have tests of their own.
NOT_RUN = {"clusters.md", "performance.md", "studies.md"}
SMALL_BUDGET = ["--n-iter", "2", "--cv", "2"]  # of a flag given twice, the last counts


def with_small_budget(words):
    return [*words, *SMALL_BUDGET] if words[0] in ("classify", "regress") else words


def program_of(page):
    """One program for the page, in which a command is a call of the command line."""
    steps = ["from hpsearch.cli import main"]
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        commands = [shlex.split(line, comments=True) for line in COMMAND.findall(block)]
        if language == "python":
            steps.append(re.sub(r"\btime=\d+", r"\g<0>, n_iter=2, cv=2", block))
        elif language == "toml":
            steps.append(f"open('example.toml', 'w').write({block!r})")
            commands = [["regress", "--search", "example.toml"]]
        steps += [f"main({with_small_budget(each)!r}, standalone_mode=False)" for each in commands]
    return steps


@pytest.mark.filterwarnings("ignore::hpsearch.DataShiftWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in NOT_RUN and len(program_of(page)) > 1],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch, quick_baselines):
    shutil.copytree(CHECKOUT / "data", tmp_path / "data")
    (tmp_path / "page.py").write_text("\n".join(program_of(page)), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    if page.name == "README.md":  # the one page that starts with nothing imported
        subprocess.run([sys.executable, "page.py"], check=True)
    else:
        runpy.run_path("page.py", run_name="__main__")


def test_the_example_notebook_runs(real_tables, tmp_path, monkeypatch):
    monkeypatch.setenv("HPSEARCH_DATA", str(real_tables))
    notebook = nbformat.read(CHECKOUT / "examples" / "energy.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    by_hand = float(re.search(r"Test accuracy: (.*)", printed)[1])
    (folder,) = (tmp_path / "results").iterdir()
    holdout = json.loads((folder / "summary.json").read_text(encoding="utf-8"))["holdout"]
    assert min(by_hand, holdout["ensemble"]["accuracy"]) > holdout["constant"]["accuracy"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

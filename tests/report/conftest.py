import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from hpsearch.cli import main
from hpsearch.runs.folder.files import RunFolder
from tests.report.helpers import AWKWARD_COLUMNS, AWKWARD_LABELS

QUICK = "--cv 3 --n-jobs 1 --quiet --param hidden_layers=1"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a small search on a table, as a user would. Given epochs, it takes no snapshots."""

    def search(task, table, flags, snapshots=False):
        if not snapshots:
            flags += " --param epochs=4"
        home = tmp_path_factory.mktemp(task)
        table.to_csv(home / "table.csv", index=False)
        where = [str(home / "table.csv"), "--out", str(home / "run")]
        result = CliRunner().invoke(main, [task, *where, *QUICK.split(), *flags.split()])
        assert result.exit_code == 0, result.output
        assert "Warning: the report" not in result.output
        return RunFolder(home / "run")

    return search


@pytest.fixture(scope="session")
def awkward(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, len(AWKWARD_COLUMNS))), columns=AWKWARD_COLUMNS)
    table["<i>$y$</i>"] = rng.choice(AWKWARD_LABELS, len(table))
    return run("classify", table, "--strategy random --n-iter 8 --param neurons=4,16,128")


@pytest.fixture(scope="session")
def numbers():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["a", "b"])
    return table.assign(y=np.sin(table.a) + table.b, z=table.a * table.b)


@pytest.fixture(scope="session")
def regression(run, numbers):
    return run("regress", numbers[["a", "y"]], "--strategy random --n-iter 3", snapshots=True)


@pytest.fixture(scope="session")
def binary(run, numbers):
    table = numbers[["a", "b"]].assign(outcome=np.where(numbers.y > 0.5, "default", "paid"))
    flags = "--strategy random --n-iter 3 --scoring f1 --threshold 0.3"
    return run("classify", table, flags, snapshots=True)


@pytest.fixture
def copy_of(tmp_path):
    return lambda folder: RunFolder(shutil.copytree(folder.path, tmp_path / "copy"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from hpsearch.cli import main

QUICK = "--n-iter 3 --cv 3 --param epochs=15 --param neurons=16"


@dataclass
class Finished:
    path: Path
    stdout: str
    stderr: str

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text(encoding="utf-8"))

    @property
    def results(self):
        return pd.read_csv(self.path / "cv_results.csv")

    @property
    def scores(self):
        return self.results.filter(regex="test_score|^params$")

    @property
    def predictions(self):
        return pd.read_csv(self.path / "holdout_predictions.csv")


class Commands:
    """Runs the command line in this process, in a scratch folder."""

    def __call__(self, line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def search(self, line, out="run", budget=QUICK):
        result = self(f"{line} {budget} --out {out}")
        return Finished(Path(out), result.stdout, result.stderr)

    def refusal(self, line):
        result = self(line, status=2)
        assert not result.stdout
        return result.stderr


@pytest.fixture
def hp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands()


@pytest.fixture
def shop(hp):
    """shop.csv, with an identifier, a date, a category, missing values, groups and two targets."""
    rng, n = np.random.default_rng(0), 240
    size, region = rng.normal(50, 10, n).round(2), rng.choice(["north", "south", "east"], n)
    sales = 3 * size + 40 * (region == "north") + rng.normal(0, 12, n)
    frame = pd.DataFrame(
        {
            "id": [f"s-{number:05}" for number in range(n)],
            "day": pd.date_range("2024-01-01", periods=60).repeat(4).strftime("%d/%m/%Y"),
            "store": rng.integers(24, size=n),
            "region": region,
            "size": size,
            "staff": np.where(rng.random(n) < 0.1, np.nan, rng.integers(1, 9, n)),
            "sales": sales.round(2),
            "grade": np.where(sales + rng.normal(0, 20, n) > 175, "good", "poor"),
        }
    ).sample(frac=1, random_state=0, ignore_index=True)
    frame.to_csv("shop.csv", index=False)
    return frame

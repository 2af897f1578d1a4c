"""Whole runs on tables with text."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hpsearch

SMALL = {"n_iter": 2, "cv": 2, "n_jobs": 1, "quiet": True}
WORDS = ["".join(word) for word in np.random.default_rng(0).choice(list("bdgkmaeiou"), (300, 6))]


def rents(seed, n):
    rng = np.random.default_rng(seed)
    size = rng.uniform(20, 150, n)
    return pd.DataFrame(
        {
            "size": size,
            "words": [" ".join(rng.choice(WORDS, 10)) for _ in range(n)],
            "unique": [f"seen by {rng.bytes(6).hex()}" for _ in range(n)],
            "rent": 10 * size + rng.normal(0, 100, n),
        }
    )


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpsearch.runs.budget.STUDENT_SECONDS", (0.3, 0.3))


def test_text_that_says_nothing_neither_flatters_nor_harms_the_model():
    rows, fresh = rents(0, 1500), rents(1, 3000)
    run = hpsearch.regress(rows, out="with", **SMALL)
    without = hpsearch.regress(rows[["size", "rent"]], out="without", **SMALL)
    assert run.model.needed_columns == {"size": "number", "words": "text", "unique": "text"}
    assert list(run.model.used_columns) == ["size"]
    errors = [each.evaluate(fresh).loc["rmse", "value"] for each in (run, without)]
    assert_allclose(*errors, rtol=0.01)
    held_out = pd.read_csv(run.folder / "model_predictions.csv")
    error = np.sqrt(np.mean((held_out["predicted"] - held_out["actual"]) ** 2))
    assert_allclose(error, errors[0], rtol=2 / np.sqrt(2 * len(held_out)))  # two standard errors

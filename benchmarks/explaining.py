"""The error and CPU time of `explain`, beside exact Shapley values and SHAP's KernelExplainer.

An error is the mean absolute difference from the reference, over the reference's mean size.
"""

from collections.abc import Callable
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

import hpsearch
from benchmarks.measuring import print_table
from hpsearch import datasets
from hpsearch.api.finished import FinishedRun
from hpsearch.estimators import on_engine
from hpsearch.process import one_blas_thread

N_CHECKED = 12  # rows
REFERENCE_PATHS = 250  # from each background row, where columns are too many to enumerate
KERNEL_SAMPLES = (200, 500, 1500, 3000)

Predict = Callable[[np.ndarray], np.ndarray]


def exact_values(predict: Predict, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
    """By Shapley's formula, over every subset of the columns."""
    n = rows.shape[1]
    subsets = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    sizes = subsets.sum(axis=1, keepdims=True)
    by_size = np.array([*(1 / (n * comb(n - 1, size)) for size in range(n)), 0])
    weights = np.where(subsets, by_size[sizes - 1], -by_size[sizes])
    mixed = (np.where(subsets[:, None], row, background).reshape(-1, n) for row in rows)
    return np.array([predict(each).reshape(2**n, -1).mean(axis=1) @ weights for each in mixed])


def sampled_values(predict: Predict, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
    """An unbiased estimate, from very many orders of the columns."""
    n, starts = rows.shape[1], np.repeat(background, REFERENCE_PATHS, axis=0)
    steps = np.random.default_rng(1).random(starts.shape).argsort(axis=1)
    has_changed = steps[:, None] < np.arange(n + 1)[:, None]
    mixed = (np.where(has_changed, row, starts[:, None]).reshape(-1, n) for row in rows)
    changes = (np.diff(predict(each).reshape(-1, n + 1)) for each in mixed)
    return np.array([np.take_along_axis(each, steps, axis=1).mean(axis=0) for each in changes])


def relative_error(found: np.ndarray, reference: np.ndarray) -> float:
    return float(np.abs(found - reference).mean() / np.abs(reference).mean())


def measure(run: FinishedRun, table: pd.DataFrame) -> list[list[str]]:
    """The run's model must be one network with one input for each column."""
    import shap

    model, rows = run.model, table.sample(N_CHECKED, random_state=0)
    assert model is not None
    task, inputs, (background,) = model.task, model.encoder.transform(rows), model.background

    def output_of(network: object) -> Predict:
        return lambda x: task.outputs(network, x).reshape(len(x), -1)[:, min(task.main_outputs)]

    fast, is_few = output_of(on_engine(model.network)), inputs.shape[1] <= 10
    reference = (exact_values if is_few else sampled_values)(fast, inputs, background)
    found = run.explain(rows).drop(columns="base").to_numpy()
    error, lines = relative_error(found, reference), list[tuple[str, float, float]]()
    for n_rows in (250, 1000):
        many, start = table.sample(n_rows, replace=True, random_state=0), process_time()
        run.explain(many)
        lines.append((f"`explain`, {n_rows:,} rows", error, (process_time() - start) / n_rows))
    if is_few:
        whole = exact_values(fast, inputs[:6], model.encoder.transform(table))
        error = relative_error(found[:6], whole)
        lines.append(("`explain`, against all rows as background", error, lines[-1][-1]))
    # SHAP gets encoded rows, which spares it the reading and encoding that `explain` pays for.
    kernel = shap.KernelExplainer(output_of(model.network), background)
    for n_samples in KERNEL_SAMPLES[:2] if is_few else KERNEL_SAMPLES:
        start = process_time()
        found = kernel.shap_values(inputs, nsamples=n_samples, l1_reg=False, silent=True)
        error, each = relative_error(found, reference), (process_time() - start) / N_CHECKED
        lines.append((f"KernelExplainer, {n_samples} samples", error, each))
    return [[method, f"{error:.1%}", f"{1000 * each:.1f}"] for method, error, each in lines]


if __name__ == "__main__":
    cancer = datasets.load("breast-cancer")
    for name, search, table in (
        ("concrete", hpsearch.regress, datasets.load("concrete")),
        ("breast cancer, 10 columns", hpsearch.classify, cancer.iloc[:, [*range(10), -1]]),
        ("breast cancer, 30 columns", hpsearch.classify, cancer),
    ):
        with TemporaryDirectory() as folder:
            run = search(table, n_iter=2, cv=3, out=Path(folder, "run"), quiet=True)
        with one_blas_thread():
            print_table([name, "Error", "CPU seconds per 1,000 rows"], measure(run, table))

"""What the networks have to beat: a constant, a linear model and boosted trees.

Their size is planned from an estimate of their cost, so that they fit in their share of the time
and the same command gives the same baselines on any machine.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.scoring import constant_outputs

# Seconds on one core. A cell is one input of one row.
CELL_ENCODED, INPUT_BINNED = 1.5e-7, 2e-4
CELL_PER_TREE, ROW_PER_TREE = 2e-9, 1e-7
LEAF, INPUT_PER_LEAF = 6e-5, 1.5e-6
CELL_PER_STEP, ROW_PER_STEP = 5e-10, 3e-8  # of the linear model, for each output
LINEAR_SHARE, TREES_SHARE = 0.2, 0.6  # of the time; the rest is for encoding and predicting

MIN_ROWS = 2000
ROWS_PER_ROUND = 300  # with fewer, smaller trees on more rows do better
MAX_VALIDATION_ROWS = 5000
MIN_LINEAR_STEPS, MAX_LINEAR_STEPS = 20, 500


@dataclass(frozen=True)
class Boosting:
    """A size of boosted trees. Fewer rounds take longer steps."""

    max_iter: int
    learning_rate: float
    max_leaf_nodes: int

    def seconds_for_leaves(self, n_rows: int, n_inputs: int) -> float:
        n_leaves = min(self.max_leaf_nodes, max(2, n_rows // 25))
        return self.max_iter * n_leaves * (LEAF + INPUT_PER_LEAF * n_inputs)

    def seconds_per_row(self, n_inputs: int) -> float:
        return self.max_iter * (ROW_PER_TREE + CELL_PER_TREE * n_inputs)


SIZES = (
    Boosting(100, 0.1, 31),  # scikit-learn's default
    Boosting(50, 0.2, 24),
    Boosting(30, 0.3, 16),
    Boosting(20, 0.4, 8),
    Boosting(10, 0.5, 6),
    Boosting(5, 0.7, 4),
)


class Baselines(NamedTuple):
    outputs: dict[str, np.ndarray]  # for the hold-out, by model
    warnings: list[str]


def run_baselines(problem: Problem, seconds: float, seed: int) -> Baselines:
    """Fit the baselines in about `seconds` at most, and predict the hold-out with them."""
    task, test = problem.task, problem.test
    constant = constant_outputs(task, problem.train, len(test))
    n_outputs = constant[0].size if constant[0].size > 2 else len(task.targets)
    usable = np.flatnonzero(problem.train.weights)  # a class of no weight cannot be balanced
    order = np.random.default_rng(seed).permutation(usable)
    # The number of inputs decides how many rows are affordable, and grows with the labels seen.
    n_rows, encoder = MIN_ROWS, clone(problem.encoder)
    for _ in range(2):
        rows = _sample(problem, order, n_rows)
        inputs = encoder.fit_transform(rows.X, rows.y, rows.groups, rows.weights)
        size, n_rows = _plan(seconds, len(order), inputs.shape[1], n_outputs)
        if len(rows) >= min(n_rows, len(order)):
            break
    is_affordable = rows.X.index.isin(_sample(problem, order, n_rows).X.index)
    rows, inputs = rows.take(np.flatnonzero(is_affordable)), inputs[is_affordable]
    weights = problem.fit_params(rows).get("sample_weight")
    step = len(rows) * n_outputs * (ROW_PER_STEP + CELL_PER_STEP * inputs.shape[1])
    n_steps = int(np.clip(LINEAR_SHARE * seconds / step, MIN_LINEAR_STEPS, MAX_LINEAR_STEPS))
    models = {
        "linear": task.linear_model(n_steps).fit(inputs, rows.y, weights),
        "boosted_trees": _fit_trees(problem, rows, inputs, size, seed),
    }
    test_inputs = encoder.transform(test.X)
    outputs = {name: task.outputs(model, test_inputs) for name, model in models.items()}

    savings = []
    if len(rows) < len(order):
        savings.append(f"the baselines learnt from {len(rows):,} rows")
    if size != SIZES[0]:
        savings.append(f"the boosted trees were limited to {size.max_iter} rounds")
    notes = [f"To save time, {', and '.join(savings)}."] if savings else []
    return Baselines(outputs | {"constant": constant}, notes)


def _plan(seconds: float, n_rows: int, n_inputs: int, n_outputs: int) -> tuple[Boosting, int]:
    """The largest trees that can learn from enough rows in the time, and from how many they can."""
    for size in SIZES:
        # Each size is fitted twice, the first time on a fold.
        fixed = 2 * (
            n_outputs * size.seconds_for_leaves(n_rows, n_inputs) + INPUT_BINNED * n_inputs
        )
        per_row = 2 * n_outputs * size.seconds_per_row(n_inputs) + CELL_ENCODED * n_inputs
        affordable = int((TREES_SHARE * seconds - fixed) / per_row)
        if affordable >= min(n_rows, ROWS_PER_ROUND * size.max_iter):
            break
    return size, max(affordable, MIN_ROWS)


def _sample(problem: Problem, order: np.ndarray, n_rows: int) -> LabelledRows:
    """The first rows of `order`, and one of each class that those lack."""
    rows = order[:n_rows]
    if (labels := problem.task.fold_strata(problem.train.y)) is not None:
        rows = np.append(rows, order[~pd.Index(labels[order]).duplicated()])
    return problem.train.take(np.unique(rows))


def _fit_trees(
    problem: Problem, rows: LabelledRows, inputs: np.ndarray, size: Boosting, seed: int
) -> Any:
    """The last fold chooses the number of rounds: too many on noisy rows lose to a constant."""
    task, weights = problem.task, problem.fit_params(rows).get("sample_weight")

    def fit(size: Boosting, chosen: np.ndarray) -> Any:
        raise_if_cancelled()
        trees = task.boosted_trees(**asdict(size), early_stopping=False, random_state=seed)
        return trees.fit(
            inputs[chosen], rows.y[chosen], None if weights is None else weights[chosen]
        )

    train, scored = (
        np.flatnonzero(rows.X.index.isin(problem.train.X.index[part])) for part in problem.folds[-1]
    )
    if scored.size and (rows.y[train] != rows.y[train[:1]]).any():
        scored = scored[:: 1 + len(scored) // MAX_VALIDATION_ROWS]
        y, stages = rows.y[scored], task.staged_outputs(fit(size, train), inputs[scored])
        losses = [task.measure(task.loss, y, stage)(rows.weights[scored]) for stage in stages]
        size = replace(size, max_iter=int(np.argmin(losses)) + 1)
    return fit(size, np.arange(len(rows)))

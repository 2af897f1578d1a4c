"""What the networks have to beat: a linear model, boosted trees, and constants.

Each is fitted as a fair rival would fit it: on unclipped columns, for the run's metric. Their size
follows from an estimate of their cost and not from the clock, so a seed repeats them anywhere.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.evaluation.scores import Sample
from hpsearch.features import TableEncoder
from hpsearch.metrics import Metric
from hpsearch.models.tasks import Task

# On one core, a tree takes this long for each input of each row. Other work is counted in the same
# terms: a leaf as more rows, a row's gradient as more inputs, and encoding as more trees.
SECONDS_PER_CELL, ROWS_PER_LEAF, EXTRA_INPUTS, EXTRA_TREES = 2e-9, 500, 50, 20
FITS_PER_TREE = 3  # on a fold, then on all rows, and as much again for the linear model
LEAVES_BY_ROUNDS = {100: 31, 50: 24, 30: 16, 20: 8, 10: 6, 5: 4}  # scikit-learn's default first
ROWS_PER_ROUND = 300  # with fewer, smaller trees on more rows do better
MIN_ROWS, MAX_VALIDATION_ROWS = 2000, 5000
PENALTIES, MAX_INPUTS_TO_TUNE = (0.001, 0.1, 1, 10, 100, 1000), 100  # of ridge regression
BLOCK_CELLS = 2_000_000  # predicted at a time, since scikit-learn copies them as float64
RECENT_SHARE = 0.1  # of the training rows


class Baselines(NamedTuple):
    outputs: dict[str, np.ndarray]  # for the hold-out, by model
    warnings: list[str]


class Objective(NamedTuple):
    """How scikit-learn's models are fitted for a metric."""

    loss: str  # as its boosted trees name it
    log_offset: float | None = None  # if given, they learn log(target + this)
    is_balanced: bool = False  # whether each class gets the same weight


OBJECTIVES = {
    "log_loss": Objective("log_loss"),
    "rmse": Objective("squared_error"),
    "poisson": Objective("poisson"),
    "mean_gamma_deviance": Objective("gamma"),
    "mape": Objective("squared_error", log_offset=0),
    **dict.fromkeys(("rmsle", "mean_squared_log_error"), Objective("squared_error", log_offset=1)),
    **dict.fromkeys(
        ("mae", "median_absolute_error", "d2_absolute_error_score"), Objective("absolute_error")
    ),
    **dict.fromkeys(("balanced_accuracy", "recall_macro"), Objective("log_loss", is_balanced=True)),
}


def run_baselines(
    train: Sample,
    X: pd.DataFrame,
    X_test: pd.DataFrame,
    encoder: TableEncoder,
    fold: tuple[np.ndarray, np.ndarray],
    seconds: float,
    seed: int,
) -> Baselines:
    """Fit the baselines in about `seconds` at most, and predict the hold-out with them.

    `fold` chooses the trees' number of rounds, since too many on noisy rows lose to a constant.
    """
    order = np.random.default_rng(seed).permutation(np.flatnonzero(train.weights))
    encoder = clone(encoder).set_params(scaling="standard")
    task, groups = train.task, train.groups if train.times is None else train.times

    labels = task.fold_strata(train.y)
    of_each_class = order[:0] if labels is None else order[~pd.Index(labels[order]).duplicated()]

    def sample(n_rows: int) -> np.ndarray:
        return np.union1d(order[:n_rows], of_each_class)

    n_outputs = task.constant(train.y, train.weights).size
    n_trees = n_outputs if n_outputs > 2 else len(task.targets)  # two classes share one tree
    # The number of inputs decides how many rows are affordable, and grows with the labels seen.
    n_rows = MIN_ROWS
    for _ in range(2):
        chosen = sample(n_rows)
        y, kept_whole = train.y[chosen], None if groups is None else groups[chosen]
        inputs = encoder.fit_transform(X.iloc[chosen], y, kept_whole, train.weights[chosen])
        rounds, n_rows = _plan(seconds, len(order), inputs.shape[1], n_trees)
        if len(chosen) >= min(n_rows, len(order)):
            break
    is_affordable = np.isin(chosen, sample(n_rows))
    chosen, inputs = chosen[is_affordable], inputs[is_affordable]

    test_inputs, weights = encoder.transform(X_test), train.weights[chosen]
    fitted, scored = (np.flatnonzero(np.isin(chosen, side)) for side in fold)
    by_target: dict[str, list[np.ndarray]] = {}
    for y in train.y.T if len(task.targets) > 1 else [train.y]:
        rival = _Rival.of(task, inputs, y[chosen], weights, rounds, seed)
        constants = {"constant": rival.constant(y, train.weights)}
        if task.order_by:
            recent = np.sort(order)[-ceil(RECENT_SHARE * len(order)) :]
            # The whole past counts as one more row, so that no class gets a probability of 0.
            total = len(recent) * rival.constant(y[recent], train.weights[recent])
            constants["recent_mean"] = (total + constants["constant"]) / (len(recent) + 1)
        outputs = {
            "linear": rival.outputs(rival.linear_model(), test_inputs),
            "boosted_trees": rival.outputs(rival.boosted_trees(fitted, scored), test_inputs),
        } | {name: np.array([each]).repeat(len(X_test), 0) for name, each in constants.items()}
        for name, each in outputs.items():
            by_target.setdefault(name, []).append(each)

    savings = []
    if len(chosen) < len(order):
        savings.append(f"the baselines learnt from {len(chosen):,} rows")
    if rounds < max(LEAVES_BY_ROUNDS):
        savings.append(f"the boosted trees were limited to {rounds} rounds")
    return Baselines(
        {name: np.column_stack(each) if each[1:] else each[0] for name, each in by_target.items()},
        [f"To save time, {', and '.join(savings)}."] if savings else [],
    )


def _plan(seconds: float, n_rows: int, n_inputs: int, n_trees: int) -> tuple[int, int]:
    """The most rounds that can learn from enough rows in the time, and from how many they can."""
    per_row = FITS_PER_TREE * SECONDS_PER_CELL * (n_inputs + EXTRA_INPUTS)
    for rounds, n_leaves in LEAVES_BY_ROUNDS.items():
        total = n_trees * rounds + EXTRA_TREES
        affordable = int(seconds / per_row / total) - ROWS_PER_LEAF * n_leaves
        if affordable >= min(n_rows, ROWS_PER_ROUND * rounds):
            break
    return rounds, max(affordable, MIN_ROWS)


@dataclass(frozen=True)
class _Rival:
    """Fits scikit-learn's models to one target. They are imported late, for a quick `evaluate`."""

    task: Task
    metric: Metric  # the run's if it has an objective of its own, or else the task's loss
    inputs: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    rounds: int
    seed: int

    @classmethod
    def of(
        cls, task: Task, inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, *size: int
    ) -> Self:
        metric = task.metric if task.metric.name in OBJECTIVES else task.loss
        if metric.name == "mape" and y.min() <= 0:  # the target then has no logarithm
            metric = Metric.named("mae")
        if OBJECTIVES[metric.name].is_balanced or getattr(task, "class_weight", None):
            weights = weights / pd.Series(weights).groupby(y).transform("sum").to_numpy()
        return cls(task, metric, inputs, y, weights / weights.mean(), *size)

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.metric.name]

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The class shares or the mean, unless a quantile of the target suits the metric better."""
        mean = self.task.constant(y, weights)
        if self.objective.loss != "absolute_error" and self.objective.log_offset is None:
            return mean
        step = 1 + len(y) // MAX_VALIDATION_ROWS
        y, weights, tried = y[::step], weights[::step], [mean, *np.percentile(y, range(101))]
        errors = [self.task.measure(self.metric, y, np.full(len(y), c))(weights) for c in tried]
        return np.asarray(tried[np.argmax(self.metric.sign * np.array(errors))])

    def linear_model(self) -> BaseEstimator:
        from sklearn import linear_model as linear
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.preprocessing import StandardScaler

        steps, penalty = 5 * self.rounds, 1 / len(self.y)  # as weak as ridge's default
        is_narrow = self.inputs.shape[1] <= MAX_INPUTS_TO_TUNE
        model = {
            "log_loss": linear.LogisticRegression(max_iter=steps),
            "squared_error": linear.RidgeCV(PENALTIES) if is_narrow else linear.Ridge(),
            "poisson": linear.PoissonRegressor(alpha=penalty, max_iter=steps),
            "gamma": linear.GammaRegressor(alpha=penalty, max_iter=steps),
            "absolute_error": TransformedTargetRegressor(
                linear.HuberRegressor(epsilon=1.05, max_iter=steps), transformer=StandardScaler()
            ),
        }[self.objective.loss]
        return self._fit(model, slice(None))

    def boosted_trees(self, fitted: np.ndarray, scored: np.ndarray) -> BaseEstimator:
        trees = self._unfitted_trees()
        if scored.size and (self.y[fitted] != self.y[fitted[:1]]).any():
            scored = scored[:: 1 + len(scored) // MAX_VALIDATION_ROWS]
            self._fit(trees, fitted)
            staged = getattr(trees, "staged_predict_proba", trees.staged_predict)
            judge = self.task.loss if self.objective.is_balanced else self.metric
            stages = (
                self._restored(self.task.widened(s, trees)) for s in staged(self.inputs[scored])
            )
            values = [
                self.task.measure(judge, self.y[scored], s)(self.weights[scored]) for s in stages
            ]
            trees.set_params(max_iter=int(np.argmax(judge.sign * np.array(values))) + 1)
        return self._fit(trees, slice(None))

    def outputs(self, model: BaseEstimator, inputs: np.ndarray) -> np.ndarray:
        blocks = np.array_split(inputs, 1 + inputs.size // BLOCK_CELLS)
        return self._restored(np.concatenate([self.task.outputs(model, each) for each in blocks]))

    def _unfitted_trees(self) -> BaseEstimator:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        rate = min(0.7, 10 / self.rounds)  # fewer rounds take longer steps
        if self.objective.loss == "log_loss":
            # A rare class has almost no curvature, and without a penalty its steps have no bound.
            trees = HistGradientBoostingClassifier(l2_regularization=10 * rate)
        else:
            trees = HistGradientBoostingRegressor(loss=self.objective.loss)
        return trees.set_params(
            max_iter=self.rounds,
            learning_rate=rate,
            max_leaf_nodes=LEAVES_BY_ROUNDS[self.rounds],
            early_stopping=False,
            random_state=self.seed,
        )

    def _fit(self, model: BaseEstimator, rows: np.ndarray | slice) -> BaseEstimator:
        raise_if_cancelled()
        offset, y, weights = self.objective.log_offset, self.y[rows], self.weights[rows]
        y = y if offset is None else np.log(y + offset)
        return model.fit(self.inputs[rows], y, sample_weight=weights if np.ptp(weights) else None)

    def _restored(self, outputs: np.ndarray) -> np.ndarray:
        """In the target's units."""
        offset = self.objective.log_offset
        return outputs if offset is None else np.exp(np.minimum(outputs, 100)) - offset

"""Shapley values: what each raw column adds to one row's prediction.

A *path* starts at a row of the model's background, and takes on the explained row's values one
column at a time. Each step's change in the output goes to its column, so the steps add up to the
prediction. A Shapley value is a column's mean step over all paths. It is estimated in rounds, which
are the same for every row. A round takes one order of the columns from each background row, and
also its reverse, which together are exact for interactions of two columns.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from sklearn.metrics import euclidean_distances

from hpsearch import engine
from hpsearch.errors import InputError
from hpsearch.estimators import on_engine
from hpsearch.features import Columns, Labels, TableEncoder
from hpsearch.models import Predictor
from hpsearch.models.predictor import MAX_THREADS
from hpsearch.models.tasks import Task
from hpsearch.process import one_blas_thread
from hpsearch.wording import printable

# With few columns, a row gets more rounds until its standard error is this share of its mean
# contribution. With more columns it gets one round, of about so many steps.
FEW_COLUMNS, MAX_ROUNDS, TOLERANCE = 10, 12, 0.03
STEPS_PER_ROW = 960
MIN_BACKGROUND, MAX_BACKGROUND = 16, 64
MAX_SAMPLED, MAX_COMPARED = 5000, 600  # training rows, for the quantiles and for the distances
MAX_CELLS = 500_000  # predicted in one call
MAX_LETTERS = 60  # of a cell in a reason


class Explanation(NamedTuple):
    """Of one output. In each row, the base and the contributions add up to that output."""

    base: np.ndarray  # the mean output over the background
    contributions: pd.DataFrame  # by raw column

    def reasons(self, count: int, cells: Callable[[str], pd.Series]) -> list[list[str]]:
        """Each row's largest contributions, as "tenure = 2 (+0.21)". `cells` gives a column."""
        names, values = self.contributions.columns, self.contributions.to_numpy()
        largest = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
        shown = {at: cells(names[at]).tolist() for at in np.unique(largest)}
        return [
            [_reason(names[at], shown[at][row], values[row, at]) for at in columns]
            for row, columns in enumerate(largest)
        ]


def _reason(name: str, cell: object, contribution: float) -> str:
    form = "+,.0f" if abs(contribution) >= 10 else "+.2g"
    return f"{name} = {as_text(cell)} ({contribution:{form}})"


def as_text(cell: object) -> str:
    """On one line. A long text keeps its start, which reads better than its two ends."""
    text = f"{cell:.10g}" if isinstance(cell, float) else " ".join(str(cell).split())
    text = text.removesuffix(" 00:00:00")
    if pd.isna(cell) or not text:
        return "(missing)"
    return printable(text if len(text) <= MAX_LETTERS else f"{text[: MAX_LETTERS - 1]}…")


def made_up_background(model: Predictor, X: pd.DataFrame, weights: np.ndarray) -> Columns:
    """A few rows that stand for these training rows.

    Each column holds its evenly spaced quantiles, in the order of some representative real rows.
    So columns keep their distributions and go together as they do in training.
    """
    n_rows, n_columns = min(len(X), MAX_SAMPLED), len(model.used_columns)
    sampled = np.searchsorted(weights.cumsum(), _midpoints(n_rows) * weights.sum())
    encoder = next(iter(_networks(model)))
    columns = encoder.parse(X.iloc[np.random.default_rng(0).permutation(sampled)])
    first = np.arange(n_rows)[:MAX_COMPARED]
    inputs = encoder.encode({name: each[first] for name, each in columns.items()})
    inputs[:, list(encoder.schema_.categories)] = 0  # a label's number is no distance
    size = MAX_BACKGROUND if n_columns <= FEW_COLUMNS else STEPS_PER_ROW // (2 * n_columns)
    chosen = _representatives(inputs, min(max(size, MIN_BACKGROUND), (n_rows + 1) // 2))
    background = {}
    for name, column in columns.items():
        values = column.codes if isinstance(column, Labels) else column
        quantiles = values.argsort(kind="stable")[(_midpoints(len(chosen)) * n_rows).astype(int)]
        background[name] = column[quantiles[values[chosen].argsort(kind="stable").argsort()]]
    return background


def keep_background(model: Predictor, X: pd.DataFrame, weights: np.ndarray) -> None:
    """Give a model its background. It is kept encoded, so that it holds nobody's text."""
    columns = made_up_background(model, X, weights)
    model.background = [encoder.encode_apart(columns) for encoder in _networks(model)]


def _midpoints(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _representatives(inputs: np.ndarray, count: int) -> list[int]:
    """Kernel herding: each next row is near all rows, and far from those chosen so far."""
    distances = euclidean_distances(inputs.astype(np.float64))
    to_all, chosen = distances.mean(axis=0), list[int]()
    while len(chosen) < count:
        chosen.append(int(np.argmin(to_all - distances[chosen].sum(axis=0) / (len(chosen) + 1))))
        to_all[chosen[-1]] = np.inf
    return chosen


def _networks(model: Predictor) -> dict[TableEncoder, list[tuple[float, Any]]]:
    """The members' weights and networks, by the encoder that they share."""
    networks: dict[TableEncoder, list[tuple[float, Any]]] = {}
    for weight, member in model.weighted_members:
        networks.setdefault(member.encoder, []).append((weight, member.network))
    return networks


class _Rows(NamedTuple):
    """Rows to explain."""

    matrices: dict[TableEncoder, np.ndarray]
    outputs: np.ndarray
    positions: np.ndarray  # of each row's explained outputs

    @property
    def width(self) -> int:
        return max(each.shape[1] for each in (self.outputs, *self.matrices.values()))

    def take(self, rows: slice | np.ndarray) -> "_Rows":
        matrices = {encoder: matrix[rows] for encoder, matrix in self.matrices.items()}
        return _Rows(matrices, self.outputs[rows], self.positions[rows])


class Explainer:
    """A model, and the paths along which it explains any row."""

    def __init__(self, model: Predictor) -> None:
        if model.background is None:
            raise InputError(
                "This model holds no background to explain rows against: it was saved by an "
                "earlier hpsearch, or not by a run. Train it again with "
                "`refit RUN --out model.joblib`, and give that file."
            )
        self._model, self._task, self._names = model, model.task, list(model.used_columns)
        self._networks = _networks(model)
        if engine.is_compiled():  # however few the rows, so that their number changes no digit
            for members in self._networks.values():
                members[:] = [(weight, on_engine(network)) for weight, network in members]
        self._backgrounds = dict(zip(self._networks, model.background, strict=True))
        position = {name: at for at, name in enumerate(self._names)}
        self._column_of_input = {
            encoder: [position[name] for name in encoder.sources] for encoder in self._networks
        }
        n_columns, n_starts = len(self._names), len(model.background[0])
        self._is_few = n_columns <= FEW_COLUMNS
        shape = MAX_ROUNDS if self._is_few else 1, n_starts, n_columns
        steps = np.random.default_rng(0).random(shape).argsort()
        # Round × path × column: the step at which the column changes.
        self._rounds = np.concatenate([steps, n_columns - 1 - steps], axis=1)

    @property
    def work_per_row(self) -> int:
        """At most, in rows predicted times weights."""
        members = self._model.weighted_members
        return self._rounds.size * sum(member.network.n_weights_ for _, member in members)

    def explain(self, X: pd.DataFrame, outputs: np.ndarray) -> dict[str, Explanation]:
        """From the model's outputs for these rows. The keys are those of `Task.explained`."""
        explained = self._task.explained(outputs)
        columns = next(iter(self._networks)).parse(X)
        rows = _Rows(
            {encoder: encoder.encode_apart(columns) for encoder in self._networks},
            outputs.reshape(len(X), -1),
            np.column_stack(list(explained.values())),
        )
        step = max(1, MAX_CELLS // (self._rounds[0].size * rows.width))
        blocks = (rows.take(slice(start, start + step)) for start in range(0, len(X), step))
        threads = Parallel(min(MAX_THREADS, cpu_count()), "threading")
        with one_blas_thread():  # whose threads would compete with these
            found = np.concatenate(threads(map(delayed(self._estimate), blocks)))
        features, explanations = list(self._model.needed_columns), {}
        for at, name in enumerate(explained):
            used = pd.DataFrame(found[:, at, 1:], X.index, self._names)
            # Features that were screened out add nothing.
            explanations[name] = Explanation(
                found[:, at, 0], used.reindex(columns=features, fill_value=0.0)
            )
        return explanations

    def _estimate(self, rows: _Rows) -> np.ndarray:
        """Row × explained output × the base and then each column."""
        found = np.full((len(self._rounds), *rows.positions.shape, 1 + len(self._names)), np.nan)
        unsettled = np.arange(len(rows.outputs))
        for done, steps in enumerate(self._rounds, start=1):
            found[done - 1, unsettled] = self._mean_steps(rows.take(unsettled), steps)
            if done > 1:
                own = found[:done, unsettled, :, 1:]
                error = own.std(axis=0, ddof=1).mean(axis=-1) / np.sqrt(done)
                size = np.abs(own.mean(axis=0)).mean(axis=-1)
                if not len(unsettled := unsettled[(error > TOLERANCE * size).any(axis=1)]):
                    break
        return np.nanmean(found, axis=0)

    def _mean_steps(self, rows: _Rows, steps: np.ndarray) -> np.ndarray:
        """One round's estimate."""
        n_calls = min(len(steps), 1 + steps.size * rows.width // MAX_CELLS)
        calls = np.array_split(np.arange(len(steps)), n_calls)
        before = np.concatenate([self._walk(rows, paths, steps[paths]) for paths in calls], axis=2)
        ends = np.take_along_axis(rows.outputs, rows.positions, axis=1)[..., None, None]
        values = np.concatenate([before, np.broadcast_to(ends, before[..., :1].shape)], axis=-1)
        changes = np.diff(values) if self._is_few else _even(values, self._task)
        by_column = np.take_along_axis(changes, steps[None, None], axis=-1)
        return np.concatenate([values[..., :1], by_column], axis=-1).mean(axis=2)

    def _walk(self, rows: _Rows, paths: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The outputs before each step: row × explained output × path × step."""
        weighted = []
        for encoder, matrix in rows.matrices.items():
            background = self._backgrounds[encoder]
            by_input = steps[:, None, self._column_of_input[encoder]]
            has_changed = by_input < np.arange(len(self._names))[:, None]
            starts = background[paths % len(background), None]
            inputs = np.where(has_changed, matrix[:, None, None], starts)
            flat = encoder.join(inputs.reshape(-1, matrix.shape[1]))
            members = self._networks[encoder]
            weighted.append(sum(weight * self._task.outputs(net, flat) for weight, net in members))
        outputs = self._task.finished(np.sum(weighted, axis=0)).reshape(*inputs.shape[:3], -1)
        return np.moveaxis(np.take_along_axis(outputs, rows.positions[:, None, None], -1), -1, 1)


def _even(values: np.ndarray, task: Task) -> np.ndarray:
    """The steps of paths on the task's additive scale, rescaled to add up as before.

    A probability jumps at whichever step tips it over, which few paths cannot average out. Its log
    odds move evenly. This is DeepLIFT's rescale rule (Shrikumar and others, 2017).
    """
    steps, even = np.diff(values), np.diff(task.additive(values))
    change, even_change = steps.sum(axis=-1, keepdims=True), even.sum(axis=-1, keepdims=True)
    return np.divide(even * change, even_change, out=steps, where=np.abs(even_change) > 1e-6)

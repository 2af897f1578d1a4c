"""Shapley values: what each raw column adds to one row's prediction.

A *path* starts at a row of the model's background, and takes on the explained row's values one
column at a time. Each step's change in the output goes to its column, so the steps add up to the
prediction. A Shapley value is a column's mean step over all paths. The same few paths estimate it
for every row. Each is also walked in the reverse order, which is exact for interactions of two.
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
from hpsearch.features.matrix import encode
from hpsearch.models import Predictor
from hpsearch.models.predictor import MAX_THREADS
from hpsearch.models.tasks import Task
from hpsearch.process import one_blas_thread
from hpsearch.wording import shortened

FEW_COLUMNS = 10  # with no more, there are enough paths for an error below 5%
STEPS_PER_ROW = 960  # with more columns
MIN_BACKGROUND, MAX_BACKGROUND = 16, 64
MAX_SAMPLED, MAX_COMPARED = 5000, 600  # training rows, for the quantiles and for the distances
MAX_CELLS = 500_000  # predicted in one call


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
    text = f"{cell:.6g}" if isinstance(cell, float) else str(cell).strip()
    value = "(missing)" if pd.isna(cell) or not text else shortened(text, 40)
    return f"{name} = {value} ({contribution:{'+,.0f' if abs(contribution) >= 10 else '+.2g'}})"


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
    inputs = encode({name: each[first] for name, each in columns.items()}, encoder.encodings_)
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
    model.background = [encode(columns, encoder.encodings_) for encoder in _networks(model)]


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
            encoder: [position[feature.column] for feature in encoder.schema_.features]
            for encoder in self._networks
        }
        n_columns, n_starts = len(self._names), len(model.background[0])
        n_pairs = n_starts * (n_columns if n_columns <= FEW_COLUMNS else 1)
        steps = np.random.default_rng(0).random((n_pairs, n_columns)).argsort(axis=1)
        # For each path: its background row, and the step at which each column changes.
        self._starts = np.tile(np.arange(n_pairs) % n_starts, 2)
        self._steps = np.concatenate([steps, n_columns - 1 - steps])

    @property
    def work_per_row(self) -> int:
        """In rows predicted, times weights."""
        return self._steps.size * sum(m.network.n_weights_ for _, m in self._model.weighted_members)

    def explain(self, X: pd.DataFrame, outputs: np.ndarray) -> dict[str, Explanation]:
        """From the model's outputs for these rows. The keys are those of `Task.explained`."""
        explained = self._task.explained(outputs)
        positions = np.column_stack(list(explained.values()))
        ends = np.take_along_axis(outputs.reshape(len(X), -1), positions, axis=1)
        columns = next(iter(self._networks)).parse(X)
        matrices = {encoder: encode(columns, encoder.encodings_) for encoder in self._networks}
        width = max(outputs[0].size, *(matrix.shape[1] for matrix in matrices.values()))
        n_paths, n_columns = self._steps.shape
        paths_per_call = max(1, MAX_CELLS // (n_columns * width))

        def mean_steps(rows: slice) -> np.ndarray:
            """Row × output × the base and then each column."""
            own = {encoder: matrix[rows] for encoder, matrix in matrices.items()}
            total = np.zeros((*ends[rows].shape, 1 + n_columns))
            for paths in _slices(n_paths, paths_per_call):
                along = np.take_along_axis(self._walk(own, paths), positions[rows, None, None], 3)
                values = np.empty((*ends[rows].shape, along.shape[1], n_columns + 1))
                values[..., :-1], values[..., -1] = np.moveaxis(along, 3, 1), ends[rows, :, None]
                steps = np.diff(values) if n_columns <= FEW_COLUMNS else _even(values, self._task)
                total[..., 0] += values[..., 0].sum(axis=2)
                total[..., 1:] += np.take_along_axis(steps, self._steps[None, None, paths], 3).sum(
                    2
                )
            return total / n_paths

        blocks = _slices(len(X), max(1, paths_per_call // n_paths))
        threads = Parallel(min(MAX_THREADS, cpu_count()), "threading")
        with one_blas_thread():  # whose threads would compete with these
            found = np.concatenate(threads(map(delayed(mean_steps), blocks)))
        features = list(self._model.needed_columns)  # those that were screened out add nothing
        return {
            name: Explanation(
                own[:, 0],
                pd.DataFrame(own[:, 1:], X.index, self._names).reindex(
                    columns=features, fill_value=0.0
                ),
            )
            for name, own in zip(explained, found.swapaxes(0, 1), strict=True)
        }

    def _walk(self, matrices: dict[TableEncoder, np.ndarray], paths: slice) -> np.ndarray:
        """The outputs before each step: row × path × step × output."""
        weighted = []
        for encoder, rows in matrices.items():
            steps = self._steps[paths, None, self._column_of_input[encoder]]
            has_changed = steps < np.arange(len(self._names))[:, None]
            starts = self._backgrounds[encoder][self._starts[paths], None]
            inputs = np.where(has_changed, rows[:, None, None], starts)
            flat = inputs.reshape(-1, rows.shape[1])
            weighted.append(
                sum(w * self._task.outputs(n, flat) for w, n in self._networks[encoder])
            )
        return self._task.finished(np.sum(weighted, axis=0)).reshape(*inputs.shape[:3], -1)


def _even(values: np.ndarray, task: Task) -> np.ndarray:
    """The steps of paths on the task's additive scale, rescaled to add up as before.

    A probability jumps at whichever step tips it over, which few paths cannot average out. Its log
    odds move evenly. This is DeepLIFT's rescale rule (Shrikumar and others, 2017).
    """
    steps, even = np.diff(values), np.diff(task.additive(values))
    change, even_change = steps.sum(axis=-1, keepdims=True), even.sum(axis=-1, keepdims=True)
    return np.divide(even * change, even_change, out=steps, where=np.abs(even_change) > 1e-6)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]

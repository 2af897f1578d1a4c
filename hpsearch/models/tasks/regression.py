"""Predicting one number, or several."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from hpsearch.errors import InputError
from hpsearch.estimators import KerasRegressor
from hpsearch.metrics import RMSE, Metric, RowLoss
from hpsearch.models.tasks.base import OutOfFoldRows, Task
from hpsearch.tables import Table
from hpsearch.wording import in_full

TARGET_BINS = 10
MAX_MAGNITUDE = 1e30  # of a target or a weight: sums of them must fit in float32


@dataclass(frozen=True, eq=False)
class Regression(Task):
    name = "regress"
    target_kind = "number"
    loss = RMSE
    plain_score = staticmethod(r2_score)
    usual_scorings = "rmse, mae or r2"
    has_intervals = True
    output_type = np.float64

    lower_bounds: np.ndarray | None = None  # the least that is predicted, for each target
    spreads: np.ndarray | None = None  # the standard deviations of several targets in training

    def read_targets(self, table: Table, rows: pd.Index) -> np.ndarray:
        remedy = "Use classify, or name another --target."
        read = [
            read_numbers(table.frame.loc[rows, name], table, "regress", remedy)
            for name in self.targets
        ]
        return read[0] if len(read) == 1 else np.column_stack(read)

    def lower_bounds_of(self, y: np.ndarray) -> np.ndarray | None:
        lowest = y.reshape(len(y), -1).min(axis=0)
        return np.where(lowest >= 0, 0, -np.inf) if lowest.max() >= 0 else None

    def strata(self, y: np.ndarray, max_bins: int) -> np.ndarray:
        """Quantile bins of the first target. Bins by rank are even, whatever the ties."""
        ranks = y.reshape(len(y), -1)[:, 0].argsort(kind="stable").argsort()
        return ranks * min(TARGET_BINS, max_bins) // len(y)

    def for_split(self, train: np.ndarray, test: np.ndarray) -> Self:
        return replace(self, spreads=train.std(axis=0)) if len(self.targets) > 1 else self

    @property
    def _has_units(self) -> bool:
        """Whether a target in small units would outweigh the others in the run's metric."""
        return self.spreads is not None and self.metric.sign < 0 and not self.metric.is_relative

    def unit_free(self, values: np.ndarray) -> np.ndarray:
        return values / self.spreads if self._has_units else values

    @property
    def unit_free_label(self) -> str:
        return (
            f"{self.metric.label} in standard deviations" if self._has_units else self.metric.label
        )

    @property
    def blend_loss(self) -> RowLoss | None:
        loss, spreads = self.metric.blend_loss, self.spreads
        if spreads is None or "log" in self.metric.name:
            return loss
        by_row = loss or (lambda truth, blends: np.mean((blends - truth) ** 2, axis=-1))
        return lambda truth, blends: by_row(truth / spreads, blends / spreads)

    @property
    def metrics(self) -> list[Metric]:
        return [RMSE, Metric("neg_mean_absolute_error"), Metric("r2")]

    def _own_outputs(self, estimator: Any, X: Any) -> np.ndarray:
        return np.asarray(estimator.predict(X), np.float64)

    def finished(self, average: np.ndarray) -> np.ndarray:
        if self.lower_bounds is None:
            return average
        return np.maximum(average, self.lower_bounds.astype(average.dtype))

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y, np.float64)

    def from_numbers(self, numbers: np.ndarray) -> np.ndarray:
        return self.ideal_outputs(numbers)

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        return self.as_numbers(y[:, 0] if y.shape[1:] == (1,) else y)

    def encode(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.as_numbers(y).reshape(outputs.shape), outputs

    def network(self, params: dict[str, Any], own_builder: bool) -> KerasRegressor:
        for_the_report = {} if own_builder else {"metrics": ["mse"]}
        return KerasRegressor(**params | for_the_report)

    def fit_to_outputs(
        self, params: dict[str, Any], X: np.ndarray, outputs: np.ndarray, categories: dict[int, int]
    ) -> KerasRegressor:
        network = KerasRegressor(**params, log_target=self._judges_ratios(outputs))
        return network.fit(X, outputs, categories=categories)

    def extra_loss(
        self, student: np.ndarray, teacher: np.ndarray, unseen: np.ndarray, folds: OutOfFoldRows
    ) -> np.ndarray:
        """In RMSE, whose share is about half that of the squared error."""
        y, outputs = folds.y, folds.outputs
        if self._judges_ratios(y):
            least = y[y > 0].min()
            y, outputs, student, teacher, unseen = (
                np.log(np.maximum(each, least)) for each in (y, outputs, student, teacher, unseen)
            )
        squared_error = np.average((outputs - y) ** 2, axis=0, weights=folds.weights)
        return (student - teacher) * (student - unseen) / squared_error / 2

    def _judges_ratios(self, values: np.ndarray) -> bool:
        return self.metric.is_relative and bool(values.min() >= 0)

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.average(y, axis=0, weights=weights))

    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        columns = {"predicted": outputs} if y is None else {"actual": y, "predicted": outputs}
        return self.columns_by_target(columns)

    def named_outputs(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {"prediction": outputs}

    def describe_outputs(self) -> str:
        return f"{', '.join(self.targets or ['the target'])}, in the table's own units"

    @property
    def main_outputs(self) -> dict[int, str]:
        return {0: self.targets[0] if self.targets else "prediction"}  # others have other units

    def explained(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        endings = [f"_{target}" for target in self.targets] if len(self.targets) > 1 else [""]
        return {ending: np.full(len(outputs), at) for at, ending in enumerate(endings)}

    def outputs_about(self, target: int, n_outputs: int) -> dict[int, str]:
        return {target: target_at(self.targets or ["prediction"] * n_outputs, target)}

    def describe(self, train: np.ndarray, test: np.ndarray) -> str:
        return f"from {in_full(train.min())} to {in_full(train.max())} in training"

    def summarise(self, y: np.ndarray) -> dict[str, Any]:
        return {"classes": None, "class_counts": None, "positive_class": None}


def target_at(names: list[str], position: int) -> str:
    if position not in range(len(names)):
        raise InputError(f"target is {position!r}. Give a position from 0 to {len(names) - 1}.")
    return names[position]


def read_numbers(column: pd.Series, table: Table, needed_by: str, remedy: str = "") -> np.ndarray:
    if column.dtype.kind in "iuf":
        return _within_limit(column, table).to_numpy(np.float64)
    written = table.written(str(column.name))[column.index]
    row = np.isfinite(pd.to_numeric(written, errors="coerce")).idxmin()
    what = {"M": "a date", "m": "a time"}.get(column.dtype.kind, "text")
    raise InputError(
        f"{table.where(int(row), str(column.name))}: {written[row]!r} is {what}, and "
        f"{needed_by} needs numbers. {remedy}".strip()
    )


def _within_limit(column: pd.Series, table: Table) -> pd.Series:
    if (is_past := column.abs() > MAX_MAGNITUDE).any():
        row = is_past.idxmax()
        raise InputError(
            f"{table.where(int(row), str(column.name))}: {column[row]:g} is past the limit of "
            f"±{MAX_MAGNITUDE:g}. Use a larger unit, or give --missing if it means missing."
        )
    return column

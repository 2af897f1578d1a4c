"""Partial dependence: how a model's mean output follows one column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from hpsearch.features import Labels
from hpsearch.inspection.probe import Change, Probe
from hpsearch.models.tasks import task_of

MAX_GRID_NUMBERS, MAX_GRID_LABELS = 12, 8
GRID_TAIL = 0.025  # of the rows lie beyond each end of a number's grid
MAX_ROWS = 300  # enough for a mean that is only drawn
MAX_OUTPUTS = 5


class Effect(NamedTuple):
    """The mean outputs when every row is given one value of a column."""

    column: str
    kind: str  # a key of `KINDS`. Dates are in microseconds since 1970
    values: Sequence[float | str]
    means: np.ndarray  # value × output


def partial_dependence(
    probe: Probe, names: Sequence[str], weights: np.ndarray | None = None
) -> list[Effect]:
    """The effect of each of these columns, unless all its values are missing."""
    grids = {name: grid for name in names if len(grid := _grid(probe.columns[name]))}
    # The grids are encoded together, as a table in which the shorter ones repeat.
    longest = np.arange(max(map(len, grids.values()), default=1))
    table = {name: each[longest % len(each)] for name, each in (probe.columns | grids).items()}
    changes = [
        Change([name], np.full(probe.n_rows, at))
        for name, grid in grids.items()
        for at in range(len(grid))
    ]
    means = (np.average(each, 0, weights).ravel() for each in probe.outputs(changes, table))
    kinds, effects = probe.model.needed_columns, []
    for name, grid in grids.items():
        values = grid.texts if isinstance(grid, Labels) else grid.tolist()
        effects.append(Effect(name, kinds[name], values, np.array([next(means) for _ in values])))
    return effects


def effect_on_any(model: BaseEstimator, X: pd.DataFrame, column: str | int) -> Effect:
    """For an estimator without a `TableEncoder`, which predicts the rows anew for each value."""
    if X[column].dtype.kind in "iuf":
        kind, values = "number", number_grid(X[column].to_numpy(float)).tolist()
    else:
        kind, values = "category", X[column].value_counts().index[:MAX_GRID_LABELS].tolist()
    task, rows, means = task_of(model), X.copy(), []
    for value in values:
        rows[column] = pd.Series(value, X.index).astype(X[column].dtype)
        inputs = rows if hasattr(model, "feature_names_in_") else rows.to_numpy()
        means.append(np.ravel(task.outputs(model, inputs).mean(axis=0)))
    return Effect(str(column), kind, values, np.array(means))


def most_moved(effects: list[Effect], outputs: dict[int, str]) -> tuple[list[Effect], list[str]]:
    """The effects on the few of these outputs that move most, and the names of those outputs."""
    movement = {at: sum(np.ptp(each.means[:, at]) for each in effects) for at in outputs}
    kept = sorted(sorted(outputs, key=lambda at: -movement[at])[:MAX_OUTPUTS])
    narrowed = [each._replace(means=each.means[:, kept]) for each in effects]
    return narrowed, [outputs[at] for at in kept]


def number_grid(values: np.ndarray) -> np.ndarray:
    """All of a few different numbers, or else evenly spaced quantiles."""
    known = values[~np.isnan(values)]
    if len(distinct := np.unique(known)) <= MAX_GRID_NUMBERS:
        return distinct
    levels = np.linspace(GRID_TAIL, 1 - GRID_TAIL, MAX_GRID_NUMBERS)
    grid = np.unique(np.quantile(known, levels, method="nearest"))
    # Where one number fills most rows, the quantiles would show little else.
    return grid if len(grid) > 3 else np.unique(np.quantile(distinct, levels, method="nearest"))


def _grid(column: Labels | np.ndarray) -> Labels | np.ndarray:
    if not isinstance(column, Labels):
        return number_grid(column)
    commonest = sorted(label for label, _ in column.counts.most_common(MAX_GRID_LABELS))
    return Labels(commonest, np.arange(len(commonest)))

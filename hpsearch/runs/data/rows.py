"""The rows of a table that can be learnt from or scored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.models.tasks import Task
from hpsearch.models.tasks.regression import read_numbers
from hpsearch.tables import Table, listed
from hpsearch.tables.values.stored import as_text


@dataclass(frozen=True)
class LabelledRows:
    """Rows with their checked targets and weights."""

    X: pd.DataFrame  # indexed by the row's position in its file
    y: np.ndarray
    weights: np.ndarray
    units: np.ndarray | None = None  # a number for each group or moment in time
    copies: np.ndarray | None = None  # a number that the copies of a row share

    @classmethod
    def of(cls, table: Table, task: Task, weight: str | None) -> Self:
        """The rows that have a target. `weight` names the column of weights."""
        has_target = table.frame[task.targets].notna().all(axis=1)
        if not has_target.any():
            raise InputError(f"No row has a value for {task.targets[0]!r}. Name another --target.")
        frame = table.frame if has_target.all() else table.frame[has_target]
        y = task.read_targets(table, frame.index)
        weights = read_weights(frame[weight], table) if weight else np.ones(len(frame))
        return cls(frame.drop(columns=task.targets), y, weights)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def groups(self) -> np.ndarray | None:
        """Rows with the same number stay on one side of any split within a fit."""
        return self.copies if self.units is None else self.units

    def take(self, rows: np.ndarray) -> Self:
        units, copies = (None if each is None else each[rows] for each in (self.units, self.copies))
        return type(self)(self.X.iloc[rows], self.y[rows], self.weights[rows], units, copies)

    def move_into(self, *sides: np.ndarray) -> list[Self]:
        """`take` for each side, a column at a time. `X` is emptied, so its memory is freed."""
        bare = [replace(self, X=self.X[[]].copy()).take(rows) for rows in sides]
        columns: list[dict[str, pd.Series]] = [{} for _ in sides]
        for name in list(self.X):
            column = self.X.pop(name)
            for taken, rows, side in zip(columns, sides, bare, strict=True):
                taken[name] = pd.Series(
                    column.array.take(rows), side.X.index, column.dtype, copy=False
                )
        frames = [
            pd.DataFrame(each, side.X.index, copy=False)
            for each, side in zip(columns, bare, strict=True)
        ]
        for frame in frames:
            frame.attrs = self.X.attrs
        return [replace(side, X=frame) for side, frame in zip(bare, frames, strict=True)]

    def as_arrays(self, side: str) -> dict[str, np.ndarray]:
        """Which rows these are, for split.npz. `side` is "train" or "test"."""
        arrays = {"rows": self.X.index.to_numpy(), "units": self.units, "copies": self.copies}
        return {f"{side}_{name}": array for name, array in arrays.items() if array is not None}

    def listed_in(self, arrays: dict[str, np.ndarray], side: str) -> Self:
        """Those of these rows that `as_arrays` listed."""
        rows = self.take(self.X.index.get_indexer(arrays[f"{side}_rows"]))
        return replace(rows, units=arrays.get(f"{side}_units"), copies=arrays.get(f"{side}_copies"))

    def followed_by(self, other: Self) -> Self:
        """Both sets of rows, with the columns that both have."""
        units = copies = None
        if self.units is not None:
            # For a test file, which has no units.
            own_units = self.units.max() + 1 + np.arange(len(other))
            units = np.append(self.units, own_units if other.units is None else other.units)
        if self.copies is not None and other.copies is not None:
            copies = np.append(self.copies, other.copies)
        X = pd.concat([self.X, other.X], join="inner", ignore_index=True)
        y, weights = np.concatenate([self.y, other.y]), np.append(self.weights, other.weights)
        return type(self)(X, y, weights, units, copies)


def read_weights(column: pd.Series, table: Table) -> np.ndarray:
    weights = read_numbers(column, table, "--weight")
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        raise InputError(
            f"{table.where(column.index[bad[0]], str(column.name))}: the weight is "
            f"{weights[bad[0]]}. Every row needs a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"Every weight in {column.name!r} is 0. Give --weight another column.")
    return weights


def missing_target_notes(table: Table, targets: list[str]) -> list[str]:
    """Names the words taken for a missing target, since NA can also be North America."""
    missing = (as_text(table.cells[name][table.frame[name].isna()]).fillna("") for name in targets)
    words = sorted({word.strip() for column in missing for word in column.unique()} - {""})
    if set(words) <= set(table.formats["missing"]):
        return []
    note = f"Took {listed(words)} in the target of {table.places.source} for a missing value."
    if table.frame[targets[0]].dtype.kind not in "iuf":
        note += " If it is a class, name the target in --categorical."
    return [note]

"""Rows that could be real: each lies between a real row and two of its neighbours."""

import numpy as np

from hpsearch.features import Columns
from hpsearch.features.kinds.dates import PERIODS

N_NEIGHBOURS = 30
BLOCK_ROWS = 1500  # neighbours are sought within random blocks, so the cost is linear in the rows
SWAPPED_SHARE = 0.4  # of the cells that cannot be moved, such as labels
FEW_VALUES = 20  # a number with no more is swapped as a label is
STEPS = ((-0.25, 0.75), (-0.25, 0.5))  # towards the two neighbours, as shares of the way
UNMOVED_SHARE = 0.4  # of the rows. They keep their numbers, which real rows often repeat
FUTURE_SHARE = 0.3  # of the made-up rows, in time order


def nearest_neighbours(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each row of an encoded matrix, the positions of some near ones."""
    n_rows = len(inputs)
    found = np.empty((n_rows, min(N_NEIGHBOURS, 1 + n_rows // 4)), np.intp)
    for rows in np.array_split(rng.permutation(n_rows), -(-n_rows // BLOCK_ROWS)):
        block = inputs[rows]
        # Squared, less a constant for each row.
        distances = np.square(block).sum(axis=1) - 2 * block @ block.T
        np.fill_diagonal(distances, np.inf)
        found[rows] = rows[distances.argpartition(found.shape[1] - 1)[:, : found.shape[1]]]
    return found


def with_made_up_rows(
    columns: Columns,
    neighbours: np.ndarray,
    origins: np.ndarray,
    rng: np.random.Generator,
    reach: float = 1.0,
) -> Columns:
    """The real rows, and then a new row near each of `origins`.

    All of a row's numbers take the same steps, so that columns that are near copies stay so.
    `reach` is a factor on the distance from the origin.
    """
    real = np.arange(len(neighbours))
    rows = np.append(real, origins)
    near = [
        np.append(real, neighbours[origins, rng.integers(neighbours.shape[1], size=len(origins))])
        for _ in STEPS
    ]
    is_moved = rng.random(len(rows)) >= UNMOVED_SHARE
    steps = [reach * is_moved * rng.uniform(*bounds, len(rows)) for bounds in STEPS]
    varied: Columns = {}
    for name, column in columns.items():
        is_swapped = rng.random(len(rows)) < SWAPPED_SHARE * reach**2
        varied[name] = column[np.where(is_swapped, near[0], rows)]
        if _is_continuous(column):
            start = column[rows]
            moved = start + sum(s * (column[n] - start) for s, n in zip(steps, near, strict=True))
            moved = moved.clip(np.nanmin(column), np.nanmax(column))
            varied[name] = np.where(np.isnan(moved), varied[name], moved)
    return varied


def move_to_the_future(
    varied: Columns, n_real: int, times: list[str], rng: np.random.Generator
) -> None:
    """Carry some made-up rows on along each column's drift, to where later rows will lie.

    The real rows come first, and are in time order. The columns in `times` hold dates.
    """
    n_rows, quarter = len(next(iter(varied.values()))), max(1, n_real // 4)
    is_moved = (np.arange(n_rows) >= n_real) & (rng.random(n_rows) < FUTURE_SHARE)
    ahead = is_moved * rng.random(n_rows)
    for name, column in varied.items():
        if not _is_continuous(column):
            continue
        early, late = column[:quarter], column[n_real - quarter : n_real]
        if np.isnan(early).all() or np.isnan(late).all():
            continue
        shifts = ahead * (np.nanmean(late) - np.nanmean(early))
        if name in times:  # by whole weeks, which keeps the hour and the weekday
            shifts = np.round(shifts / PERIODS["week"]) * PERIODS["week"]
        varied[name] = column + shifts


def _is_continuous(column: object) -> bool:
    if not isinstance(column, np.ndarray):
        return False
    return len(np.unique(column[:: 1 + len(column) // BLOCK_ROWS])) > FEW_VALUES

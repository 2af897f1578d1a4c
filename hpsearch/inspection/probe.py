"""Which columns a model leans on (permutation importance), and their effects (partial dependence).

Both predict the same rows many times, with one column changed. The rows are encoded once, and the
changes are made to the encoded matrix.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hpsearch.estimators import on_engine
from hpsearch.features import Columns, Labels, TableEncoder
from hpsearch.models import Predictor
from hpsearch.models.predictor import encoder_of

MAX_GRID_NUMBERS, MAX_GRID_LABELS = 12, 8
GRID_TAIL = 0.025  # of the rows lie beyond each end of a number's grid
MAX_CELLS = 2_000_000  # predicted in one call


class Change(NamedTuple):
    """New values for some columns: each row takes those at its position in `sources`."""

    columns: Sequence[str]
    sources: np.ndarray


class Effect(NamedTuple):
    """The mean output when every row is given one value of a column."""

    column: str
    kind: str  # a key of `KINDS`. Dates are in microseconds since 1970
    values: list[Any]
    means: np.ndarray  # value × output


class Probe:
    """Shuffled rows, and a model whose members all start with an encoder, to experiment on.

    An ensemble's members share the rows out by their weights, so that it costs no more than one
    network. On average, a result is then the weighted mean of the members' own results.
    `compiled` predicts on the engine, which pays where that is loaded already.
    """

    def __init__(self, model: Predictor, X: pd.DataFrame, compiled: bool = False) -> None:
        weights, members = zip(*model.weighted_members, strict=True)
        ends = np.round(np.cumsum([0, *weights]) * len(X)).astype(int)
        shares = zip(members, map(slice, ends[:-1], ends[1:]), strict=True)
        self._model, self._task, self._n_rows = model, model.task, len(X)
        self._compiled = compiled
        self._shares = [(member, rows) for member, rows in shares if rows.stop > rows.start]
        encoders = dict.fromkeys(member.steps[0][1] for member, _ in self._shares)
        self._spans = {each: each.schema_.columns for each in encoders}
        self._columns = next(iter(encoders)).parse(X)
        self._matrices = self._encoded(self._columns)

    def importance(
        self, names: Sequence[str], loss: Callable[[np.ndarray], float], seed: int
    ) -> dict[str, float]:
        """How much `loss(outputs)` grows when each of these columns is shuffled."""
        intact, *shuffled = map(loss, self._shuffled([[name] for name in names], seed))
        return {name: value - intact for name, value in zip(names, shuffled, strict=True)}

    def shortlist(self, names: Sequence[str], most: int, seed: int) -> list[str]:
        """Up to `most` of very many columns: those that move the outputs most.

        Each round shuffles them in `most` groups, and keeps the best third of the groups.
        """
        remaining = list(names)
        while len(remaining) > most:
            groups = [remaining[start::most] for start in range(most)]
            intact, *shuffled = self._shuffled(groups, seed)
            order = np.argsort([-np.mean((each - intact) ** 2) for each in shuffled], kind="stable")
            ranked = [name for at in order for name in groups[at]]
            remaining = ranked[: max(most, len(ranked) // 3)]
        return remaining

    def effects(self, names: Sequence[str]) -> list[Effect]:
        """The partial dependence on each of these columns, unless all its values are missing."""
        grids = {name: grid for name in names if len(grid := _grid(self._columns[name]))}
        longest = np.arange(max(map(len, grids.values()), default=1))
        table = {name: each[longest % len(each)] for name, each in (self._columns | grids).items()}
        changes = [
            Change([name], np.full(self._n_rows, at))
            for name, grid in grids.items()
            for at in range(len(grid))
        ]
        means = (outputs.mean(axis=0) for outputs in self._outputs(changes, self._encoded(table)))
        kinds = self._model.needed_columns
        effects = []
        for name, grid in grids.items():
            values = grid.texts if isinstance(grid, Labels) else grid.tolist()
            by_value = np.array([np.ravel(next(means)) for _ in values])
            effects.append(Effect(name, kinds[name], values, by_value))
        return effects

    def _shuffled(self, groups: list[list[str]], seed: int) -> Iterator[np.ndarray]:
        """The outputs as they are, then with each group of columns shuffled."""
        rng = np.random.default_rng(seed)
        changes = [Change(group, rng.permutation(self._n_rows)) for group in [[], *groups]]
        return self._outputs(changes, self._matrices)

    def _encoded(self, columns: Columns) -> dict[TableEncoder, np.ndarray]:
        return {
            encoder: np.concatenate([block for _, block in encoder.encode_blocks(columns)])
            for encoder in self._spans
        }

    def _outputs(
        self, changes: list[Change], sources: dict[TableEncoder, np.ndarray]
    ) -> Iterator[np.ndarray]:
        """The outputs for all rows under each change, whose values come from `sources`."""
        most_rows = max(rows.stop - rows.start for _, rows in self._shares)
        width = max(matrix.shape[1] for matrix in self._matrices.values())
        step = max(1, MAX_CELLS // (most_rows * width))
        for start in range(0, len(changes), step):
            some = changes[start : start + step]
            parts = [self._member_outputs(*share, some, sources) for share in self._shares]
            outputs = np.concatenate(parts, axis=1)
            yield from self._task.finished(outputs)

    def _member_outputs(
        self,
        member: Any,
        rows: slice,
        changes: list[Change],
        sources: dict[TableEncoder, np.ndarray],
    ) -> np.ndarray:
        (_, encoder), (_, network) = member.steps
        inputs = np.tile(self._matrices[encoder][rows], (len(changes), 1, 1))
        for changed, change in zip(inputs, changes, strict=True):
            spans = map(self._spans[encoder].get, change.columns)
            for span in filter(None, spans):  # a member may have screened a column out
                changed[:, span] = sources[encoder][change.sources[rows], span]
        network = on_engine(network) if self._compiled else network
        outputs = self._task.outputs(network, inputs.reshape(-1, inputs.shape[2]))
        return outputs.reshape(*inputs.shape[:2], *outputs.shape[1:])


def can_probe(model: Any) -> bool:
    return isinstance(model, Predictor) and all(encoder_of(m) for _, m in model.weighted_members)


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

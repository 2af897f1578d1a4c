"""Predicting the same rows many times, with some columns changed.

The rows are encoded once, and the changes are made to the encoded matrix.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpsearch.estimators import on_engine
from hpsearch.features import Columns, TableEncoder
from hpsearch.models import Predictor, TableModel

MAX_CELLS = 2_000_000  # predicted in one call

Matrices = dict[TableEncoder, np.ndarray]  # the same rows, as each encoder gives them


class Change(NamedTuple):
    """New values for some columns. Row `i` takes those of the row `sources[i]`."""

    columns: Sequence[str]
    sources: np.ndarray


class Probe:
    """A model whose members all start with an encoder, and rows in random order to try it on.

    Each member of an ensemble predicts a share of the rows that equals its weight, so an ensemble
    costs no more than one network. `compiled` uses the engine: faster, but slow to load.
    """

    def __init__(self, model: Predictor, X: pd.DataFrame, compiled: bool = False) -> None:
        weights, members = zip(*model.weighted_members, strict=True)
        ends = np.round(np.cumsum([0, *weights]) * len(X)).astype(int)
        shares = zip(members, map(slice, ends[:-1], ends[1:]), strict=True)
        self.model, self.task, self.n_rows, self._compiled = model, model.task, len(X), compiled
        self._shares = [(member, rows) for member, rows in shares if rows.stop > rows.start]
        encoders = dict.fromkeys(member.steps[0][1] for member, _ in self._shares)
        self._sources = {each: np.array(each.sources, object) for each in encoders}
        self.columns = next(iter(encoders)).parse(X)
        self._matrices = self._encoded(self.columns)

    def outputs(self, changes: list[Change], table: Columns | None = None) -> Iterator[np.ndarray]:
        """The outputs under each change. New values come from `table`, or from the same rows."""
        sources = self._matrices if table is None else self._encoded(table)
        most_rows = max(rows.stop - rows.start for _, rows in self._shares)
        width = max(matrix.shape[1] for matrix in self._matrices.values())
        step = max(1, MAX_CELLS // (most_rows * width))
        for start in range(0, len(changes), step):
            some = changes[start : start + step]
            by_member = [self._member_outputs(*share, some, sources) for share in self._shares]
            yield from self.task.finished(np.concatenate(by_member, axis=1))

    def _encoded(self, columns: Columns) -> Matrices:
        return {encoder: encoder.encode_apart(columns) for encoder in self._sources}

    def _member_outputs(
        self, member: TableModel, rows: slice, changes: list[Change], sources: Matrices
    ) -> np.ndarray:
        (_, encoder), (_, network) = member.steps
        inputs = np.tile(self._matrices[encoder][rows], (len(changes), 1, 1))
        for changed, change in zip(inputs, changes, strict=True):
            at = np.flatnonzero(np.isin(self._sources[encoder], change.columns))
            changed[:, at] = sources[encoder][np.ix_(change.sources[rows], at)]
        network = on_engine(network) if self._compiled else network
        outputs = self.task.outputs(network, encoder.join(inputs.reshape(-1, inputs.shape[2])))
        return outputs.reshape(*inputs.shape[:2], *outputs.shape[1:])

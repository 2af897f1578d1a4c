"""Target encoding of pairs of labels, such as a store and a department, or a day and an airport.

A network is slow to learn thousands of such combinations from two embeddings, and it overfits the
rare ones. Each pair's count and mean target give it that knowledge at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import entropy

from hpsearch.features.kinds.base import hash_table
from hpsearch.features.targets import Targets, cross_fitted_totals, shrunk_means, totals_by_group

BASE = 2**15  # above any label's number
MAX_INPUTS = 36  # of all pairs together
MAX_MEANS = 3  # of one pair: its first targets, or the commonest classes
MAX_CELLS = 16_000_000  # rows times pairs, which take about a second for every five million
MAX_KEYS = 400_000  # the commonest pairs of labels are kept
# A network learns fewer labels, or combinations of them, by itself. They are counted by their
# perplexity, so that rare ones count for little.
MIN_LABELS, MIN_PAIRS = 5, 200
MAX_COMPARED, MAX_COMPARED_CELLS = 10, 1_000_000  # columns, and rows times pairs of them
MIN_EVIDENCE = 2.5  # in standard errors

Pair = tuple[int, int]  # two columns of a matrix of label numbers


@dataclass(frozen=True, eq=False)
class PairEncoding:
    """From a matrix of label numbers to inputs: for each pair of columns, a count and means."""

    pairs: np.ndarray  # pair × its two columns
    keys: np.ndarray  # of the known pairs of labels: see `_keys`
    table: np.ndarray  # zeros for any unknown pair, and then a row for each key

    @classmethod
    def fit(cls, numbers: np.ndarray, pairs: Sequence[Pair], targets: Targets) -> Self:
        y, keys, rows = _standardised(targets), [], []
        for at, (first, second) in enumerate(pairs):
            group, own = pd.factorize(_keys(at, numbers[:, first], numbers[:, second]))
            totals = totals_by_group(group, y, targets.weights, len(own))
            kept = np.argsort(-totals[:, 0], kind="stable")[: MAX_KEYS // len(pairs)]
            keys.append(own[kept])
            rows.append(_inputs(totals[kept]))
        table = np.vstack([np.zeros_like(rows[0][:1]), *rows]).astype(np.float16)
        return cls(np.array(pairs), np.concatenate(keys), table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PairEncoding) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("pairs", "keys", "table")
        )

    @property
    def width(self) -> int:
        return len(self.pairs) * self.table.shape[1]

    @property
    def endings(self) -> list[str]:
        """The suffixes that name a pair's inputs."""
        return ["count", *(f"mean_{at}" for at in range(1, self.table.shape[1]))]

    def transform(self, numbers: np.ndarray) -> np.ndarray:
        first, second = self.pairs.T
        rows = self._rows(_keys(np.arange(len(first)), numbers[:, first], numbers[:, second]))
        return self._wide_table.take(rows, axis=0).reshape(len(numbers), self.width)

    def cross_fit(self, numbers: np.ndarray, targets: Targets) -> np.ndarray:
        """`transform` for the training rows, each from the folds that lack it."""
        y = _standardised(targets)
        inputs = np.empty((len(numbers), len(self.pairs), self.table.shape[1]), np.float16)
        for at, (first, second) in enumerate(self.pairs):
            group, keys = pd.factorize(_keys(at, numbers[:, first], numbers[:, second]))
            totals = cross_fitted_totals(group, y, targets, len(keys))
            inputs[:, at] = _inputs(totals) * (self._rows(keys) > 0)[group, None]
        return inputs.reshape(len(numbers), self.width)

    def trace(self, numbers: Any) -> Any:
        first, second = (numbers.take(columns, axis=1) for columns in self.pairs.T)
        keys = (np.arange(len(self.pairs)) * BASE + first) * BASE + second
        return keys.look_up(self.keys.tolist()).rows_of(self._wide_table).reshape(-1, self.width)

    def _rows(self, keys: np.ndarray) -> np.ndarray:
        return self._index.get_indexer(keys.ravel()).reshape(keys.shape) + 1

    @cached_property
    def _index(self) -> pd.Index:
        return hash_table(self.keys)

    @cached_property
    def _wide_table(self) -> np.ndarray:
        return self.table.astype(np.float32)


def choose_pairs(numbers: np.ndarray, names: Sequence[str], targets: Targets) -> list[Pair]:
    """The pairs of columns that tell more than each column does alone, the clearest first.

    Columns of the same name, such as a date's day and its hour, are not paired.
    """
    entropies = np.array([entropy(np.bincount(column)) for column in numbers.T])
    varied = np.argsort(-entropies, kind="stable")[:MAX_COMPARED]
    varied = np.sort(varied[entropies[varied] >= np.log(MIN_LABELS)]).tolist()
    pairs = [
        (first, second)
        for first, second in combinations(varied, 2)
        if names[first] != names[second] and entropies[[first, second]].sum() >= np.log(MIN_PAIRS)
    ]
    if not pairs:
        return []
    rows = np.arange(len(numbers)) if targets.weights is None else np.flatnonzero(targets.weights)
    rows = rows[:: 1 + len(rows) * len(pairs) // MAX_COMPARED_CELLS]
    most = min(MAX_INPUTS // (1 + _standardised(targets).shape[1]), MAX_CELLS // len(numbers))
    numbers, sample = numbers[rows], targets.take(rows)
    residuals = _residuals(numbers[:, varied], sample)
    evidence = {pair: _evidence(_keys(0, *numbers[:, pair].T), residuals, sample) for pair in pairs}
    ranked = sorted(pairs, key=evidence.__getitem__, reverse=True)
    if evidence[ranked[0]] < MIN_EVIDENCE:
        return []
    # If one pair clearly matters, those with weak evidence tend to help too.
    return [pair for pair in ranked[:most] if evidence[pair] > 0]


def _residuals(numbers: np.ndarray, targets: Targets) -> np.ndarray:
    """What a linear model of the single labels' out-of-fold means leaves of the targets."""
    y = _standardised(targets)
    totals = (cross_fitted_totals(each, y, targets, int(each.max()) + 1) for each in numbers.T)
    means = np.hstack([shrunk_means(each) for each in totals])
    roots = 1 if targets.weights is None else np.sqrt(targets.weights)[:, None]
    return y - means @ np.linalg.lstsq(roots * means, roots * y)[0]


def _evidence(keys: np.ndarray, residuals: np.ndarray, targets: Targets) -> float:
    """How well the pairs' residuals agree between two halves of the rows, in standard errors."""
    group, distinct = pd.factorize(keys)
    if entropy(np.bincount(group)) < np.log(MIN_PAIRS):  # as when one label implies the other
        return 0.0
    cells = 2 * group + (targets.folds >= np.median(targets.folds))
    halves = totals_by_group(cells, residuals, targets.weights, 2 * len(distinct))
    first, second = halves[::2], halves[1::2]
    # Scaled so that a common pair counts no more than a rare one does by chance.
    products = (first * second)[:, 1:].sum(axis=1) / np.sqrt(1 + first[:, 0] * second[:, 0])
    return float(products.sum() / (np.linalg.norm(products) or 1))


def _keys(position: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One number for a pair's position among the pairs and its two labels."""
    return (position * BASE + first.astype(np.int64)) * BASE + second.astype(np.int64)


def _standardised(targets: Targets) -> np.ndarray:
    y = targets.matrix[:, :MAX_MEANS]  # centred already
    spreads = np.sqrt(np.average(np.square(y, dtype=float), axis=0, weights=targets.weights))
    return y / np.where(spreads > 0, spreads, 1).astype(np.float32)


def _inputs(totals: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log1p(np.maximum(totals[:, 0], 0)) / 3, 2 * shrunk_means(totals)])

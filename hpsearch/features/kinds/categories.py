"""Columns of labels as network inputs: one-hot or numbered, and rare ones by their targets."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from hpsearch.description.features import Feature
from hpsearch.features.targets import N_FOLDS, Targets
from hpsearch.tables import MISSING_SPELLINGS, label_meaning, missing_codes, tidy

MISSING = ""  # the label of a missing value
ALL_MISSING_SPELLINGS = MISSING_SPELLINGS | {"None", "#NA", "-NaN", "-nan", "#N/A N/A"}  # pandas's
FEW_LEVELS = 10
MAX_TARGET_ENCODED = 30_000  # labels; positions are int16
PRIOR_ROWS = 3  # of the overall mean, added to each label's own
MAX_REMEMBERED = 2**16  # labels

# Every fold of every candidate in a search meets the same labels.
_meaning = lru_cache(MAX_REMEMBERED)(label_meaning)
_tidy = lru_cache(MAX_REMEMBERED)(tidy)


@dataclass(frozen=True)
class Labels:
    """A column as its distinct labels and each row's position among them, -1 if it is missing."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, missing: Collection[str]) -> Self:
        """`missing` has the spellings that stand for a missing value."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, distinct = column.array.codes, column.array.categories
        else:
            codes, distinct = pd.factorize(column)
        spellings = {*missing, *map(_text, missing_codes(missing))}
        as_text = _tidy if pd.api.types.infer_dtype(distinct, skipna=False) == "string" else _text
        texts = [MISSING if text in spellings else text for text in map(as_text, distinct.tolist())]
        return cls([*texts, MISSING], codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(self.texts, self.codes[rows])

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of rows of each label that occurs."""
        size = len(self.texts)
        tallies = np.bincount(self.codes.astype(np.intp) % size, minlength=size).tolist()
        counts: dict[str, int] = {}
        for text, tally in zip(self.texts, tallies, strict=True):
            if tally:
                counts[text] = counts.get(text, 0) + tally
        return Counter(counts)


@dataclass(frozen=True)
class OneHotEncoding:
    """One input for each common label, and one that all other labels share."""

    levels: tuple[str, ...]
    has_other: bool  # without it, an unseen label is all zeros: an untrained input would be noise

    @classmethod
    def fit(cls, labels: Labels, max_levels: int, min_rows: int | None = None) -> Self:
        counts = labels.counts
        min_rows = min_rows or (1 if len(counts) <= FEW_LEVELS else 2)
        levels = sorted(text for text, count in counts.items() if count >= min_rows)
        if len(levels) > max_levels:
            levels = sorted(sorted(levels, key=counts.__getitem__, reverse=True)[:max_levels])
        return cls(tuple(levels), len(levels) < len(counts))

    @property
    def width(self) -> int:
        return len(self.levels) + self.has_other

    def features(self, column: str) -> list[Feature]:
        names = [f"{column}={level}" if level else f"{column}_missing" for level in self.levels]
        if self.has_other:
            names.append(f"{column}_other")
        return [Feature(name, column, "one_hot") for name in names]

    def match(self, text: str) -> str:
        """The level that a label stands for. Failing that, `MISSING` or the label itself."""
        if text in self._positions:
            return text
        if text not in MISSING_SPELLINGS and (level := self._by_meaning.get(_meaning(text))):
            return level
        return self._missing_level if text in ALL_MISSING_SPELLINGS else text

    def positions(self, labels: Labels) -> np.ndarray:
        """The input that each row turns on."""
        other, spelt, meant = len(self.levels), self._spelt_positions, self._meant_positions
        found = [
            spelt[text] if text in spelt else meant.get(_meaning(text), other)
            for text in labels.texts
        ]
        return np.array(found, dtype=np.int16)[labels.codes]

    def write(self, positions: np.ndarray, out: np.ndarray) -> None:
        out[:] = positions == np.arange(len(out), dtype=np.int16)[:, None]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: at for at, level in enumerate(self.levels)}

    @cached_property
    def _by_meaning(self) -> dict[str | float, str]:
        return dict(zip(map(_meaning, self.levels), self.levels, strict=True))

    # `match` as two tables of positions, since a call for each of many labels is slow.

    @cached_property
    def _spelt_positions(self) -> dict[str, int]:
        other = len(self.levels)
        missing = {s: self._positions.get(self.match(s), other) for s in ALL_MISSING_SPELLINGS}
        return self._positions | missing

    @cached_property
    def _meant_positions(self) -> dict[str | float, int]:
        return {key: self._positions[level] for key, level in self._by_meaning.items() if level}

    @cached_property
    def _missing_level(self) -> str:
        """pandas reads the labels `None` and `NA` as NaN. If training had one of them and no
        missing value, then that is what a NaN was."""
        spelt = ALL_MISSING_SPELLINGS.intersection(self.levels)
        return min(spelt) if len(spelt) == 1 else MISSING


@dataclass(frozen=True)
class OrdinalEncoding(OneHotEncoding):
    """One input that holds each common label's number, for a network's embedding.

    All other labels share the last number.
    """

    @property
    def width(self) -> int:
        return 1

    def features(self, column: str) -> list[Feature]:
        return [Feature(f"{column}_label", column, "label", n_labels=len(self.levels) + 1)]

    def write(self, positions: np.ndarray, out: np.ndarray) -> None:
        out[0] = positions


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """For a column with too many labels for an input each, such as postcodes.

    The commonest labels keep their inputs. The others are told apart by their rows' mean target.
    """

    common: OneHotEncoding
    known: OneHotEncoding
    means: np.ndarray  # one row per known label, then zeros for any other

    @classmethod
    def fit(cls, labels: Labels, common: OneHotEncoding, targets: Targets, max_means: int) -> Self:
        known = OneHotEncoding.fit(labels, MAX_TARGET_ENCODED)
        y = targets.matrix[:, :max_means]
        label, n_known = known.positions(labels), len(known.levels)
        means = _means(_totals(label, y, targets.weights, n_known + 1))
        means[n_known] = 0
        if targets.groups is not None:
            # Cross-fitting shows training only zeros for a label whose rows share one fold.
            n_folds = pd.Series(targets.folds).groupby(label).nunique()
            means[n_folds.index[n_folds == 1]] = 0
        return cls(common, known, means)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TargetEncoding)
            and np.array_equal(self.means, other.means)
            and (self.common, self.known) == (other.common, other.known)
        )

    @property
    def width(self) -> int:
        return self.common.width + self.means.shape[1]

    def features(self, column: str) -> list[Feature]:
        return self.common.features(column) + [
            Feature(f"{column}_mean_{at + 1}", column, "continuous")
            for at in range(self.means.shape[1])
        ]

    def look_up(self, labels: Labels, targets: Targets | None) -> np.ndarray:
        """For each row, its position among the common labels, and its means.

        Training rows come with their targets, and are cross-fitted: a mean that held the row's own
        target would teach the network to trust it too much.
        """
        position, label = self.common.positions(labels), self.known.positions(labels)
        means = self.means[label]
        if targets:
            y = targets.matrix[:, : means.shape[1]]
            n_labels = len(self.means)
            cell = targets.folds * n_labels + label
            totals = _totals(cell, y, targets.weights, N_FOLDS * n_labels)
            by_fold = totals.reshape(N_FOLDS, n_labels, -1)
            of_other_folds = (by_fold.sum(axis=0) - by_fold).reshape(N_FOLDS * n_labels, -1)
            means = _means(of_other_folds.take(cell, axis=0))
            means[label == len(self.known.levels)] = 0
        # Beside a label's own input, the mean of its other rows would leak the row's target.
        means[position < len(self.common.levels)] = 0
        return np.column_stack([position, means])

    def write(self, looked_up: np.ndarray, out: np.ndarray) -> None:
        self.common.write(looked_up[:, 0], out[: self.common.width])
        out[self.common.width :] = looked_up[:, 1:].T


def _totals(
    group: np.ndarray, y: np.ndarray, weights: np.ndarray | None, n_groups: int
) -> np.ndarray:
    """For each group, the weight of its rows and then the weighted sum of each column of `y`."""
    weighted = y.T if weights is None else y.T * weights
    return np.column_stack([np.bincount(group, terms, n_groups) for terms in (weights, *weighted)])


def _means(totals: np.ndarray) -> np.ndarray:
    return (totals[:, 1:] / (totals[:, :1] + PRIOR_ROWS)).astype(np.float32)


def _text(label: Any) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else tidy(str(label))

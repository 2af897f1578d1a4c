"""Columns of labels as network inputs: one-hot or numbered, and rare ones by their targets."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from hpsearch.description.features import Feature
from hpsearch.features.targets import Targets
from hpsearch.tables import MISSING_SPELLINGS, label_meaning, missing_codes, tidy

MISSING = ""  # the label of a missing value
ALL_MISSING_SPELLINGS = MISSING_SPELLINGS | {"None", "#NA", "-NaN", "-nan", "#N/A N/A"}  # pandas's
FEW_LEVELS = 10
MAX_TARGET_ENCODED = 30_000  # labels; positions are int16
PRIOR_ROWS = 3  # of the overall mean, added to each label's own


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
        texts = [MISSING if text in spellings else text for text in map(_text, distinct.tolist())]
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
        counts: Counter[str] = Counter()
        for text, tally in zip(self.texts, tallies, strict=True):
            if tally:
                counts[text] += tally
        return counts


@dataclass(frozen=True)
class OneHotEncoding:
    """One input for each common label, and one that all other labels share."""

    levels: tuple[str, ...]
    has_other: bool  # without it, an unseen label is all zeros: an untrained input would be noise

    @classmethod
    def fit(cls, labels: Labels, max_levels: int, min_rows: int | None = None) -> Self:
        counts = labels.counts
        min_rows = min_rows or (1 if len(counts) <= FEW_LEVELS else 2)
        ranked = sorted(counts, key=lambda text: (-counts[text], text))[:max_levels]
        levels = sorted(text for text in ranked if counts[text] >= min_rows)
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
        if text not in MISSING_SPELLINGS and (level := self._by_meaning.get(label_meaning(text))):
            return level
        return self._missing_level if text in ALL_MISSING_SPELLINGS else text

    def positions(self, labels: Labels) -> np.ndarray:
        """The input that each row turns on."""
        found = [self._positions.get(self.match(text), len(self.levels)) for text in labels.texts]
        return np.array(found, dtype=np.int16)[labels.codes]

    def write(self, positions: np.ndarray, out: np.ndarray) -> None:
        out[:] = positions == np.arange(len(out), dtype=np.int16)[:, None]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: at for at, level in enumerate(self.levels)}

    @cached_property
    def _by_meaning(self) -> dict[str | float, str]:
        return {label_meaning(level): level for level in self.levels}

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
        return cls(common, known, _means(known.positions(labels), y, len(known.levels)))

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
            for fold in targets.folds():
                means[fold] = _means(label[~fold], y[~fold], len(self.known.levels))[label[fold]]
        # Beside a label's own input, the mean of its other rows would leak the row's target.
        means[position < len(self.common.levels)] = 0
        return np.column_stack([position, means])

    def write(self, looked_up: np.ndarray, out: np.ndarray) -> None:
        self.common.write(looked_up[:, 0], out[: self.common.width])
        out[self.common.width :] = looked_up[:, 1:].T


def _means(label: np.ndarray, y: np.ndarray, n_known: int) -> np.ndarray:
    sums = np.column_stack([np.bincount(label, column, n_known + 1) for column in y.T])
    sums[n_known] = 0
    return (sums / (np.bincount(label, minlength=n_known + 1) + PRIOR_ROWS)[:, None]).astype("f4")


def _text(label: Any) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else tidy(str(label))

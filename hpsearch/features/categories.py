"""A column of labels as network inputs: one for each common label, and one for the rest."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.tables import GAPS, label_meaning, missing_codes, tidy

GAP = ""
FEW_LEVELS = 10
# pandas reads these as NaN, and a model must answer alike for a file and for a DataFrame of it.
PANDAS_GAPS = frozenset({"None", "#NA", "-NaN", "-nan", "#N/A N/A"})


@dataclass(frozen=True)
class Labels:
    """A column as its distinct labels and each row's position among them. The last is the gap."""

    texts: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, missing: Collection[str]) -> "Labels":
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, distinct = column.array.codes, column.array.categories
        else:
            codes, distinct = pd.factorize(column)
        gaps = {*GAPS, *PANDAS_GAPS, *missing, *map(_text, missing_codes(missing))}
        texts = [GAP if text in gaps else text for text in map(_text, distinct.tolist())]
        return cls([*texts, GAP], codes)

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(self.texts, self.codes[rows])


@dataclass(frozen=True)
class CategoryCoding:
    levels: tuple[str, ...]
    has_other: bool  # without it, an unseen label is all zeros: an untrained input would be noise

    @classmethod
    def fit(cls, labels: Labels, most: int) -> "CategoryCoding":
        size = len(labels.texts)
        tallies = np.bincount(labels.codes.astype(np.intp) % size, minlength=size)
        counts: Counter[str] = Counter()
        for code in np.flatnonzero(tallies).tolist():
            counts[labels.texts[code]] += tallies[code]
        fewest = 1 if len(counts) <= FEW_LEVELS else 2
        ranked = sorted(counts, key=lambda text: (-counts[text], text))[:most]
        levels = sorted(text for text in ranked if counts[text] >= fewest)
        return cls(tuple(levels), len(levels) < len(counts))

    @property
    def suffixes(self) -> list[str]:
        named = [f"={level}" if level else "_missing" for level in self.levels]
        return named + ["_other"] * self.has_other

    def positions(self, labels: Labels) -> np.ndarray:
        """The input that each row turns on."""
        exact = {level: at for at, level in enumerate(self.levels)}
        loose = {label_meaning(level): at for level, at in exact.items()}
        other = len(self.levels)
        found = [
            exact[t] if t in exact else loose.get(label_meaning(t), other) for t in labels.texts
        ]
        return np.array(found, dtype=np.int16)[labels.codes]

    def write(self, positions: np.ndarray, out: np.ndarray) -> None:
        out[:] = positions == np.arange(len(out), dtype=np.int16)[:, None]


def _text(label: Any) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else tidy(str(label))

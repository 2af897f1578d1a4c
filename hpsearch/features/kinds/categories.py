"""Columns of labels: one-hot or numbered, and rare labels by their mean target."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hpsearch.description.features import Feature
from hpsearch.features.kinds.base import (
    ColumnKind,
    Columns,
    Encoding,
    FitOptions,
    GraphInputs,
    Labelling,
    Traced,
)
from hpsearch.features.kinds.summaries import (
    MIN_ROWS,
    ColumnSummary,
    Finding,
    label_findings,
    some_rows,
)
from hpsearch.features.targets import Targets, cross_fitted_totals, shrunk_means, totals_by_group
from hpsearch.tables.names import label_meaning, listed, tidy
from hpsearch.tables.values.missing import MISSING_SPELLINGS, missing_codes

MISSING = ""  # the label of a missing value
# With those that pandas reads as NaN.
ALL_MISSING_SPELLINGS = MISSING_SPELLINGS | {"None", "#NA", "-NaN", "-nan", "#N/A N/A"}
FEW_LEVELS = 10
MANY_LABELS = 20
MAX_LEVELS = 100
MAX_EMBEDDED_LABELS = 1_000
MIN_EMBEDDED_ROWS = 100  # a rarer label's mean target predicts better than its embedding
MAX_MEANS_BESIDE_EMBEDDING = 5
MIN_PAIRED_LABELS = 5
MAX_SUMMARY_LABELS = 1_000
MAX_TARGET_ENCODED = 30_000  # labels; positions are int16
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

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows])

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
class OneHotEncoding(Encoding, Labelling):
    """One input for each common label, and one that all other labels share."""

    levels: tuple[str, ...]
    has_other: bool  # False if training had no other label. An unseen one is then all zeros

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

    @property
    def labels(self) -> tuple[str, ...]:
        return self.levels

    @property
    def n_labels(self) -> int:
        return len(self.levels) + 1

    def match(self, text: str) -> str:
        """The level that a label stands for. Failing that, `MISSING` or the label itself."""
        if text in self._positions:
            return text
        if text not in MISSING_SPELLINGS and (level := self._by_meaning.get(_meaning(text))):
            return level
        return self._missing_level if text in ALL_MISSING_SPELLINGS else text

    def prepare(self, labels: Labels, targets: Targets | None = None) -> np.ndarray:
        """For each row, the position of the input that is 1."""
        other, spelt, meant = len(self.levels), self._spelt_positions, self._meant_positions
        found = [
            spelt[text] if text in spelt else meant.get(_meaning(text), other)
            for text in labels.texts
        ]
        return np.array(found, dtype=np.int16)[labels.codes]

    def write(self, positions: np.ndarray, out: np.ndarray) -> None:
        out[:] = positions == np.arange(len(out), dtype=np.int16)[:, None]

    def trace(self, positions: Any) -> Any:
        return (positions == np.arange(self.width)).astype(float)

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
        return [Feature(f"{column}_label", column, "label", n_labels=self.n_labels)]

    def write(self, positions: np.ndarray, out: np.ndarray) -> None:
        out[0] = positions

    def trace(self, positions: Any) -> Any:
        return positions


@dataclass(frozen=True, eq=False)
class TargetEncoding(Encoding):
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
        label, n_known = known.prepare(labels), len(known.levels)
        means = shrunk_means(totals_by_group(label, y, targets.weights, n_known + 1))
        means[n_known] = 0
        if targets.groups is not None:
            # A label whose rows all lie in one fold gets 0 in training, so it does in prediction.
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

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.common.levels + self.known.levels))

    def features(self, column: str) -> list[Feature]:
        return self.common.features(column) + [
            Feature(f"{column}_mean_{at + 1}", column, "continuous")
            for at in range(self.means.shape[1])
        ]

    def prepare(self, labels: Labels, targets: Targets | None = None) -> np.ndarray:
        """For each row, its position among the common labels, and its means."""
        position, label = self.common.prepare(labels), self.known.prepare(labels)
        means = self.means[label]
        if targets:
            y = targets.matrix[:, : means.shape[1]]
            means = shrunk_means(cross_fitted_totals(label, y, targets, len(self.means)))
            means[label == len(self.known.levels)] = 0
        # Beside a label's own input, the mean of its other rows would leak the row's target.
        means[position < len(self.common.levels)] = 0
        return np.column_stack([position, means])

    def write(self, looked_up: np.ndarray, out: np.ndarray) -> None:
        self.common.write(looked_up[:, 0], out[: self.common.width])
        out[self.common.width :] = looked_up[:, 1:].T

    def trace(self, looked_up: Any) -> Any:
        common = self.common.trace(looked_up.take([0], axis=1))
        means = looked_up.take(1 + np.arange(self.means.shape[1]), axis=1)
        return np.concatenate([common, means], axis=1)


@dataclass(frozen=True)
class LabelSummary(ColumnSummary):
    n_rare: int  # of `n_rows` new rows, this many are expected to have an unknown label
    known: OneHotEncoding
    counts: tuple[int, ...]  # of the known labels

    @classmethod
    def of(cls, labels: Labels) -> Self:
        counts = labels.counts
        ranked = counts.most_common(MAX_SUMMARY_LABELS)
        known = OneHotEncoding(tuple(sorted(dict(ranked))), has_other=len(ranked) < len(counts))
        # Leave-one-out: a row counts as rare if its label would be unknown without that row.
        least = ranked[-1][1] if known.has_other else 0
        n_common = sum(count for _, count in ranked if count - 1 > least)
        n_missing, n_rare = counts[known.match(MISSING)], len(labels) - n_common
        return cls(
            len(labels), n_missing, n_rare, known, tuple(map(counts.__getitem__, known.levels))
        )

    def findings(self, labels: Labels) -> list[Finding]:
        missing, levels = self.known.match(MISSING), set(self.known.levels)
        counts: Counter[str] = Counter()
        for text, count in labels.counts.items():
            counts[self.known.match(text)] += count
        findings = self._missing_findings(counts.pop(missing, 0), len(labels))
        if unseen := Counter({text: n for text, n in counts.items() if text not in levels}):
            how_often = "rarely or never" if self.known.has_other else "never"
            examples = listed(text for text, _ in unseen.most_common())
            rows = some_rows(unseen.total(), len(labels))
            phrase = f"has labels that training {how_often} had ({examples}) in {rows}"
            findings += self._excess(phrase, unseen.total(), len(labels), self.n_rare)
        if counts.total() < MIN_ROWS:
            return findings
        trained = dict(zip(self.known.levels, self.counts, strict=False))
        trained.pop(missing, None)
        if trained:
            new, n_trained = [counts[label] for label in trained], self.n_rows - self.n_missing
            findings += label_findings(new, counts.total(), trained, n_trained)
        return findings


class CategoryKind(ColumnKind):
    is_string = True
    read_as = "text"
    export_form = 'categories, as strings with "" for a missing value'
    stored_types: ClassVar = {
        "one_hot": OneHotEncoding,
        "ordinal": OrdinalEncoding,
        "target": TargetEncoding,
        "label_summary": LabelSummary,
    }

    def suits(self, column: pd.Series) -> bool:
        return True

    def reason_to_drop(self, present: pd.Series) -> str | None:
        if repeats_labels(distinct := present.nunique(), len(present)):
            return None
        return f"an identifier: {distinct:,} different values in {len(present):,}"

    def parse(self, column: pd.Series, missing: Collection[str]) -> Labels:
        return Labels.of(column, missing)

    def fit(self, columns: Columns, options: FitOptions) -> Mapping[str, Encoding]:
        return {name: fit_category(labels, options) for name, labels in columns.items()}

    def labellings(self, labels: Labels, options: FitOptions) -> list[Labelling]:
        return label_for_pairs(labels, options, min_rows=1)

    def summarise(self, labels: Labels, encoding: Encoding) -> LabelSummary:
        return LabelSummary.of(labels)

    def trace(
        self,
        inputs: GraphInputs,
        encodings: Mapping[str, OneHotEncoding | TargetEncoding],
        missing: Collection[str],
    ) -> Iterator[Traced]:
        for name, encoding in encodings.items():
            places = [(name, at) for at in range(encoding.width)]
            yield encoding.trace(inputs.look_up(name, encoding)), places


def fit_category(labels: Labels, options: FitOptions) -> OneHotEncoding | TargetEncoding:
    targets, max_one_hot = options.targets, options.max_one_hot
    max_levels = min(MAX_LEVELS, max(FEW_LEVELS, options.room))
    common: OneHotEncoding
    if max_one_hot is not None and len(labels.counts) > max_one_hot:
        common = OrdinalEncoding.fit(
            labels, MAX_EMBEDDED_LABELS, MIN_EMBEDDED_ROWS if targets else 2
        )
        n_means = MAX_MEANS_BESIDE_EMBEDDING if common.has_other else 0
    else:
        common = OneHotEncoding.fit(labels, max_levels)
        overflows = len(common.levels) == max_levels and common.has_other
        n_means = max_levels // 5 if overflows else 0  # fewer where room is short
    return TargetEncoding.fit(labels, common, targets, n_means) if n_means and targets else common


def label_for_pairs(labels: Labels, options: FitOptions, min_rows: int) -> list[Labelling]:
    if not (options.pairs and len(labels.counts) >= MIN_PAIRED_LABELS):
        return []
    return [OneHotEncoding.fit(labels, MAX_TARGET_ENCODED, min_rows)]


def repeats_labels(n_labels: int, n_rows: int) -> bool:
    """Whether labels occur often enough to learn from."""
    is_unique = n_labels == n_rows >= MANY_LABELS / 2
    return not is_unique and n_labels <= max(MANY_LABELS, n_rows / 2)


def _text(label: Any) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else tidy(str(label))

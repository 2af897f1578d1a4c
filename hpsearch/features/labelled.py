"""The inputs that follow those of the columns: numbers and days as labels, and pairs of labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpsearch.description.features import Feature
from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.base import Columns, FitOptions, Labelling
from hpsearch.features.pairs import PairEncoding, choose_pairs
from hpsearch.features.targets import Targets

MAX_STEPPED_COLUMNS = 16  # more are measurements of one kind, such as pixels


@dataclass(frozen=True)
class LabelInputs:
    """Each of `labellings` numbers the labels of one of `columns`.

    The first `n_embedded` of those numbers are inputs. The others serve only the pairs.
    """

    columns: tuple[str, ...]
    labellings: tuple[Labelling, ...]
    n_embedded: int
    pairs: PairEncoding | None

    @classmethod
    def fit(cls, columns: Columns, kinds: Mapping[str, str], options: FitOptions) -> Self | None:
        """None if no column gives such an input."""
        found = {
            name: KINDS[kind].labellings(columns[name], options) for name, kind in kinds.items()
        }
        stepped = [name for name, own in found.items() if own and not KINDS[kinds[name]].is_string]
        if len(stepped) > MAX_STEPPED_COLUMNS:
            found, stepped = {name: found[name] for name in found if name not in stepped}, []
        listed = [(name, found[name].pop(0)) for name in stepped]
        listed += [(name, each) for name, own in found.items() for each in own]
        pairs, used = None, list(range(len(stepped)))
        if options.pairs and options.targets and len(listed) > 1:
            numbers = np.column_stack([each.prepare(columns[n]).astype("i2") for n, each in listed])
            if chosen := choose_pairs(numbers, [name for name, _ in listed], options.targets):
                used = np.union1d(used, chosen).astype(int).tolist()
                chosen = np.searchsorted(used, chosen).tolist()
                pairs = PairEncoding.fit(numbers[:, used], chosen, options.targets)
        if not used:
            return None
        names, labellings = zip(*(listed[at] for at in used), strict=True)
        return cls(names, labellings, len(stepped), pairs)

    @property
    def width(self) -> int:
        return self.n_embedded + (self.pairs.width if self.pairs else 0)

    def features(self) -> list[Feature]:
        names = [each.name(c) for c, each in zip(self.columns, self.labellings, strict=True)]
        # Like a pair, a label counts as a column of its own, since it stands apart from its source.
        features = [
            Feature(f"{name}_label", f"{name}_label", "label", derived=True, n_labels=each.n_labels)
            for name, each in zip(names[: self.n_embedded], self.labellings, strict=False)
        ]
        if self.pairs:
            endings = self.pairs.endings
            for pair in (f"{names[first]}×{names[second]}" for first, second in self.pairs.pairs):
                features += (Feature(f"{pair}_{ending}", pair, "continuous") for ending in endings)
        return features

    def numbers(self, columns: Columns) -> np.ndarray:
        """Row × labelling."""
        pairs = zip(self.columns, self.labellings, strict=True)
        return np.column_stack([each.prepare(columns[name]).astype("i2") for name, each in pairs])

    def inputs(self, numbers: np.ndarray, targets: Targets | None = None) -> np.ndarray:
        """`targets` marks the rows as those that the pairs were fitted on."""
        if self.pairs is None:
            return numbers
        of_pairs = (
            self.pairs.cross_fit(numbers, targets) if targets else self.pairs.transform(numbers)
        )
        # Half precision holds these label numbers, which are at most `MAX_STEPS`.
        return np.hstack(
            [numbers[:, : self.n_embedded], of_pairs], dtype=of_pairs.dtype, casting="unsafe"
        )

    def trace(self, numbers: Any) -> list[Any]:
        embedded = [numbers.take(range(self.n_embedded), axis=1)] if self.n_embedded else []
        return embedded + ([self.pairs.trace(numbers)] if self.pairs else [])

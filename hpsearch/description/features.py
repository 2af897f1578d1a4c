"""What each of a network's inputs is, and which column of the table it comes from."""

from dataclasses import dataclass
from typing import Literal

FeatureKind = Literal["continuous", "indicator", "one_hot", "label"]


@dataclass(frozen=True)
class Feature:
    """One input of a network.

    Attributes
    ----------
    name : str
    column : str
        The source column.
    kind : "continuous", "indicator", "one_hot" or "label"
        Any number; a flag of 0 or 1; one level of a category, of which at most one is on; or the
        number of a category's label, for an embedding.
    derived : bool
        Whether it restates the column's first input, as a piecewise-linear bin or a sine wave does.
    n_labels : int
        How many values an input of the kind "label" takes, from 0.
    """

    name: str
    column: str
    kind: FeatureKind
    derived: bool = False
    n_labels: int = 0


@dataclass(frozen=True)
class FeatureSchema:
    """A network's inputs, in order. Those of one source column stand together."""

    features: tuple[Feature, ...]

    def __len__(self) -> int:
        return len(self.features)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def categories(self) -> dict[int, int]:
        """The position of each input that holds labels, with its number of labels."""
        return {at: each.n_labels for at, each in enumerate(self.features) if each.kind == "label"}

    @property
    def columns(self) -> dict[str, slice]:
        """Each source column, with the positions of its inputs."""
        spans: dict[str, slice] = {}
        for at, feature in enumerate(self.features):
            start = spans[feature.column].start if feature.column in spans else at
            spans[feature.column] = slice(start, at + 1)
        return spans

"""What each of a network's inputs is, and which column of the table it comes from."""

from dataclasses import dataclass
from typing import Literal

FeatureKind = Literal["continuous", "indicator", "one_hot"]


@dataclass(frozen=True)
class Feature:
    """One input of a network.

    Attributes
    ----------
    name : str
    column : str
        The source column.
    kind : "continuous", "indicator" or "one_hot"
        Any number; a flag of 0 or 1; or one level of a category, of which at most one is on.
    derived : bool
        Whether it restates the column's first input, as a piecewise-linear bin or a sine wave does.
    """

    name: str
    column: str
    kind: FeatureKind
    derived: bool = False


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
    def columns(self) -> dict[str, slice]:
        """Each source column, with the positions of its inputs."""
        spans: dict[str, slice] = {}
        for at, feature in enumerate(self.features):
            start = spans[feature.column].start if feature.column in spans else at
            spans[feature.column] = slice(start, at + 1)
        return spans

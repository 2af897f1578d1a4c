"""What a kind of column must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from hpsearch.description.features import Feature
from hpsearch.features.kinds.summaries import ColumnSummary
from hpsearch.features.targets import Targets
from hpsearch.tables.options import Kind

# Each column as its kind parses it: an array of float64, or `Labels` for strings.
Columns = dict[str, Any]
# Some of a network's inputs in an exported graph, with the column and position that each has.
Traced = tuple[Any, Sequence[tuple[str, int]]]


@dataclass(frozen=True)
class FitOptions:
    """The targets, and the parameters of a `TableEncoder`."""

    targets: Targets | None
    scaling: str = "robust"
    bins: int = 0
    max_one_hot: int | None = None
    numeric_labels: bool = False
    pairs: bool = False
    room: int = 0  # how many inputs each column can have, if the matrix is to stay small
    decimals: Mapping[str, str] = field(default_factory=dict)  # marks that the reader settled
    # The columns of other kinds, encoded without the targets; None if there are none.
    other_inputs: Callable[[], np.ndarray | None] = lambda: None


class Encoding(ABC):
    """How one fitted column becomes inputs. Subclasses are frozen dataclasses of plain data."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of inputs."""

    @abstractmethod
    def features(self, column: str) -> list[Feature]:
        """What each input is."""

    def prepare(self, values: Any, targets: Targets | None = None) -> Any:
        """The work that is done once for all rows. Only training rows come with `targets`."""
        return values

    @abstractmethod
    def write(self, prepared: Any, out: np.ndarray, /) -> None:
        """Encode a block of prepared rows. `out` has the shape (inputs, rows)."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The whole strings that it recognises."""
        return ()

    @property
    def label_encoding(self) -> "Encoding | None":
        """The part of it that looks those up."""
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        """The tokens, and pairs of tokens, that it counts within a string."""
        return ()


class Labelling(ABC):
    """How a fitted column's rows get the numbers of labels. Subclasses are plain data too."""

    @abstractmethod
    def prepare(self, values: Any, /) -> np.ndarray:
        """Each row's number, from 0."""

    @property
    @abstractmethod
    def n_labels(self) -> int:
        """How many numbers it can give."""

    def name(self, column: str) -> str:
        return column

    @property
    def labels(self) -> tuple[str, ...]:
        """The whole strings that it recognises."""
        return ()


class GraphInputs(Protocol):
    """The raw columns of an exported file, as arrays that record NumPy's operations."""

    def take(self, names: Sequence[str]) -> Any:
        """Numbers, or dates in seconds, side by side."""

    def look_up(self, name: str, encoding: Encoding | Labelling) -> Any:
        """What `encoding.prepare` gives for a column of labels, as a matrix."""

    def count_terms(self, name: str, terms: Sequence[str]) -> Any:
        """How often each row of a text column holds each term."""

    def numbers_in(self, name: str, n: int, decimal: str) -> Any:
        """The first `n` numbers in each row of a text column."""


class ColumnKind(ABC):
    """All that differs between kinds of column. Other packages ask the first three flags."""

    is_number: ClassVar[bool] = False
    is_time: ClassVar[bool] = False  # parsed as microseconds; new rows lie beyond training's
    is_string: ClassVar[bool] = False  # parsed as `Labels`, and exported as strings
    screens_itself: ClassVar[bool] = False  # its `fit` leaves out the columns that say nothing

    read_as: ClassVar[Kind]  # what the table reader is asked for
    export_form: ClassVar[str]  # how to give such columns to an exported file
    stored_types: ClassVar[dict[str, type]]  # its encodings and summaries, by their saved names

    @abstractmethod
    def suits(self, column: pd.Series) -> bool:
        """Whether a column from the table reader is of this kind."""

    def reason_to_drop(self, present: pd.Series) -> str | None:
        """Why nothing can be learnt from these values, none of which is missing."""
        return None

    def notes(self, column: pd.Series) -> list[str]:
        """What a user should know about how the column is used."""
        return []

    def needs_reader(self, column: pd.Series) -> bool:
        """Whether the table reader must convert the column before `parse`."""
        return not self.is_string and not self.suits(column)

    @abstractmethod
    def parse(self, column: pd.Series, missing: Collection[str]) -> Any:
        """The values that the other methods take. `missing` has the user's spellings of it."""

    @abstractmethod
    def fit(self, columns: Columns, options: FitOptions) -> Mapping[str, Encoding]:
        """The encodings of a table's columns of this kind."""

    def labellings(self, values: Any, options: FitOptions, /) -> list[Labelling]:
        """The ways to see the column as labels, beside its encoding. The first may be embedded."""
        return []

    @abstractmethod
    def summarise(self, values: Any, encoding: Any, /) -> ColumnSummary:
        """What new rows will be checked against."""

    @abstractmethod
    def trace(
        self, inputs: GraphInputs, encodings: Mapping[str, Any], missing: Collection[str]
    ) -> Iterator[Traced]:
        """The encodings as operations of an exported graph."""

    def trace_labelling(
        self, inputs: GraphInputs, name: str, labelling: Any, missing: Collection[str]
    ) -> Any:
        """`labelling.prepare` as operations of an exported graph."""
        return inputs.look_up(name, labelling)


def hash_table(keys: Sequence[int] | np.ndarray) -> pd.Index:
    """Its `get_indexer` finds keys several times as fast as a binary search."""
    index = pd.Index(keys, np.int64)
    index.get_indexer([0])  # pandas fills it on first use, which threads must not do at once
    return index


def cell_name(row: int, column: object) -> str:
    return f"Row {row} (from 0), column {column!r}"

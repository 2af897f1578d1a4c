"""The scikit-learn transformer from a table to a network's inputs."""

from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hpsearch.description import ColumnScaling, InputScaling
from hpsearch.errors import InputError, did_you_mean
from hpsearch.persistence import PlainState, public
from hpsearch.tables import limits
from hpsearch.tables.category_coding import FEW_LEVELS, CategoryCoding
from hpsearch.tables.date_coding import DateCoding
from hpsearch.tables.frames import FrameReader, as_frame
from hpsearch.tables.number_coding import SCALINGS, NumberCoding
from hpsearch.tables.options import Formats
from hpsearch.tables.planning import plan_columns

KINDS = ("number", "category", "date")
MOST_LEVELS = 100
# Ramps, and levels past the commonest, get only the room that a table leaves.
ROOM_WIDTH = 2_000
ROOM_CELLS = 40_000_000
BLOCK_CELLS = 250_000  # encoded at a time, so that temporaries stay in the cache

Coding = NumberCoding | CategoryCoding | DateCoding


@public
class TableEncoder(PlainState, TransformerMixin, BaseEstimator):
    """Encodes numbers, categories and dates as a float32 matrix.

    Parameters
    ----------
    kinds : dict of column name to "number", "category" or "date", optional
        The columns to use. By default they are chosen at `fit`, leaving out row numbers,
        identifiers, free text and constant columns.
    formats : dict, optional
        How the training file was written, so that raw text is parsed as it was then.
    scaling : "robust", "standard" or "none"
        Median and quartiles with smooth clipping; mean and standard deviation; or as given.
    bins : int
        Up to this many quantile ramps for each number, beside its scaled value.
    """

    def __init__(
        self,
        kinds: dict[str, str] | None = None,
        formats: Formats | None = None,
        scaling: str = "robust",
        bins: int = 0,
    ) -> None:
        self.kinds = kinds
        self.formats = formats
        self.scaling = scaling
        self.bins = bins

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self._encode(self._fit(X))

    def transform(self, X: Any) -> np.ndarray:
        self._check_fitted()
        trained = [form["name"] for form in self.formats_["columns"]]
        frame = as_frame(X, [self.feature_names_in_.tolist(), trained, list(self.kinds_)])
        return self._encode(FrameReader(self.formats_).values(frame, self.kinds_))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        names = [name + end for name, coding in self.codings_.items() for end in coding.suffixes]
        return np.array(names, dtype=object)

    def input_scaling(self) -> InputScaling | None:
        """The encoding as arithmetic on numbers; None if there are categories or dates."""
        self._check_fitted()
        numbers = [coding for coding in self.codings_.values() if isinstance(coding, NumberCoding)]
        if len(numbers) < len(self.codings_):
            return None
        return InputScaling(
            tuple(self.codings_), tuple(ColumnScaling(**asdict(n)) for n in numbers)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_fitted(self) -> None:
        if not hasattr(self, "codings_"):
            check_is_fitted(self, "codings_")

    def _check_settings(self) -> None:
        if self.scaling not in SCALINGS:
            hint = did_you_mean(self.scaling, SCALINGS)
            raise InputError(f"scaling is {self.scaling!r}. Give one of {SCALINGS}.{hint}")
        if not isinstance(self.bins, Integral) or self.bins < 0:
            raise InputError(f"bins is {self.bins!r}. Give a whole number, 0 or more.")
        for name, kind in (self.kinds or {}).items():
            if kind not in KINDS:
                raise InputError(f"The kind of {name!r} is {kind!r}. Give one of {KINDS}.")

    def _fit(self, X: Any) -> dict[str, Any]:
        self._check_settings()
        frame = as_frame(X)
        reader = FrameReader(self.formats)
        self.kinds_ = dict(
            plan_columns(reader.parse(frame)).used if self.kinds is None else self.kinds
        )
        if not (self.kinds_ and len(frame)):
            raise InputError("There is nothing to learn from: no rows, or no column that varies.")
        values = reader.values(frame, self.kinds_)
        self.formats_ = reader.formats
        self.feature_names_in_ = np.array(frame.columns.tolist(), dtype=object)
        self.n_features_in_ = frame.shape[1]
        self.codings_ = self._fit_codings(values, len(frame))
        return values

    def _fit_codings(self, values: dict[str, Any], n_rows: int) -> dict[str, Coding]:
        labelled = [name for name, kind in self.kinds_.items() if kind == "category"]
        room = min(ROOM_WIDTH, ROOM_CELLS // n_rows)
        most = min(MOST_LEVELS, max(FEW_LEVELS, 2 * room // max(1, len(labelled))))
        categories = {name: CategoryCoding.fit(values[name], most) for name in labelled}
        room -= sum(len(coding.suffixes) for coding in categories.values())
        bins = max(0, min(self.bins, room // max(1, len(values) - len(labelled)) - 1))
        fit = {"number": partial(NumberCoding.fit, scaling=self.scaling), "date": DateCoding.fit}
        return {
            name: categories.get(name) or fit[kind](values[name], bins=bins)  # type: ignore[operator]
            for name, kind in self.kinds_.items()
        }

    def _encode(self, values: dict[str, Any]) -> np.ndarray:
        codings = list(self.codings_.values())
        columns = [
            coding.positions(values[name]) if isinstance(coding, CategoryCoding) else values[name]
            for name, coding in self.codings_.items()
        ]
        edges = np.cumsum([0, *(len(coding.suffixes) for coding in codings)]).tolist()
        n_rows, width = len(columns[0]), edges[-1]
        limits.check_limit("The encoded table", width, limits.MAX_ENCODED_WIDTH, "columns")
        limits.check_limit("The encoded table", n_rows * width, limits.MAX_ENCODED_CELLS, "cells")
        matrix = np.empty((n_rows, width), np.float32)
        step = max(1000, BLOCK_CELLS // width)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            block = np.empty(matrix[rows].shape[::-1], np.float32)
            for at, (coding, column) in enumerate(zip(codings, columns, strict=True)):
                coding.write(column[rows], block[edges[at] : edges[at + 1]])
            matrix[rows] = block.T
        return matrix

    def _to_plain(self) -> dict[str, Any]:
        state = super()._to_plain()
        if "codings_" in state:
            state["codings_"] = {name: asdict(coding) for name, coding in self.codings_.items()}
        return state

    def _from_plain(self, state: dict[str, Any]) -> None:
        super()._from_plain(state)
        if "codings_" in state:
            saved = state["codings_"]
            self.codings_ = {
                name: _restore(kind, saved[name]) for name, kind in self.kinds_.items()
            }


def _restore(kind: str, fields: dict[str, Any]) -> Coding:
    if kind == "date":
        return DateCoding(NumberCoding(**fields["trend"]), fields["cycles"])
    return NumberCoding(**fields) if kind == "number" else CategoryCoding(**fields)

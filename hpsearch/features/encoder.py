"""The scikit-learn transformer from a table to a network's inputs."""

from dataclasses import asdict
from itertools import compress
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hpsearch.description import ColumnScaling, InputScaling
from hpsearch.errors import InputError, did_you_mean
from hpsearch.features import screening
from hpsearch.features.categories import CategoryCoding
from hpsearch.features.date_coding import DateCoding
from hpsearch.features.frames import FrameReader, as_frame
from hpsearch.features.matrix import Coding, encode, fit_codings
from hpsearch.features.mean_coding import MeanCoding
from hpsearch.features.numbers import SCALINGS, NumberCoding
from hpsearch.features.planning import plan_columns
from hpsearch.features.targets import Supervision
from hpsearch.persistence import PlainState, public
from hpsearch.tables import Formats

KINDS = ("number", "category", "date")


@public
class TableEncoder(PlainState, TransformerMixin, BaseEstimator):
    """Encodes numbers, categories and dates as a float32 matrix.

    Given `y`, a column with very many labels also gets their mean targets. As with scikit-learn's
    `TargetEncoder`, `fit_transform` then differs from `fit` and `transform`: use it for training.
    With `groups`, a training row's means come from other groups.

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
    screen : bool
        Make no inputs from columns that say no more about `y` than shuffled copies do.
    target_kind : "number" or "category", optional
        What `y` holds. By default it is a number if it is numeric with over 20 different values.
    """

    def __init__(
        self,
        kinds: dict[str, str] | None = None,
        formats: Formats | None = None,
        scaling: str = "robust",
        bins: int = 0,
        screen: bool = False,
        target_kind: str | None = None,
    ) -> None:
        self.kinds = kinds
        self.formats = formats
        self.scaling = scaling
        self.bins = bins
        self.screen = screen
        self.target_kind = target_kind

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        self._fit(X, self._supervision(y, groups))
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        supervision = self._supervision(y, groups)
        return encode(self._fit(X, supervision), self.codings_, supervision)

    def transform(self, X: Any) -> np.ndarray:
        self._check_fitted()
        trained = [form["name"] for form in self.formats_["columns"]]
        frame = as_frame(X, [self.feature_names_in_.tolist(), trained, list(self.kinds_)])
        return encode(FrameReader(self.formats_).values(frame, self.kinds_), self.codings_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        names = [name + end for name, coding in self.codings_.items() for end in coding.suffixes]
        return np.array(names, dtype=object)

    def input_scaling(self) -> InputScaling | None:
        """The encoding as arithmetic on numbers; None if there are categories or dates."""
        self._check_fitted()
        if set(self.kinds_.values()) != {"number"}:
            return None
        columns = {name: ColumnScaling(**asdict(coding)) for name, coding in self.codings_.items()}
        return InputScaling(tuple(self.kinds_), tuple(map(columns.get, self.kinds_)))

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
        if not isinstance(self.screen, bool | np.bool_):
            raise InputError(f"screen is {self.screen!r}. Give true or false.")
        if self.target_kind not in (None, "number", "category"):
            raise InputError(f"target_kind is {self.target_kind!r}. Give 'number' or 'category'.")
        for name, kind in (self.kinds or {}).items():
            if kind not in KINDS:
                raise InputError(f"The kind of {name!r} is {kind!r}. Give one of {KINDS}.")

    def _supervision(self, y: Any, groups: Any) -> Supervision | None:
        groups = None if groups is None else np.asarray(groups)
        return None if y is None else Supervision(np.asarray(y), self.target_kind, groups)

    def _fit(self, X: Any, supervision: Supervision | None) -> dict[str, Any]:
        self._check_settings()
        frame = as_frame(X)
        reader = FrameReader(self.formats)
        self.kinds_ = dict(
            plan_columns(reader.parse(frame)).used if self.kinds is None else self.kinds
        )
        if not (self.kinds_ and len(frame)):
            raise InputError("There is nothing to learn from: no rows, or no column that varies.")
        if supervision:
            check_consistent_length(frame, supervision.y, supervision.groups)
        values = reader.values(frame, self.kinds_)
        self.formats_ = reader.formats
        self.feature_names_in_ = np.array(frame.columns.tolist(), dtype=object)
        self.n_features_in_ = frame.shape[1]
        kinds = self._screened(values, supervision) if self.screen else self.kinds_
        self.codings_ = fit_codings(values, kinds, len(frame), supervision, self.scaling, self.bins)
        return values

    def _screened(self, values: dict[str, Any], supervision: Supervision | None) -> dict[str, str]:
        if not supervision:
            raise InputError("screen needs a target for each row. Pass y to fit.")
        n_rows = len(supervision.y)
        codings = fit_codings(values, self.kinds_, n_rows, supervision, "robust", bins=0)
        widths = [len(coding.suffixes) for coding in codings.values()]
        rows = screening.rows_to_screen(n_rows, sum(widths))
        sample = supervision.take(rows)
        inputs = encode({name: column[rows] for name, column in values.items()}, codings, sample)
        passed = screening.informative(inputs, widths, sample.numbers)
        return dict(compress(self.kinds_.items(), passed))

    def _to_plain(self) -> dict[str, Any]:
        state = super()._to_plain()
        if "codings_" in state:
            state["codings_"] = {
                name: {"kind": "target" if isinstance(coding, MeanCoding) else self.kinds_[name]}
                | asdict(coding)
                for name, coding in self.codings_.items()
            }
        return state

    def _from_plain(self, state: dict[str, Any]) -> None:
        super()._from_plain(state)
        if "codings_" in state:
            self.codings_ = {name: _restore(**fields) for name, fields in state["codings_"].items()}


def _restore(kind: str, **fields: Any) -> Coding:
    if kind == "target":
        common, known = CategoryCoding(**fields["common"]), CategoryCoding(**fields["known"])
        return MeanCoding(common, known, fields["means"])
    if kind == "date":
        return DateCoding(NumberCoding(**fields["trend"]), fields["cycles"])
    return NumberCoding(**fields) if kind == "number" else CategoryCoding(**fields)

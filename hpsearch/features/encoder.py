"""The scikit-learn transformer from a table to a network's inputs."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hpsearch.description.features import FeatureSchema
from hpsearch.errors import InputError, did_you_mean
from hpsearch.features import screening
from hpsearch.features.frames import FrameReader, as_frame, select
from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.base import Columns, FitOptions, Labelling
from hpsearch.features.kinds.numbers import SCALINGS, NumberEncoding, look_like_fractions
from hpsearch.features.kinds.summaries import Shift, largest
from hpsearch.features.kinds.text.kind import TellingTerms, TextEncoding
from hpsearch.features.labelled import LabelInputs
from hpsearch.features.matrix import encode, encode_blocks, fit_encodings
from hpsearch.features.pairs import PairEncoding
from hpsearch.features.planning import plan_columns
from hpsearch.features.targets import Targets, relative_weights
from hpsearch.persistence import PlainState, public
from hpsearch.tables import Formats, has_known_scale, is_unscaled

MAX_SAMPLES = 100

STORED_BY_COLUMN = ("encodings_", "summaries_")


@public
class TableEncoder(PlainState, TransformerMixin, BaseEstimator):
    """Encodes numbers, categories, dates and text as a float32 matrix.

    Given `y`, a column with very many labels also gets a target encoding, and text gets scores. As
    with scikit-learn's `TargetEncoder`, `fit_transform` then differs from `fit` and `transform`:
    use it for training. With `groups`, a training row's values come from other groups.
    `sample_weight` counts in those values and in screening.

    Parameters
    ----------
    kinds : dict of column name to "number", "category", "date" or "text", optional
        The columns to use. By default they are chosen at `fit`, leaving out row numbers,
        identifiers and constant columns.
    formats : dict, optional
        How the training file was written, so that raw text is parsed as it was then.
    scaling : "robust", "linear", "standard" or "none"
        Median and quartiles, with logarithmic tails; mean and standard deviation, with a bound
        far beyond training's values; the same without a bound; or as given.
    bins : int
        Up to this many bins of a piecewise-linear encoding for each number, beside its value.
    screen : bool
        Make no inputs from columns that say no more about `y` than shuffled copies do.
    target_kind : "number" or "category", optional
        What `y` holds. By default it is a number if it is numeric with over 20 different values.
    max_one_hot : int, optional
        A category with more labels than this becomes one input of label numbers, and a target
        encoding of its rare labels. A `TableModel` has its network embed those numbers.
    numeric_labels : bool
        Whole numbers and days with many rows each are also labels, to be embedded.
    pairs : bool
        Pairs of columns with many labels get counts and target encodings, where those tell more
        about `y` than the single labels do.

    Attributes
    ----------
    kinds_ : dict
        The columns that `transform` needs, each with its kind.
    schema_ : FeatureSchema
        For each input: its name, its source column and its kind.

    Examples
    --------
    >>> frame = pd.DataFrame({"size": [1.5, None, 4.0], "colour": ["red", "blue", "red"]})
    >>> TableEncoder().fit(frame).schema_.names
    ['size', 'size_missing', 'colour=blue', 'colour=red']
    """

    # Under scikit-learn's metadata routing, weights that reach a pipeline reach this step too.
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        kinds: dict[str, str] | None = None,
        formats: Formats | None = None,
        scaling: str = "robust",
        bins: int = 0,
        screen: bool = False,
        target_kind: str | None = None,
        max_one_hot: int | None = None,
        numeric_labels: bool = False,
        pairs: bool = False,
    ) -> None:
        self.kinds = kinds
        self.formats = formats
        self.scaling = scaling
        self.bins = bins
        self.screen = screen
        self.target_kind = target_kind
        self.max_one_hot = max_one_hot
        self.numeric_labels = numeric_labels
        self.pairs = pairs

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        self._fit(X, self._targets(y, groups, sample_weight))
        return self

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None
    ) -> np.ndarray:
        targets = self._targets(y, groups, sample_weight)
        return encode(self._fit(X, targets), self.encodings_, targets, self.label_inputs_)

    def transform(self, X: Any) -> np.ndarray:
        return self.encode(self.parse(X))

    def check(self, X: Any) -> list[str]:
        """One sentence for each column of `X` that is unlike that column in training."""
        columns = self.parse(X)
        shifts = filter(None, (self.check_column(name, columns) for name in self.encodings_))
        return [shift.sentence for shift in sorted(shifts, key=lambda shift: -shift.size)]

    @property
    def schema_(self) -> FeatureSchema:
        self._check_fitted()
        features = [f for name, each in self.encodings_.items() for f in each.features(name)]
        last = self.label_inputs_.features() if self.label_inputs_ else []
        return FeatureSchema((*features, *last))

    def telling_terms(self, most: int = 10) -> list[TellingTerms]:
        """For each text column and each target or class, the terms that push it up and down."""
        self._check_fitted()
        texts = ((name, e) for name, e in self.encodings_.items() if isinstance(e, TextEncoding))
        return [each for name, text in texts for each in text.telling_terms(name, most)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self.schema_.names, dtype=object)

    # The steps of `transform` and `check`, for models that share the work among their members.

    def with_samples(self, formats: Formats) -> Formats:
        """The formats, plus non-ASCII names and labels from which to guess a file's encoding."""
        texts = [form["name"] for form in formats["columns"]]
        texts += [label for encoding in self.encodings_.values() for label in encoding.labels]
        samples = [text for text in texts if not text.isascii()][:MAX_SAMPLES]
        return {**formats, "samples": samples} if samples else formats

    def parse(self, X: Any) -> Columns:
        """The needed columns, read as in training."""
        self._check_fitted()
        trained = [form["name"] for form in self.formats_["columns"]]
        frame = as_frame(X, [self.feature_names_in_.tolist(), trained, list(self.kinds_)])
        columns = FrameReader(self.formats_, self.missing_).values(frame, self.kinds_)
        for form in filter(is_unscaled, self.formats_["columns"]):
            if (name := form["name"]) in self.encodings_:
                self._refuse_fractions(name, select(frame, [name])[name], columns[name])
        return columns

    def encode(self, columns: Columns) -> np.ndarray:
        """The matrix of parsed columns."""
        return encode(columns, self.encodings_, label_inputs=self.label_inputs_)

    def encode_blocks(self, columns: Columns) -> Iterator[tuple[slice, np.ndarray]]:
        """The matrix of parsed columns in blocks of rows, each with its place."""
        blocks = encode_blocks(columns, self.encodings_, label_inputs=self.label_inputs_)
        return ((rows, np.ascontiguousarray(block)) for rows, block in blocks)

    def encode_apart(self, columns: Columns) -> np.ndarray:
        """A matrix in which each value depends on one column, so that rows can be mixed.

        `sources` names those columns, and `join` makes the network's inputs of it.
        """
        matrix = encode(columns, self.encodings_)
        last = self.label_inputs_
        return np.hstack([matrix, last.numbers(columns)]) if last else matrix

    @property
    def sources(self) -> list[str]:
        own = [name for name, encoding in self.encodings_.items() for _ in range(encoding.width)]
        return own + list(self.label_inputs_.columns if self.label_inputs_ else ())

    @property
    def labellings(self) -> list[tuple[str, Labelling]]:
        """Each labelling with its column, in the order of the label numbers."""
        last = self.label_inputs_
        return list(zip(last.columns, last.labellings, strict=True)) if last else []

    def join(self, apart: np.ndarray) -> np.ndarray:
        if not (last := self.label_inputs_):
            return apart
        start = apart.shape[1] - len(last.columns)
        return np.hstack([apart[:, :start], last.inputs(apart[:, start:])])

    def check_column(self, name: str, columns: Columns) -> Shift | None:
        """How the parsed column is unlike that column in training, if it is."""
        summary = self.summaries_.get(name)  # some saved models have no summaries
        found = summary and largest(summary.findings(columns[name]), len(self.summaries_))
        return Shift(name, f"{name!r} {found.phrase}.", found.size) if found else None

    def parses_like(self, other: "TableEncoder") -> bool:
        """Whether one encoder's parsed columns will do for the other."""
        return self._agrees_with(other, "kinds_", "formats_", "missing_", "feature_names_in_")

    def equals(self, other: "TableEncoder") -> bool:
        """Whether the two have the same parameters, and learnt the same."""
        return vars(self).keys() == vars(other).keys() and self._agrees_with(other, *vars(self))

    def _refuse_fractions(self, name: str, given: pd.Series, values: np.ndarray) -> None:
        """If the model learnt 5% as 5, then 0.05 would be too small by a factor of 100."""
        encoding = self.encodings_[name]
        if not isinstance(encoding, NumberEncoding) or has_known_scale(given):
            return
        if look_like_fractions(values, usual=encoding.fill or encoding.spread):
            raise InputError(
                f"{name!r} seems to hold fractions, and this model takes 5% as 5, not as 0.05. "
                "Multiply the column by 100, or give it as text such as '5%'."
            )

    def _agrees_with(self, other: "TableEncoder", *attributes: str) -> bool:
        pairs = ((getattr(self, name), getattr(other, name)) for name in attributes)
        return all(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in pairs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_fitted(self) -> None:
        if not hasattr(self, "encodings_"):
            check_is_fitted(self, "encodings_")

    def _check_settings(self) -> None:
        if self.scaling not in SCALINGS:
            hint = did_you_mean(self.scaling, SCALINGS)
            raise InputError(f"scaling is {self.scaling!r}. Give one of {SCALINGS}.{hint}")
        if not isinstance(self.bins, Integral) or self.bins < 0:
            raise InputError(f"bins is {self.bins!r}. Give a whole number, 0 or more.")
        limit = self.max_one_hot
        if not (limit is None or (isinstance(limit, Integral) and limit >= 0)):
            raise InputError(f"max_one_hot is {limit!r}. Give a whole number, or none.")
        for name in "screen", "numeric_labels", "pairs":
            if not isinstance(flag := getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} is {flag!r}. Give true or false.")
        if self.target_kind not in (None, "number", "category"):
            raise InputError(f"target_kind is {self.target_kind!r}. Give 'number' or 'category'.")
        for name, kind in (self.kinds or {}).items():
            if kind not in KINDS:
                raise InputError(f"The kind of {name!r} is {kind!r}. Give one of {tuple(KINDS)}.")

    def _targets(self, y: Any, groups: Any, sample_weight: Any) -> Targets | None:
        if y is None:
            return None
        groups = None if groups is None else np.asarray(groups)
        return Targets(np.asarray(y), self.target_kind, groups, relative_weights(sample_weight))

    def _fit(self, X: Any, targets: Targets | None) -> Columns:
        self._check_settings()
        frame = as_frame(X)
        missing = list(self.formats["missing"]) if self.formats else []
        reader = FrameReader(self.formats, missing)
        kinds = dict(plan_columns(reader.parse(frame)).used if self.kinds is None else self.kinds)
        if not (kinds and len(frame)):
            raise InputError("There is nothing to learn from: no rows, or no column that varies.")
        if targets:
            check_consistent_length(frame, targets.y, targets.groups, targets.weights)
        columns = reader.values(frame, kinds)
        used = _screen(columns, kinds, targets) if self.screen else kinds
        forms = reader.formats["columns"]
        decimals = {form["name"]: form["style"] for form in forms if "style" in form}
        settings = self.scaling, self.bins, self.max_one_hot, self.numeric_labels, self.pairs
        options = FitOptions(targets, *settings, decimals=decimals)
        self.encodings_ = fit_encodings(columns, used, options)
        encoded = {name: kinds[name] for name in self.encodings_}
        self.label_inputs_ = LabelInputs.fit(columns, encoded, options)
        self.summaries_ = {
            name: KINDS[kinds[name]].summarise(columns[name], encoding)
            for name, encoding in self.encodings_.items()
        }
        self.kinds_, self.formats_, self.missing_ = kinds, reader.formats, missing
        self.feature_names_in_ = np.array(frame.columns.tolist(), dtype=object)
        self.n_features_in_ = frame.shape[1]
        return columns

    def _to_plain(self) -> dict[str, Any]:
        state = super()._to_plain()
        for key in state.keys() & STORED_BY_COLUMN:
            state[key] = {name: _stored(part) for name, part in state[key].items()}
        if "label_inputs_" in state:
            state["label_inputs_"] = _stored(self.label_inputs_)
        return state

    def _from_plain(self, state: dict[str, Any]) -> None:
        super()._from_plain(state)
        for key in state.keys() & STORED_BY_COLUMN:
            setattr(self, key, {name: _restored(part) for name, part in state[key].items()})
        if "label_inputs_" in state:
            self.label_inputs_ = _restored(state["label_inputs_"])


def _screen(columns: Columns, kinds: dict[str, str], targets: Targets | None) -> dict[str, str]:
    """The kinds of the columns that bear on the target."""
    if not targets:
        raise InputError("screen needs a target for each row. Pass y to fit.")
    tested = {name: kind for name, kind in kinds.items() if not KINDS[kind].screens_itself}
    if not tested:
        return kinds
    encodings = fit_encodings(columns, tested, FitOptions(targets))
    widths = [encoding.width for encoding in encodings.values()]
    rows = screening.rows_to_screen(targets, sum(widths))
    sample = targets.take(rows)
    inputs = encode({name: column[rows] for name, column in columns.items()}, encodings, sample)
    verdicts = dict(zip(tested, screening.informative(inputs, widths, sample), strict=True))
    return {name: kind for name, kind in kinds.items() if verdicts.get(name, True)}


def stored_types() -> dict[str, type]:
    """The classes of encodings and summaries, by the names under which a pickle holds them."""
    of_kinds = {name: cls for kind in KINDS.values() for name, cls in kind.stored_types.items()}
    return of_kinds | {"label_inputs": LabelInputs, "pairs": PairEncoding}


def _stored(part: Any) -> Any:
    """An encoding or a summary as a dict that names its kind, less any `compare=False` field."""
    if isinstance(part, tuple) and part and is_dataclass(part[0]):
        return [_stored(each) for each in part]
    if not is_dataclass(part):
        return part
    content = {f.name: _stored(getattr(part, f.name)) for f in fields(part) if f.compare}
    names = {cls: name for name, cls in stored_types().items()}
    return {"kind": names[type(part)], **content}


def _restored(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_restored, stored))
    if not isinstance(stored, dict):
        return stored
    content = {name: _restored(value) for name, value in stored.items() if name != "kind"}
    return stored_types()[stored["kind"]](**content)

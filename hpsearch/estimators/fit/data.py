"""The rows of a fit: checking them, scaling them, and choosing the validation set."""

from contextlib import suppress
from math import floor
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from hpsearch.engine import Rows
from hpsearch.errors import InputError


class Samples(NamedTuple):
    """Checked arrays, still in the user's units and labels."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None = None

    def drawn(self, count: int, seed: int) -> "Samples":
        """A random sample of the rows that have any weight, in their order."""
        counted, rng = np.flatnonzero(self.weight), np.random.default_rng(seed)
        rows = np.sort(rng.choice(counted, min(count, len(counted)), replace=False, shuffle=False))
        groups = None if self.groups is None else self.groups[rows]
        return Samples(self.X[rows], self.y[rows], self.weight[rows], groups)


def checked_samples(
    estimator: Any, X: Any, y: Any, weight: Any, groups: Any, *, reset: bool, any_shape: bool
) -> Samples:
    clean = _is_clean(X, ndim=2) and _is_clean(y, ndim=1) and len(X) == len(y)
    X, y = _validated(
        estimator, X, y, reset=reset, skip_check_array=clean, allow_nd=any_shape, multi_output=True
    )
    X, y = _dense(X), _dense(y)
    if groups is not None and (groups := np.asarray(groups)).shape != (len(X),):
        raise InputError(f"groups has the shape {groups.shape}, but X has {len(X)} rows.")
    return Samples(X, y, checked_weights(weight, len(X)), groups)


def checked_inputs(estimator: Any, X: Any, *, any_shape: bool) -> np.ndarray:
    clean = _is_clean(X, ndim=2)
    is_unnamed = "feature_names_in_" not in vars(estimator)
    if clean and is_unnamed and X.shape[1] == estimator.n_features_in_:
        return X
    return _dense(_validated(estimator, X, reset=False, skip_check_array=clean, allow_nd=any_shape))


def _validated(estimator: Any, X: Any, *y: Any, **rules: Any) -> Any:
    try:
        return validate_data(estimator, X, *y, accept_sparse="csr", **rules)
    except (TypeError, ValueError) as error:
        if (found := _first_text(X)) is None:
            raise
        column, value = found
        raise InputError(
            f"The column {column!r} of X holds {value!r}, and a network takes only numbers. Put a "
            "TableEncoder in front, which encodes text, dates and missing values: "
            f"TableModel(TableEncoder(), {type(estimator).__name__}())."
        ) from error


def _first_text(X: Any) -> tuple[Any, str] | None:
    """The first column that holds dates, or text that is no number, with such a value."""
    import pandas as pd  # which predicting from an array does not need

    with suppress(TypeError, ValueError):
        table = (
            X
            if isinstance(X, pd.DataFrame)
            else pd.DataFrame(np.asarray(X), columns=getattr(X, "columns", None))
        )
        for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
            values = column.dropna()
            if values.dtype.kind != "M":
                values = values[pd.to_numeric(values.astype(object), errors="coerce").isna()]
            if len(values) and pd.api.types.is_scalar(values.iloc[0]):
                return name, str(values.iloc[0])
    return None


def checked_weights(weight: Any, n_rows: int) -> np.ndarray:
    if weight is None:
        return np.ones(n_rows)
    if np.isscalar(weight):
        weight = np.full(n_rows, weight)
    weight = check_array(weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weight.shape}, but X has {n_rows} rows.")
    if weight.min() < 0 or not weight.any():
        raise InputError("Sample weights must not be negative, and must not all be zero.")
    return weight


def _is_clean(values: Any, ndim: int) -> bool:
    """Whether it is a finite array. scikit-learn's check is slow, and holds up other threads."""
    if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
        return False
    return values.ndim == ndim and values.size > 0 and bool(np.isfinite(values).all())


def _dense(values: Any) -> np.ndarray:
    return values.toarray() if issparse(values) else values


class Scaling(NamedTuple):
    """Standardises columns, in float64 so that a large offset costs no precision."""

    mean: np.ndarray
    deviation: np.ndarray
    clip: np.ndarray | None = None  # each column's largest distance from the mean, in deviations

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        # The mean's rounding error gives a constant column a deviation that is not quite zero.
        constant = deviation <= len(values) * np.finfo(float).eps * np.abs(mean)
        return cls(mean, np.where(constant, 1.0, deviation))

    def sparing(self, columns: list[int]) -> "Scaling":
        """The same, but these columns stay as they are."""
        mean, deviation = self.mean.copy(), self.deviation.copy()
        mean[columns], deviation[columns] = 0, 1
        return self._replace(mean=mean, deviation=deviation)


def standardise(values: np.ndarray, scaling: Scaling | None) -> np.ndarray:
    if scaling is None:
        return values
    scaled = (values - scaling.mean) / scaling.deviation
    return scaled if scaling.clip is None else scaled.clip(-scaling.clip, scaling.clip)


class TargetScaling(NamedTuple):
    """Between a regression's targets and a network's outputs."""

    mean: np.ndarray
    deviation: np.ndarray
    log_offset: float | None = None  # if given, what is standardised is `log(y + log_offset)`
    not_negative: bool = False  # whether a negative prediction becomes zero

    def apply(self, y: np.ndarray) -> np.ndarray:
        if self.log_offset is not None:
            y = log_of(y, self.log_offset)
        return (y - self.mean) / self.deviation

    def restore(self, outputs: np.ndarray) -> np.ndarray:
        y = outputs * self.deviation + self.mean
        if self.log_offset is not None:
            y = np.exp(y) - self.log_offset
        return np.maximum(y, 0) if self.not_negative else y


def log_of(y: np.ndarray, offset: float) -> np.ndarray:
    if y.min() < 0 or y.min() + offset == 0:
        raise InputError(f"log_target cannot take the logarithm of the target {y.min():g}.")
    return np.log(y + offset)


def validation_mask(
    classes: np.ndarray, groups: np.ndarray | None, share: float, last: bool, seed: int
) -> np.ndarray:
    """True for about `share` of the rows: the last ones, or a draw stratified by `classes`.

    A group stays whole and every class keeps a row in training, even if no row is then left.
    """
    n_rows = len(classes)
    group_of_row = np.arange(n_rows) if groups is None else _numbered(groups)
    sizes = np.bincount(group_of_row)
    last_row = np.zeros(len(sizes), int)
    np.maximum.at(last_row, group_of_row, np.arange(n_rows))

    order = np.argsort(-last_row) if last else np.random.default_rng(seed).permutation(len(sizes))
    strata = np.zeros(len(sizes), int) if last else classes[last_row]
    exact_share = 1 - floor(n_rows * (1 - share)) / n_rows  # Keras rounds this way
    held = np.zeros(len(sizes), bool)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        midpoints = np.cumsum(sizes[members]) - sizes[members] / 2
        held[members[midpoints < exact_share * sizes[members].sum()]] = True
    if not held.any():
        held[order[0 if last else np.argmin(sizes[order])]] = True

    trained = np.bincount(classes[~held[group_of_row]], minlength=classes.max() + 1)
    for lost in np.flatnonzero((trained == 0) & (np.bincount(classes) > 0)):
        held[group_of_row[np.argmax(classes == lost)]] = False
    return held[group_of_row]


def _numbered(groups: np.ndarray) -> np.ndarray:
    # Objects are compared as text, because mixed types and missing values cannot be sorted.
    sortable = groups.astype(str) if groups.dtype == object else groups
    return np.unique(sortable, return_inverse=True)[1]


def validation_folds(
    classes: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int
) -> list[np.ndarray]:
    """Masks of disjoint validation sets, stratified by `classes`. A group stays whole."""
    group_of_row = np.arange(len(classes)) if groups is None else _numbered(groups)
    strata = np.zeros(group_of_row.max() + 1, int)
    strata[group_of_row] = classes
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    place = np.argsort(shuffled[np.argsort(strata[shuffled], kind="stable")])
    masks = (place[group_of_row] % n_folds == fold for fold in range(n_folds))
    return [mask for mask in masks if mask.any() and not mask.all()]


def split_rows(rows: Rows, held: np.ndarray) -> tuple[Rows, Rows]:
    """The rows to train on, and the validation set that `held` marks."""
    return Rows(*(part[~held] for part in rows)), Rows(*(part[held] for part in rows))

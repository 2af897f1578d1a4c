"""Checking the arrays that a wrapper is given."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from hpsearch.errors import InputError


class Table(NamedTuple):
    """Checked arrays, still in the user's units and labels."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None = None


def checked_table(
    estimator: Any, X: Any, y: Any, weight: Any, groups: Any, *, reset: bool, any_shape: bool
) -> Table:
    clean = _is_clean(X, ndim=2) and _is_clean(y, ndim=1) and len(X) == len(y)
    X, y = validate_data(
        estimator,
        X,
        y,
        reset=reset,
        skip_check_array=clean,
        accept_sparse="csr",
        allow_nd=any_shape,
        multi_output=True,
    )
    X, y = _dense(X), _dense(y)
    if groups is not None and (groups := np.asarray(groups)).shape != (len(X),):
        raise InputError(f"groups has the shape {groups.shape}, but X has {len(X)} rows.")
    return Table(X, y, checked_weights(weight, len(X)), groups)


def checked_inputs(estimator: Any, X: Any, *, any_shape: bool) -> np.ndarray:
    clean = _is_clean(X, ndim=2)
    return _dense(
        validate_data(
            estimator,
            X,
            reset=False,
            skip_check_array=clean,
            accept_sparse="csr",
            allow_nd=any_shape,
        )
    )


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
    """The usual case, told quickly: scikit-learn's check holds the GIL while other fits wait."""
    if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
        return False
    return values.ndim == ndim and values.size > 0 and bool(np.isfinite(values).all())


def _dense(values: Any) -> np.ndarray:
    return values.toarray() if issparse(values) else values

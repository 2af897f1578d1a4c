"""Between the user's `y` and the numbers that a network trains on and gives back."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import type_of_target

from hpsearch.errors import InputError
from hpsearch.estimators.params.builders import TargetShape


@dataclass(frozen=True)
class RegressionTargets:
    """One column of numbers, or several."""

    row_shape: tuple[int, ...]  # of `y`: () or (columns,)
    kind: str = "numbers"

    @property
    def n_columns(self) -> int:
        return self.row_shape[0] if self.row_shape else 1

    @property
    def shape(self) -> TargetShape:
        return TargetShape(self.kind, self.n_columns)

    def meta(self) -> dict[str, Any]:
        kind = "continuous" if self.n_columns == 1 else "continuous-multioutput"
        return {"target_type_": kind, "n_outputs_": self.n_columns}

    def encode(self, y: np.ndarray, n_outputs: int) -> np.ndarray:
        try:
            columns = y.astype(float).reshape(len(y), -1)
        except ValueError as error:
            raise InputError(
                f"A regressor needs numbers as targets ({error}). Use KerasClassifier for labels."
            ) from error
        if not np.isfinite(columns).all():
            raise InputError("y holds a missing or infinite value. Drop those rows.")
        if columns.shape[1] != n_outputs:
            raise InputError(
                f"The network has {n_outputs} outputs, but y has {columns.shape[1]} columns."
            )
        return columns

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), int)

    def shaped(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.reshape(-1, *self.row_shape)


@dataclass(frozen=True)
class ClassTargets:
    """One label per row, or one column of zeros and ones per class."""

    row_shape: tuple[int, ...]
    classes: np.ndarray
    kind: str  # "labels", "one-hot" or "multilabel"
    dtype: str = "int64"  # of the zeros and ones

    @classmethod
    def of(
        cls, y: np.ndarray, classes: Any = None, multilabel: bool | str = "auto"
    ) -> "ClassTargets":
        plainly_labels = y.ndim == 1 and y.dtype.kind in "biuU"  # spares a slow check
        if y.ndim == 1 and y.dtype == object:  # hashing them is far quicker than sorting
            y = np.fromiter(set(y.tolist()), object)
            plainly_labels = all(isinstance(label, str) for label in y)
        if y.dtype == object and len({isinstance(label, str) for label in y.ravel()}) > 1:
            raise InputError("y mixes text with other values, such as '1' and 1. Give one type.")
        found = "multiclass" if plainly_labels else type_of_target(y, "y", raise_unknown=True)
        if found == "multilabel-indicator" and np.isin(y, (0, 1)).all():
            is_one_hot = multilabel is not True and (y.sum(axis=1) == 1).all()
            if multilabel is False and not is_one_hot:
                raise InputError("multilabel=False, but not every row of y has exactly one label.")
            kind = "one-hot" if is_one_hot else "multilabel"
            return cls(y.shape[1:], np.arange(y.shape[1]), kind, y.dtype.name)
        if classes is not None and _are_probabilities(y, classes):
            return cls((), np.asarray(classes), "labels")
        if found not in ("binary", "multiclass"):
            raise InputError(
                f"Unknown label type: {found}. A classifier takes one label per row, or columns of "
                "zeros and ones. Use KerasRegressor for a continuous target."
            )
        classes = np.unique(y if classes is None else classes)
        if len(classes) < 2:
            raise InputError(
                f"y has only one class, {classes.tolist()[0]!r}. It needs two or more."
            )
        return cls(y.shape[1:], classes, "labels")

    @property
    def is_binary(self) -> bool:
        return self.kind == "labels" and len(self.classes) == 2

    @property
    def shape(self) -> TargetShape:
        return TargetShape(self.kind, len(self.classes))

    def meta(self) -> dict[str, Any]:
        kind = "binary" if self.is_binary else "multiclass"
        return {
            "target_type_": kind if self.kind == "labels" else "multilabel-indicator",
            "classes_": self.classes,
            "n_classes_": len(self.classes),
            "n_outputs_": 1,
        }

    def encode(self, y: np.ndarray, n_outputs: int) -> np.ndarray:
        is_soft = _are_probabilities(y, self.classes)
        if self.is_binary and n_outputs == 1:
            return (y[:, 1] if is_soft else self.strata(y)).astype(np.float32)[:, None]
        if n_outputs != len(self.classes):
            raise InputError(
                f"The network has {n_outputs} outputs, but y has {len(self.classes)} classes. "
                "It needs one output per class, or one for two classes."
            )
        if self.kind == "labels" and not is_soft:
            return (self.strata(y)[:, None] == np.arange(n_outputs)).astype(np.float32)
        return y.astype(np.float32)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Each row's position in `classes`; zero for all where a row may have several."""
        if self.kind == "labels" and _are_probabilities(y, self.classes):
            return y.argmax(axis=1)  # one-hot rows too, as validation data may have
        if y.size != len(y) * (1 if self.kind == "labels" else len(self.classes)):
            raise InputError(f"y has rows of shape {y.shape[1:]}, not {self.row_shape} as before.")
        if self.kind != "labels":
            return y.argmax(axis=1) if self.kind == "one-hot" else np.zeros(len(y), int)
        labels = y.ravel()
        if labels.dtype == object:
            positions = {label: at for at, label in enumerate(self.classes.tolist())}
            with suppress(KeyError):  # which is explained below
                return np.fromiter(map(positions.__getitem__, labels.tolist()), int, len(labels))
        if not (known := np.isin(labels, self.classes)).all():
            raise InputError(
                f"The label {labels[~known].tolist()[0]!r} is not among the classes "
                f"{self.classes.tolist()}. Name them all with partial_fit(classes=...)."
            )
        return np.searchsorted(self.classes, labels)

    def row_weights(self, y: np.ndarray, class_weight: Any) -> np.ndarray:
        if self.kind == "multilabel":
            return compute_sample_weight(class_weight, y)
        positions, labels = self.strata(y), self.classes.tolist()
        if class_weight == "balanced":
            return compute_sample_weight("balanced", positions)
        # A fold may lack a class, so a stray key is an error only beside an unweighted class.
        if (stray := class_weight.keys() - set(labels)) and set(labels) - class_weight.keys():
            raise InputError(f"class_weight names {stray.pop()!r}, but the classes are {labels}.")
        return np.array([class_weight.get(label, 1.0) for label in labels], float)[positions]

    def shaped(self, outputs: np.ndarray) -> np.ndarray:
        """As `predict_proba` gives them."""
        if self.kind == "multilabel":
            return outputs
        if outputs.shape[1] == 1:
            return np.hstack([1 - outputs, outputs])
        # Separate sigmoids do not sum to one. Scores that can be negative are left as they are.
        totals = outputs.sum(axis=1, keepdims=True)
        are_shares = (totals > 0) & (outputs >= 0).all(axis=1, keepdims=True)
        return outputs / np.where(are_shares, totals, 1)

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        if self.kind == "multilabel":
            return (probabilities > 0.5).astype(self.dtype)
        likeliest = probabilities.argmax(axis=1)
        if self.kind == "one-hot":
            return (likeliest[:, None] == self.classes).astype(self.dtype)
        return self.classes[likeliest].reshape(-1, *self.row_shape)


Targets = RegressionTargets | ClassTargets


def _are_probabilities(y: np.ndarray, classes: Any) -> bool:
    if y.shape[1:] != (len(classes),) or y.dtype.kind not in "biuf":
        return False
    return bool(y.min() >= 0 and np.allclose(y.sum(axis=1), 1, atol=1e-3))


def targets_from_plain(plain: dict[str, Any]) -> Targets:
    return RegressionTargets(**plain) if plain["kind"] == "numbers" else ClassTargets(**plain)

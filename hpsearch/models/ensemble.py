"""A weighted average of fitted models."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from hpsearch.errors import InputError
from hpsearch.features import TableEncoder
from hpsearch.models.predictor import Predictor, encoder_of
from hpsearch.models.tasks import Task
from hpsearch.persistence import PlainState, public

if TYPE_CHECKING:
    import keras


class Ensemble(PlainState, Predictor, BaseEstimator):
    """What the two public ensembles share."""

    weights_: np.ndarray
    candidates_: dict[int, float]

    @classmethod
    def _for_task(cls, task: Task) -> Self:
        return cls()

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise InputError("An ensemble is made from a fitted search: make_ensemble(search, X, y).")

    @property
    def members_(self) -> list[Any]:
        return self._members

    @members_.setter
    def members_(self, members: Iterable[Any]) -> None:
        """Members whose encoders are equal come to share one, in memory and in a pickle."""
        self._members = list(members)
        distinct: list[TableEncoder] = []
        for member in self._members:
            if encoder := encoder_of(member):
                if twin := next(filter(encoder.equals, distinct), None):
                    member.steps = [(member.steps[0][0], twin), member.steps[-1]]
                else:
                    distinct.append(encoder)

    @property
    def weighted_members(self) -> list[tuple[float, Any]]:
        return list(zip(np.asarray(self.weights_).tolist(), self.members_, strict=True))

    @property
    def targets(self) -> list[str] | None:  # type: ignore[override]
        return getattr(self.members_[0], "targets", None)

    @property
    def positive_class(self) -> Any:
        return getattr(self.members_[0], "positive_class", None)

    @property
    def scored_by(self) -> dict[str, str | None] | None:  # type: ignore[override]
        return getattr(self.members_[0], "scored_by", None)

    @property
    def n_features_in_(self) -> int:
        return self.members_[0].n_features_in_

    def to_keras(self) -> "keras.Model":
        """A new Keras model from raw columns, as `export` saves it. Its networks are frozen."""
        from hpsearch.models.graphs.keras_model import keras_model  # which starts TensorFlow

        return keras_model(self)

    def _checked_outputs(self, X: Any) -> np.ndarray:
        return self._average(X, self._parse_and_warn(X))

    def _to_plain(self) -> dict[str, Any]:
        state = super()._to_plain()
        if "_members" in state:
            state["members_"] = state.pop("_members")
        return state

    def _from_plain(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


@public
class EnsembleClassifier(ClassifierMixin, Ensemble):
    """Averages the probabilities of a search's fold models. `make_ensemble` builds it.

    If its members start with a `TableEncoder`, it predicts in blocks of rows, and gives a
    `DataShiftWarning` for each column that is unlike that column in training.

    Attributes
    ----------
    members_ : list of fitted estimators
    weights_ : ndarray
        One weight per member. They sum to 1.
    candidates_ : dict
        The weight of each row of the search's `cv_results_` that takes part.
    classes_ : ndarray
    threshold : float or None
        Of two classes, the probability from which `predict` gives the positive one.

    Examples
    --------
    >>> make_ensemble(search.fit(X, y), X, y).predict_proba(new_rows)
    """

    classes_: np.ndarray

    @classmethod
    def _for_task(cls, task: Task) -> Self:
        ensemble = cls()
        ensemble.classes_ = task.classes
        return ensemble

    def predict_proba(self, X: Any) -> np.ndarray:
        """One column per class, in the order of `classes_`."""
        return self._checked_outputs(X)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest labels, or those that `threshold` decides."""
        return self.task.predictions(self._checked_outputs(X))


@public
class EnsembleRegressor(RegressorMixin, Ensemble):
    """Averages the predictions of a search's fold models. `make_ensemble` builds it.

    It is like `EnsembleClassifier`, without `classes_`.

    Examples
    --------
    >>> make_ensemble(search.fit(X, y), X, y).predict(new_rows)
    """

    def predict(self, X: Any) -> np.ndarray:
        """Values in the target's units."""
        return self._checked_outputs(X)


def new_ensemble(task: Task, members: list[Any], weights: list[float]) -> Ensemble:
    kind = {"classify": EnsembleClassifier, "regress": EnsembleRegressor}[task.name]
    ensemble = kind._for_task(task)
    ensemble.members_, ensemble.weights_ = members, np.array(weights)
    if isinstance(heaviest := members[int(np.argmax(weights))], Predictor):
        ensemble.threshold = heaviest.threshold
    return ensemble

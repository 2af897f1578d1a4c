"""A weighted average of fitted models."""

from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from hpsearch.errors import InputError
from hpsearch.estimators import class_probabilities
from hpsearch.models.predictor import Predictor
from hpsearch.persistence import PlainState, public


class Ensemble(PlainState, Predictor, BaseEstimator):
    members_: list[Any]
    weights_: np.ndarray
    candidates_: dict[int, float]

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise InputError("An ensemble is made from a fitted search: make_ensemble(search, X, y).")

    @property
    def weighted_members(self) -> list[tuple[float, Any]]:
        return list(zip(self.weights_.tolist(), self.members_, strict=True))

    @property
    def targets(self) -> list[str] | None:  # type: ignore[override]
        return self.members_[0].targets

    @property
    def positive_class(self) -> Any:
        return self.members_[0].positive_class

    @property
    def n_features_in_(self) -> int:
        return self.members_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.members_[0].feature_names_in_

    def output_of(self, member: Any, X: Any) -> np.ndarray:
        """What `member` brings to the average."""
        raise NotImplementedError

    def _average(self, X: Any) -> np.ndarray:
        pairs = zip(self.members_, self.weights_, strict=True)
        return np.asarray(sum(weight * self.output_of(member, X) for member, weight in pairs))


@public
class EnsembleClassifier(ClassifierMixin, Ensemble):
    """Averages the probabilities of a search's fold models. `make_ensemble` builds it.

    Attributes
    ----------
    members_ : list of fitted estimators
    weights_ : ndarray
        A weight a member. They sum to 1.
    candidates_ : dict
        The weight of each row of the search's `cv_results_` that takes part.
    classes_ : ndarray
    """

    classes_: np.ndarray

    def output_of(self, member: Any, X: Any) -> np.ndarray:
        if not hasattr(member, "predict_proba"):
            return (np.reshape(member.predict(X), (-1, 1)) == self.classes_).astype(np.float64)
        return class_probabilities(member, X, self.classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        average = self._average(X)
        return average / average.sum(axis=1, keepdims=True)  # members round in float32

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@public
class EnsembleRegressor(RegressorMixin, Ensemble):
    """Averages the predictions of a search's fold models. `make_ensemble` builds it.

    Its attributes are those of `EnsembleClassifier`, without `classes_`.
    """

    def output_of(self, member: Any, X: Any) -> np.ndarray:
        return np.asarray(member.predict(X), dtype=np.float64)

    def predict(self, X: Any) -> np.ndarray:
        return self._average(X)

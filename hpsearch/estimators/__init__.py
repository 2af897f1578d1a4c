"""`DNN` and the scikit-learn estimators that train it, or any other Keras builder."""

from hpsearch.estimators.candidates import (
    active_params,
    candidate_problem,
    canonical_params,
    check_candidate,
    configure,
    forget_optimizer_state,
    relative_cost,
    runs_on_threads,
    unusable_params,
    with_builders_loaded,
    with_seed,
)
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.probabilities import class_probabilities
from hpsearch.estimators.wrappers import KerasClassifier, KerasRegressor

__all__ = [
    "DNN",
    "KerasClassifier",
    "KerasRegressor",
    "active_params",
    "candidate_problem",
    "canonical_params",
    "check_candidate",
    "class_probabilities",
    "configure",
    "forget_optimizer_state",
    "relative_cost",
    "runs_on_threads",
    "unusable_params",
    "with_builders_loaded",
    "with_seed",
]

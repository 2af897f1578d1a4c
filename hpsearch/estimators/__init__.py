"""`DNN` and the scikit-learn estimators that train it, or any other Keras builder."""

from hpsearch.estimators.blueprint import Blueprint, never_active, resolve
from hpsearch.estimators.candidates import (
    active_params,
    candidate_problem,
    canonical_params,
    check_candidate,
    configure,
    relative_cost,
    runs_on_threads,
    unusable_params,
)
from hpsearch.estimators.composite import (
    class_probabilities,
    forget_optimizer_state,
    with_builders_loaded,
    with_seed,
    with_task_of,
)
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.problems import ParamProblem, ProblemKind
from hpsearch.estimators.wrappers import KerasClassifier, KerasRegressor

__all__ = [
    "DNN",
    "Blueprint",
    "KerasClassifier",
    "KerasRegressor",
    "ParamProblem",
    "ProblemKind",
    "active_params",
    "candidate_problem",
    "canonical_params",
    "check_candidate",
    "class_probabilities",
    "configure",
    "forget_optimizer_state",
    "never_active",
    "relative_cost",
    "resolve",
    "runs_on_threads",
    "unusable_params",
    "with_builders_loaded",
    "with_seed",
    "with_task_of",
]

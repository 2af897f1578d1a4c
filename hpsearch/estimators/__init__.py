"""`DNN` and the scikit-learn estimators that train it, or any other Keras builder."""

from hpsearch.estimators.blueprint import Blueprint, never_active, resolve
from hpsearch.estimators.composite import (
    forget_optimizer_state,
    on_engine,
    with_builders_loaded,
    with_seed,
    with_task_of,
)
from hpsearch.estimators.params.declaration import ParamProblem, ProblemKind
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.user_models.declared_space import DeclaredSpace
from hpsearch.estimators.user_models.products import products_of
from hpsearch.estimators.user_models.user_builders import NeedsKeras, sharing_builds
from hpsearch.estimators.wrappers import KerasClassifier, KerasRegressor

__all__ = [
    "DNN",
    "Blueprint",
    "DeclaredSpace",
    "KerasClassifier",
    "KerasRegressor",
    "NeedsKeras",
    "ParamProblem",
    "ProblemKind",
    "forget_optimizer_state",
    "never_active",
    "on_engine",
    "products_of",
    "resolve",
    "sharing_builds",
    "with_builders_loaded",
    "with_seed",
    "with_task_of",
]

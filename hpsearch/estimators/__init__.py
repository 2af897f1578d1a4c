"""`DNN` and the scikit-learn estimators that train it, or any other Keras builder."""

from hpsearch.estimators.blueprint import (
    Blueprint,
    forget_optimizer_state,
    never_active,
    on_engine,
    resolve,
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

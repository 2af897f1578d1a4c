"""Operations on any estimator. Our wrappers may be nested inside it, or absent."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils.multiclass import is_multilabel

from hpsearch.estimators.base import Wrapper
from hpsearch.estimators.wrappers import KerasClassifier


def find_wrappers(estimator: Any) -> dict[str, Wrapper]:
    """Our estimators within this one, each by the prefix of its parameters."""
    if isinstance(estimator, Wrapper):
        return {"": estimator}
    nested = estimator.get_params(deep=True).items()
    return {f"{name}__": value for name, value in nested if isinstance(value, Wrapper)}


def with_seed(estimator: Any, seed: int) -> Any:
    """A clone in which each wrapper that has no whole-number `random_state` has this one."""
    seeded = clone(estimator)
    for wrapper in find_wrappers(seeded).values():
        state = wrapper.random_state
        if state is None or hasattr(state, "randint"):
            wrapper.set_params(random_state=int(seed))
    return seeded


def with_builders_loaded(estimator: Any) -> Any:
    """A clone that holds the object in place of text such as "my_models.py:build"."""
    loaded = clone(estimator)
    for wrapper in find_wrappers(loaded).values():
        if isinstance(wrapper.model, str) or isinstance(wrapper.build_fn, str):
            config = wrapper.parse_params({}, in_search=True)
            if not any("model" in problem.names for problem in config.problems):
                wrapper.set_params(model=config.builder.function, build_fn=None)
        if isinstance(wrapper.callbacks, str):
            found = wrapper.parse_params({}, in_search=True).callbacks
            wrapper.set_params(callbacks=found.get("callbacks", wrapper.callbacks))
    return loaded


def with_task_of(estimator: Any, y: Any) -> Any:
    """The estimator; or, for multilabel `y`, a clone that takes any subset of its rows as such."""
    undecided = [
        f"{prefix}multilabel"
        for prefix, wrapper in find_wrappers(estimator).items()
        if isinstance(wrapper, KerasClassifier) and wrapper.multilabel == "auto"
    ]
    if not (undecided and is_multilabel(y)):
        return estimator
    labels_per_row = np.sum(y.toarray() if issparse(y) else np.asarray(y), axis=1)
    if (labels_per_row == 1).all():
        return estimator
    return clone(estimator).set_params(**dict.fromkeys(undecided, True))


def forget_optimizer_state(estimator: Any) -> None:
    """Drop what only a warm start needs, which is twice the size of the weights."""
    for wrapper in find_wrappers(estimator).values():
        if "fitted_" in vars(wrapper):
            wrapper.fitted_.optimizer_state = None


def on_engine(estimator: Any) -> Any:
    """A stand-in that predicts many rows several times as fast, in float32, with the compiled
    engine. Where that cannot run the network, the estimator itself."""
    if not isinstance(estimator, Wrapper) or estimator.engine_ != "compiled":
        return estimator
    twin: Any = object.__new__(type(estimator))  # `copy` would store the network, and load it
    vars(twin).update(vars(estimator), fitted_=estimator.fitted_.on_engine())
    return twin

"""A subclass with a `target_encoder` or a `feature_encoder` is fitted by SciKeras itself.

These hooks are how SciKeras supports several inputs and outputs, which no description holds.
"""

from functools import partial
from inspect import ismethod
from typing import Any

from sklearn.base import BaseEstimator

from hpsearch.errors import InputError
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.config import SCIKERAS_OPTIONS
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.domains import is_auto
from hpsearch.estimators.user_models.functions import find_callbacks, find_function


class EncoderAttribute:
    """One of SciKeras's four attributes for encoders. A subclass or a fit may set its own.

    `target_encoder` and `feature_encoder` serve a hook's call of `super()`. Their fitted forms,
    which end in an underscore, are made when first read: no fit of ours needs them.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.is_fitted = name, name.endswith("_")

    def __get__(self, wrapper: BaseEstimator | None, owner: type | None = None) -> Any:
        if wrapper is None:
            return self
        if ("fitted_" if self.is_fitted else "scikeras_") not in vars(wrapper):
            raise AttributeError(self.name)
        if not self.is_fitted:
            return wrapper.scikeras_.stock_encoder(self.name)
        fitted, made = wrapper.fitted_, vars(wrapper).get("_encoders", {})
        if made.get("targets") is not fitted.targets:  # a warm start keeps them
            loss, is_one_hot = fitted.bare_model().loss, fitted.targets.kind == "one-hot"
            made = keras_side.stock_encoders(vars(wrapper), loss, is_one_hot)
            wrapper.__dict__["_encoders"] = made | {"targets": fitted.targets}
        return made[self.name]


def has_encoder_hooks(wrapper: BaseEstimator) -> bool:
    hooks = (getattr(type(wrapper), name) for name in ("target_encoder", "feature_encoder"))
    return not all(isinstance(hook, EncoderAttribute) for hook in hooks)


def fit_in_scikeras(wrapper: BaseEstimator, method: str, X: Any, y: Any, **arguments: Any) -> Any:
    """Call `fit`, `partial_fit` or `initialize` of the SciKeras wrapper that stands behind ours."""
    from hpsearch.keras_side.scikeras_wrappers import SciKerasClassifier, SciKerasRegressor

    params = _scikeras_params(wrapper)
    arguments = {name: value for name, value in arguments.items() if value is not None}
    if arguments.pop("groups", None) is not None and (params | arguments).get("validation_split"):
        raise _unsupported("groups beside validation_split")
    if ours := arguments.keys() & {"initial_weights", "categories", "snapshots"}:
        raise _unsupported(min(ours))
    if "callbacks" in arguments:  # which SciKeras's `fit` would ignore
        params["fit__callbacks"] = arguments.pop("callbacks")
    continues = method == "partial_fit" or wrapper.warm_start
    if not (continues and "scikeras_" in vars(wrapper)):
        kind = SciKerasClassifier if wrapper._task == "classifier" else SciKerasRegressor
        wrapper.scikeras_ = kind()
    with wrapper.scikeras_.serving(wrapper, params):
        getattr(wrapper.scikeras_, method)(X, y, **arguments)
    wrapper.engine_ = "keras"
    return wrapper


def _scikeras_params(wrapper: BaseEstimator) -> dict[str, Any]:
    params = wrapper._params_for_fit()
    model, build_fn = params.pop("model"), params.pop("build_fn")
    function = find_function(model if build_fn is None else build_fn)
    if function is DNN:
        raise InputError("target_encoder and feature_encoder need a builder of your own as model.")
    params["callbacks"] = find_callbacks(params["callbacks"])
    for name, default in wrapper._defaults.items():
        if name in (*SCIKERAS_OPTIONS, "callbacks", "build_fn"):
            if is_auto(params.get(name)):
                del params[name]
        elif params.pop(name) != default and (name, getattr(wrapper, name)) != ("engine", "keras"):
            raise _unsupported(f"{name}={getattr(wrapper, name)!r}")
    return params | {"model": partial(function) if ismethod(function) else function}


def _unsupported(subject: str) -> InputError:
    return InputError(
        "A wrapper with a target_encoder or a feature_encoder is fitted by SciKeras, which cannot "
        f"take {subject}. Leave it out."
    )

"""SciKeras's spelling of `compile`'s arguments and of callbacks, and its stock encoders."""

from collections.abc import Container, Iterator, Mapping
from inspect import isfunction
from math import isclose
from typing import Any

import keras
import numpy as np
from scikeras.utils import loss_name
from scikeras.utils.transformers import ClassifierLabelEncoder, RegressorTargetEncoder
from sklearn.preprocessing import FunctionTransformer

from hpsearch.errors import InputError
from hpsearch.keras_side import private
from hpsearch.keras_side.storing import copy_optimizer

Params = Mapping[str, Any]


def stock_encoders(meta: Params, loss: Any, is_one_hot: bool = False) -> dict[str, Any]:
    """The fitted encoders that SciKeras would have, for the data that `meta` describes."""
    dtype, classes = meta["y_dtype_"], meta.get("classes_")
    if classes is None:
        shape = (2, meta["n_outputs_"])[: meta["y_ndim_"]]
        of_target = RegressorTargetEncoder().fit(np.zeros(shape, dtype))
    elif meta["target_type_"] == "multilabel-indicator":
        rows = np.eye if is_one_hot else np.tri
        of_target = ClassifierLabelEncoder(loss).fit(rows(len(classes), dtype=dtype))
    else:
        labels = np.repeat(classes, 2)  # scikit-learn warns of labels that are mostly distinct
        labels = labels if meta["y_ndim_"] == 1 else labels[:, None]
        of_target = ClassifierLabelEncoder(loss, [classes]).fit(labels)
    return {"target_encoder_": of_target, "feature_encoder_": FunctionTransformer()}


def compile_kwargs(params: Params) -> dict[str, Any]:
    """The arguments of `compile`. Nothing in them is shared with another fit."""
    flags = {name: value for name, value in params.items() if "__" not in name}
    try:
        return flags | {
            "optimizer": _optimizer(
                params.get("optimizer", "rmsprop"), _under("optimizer", params)
            ),
            "loss": _loss(params.get("loss"), _under("loss", params)),
            "metrics": _metrics(params.get("metrics"), _under("metrics", params)),
        }
    except (TypeError, ValueError) as error:
        raise InputError(f"Keras refuses the optimizer, loss or metrics: {error}") from error


def make_callbacks(params: Params, during: str = "fit") -> list[keras.callbacks.Callback]:
    given = {name: params.get(name, []) for name in ("callbacks", f"{during}__callbacks")}
    try:
        made = [
            _make(each() if isfunction(each) else each, _under(name, params))
            for name, each in given.items()
        ]
    except (TypeError, ValueError) as error:
        raise InputError(f"The callbacks cannot be made: {error}") from error
    callbacks = list(_flat(made))
    for callback in callbacks:
        if not isinstance(callback, keras.callbacks.Callback):
            raise InputError(f"callbacks holds {callback!r}, which is not a Keras callback.")
    return callbacks


def ensure_compiled(model: keras.Model, params: Params, passed_on: Container[str]) -> None:
    """Compile the model; or, if its builder did, refuse the parameters that the builder ignored."""
    if not model.compiled:
        model.compile(**compile_kwargs(params))
    elif ignored := [
        name for name in params if name not in passed_on and _ignores(model, name, params[name])
    ]:
        given = ", ".join(f"{name}={params[name]!r}" for name in ignored)
        raise InputError(
            f"{given} would have no effect, because the builder compiles the model otherwise. "
            "Leave compiling to the wrapper, or have the builder take and use compile_kwargs."
        )
    elif params.get("run_eagerly"):
        model.run_eagerly = True
    if all(loss is None for loss in _flat([model.loss])) or model.optimizer is None:
        raise InputError("The model has no loss or no optimizer. Compile it, or give loss=.")


def _ignores(model: keras.Model, name: str, value: Any) -> bool:
    part, _, setting = name.partition("__")
    if name == "optimizer":
        given = compile_kwargs({name: value})["optimizer"]
        return type(model.optimizer) is not type(given) or _settings_differ(model.optimizer, value)
    if name == "loss":
        return _ignores_loss(model.loss, value)
    if part not in ("optimizer", "loss") or "__" in setting:
        return False
    used = getattr(model, part)
    actual = used.get_config().get(setting) if hasattr(used, "get_config") else None
    if isinstance(value, float) and isinstance(actual, float):
        return not isclose(value, actual, rel_tol=1e-6)  # Keras holds the rate in float32
    return not isinstance(actual, dict) if callable(value) else bool(actual != value)


def _ignores_loss(used: Any, given: Any) -> bool:
    if used is given or not (isinstance(given, str) or callable(given)):
        return False
    if _loss_name(used) != _loss_name(given):
        return True
    if isinstance(given, keras.Loss) and not isinstance(used, keras.Loss):
        used = type(given)()  # a name or a function has the default settings
    return _settings_differ(used, given)


def _settings_differ(used: Any, given: Any) -> bool:
    """Only an object gives settings. A name or a class leaves them to the builder."""
    if not isinstance(given, keras.Optimizer | keras.Loss):
        return False
    return bool(used.get_config() | {"name": ""} != given.get_config() | {"name": ""})


def _loss_name(loss: Any) -> Any:
    try:
        return loss_name(loss)
    except (TypeError, ValueError):  # a list of losses, or a name that Keras resolves later
        return loss


def _optimizer(given: Any, settings: Params) -> keras.Optimizer:
    if isinstance(given, str):
        given = type(keras.optimizers.get(given))
    if isinstance(given, type):
        return _make(given, settings)
    if any(isinstance(each, set) and each for each in private.decay_exclusions(given).values()):
        raise ValueError(
            "the optimizer excludes another model's variables from weight decay. Exclude them "
            "with var_names, or make the optimizer in a builder."
        )
    return copy_optimizer(given, **settings)


def _loss(given: Any, settings: Params) -> Any:
    if isinstance(given, str) and given not in ("ce", "crossentropy"):
        found = keras.losses.get(given)
        given = type(found) if settings and isinstance(found, keras.Loss) else given
    return _make(given, settings)


def _metrics(given: Any, settings: Params) -> Any:
    made = _make(given, settings)
    if made is None or isinstance(made, dict):
        return made
    return [_fresh_metric(metric) for metric in _flat([made])]


def _fresh_metric(metric: Any) -> Any:
    if type(metric).__module__.startswith("keras.") and isinstance(metric, keras.Metric):
        return type(metric).from_config(metric.get_config())
    if metric == "rmse":
        return keras.metrics.RootMeanSquaredError(name=metric)
    if isinstance(metric, str) and metric.lower() not in ("accuracy", "acc"):
        keras.metrics.get(metric)  # which `compile` would put off until training
    return metric


def _make(item: Any, settings: Params) -> Any:
    """Classes become instances. `settings` reach into lists by position and dicts by key."""
    own = {name: value for name, value in settings.items() if "__" not in name}
    if isinstance(item, type):
        made: dict[Any, Any] = {
            name: _make(value, _under(name, settings)) for name, value in own.items()
        }
        positional = [made.pop(name) for name in sorted(filter(str.isdigit, own), key=int)]
        return item(*positional, **made)
    if isinstance(item, dict | list | tuple):
        members: dict[Any, Any] = item if isinstance(item, dict) else dict(enumerate(item))
        if stray := {name.split("__")[0] for name in settings.keys() - own} - set(
            map(str, members)
        ):
            raise ValueError(f"there is no item {stray.pop()!r} in {item!r}.")
        if own and not members:
            raise ValueError(f"there is nothing to take the settings {own}.")
        made = {key: _make(each, own | _under(str(key), settings)) for key, each in members.items()}
        return made if isinstance(item, dict) else type(item)(made.values())
    if settings:
        raise TypeError(
            f"{item!r} is not a class, so it cannot take the settings {dict(settings)}."
        )
    return item


def _under(prefix: str, params: Params) -> dict[str, Any]:
    start = f"{prefix}__"
    return {
        name.removeprefix(start): value for name, value in params.items() if name.startswith(start)
    }


def _flat(items: Any) -> Iterator[Any]:
    for item in items.values() if isinstance(items, dict) else items:
        yield from _flat(item) if isinstance(item, dict | list | tuple) else [item]

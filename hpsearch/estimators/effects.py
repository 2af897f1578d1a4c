"""Which of a wrapper's parameters have an effect, and when two values have the same one."""

from typing import Any

import numpy as np

from hpsearch.errors import InputError
from hpsearch.estimators import dnn_arguments
from hpsearch.estimators.base import Wrapper
from hpsearch.estimators.params.auto import plan_training
from hpsearch.estimators.params.config import Settings, sort_params
from hpsearch.estimators.params.dnn import DEFAULTS, DNN
from hpsearch.estimators.params.domains import is_auto, is_list
from hpsearch.estimators.params.optimizers import OPTIMIZERS, lacks
from hpsearch.estimators.params.options import OPTION_DEFAULTS

_OF_HIDDEN_LAYERS = {"activation", "dropout_rate", "L1_regularizer", "L2_regularizer", "BatchOpt"}


def sound_settings(wrapper: Wrapper, **overrides: Any) -> Settings | None:
    """None if a name or value is wrong, which is `fit`'s to report."""
    try:
        settings, problems = sort_params(wrapper.stated_params() | overrides)
    except InputError:
        return None
    return None if problems else settings


def lacking_settings(settings: Settings) -> set[str]:
    """The `optimizer__*` parameters that are meant for another optimizer."""
    name = settings.optimizer_name
    return {
        f"optimizer__{each}" for each in settings.optimizer_settings if name and lacks(name, each)
    }


def idle_names(settings: Settings) -> set[str]:
    """The parameters, without `model__`, whose value makes no difference beside the others'."""
    idle = _idle_options(settings) - settings.arguments.keys() | lacking_settings(settings)
    return idle | _idle_dnn_arguments(settings) if settings.builder is DNN else idle


def _idle_options(settings: Settings) -> set[str]:
    # `fit` may yet be given epochs, callbacks or data, which only makes more of these idle.
    options = settings.options
    training = plan_training(options, n_rows=1000)
    is_idle = {
        "epoch_scale": not is_auto(options.epochs)
        or (training.schedule == "constant" and isinstance(options.patience, int | np.integer)),
        "warmup": training.schedule == "constant",
        "min_delta": training.stopping is None,
    }
    return {name for name, idle in is_idle.items() if idle}


def _idle_dnn_arguments(settings: Settings) -> set[str]:
    arguments = DEFAULTS | settings.arguments
    plain = dnn_arguments.canonical(arguments)
    idle = set()
    if is_list(arguments["neurons"]):
        idle.add("hidden_layers")
    elif not plain["neurons"]:
        idle.add("neurons")
    if "leaky_relu" not in (*plain["activation"], plain["activation_out"]):
        idle.add("leaky_slope")
    if not plain["neurons"]:
        idle |= _OF_HIDDEN_LAYERS | (set() if is_list(arguments["init_mode"]) else {"init_mode"})
    return idle


def canonical_param(settings: Settings, name: str, value: Any) -> tuple[str, Any]:
    """One spelling of a parameter that `settings` holds."""
    if name in ("model", "build_fn"):  # the function, since its file may have been edited
        return "model", settings.builder
    short = name.removeprefix("model__")
    if settings.builder is DNN and short in (*DEFAULTS, "optimizer__learning_rate"):
        plain = dnn_arguments.canonical(DEFAULTS | settings.arguments)
        if short.endswith("learning_rate"):
            if value is None and (optimizer := settings.optimizer_name):
                value = (
                    settings.optimizer_settings.get("learning_rate")
                    or OPTIMIZERS[optimizer].learning_rate
                )
            return "learning_rate", _builtin(value)
        short = "neurons" if short == "hidden_layers" else short
        return short, _builtin(plain[short])
    if name in OPTION_DEFAULTS and name not in settings.arguments:
        return name, _builtin(getattr(settings.options, name))
    return name if short in OPTION_DEFAULTS else short, _builtin(value)


def _builtin(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value

"""Sorting a wrapper's parameters by where they go, and refusing those that go nowhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators import dnn_arguments
from hpsearch.estimators.params.builders import Signature, find_builder, signature_of
from hpsearch.estimators.params.dnn import DEFAULTS, DNN
from hpsearch.estimators.params.domains import complaints, refuse
from hpsearch.estimators.params.optimizers import optimizer_name, optimizer_problems
from hpsearch.estimators.params.options import (
    OPTION_DEFAULTS,
    OPTION_RULES,
    SCIKERAS_OPTIONS,
    Options,
    read_options,
)

COMPILE_PARTS = ("optimizer", "loss", "metrics")
SUPPLIED = ("meta", "compile_kwargs", "params", "input_dim")  # to a builder that asks
_COMPILE_FLAGS = ("run_eagerly", "loss_weights", "weighted_metrics")
_FIT_OPTIONS = ("epochs", "batch_size", "shuffle", "validation_split", "class_weight", "verbose")
# The other arguments of Keras's `fit`, each with the value at which it does nothing.
KERAS_FIT = {
    "initial_epoch": 0,
    "validation_freq": 1,
    "steps_per_epoch": None,
    "validation_steps": None,
}
_NO_EFFECT_ON_RESULTS = (
    "validation_batch_size",
    "fit__validation_batch_size",
    "predict__batch_size",
    "predict__verbose",
)


@dataclass
class Settings:
    builder: Any
    params: Mapping[str, Any]  # all of them, as given
    options: Options = field(default_factory=Options)
    arguments: dict[str, Any] = field(default_factory=dict)  # the builder's
    compiling: dict[str, Any] = field(default_factory=dict)  # `loss`, `optimizer__beta_1`, ...
    callbacks: dict[str, Any] = field(default_factory=dict)  # and `callbacks__0__mode`, ...
    keras_fit: dict[str, Any] = field(default_factory=dict)
    validation_data: Any = None

    @property
    def optimizer_settings(self) -> dict[str, Any]:
        return {
            name.removeprefix("optimizer__"): value
            for name, value in self.compiling.items()
            if name.startswith("optimizer__")
        }

    @property
    def beside_optimizer(self) -> dict[str, Any]:
        """What else `compile` is told."""
        return {k: v for k, v in self.compiling.items() if not k.startswith("optimizer__")}

    @property
    def optimizer_name(self) -> str | None:
        """Of the optimizer that the `optimizer__*` settings go to, where that is known."""
        if self.builder is DNN:
            return optimizer_name(self.arguments.get("optimizer", DEFAULTS["optimizer"]))
        return optimizer_name(self.compiling.get("optimizer"))


def read_settings(params: Mapping[str, Any], classifies: bool) -> Settings:
    """Raises one InputError with all that is wrong, as far as can be told without data."""
    settings, problems = sort_params(params)
    if name := settings.optimizer_name:
        problems += optimizer_problems(name, settings.optimizer_settings)
    for name in ("scale_target",) if classifies else ("class_weight", "label_smoothing"):
        if name in params and name not in settings.arguments:
            problems.append(f"A {'classifier' if classifies else 'regressor'} has no {name!r}.")
    refuse(problems)
    return settings


def sort_params(params: Mapping[str, Any]) -> tuple[Settings, list[str]]:
    """The settings, and their problems, those of the optimizer's settings aside."""
    settings = Settings(_builder(params), params)
    signature = signature_of(settings.builder)
    options: dict[str, Any] = {}
    problems: list[str] = []
    # Routed names come last, so that `fit__epochs` wins over `epochs`, as in SciKeras.
    for name in sorted(
        params.keys() - {"model", "build_fn"}, key=lambda name: ("__" in name, name)
    ):
        problems += _place(name, params[name], settings, options, signature)

    if bad_options := complaints(options, OPTION_RULES):
        problems += bad_options
    else:
        settings.options = read_options(options)
    if settings.builder is DNN:
        problems += _dnn_problems(settings)
    else:
        problems += _builder_problems(settings, signature)
    return settings, problems


def _builder(params: Mapping[str, Any]) -> Any:
    model, build_fn = params["model"], params["build_fn"]
    if build_fn is not None and not (model is None or model is DNN or model is build_fn):
        raise InputError("Both model and build_fn are given. They mean the same: keep model.")
    return find_builder(model if build_fn is None else build_fn)


def _place(
    name: str, value: Any, settings: Settings, options: dict[str, Any], signature: Signature
) -> Iterator[str]:
    """Put one parameter where it belongs, or say why it has no place."""
    head, _, tail = name.partition("__")
    if name in OPTION_DEFAULTS:
        if name in signature.defaults and name not in SCIKERAS_OPTIONS:
            yield from _place_namesake(name, value, settings, signature)
        else:
            options[name] = value
    elif head == "fit" and tail in _FIT_OPTIONS and tail in settings.params:
        options[tail] = value
    elif head == "fit" and tail in KERAS_FIT:
        if value != KERAS_FIT[tail]:
            settings.keras_fit[tail] = value
    elif name == "fit__validation_data":
        settings.validation_data = value
    elif head == "callbacks" or name.startswith("fit__callbacks"):
        if tail not in ("", "callbacks") or value not in (None, [], ()):
            settings.callbacks[name] = value
    elif head in COMPILE_PARTS or head == "compile" or name in _COMPILE_FLAGS:
        _place_compiling(name.removeprefix("compile__"), value, settings, signature)
    elif name not in _NO_EFFECT_ON_RESULTS:
        yield from _place_argument(name, value, settings, signature)


def _place_compiling(name: str, value: Any, settings: Settings, signature: Signature) -> None:
    if name in signature.defaults and (value is not None or name == "metrics"):
        settings.arguments[name] = value
    is_dnn_argument = settings.builder is DNN and name in COMPILE_PARTS
    if not is_dnn_argument and ("__" in name or (value is not None and value is not False)):
        settings.compiling[name] = value


def _place_argument(
    name: str, value: Any, settings: Settings, signature: Signature
) -> Iterator[str]:
    argument = name.removeprefix("model__")
    if "__" in argument or not signature.takes(argument):
        known = [*signature.defaults, *(settings.params.keys() & OPTION_DEFAULTS), *COMPILE_PARTS]
        known += ["callbacks", *(f"fit__{option}" for option in (*_FIT_OPTIONS, *KERAS_FIT))]
        yield f"There is no parameter {name!r}.{did_you_mean(argument, known)}"
    elif argument in settings.arguments and repr(settings.arguments[argument]) != repr(value):
        yield (
            f"{argument}={settings.arguments[argument]!r} and {name}={value!r} are two "
            "spellings of one parameter. Keep one."
        )
    else:
        settings.arguments[argument] = value


def _place_namesake(
    name: str, value: Any, settings: Settings, signature: Signature
) -> Iterator[str]:
    """A builder's argument that is named like one of our options goes to the builder."""
    default = OPTION_DEFAULTS[name]
    if repr(value) != repr(default):
        settings.arguments[name] = value
    elif not (
        isinstance(default, str)
        or f"model__{name}" in settings.params
        or repr(signature.defaults[name]) == repr(default)
    ):
        yield f"{name!r} names an argument of both the wrapper and the builder. Give model__{name}."


def _dnn_problems(settings: Settings) -> Iterator[str]:
    yield from dnn_arguments.value_problems(settings.arguments) or dnn_arguments.length_problems(
        DEFAULTS | settings.arguments
    )
    rate = settings.arguments.get("learning_rate")
    if rate is not None and settings.optimizer_settings.get("learning_rate", rate) != rate:
        yield "learning_rate and optimizer__learning_rate are two spellings of one rate. Keep one."


def _builder_problems(settings: Settings, signature: Signature) -> Iterator[str]:
    for name in signature.defaults:
        if signature.requires(name) and name not in (*settings.arguments, *SUPPLIED):
            yield f"The builder needs its argument {name!r}. Give model__{name}."
    if settings.options.label_smoothing:
        yield "label_smoothing is for DNN. With your own builder, set it on the loss."

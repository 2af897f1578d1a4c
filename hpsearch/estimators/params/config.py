"""Parsing a wrapper's parameters: routing each to its place, and finding what is wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators.params.builders import COMPILE_PARTS, Builder, DNNBuilder
from hpsearch.estimators.params.declaration import (
    EstimatorType,
    ParamProblem,
    ProblemKind,
    bad_combination,
    unknown_name,
)
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.options import TrainingOptions, plan_training
from hpsearch.estimators.user_models.functions import find_callbacks, find_function
from hpsearch.estimators.user_models.tuner_builders import TunerBuilder, takes_hp
from hpsearch.estimators.user_models.user_builders import UserBuilder

TYPICAL_ROWS, TYPICAL_COLUMNS = 1000, 20

_OPTIONS = TrainingOptions.declarations()
_COMPILE_FLAGS = ("run_eagerly", "loss_weights", "weighted_metrics")
_FIT_OPTIONS = ("epochs", "batch_size", "shuffle", "validation_split", "class_weight", "verbose")
# SciKeras keeps these for itself. It would hand any other of our options to the builder.
SCIKERAS_OPTIONS = (*_FIT_OPTIONS, "random_state", "warm_start")
# The other arguments of Keras's `fit`, each with the value at which it does nothing.
_KERAS_FIT = {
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
_PREFIXES = (*COMPILE_PARTS, "model", "compile", "callbacks", "fit", "predict", "score")


@dataclass
class FitConfig:
    """One wrapper's parameters, parsed. Only `problems` means anything while there are any."""

    builder: DNNBuilder | UserBuilder
    estimator_type: EstimatorType
    options: TrainingOptions = field(default_factory=TrainingOptions)
    callbacks: dict[str, Any] = field(default_factory=dict)  # and `callbacks__0__mode`, ...
    keras_fit: dict[str, Any] = field(default_factory=dict)
    validation_data: Any = None
    dropped: set[str] = field(default_factory=set)  # settings of other optimizers
    problems: list[ParamProblem] = field(default_factory=list)

    def inactive(self) -> set[str]:
        """The parameters, without `model__`, whose values have no effect beside the others."""
        options = self.options.inactive() - self.builder.arguments.keys()
        return options | self.builder.inactive() | self.dropped

    def canonical(self, name: str, value: Any) -> tuple[str, Any]:
        """One of the parameters, in a spelling that is equal for all with the same effect."""
        if name in ("model", "build_fn"):  # the function, since its file may have been edited
            return "model", self.builder.function
        if name == "callbacks" and isinstance(value, str):
            return name, self.callbacks[name]
        if name in _OPTIONS and name not in self.builder.arguments:
            return self.options.canonical(name)
        short = name.removeprefix("model__")
        return self.builder.canonical(name if short in _OPTIONS else short, value)

    def cost(self) -> float:
        """Epochs times the work per row. The optimizer's pass is worth about six rows per batch."""
        work = self.builder.work_per_row(TYPICAL_COLUMNS)
        training = plan_training(self.options, TYPICAL_ROWS)
        return training.epochs_until(training.stop_at) * work * (1 + 6 / training.batch_size) / 1e6


def parse(
    params: Mapping[str, Any], estimator_type: EstimatorType, *, in_search: bool = False
) -> FitConfig:
    """In a search, an `optimizer__*` setting may be meant for other candidates' optimizers."""
    try:
        config = FitConfig(_builder(params), estimator_type)
    except InputError as error:
        problem = ParamProblem(ProblemKind.BAD_VALUE, ("model",), str(error))
        return FitConfig(DNNBuilder(DNN, params), estimator_type, problems=[problem])

    options: dict[str, Any] = {}
    problems: list[ParamProblem] = []
    # Routed names come last, so that `fit__epochs` wins over `epochs`, as in SciKeras.
    for name in sorted(params.keys() - {"model", "build_fn"}, key=lambda n: ("__" in n, n)):
        problems += _route(name, params[name], config, options)
    if in_search:
        config.dropped = config.builder.drop_foreign_settings()

    if bad_options := TrainingOptions.value_problems(options):
        problems += bad_options
    else:
        config.options = TrainingOptions.of(options)
    problems += config.builder.problems(config.options)
    config.problems = [
        replace(problem, names=tuple(_as_given(name, params) for name in problem.names))
        for problem in problems
    ]
    return config


def is_routed(name: str) -> bool:
    """Whether SciKeras would take an attribute of this name for a parameter, with any builder."""
    head, _, tail = name.partition("__")
    return head in _PREFIXES if tail else name in (*COMPILE_PARTS, *_COMPILE_FLAGS)


def routed_to_fit(**arguments: Any) -> dict[str, Any]:
    """Arguments of `fit` as the parameters that mean the same."""
    return {f"fit__{name}": value for name, value in arguments.items() if value is not None}


def _builder(params: Mapping[str, Any]) -> DNNBuilder | UserBuilder:
    model, build_fn = params["model"], params["build_fn"]
    if build_fn is not None and not (model is None or model is DNN or model is build_fn):
        raise InputError("Both model and build_fn are given. They mean the same: keep model.")
    function = find_function(model if build_fn is None else build_fn)
    if function is DNN:
        return DNNBuilder(function, params)
    return (TunerBuilder if takes_hp(function) else UserBuilder)(function, params)


def _as_given(name: str, params: Mapping[str, Any]) -> str:
    spellings = (f"{prefix}__{name}" for prefix in ("model", "fit", "compile"))
    return next((each for each in spellings if each in params), name)


def _route(
    name: str, value: Any, config: FitConfig, options: dict[str, Any]
) -> Iterator[ParamProblem]:
    """Put one parameter where it belongs, or say why it has no place."""
    builder = config.builder
    head, _, tail = name.partition("__")
    if name in _OPTIONS:
        if name in builder.signature.defaults and name not in SCIKERAS_OPTIONS:
            yield from _route_namesake(name, value, builder)
        elif _OPTIONS[name].only in (None, config.estimator_type):
            options[name] = value
        else:
            yield unknown_name(name, f"A {config.estimator_type} has no {name!r}.")
    elif head == "fit" and tail in _FIT_OPTIONS and tail in builder.params:
        options[tail] = value
    elif head == "fit" and tail in _KERAS_FIT:
        if value != _KERAS_FIT[tail]:
            config.keras_fit[tail] = value
    elif name == "fit__validation_data":
        config.validation_data = value
    elif head == "callbacks" or name.startswith("fit__callbacks"):
        if tail not in ("", "callbacks") or value not in (None, [], ()):
            yield from _route_callbacks(name, value, config)
    elif head in COMPILE_PARTS or name.startswith("compile__") or name in _COMPILE_FLAGS:
        builder.take_compile_param(name.removeprefix("compile__"), value)
    elif not (name in _NO_EFFECT_ON_RESULTS or name.startswith(("score__", "predict__callbacks"))):
        yield from _route_argument(name, value, builder)


def _route_callbacks(name: str, value: Any, config: FitConfig) -> Iterator[ParamProblem]:
    try:
        is_whole_list = name in ("callbacks", "fit__callbacks")
        config.callbacks[name] = find_callbacks(value) if is_whole_list else value
    except InputError as error:
        yield ParamProblem(ProblemKind.BAD_VALUE, (name,), str(error))


def _route_argument(name: str, value: Any, builder: Builder) -> Iterator[ParamProblem]:
    argument = name.removeprefix("model__")
    if "__" in argument or not builder.signature.takes(argument):
        known = [*builder.signature.defaults, *(builder.params.keys() & _OPTIONS), *COMPILE_PARTS]
        known += ["callbacks", *(f"fit__{option}" for option in (*_FIT_OPTIONS, *_KERAS_FIT))]
        yield unknown_name(name, f"There is no parameter {name!r}.{did_you_mean(argument, known)}")
    elif argument in builder.arguments and repr(builder.arguments[argument]) != repr(value):
        yield bad_combination(
            name,
            message=f"{argument}={builder.arguments[argument]!r} and {name}={value!r} are two "
            "spellings of one parameter. Keep one.",
        )
    else:
        builder.arguments[argument] = value


def _route_namesake(name: str, value: Any, builder: Builder) -> Iterator[ParamProblem]:
    """A builder's argument that is named like one of our options goes to the builder."""
    default = _OPTIONS[name].default
    if repr(value) != repr(default):
        builder.arguments[name] = value
    elif not (
        isinstance(default, str)
        or f"model__{name}" in builder.params
        or repr(builder.signature.defaults[name]) == repr(default)
    ):
        message = (
            f"{name!r} names an argument of both the wrapper and the builder. Give model__{name}."
        )
        yield bad_combination(name, "model", message=message)

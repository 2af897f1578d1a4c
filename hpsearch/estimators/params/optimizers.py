"""Optimizers by name, and the `optimizer__*` settings that each one has in Keras."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from hpsearch.description import CLIPPING, UPDATE_RULES, Optimizer
from hpsearch.errors import did_you_mean
from hpsearch.estimators.params.declaration import (
    ParamProblem,
    bad_combination,
    bad_values,
    unknown_name,
)
from hpsearch.estimators.params.domains import (
    FLAG,
    FRACTION,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    Domain,
    whole,
)

OPTIMIZERS = {
    "adam": Optimizer("adam"),
    "adamw": Optimizer("adam", weight_decay=0.004),
    "soap": Optimizer("soap"),
    "nadam": Optimizer("nadam"),
    "adamax": Optimizer("adamax"),
    "rmsprop": Optimizer("rmsprop"),
    "adagrad": Optimizer("adagrad"),
    "adadelta": Optimizer("adadelta", rho=0.95),
    "sgd": Optimizer("sgd", learning_rate=0.01),
    "momentum": Optimizer("sgd", learning_rate=0.01, momentum=0.9),
    "nesterov": Optimizer("sgd", learning_rate=0.01, momentum=0.9, nesterov=True),
}
# A rate may also be one of Keras's schedules, which are callable.
LEARNING_RATE = NOT_NEGATIVE | NONE | Domain("a Keras schedule", callable)

_DOMAINS = {
    "learning_rate": LEARNING_RATE,
    "weight_decay": NOT_NEGATIVE | NONE,
    "epsilon": POSITIVE,
    "initial_accumulator_value": NOT_NEGATIVE,
    **dict.fromkeys(("beta_1", "beta_2", "rho", "momentum", "ema_momentum"), FRACTION),
    **dict.fromkeys(("nesterov", "amsgrad", "centered", "use_ema"), FLAG),
    **dict.fromkeys((*CLIPPING, "loss_scale_factor"), POSITIVE | NONE),
    "ema_overwrite_frequency": whole(1) | NONE,
    "gradient_accumulation_steps": whole(2) | NONE,
}
# Keras has these and the description does not. All are off when zero, False or None.
_KERAS_ONLY_BY_RULE = {"adam": ("amsgrad",), "rmsprop": ("momentum", "centered")}
_PARTICULAR = {
    name
    for table in (UPDATE_RULES, _KERAS_ONLY_BY_RULE)
    for names in table.values()
    for name in names
}


def optimizer_name(optimizer: Any) -> str | None:
    """The key in OPTIMIZERS of a name or of one of Keras's own classes, if it has one."""
    if isinstance(optimizer, type) and optimizer.__module__.startswith("keras."):
        optimizer = optimizer.__name__
    known = isinstance(optimizer, str) and optimizer.lower() in OPTIMIZERS
    return optimizer.lower() if known else None


def lacks(name: str, setting: str) -> bool:
    """Whether `setting` belongs to other optimizers, and not to this one."""
    rule = OPTIMIZERS[name].rule
    return setting in _PARTICULAR - {*UPDATE_RULES[rule], *_KERAS_ONLY_BY_RULE.get(rule, ())}


def optimizer_problems(name: str, settings: Mapping[str, Any]) -> Iterator[ParamProblem]:
    for setting, value in settings.items():
        routed = f"optimizer__{setting}"
        message = f"The optimizer {name!r} has no setting {routed!r}."
        if setting not in _DOMAINS:
            valid = [f"optimizer__{known}" for known in _DOMAINS if not lacks(name, known)]
            yield unknown_name(routed, message + did_you_mean(routed, valid))
        elif lacks(name, setting):
            yield bad_combination(routed, "optimizer", message=message)
        else:
            yield from bad_values({routed: value}, {routed: _DOMAINS[setting]})
    if len(given := [f"optimizer__{each}" for each in CLIPPING if settings.get(each)]) > 1:
        message = f"{' and '.join(given)} each clip the gradients. Keep one."
        yield bad_combination(*given, message=message)


def describe_optimizer(name: str, settings: Mapping[str, Any]) -> tuple[Optimizer, dict[str, Any]]:
    """The optimizer, and those of the settings that only Keras can follow."""
    optimizer = OPTIMIZERS[name]
    fields = ("learning_rate", "weight_decay", *CLIPPING, *UPDATE_RULES[optimizer.rule])
    described: dict[str, Any] = {}
    keras_only = {}
    for setting, value in settings.items():
        if setting in fields and value is not None and not callable(value):
            described[setting] = bool(value) if setting == "nesterov" else float(value)
        elif value:
            keras_only[setting] = value
    return replace(optimizer, **described), keras_only

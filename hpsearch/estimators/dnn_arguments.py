"""The values that `DNN`'s arguments may take, and one spelling for each."""

from collections.abc import Iterator, Mapping
from typing import Any

from hpsearch.description import ACTIVATIONS, INITIALIZERS, LOSSES, METRICS
from hpsearch.estimators.limits import MAX_LAYERS
from hpsearch.estimators.params import domains as rules
from hpsearch.estimators.params.domains import Rule, any_case, is_flag, is_list, one_or_list, whole
from hpsearch.estimators.params.optimizers import LEARNING_RATE, OPTIMIZERS

_LONG_NAMES = {"mean_squared_error": "mse", "mean_absolute_error": "mae"}
# The wrappers encode the labels, so the two categorical cross-entropies are one loss to them.
LOSS_NAMES = {
    **{name: name for name in LOSSES},
    **_LONG_NAMES,
    "sparse_categorical_crossentropy": "categorical_crossentropy",
}
METRIC_NAMES = {
    **{name: name for name in METRICS},
    **_LONG_NAMES,
    "acc": "accuracy",
    "root_mean_squared_error": "rmse",
}
OUTPUT_OF_LOSS = {"binary_crossentropy": "sigmoid", "categorical_crossentropy": "softmax"}

_STRENGTH = rules.NOT_NEGATIVE | rules.FLAG | rules.NONE
_KERAS_OBJECT = Rule(
    "a Keras object", lambda value: callable(value) or hasattr(value, "get_config")
)
_METRIC = Rule("a metric's name", lambda value: isinstance(value, str)) | _KERAS_OBJECT
_RULES = {
    "input_dim": whole(1),
    "neurons": one_or_list(whole(1)),
    "hidden_layers": Rule(
        f"a whole number from 0 to {MAX_LAYERS}",
        lambda value: rules.is_whole(value) and 0 <= value <= MAX_LAYERS,
    ),
    "activation": one_or_list(any_case(*ACTIVATIONS)),
    "leaky_slope": rules.NOT_NEGATIVE,
    "init_mode": one_or_list(any_case(*INITIALIZERS, "none") | rules.NONE),
    "dropout_rate": rules.FRACTION | rules.FALSE | rules.NONE,
    "L1_regularizer": _STRENGTH,
    "L2_regularizer": _STRENGTH,
    "BatchOpt": rules.FLAG,
    "optimizer": any_case(*OPTIMIZERS) | _KERAS_OBJECT,
    "learning_rate": LEARNING_RATE,
    "Nout": whole(1),
    "activation_out": any_case(*ACTIVATIONS, "softmax", "none") | rules.NONE,
    "loss": any_case(*LOSS_NAMES) | _KERAS_OBJECT,
    "metrics": one_or_list(_METRIC) | rules.NONE,
}


def value_problems(arguments: Mapping[str, Any]) -> list[str]:
    return rules.complaints(arguments, _RULES)


def combination_problems(arguments: Mapping[str, Any]) -> Iterator[str]:
    """What is wrong between the values of a full set of arguments, each valid alone."""
    yield from length_problems(arguments)
    loss, output = loss_name(arguments["loss"]), _name(arguments["activation_out"], "linear")
    if isinstance(loss, str) and OUTPUT_OF_LOSS.get(loss, output) != output:
        yield (
            f"loss={arguments['loss']!r} needs activation_out={OUTPUT_OF_LOSS[loss]!r}, "
            f"not {arguments['activation_out']!r}. For regression, use loss='mse', "
            "which SciKeras's own wrappers pass on only as model__loss."
        )
    if output == "softmax" and arguments["Nout"] == 1:
        yield "activation_out='softmax' needs Nout of 2 or more, one a class."


def length_problems(arguments: Mapping[str, Any]) -> Iterator[str]:
    depth = len(_widths(arguments))
    if depth > MAX_LAYERS:
        yield f"neurons lists {depth} layers, and the limit is {MAX_LAYERS}."
    for name, lengths in ("activation", [depth]), ("init_mode", [depth, depth + 1]):
        if is_list(value := arguments[name]) and len(value) not in lengths:
            yield (
                f"{name}={value!r} lists {len(value)}, but the network has {depth} hidden "
                f"layers. List {' or '.join(map(str, lengths))}, or give one name."
            )


def canonical(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A full set of valid arguments in one spelling, with a list entry for each layer."""
    widths = _widths(arguments)
    initializers = _per_layer(arguments["init_mode"], len(widths), "glorot_uniform")
    optimizer, metrics = arguments["optimizer"], arguments["metrics"]
    return {
        **arguments,
        "neurons": widths,
        "activation": _per_layer(arguments["activation"], len(widths), "linear"),
        "leaky_slope": float(arguments["leaky_slope"]),
        "init_mode": [*initializers, "glorot_uniform"][: len(widths) + 1],
        "dropout_rate": float(arguments["dropout_rate"] or 0),
        "L1_regularizer": _strength(arguments["L1_regularizer"]),
        "L2_regularizer": _strength(arguments["L2_regularizer"]),
        "BatchOpt": bool(arguments["BatchOpt"]),
        "optimizer": optimizer.lower() if isinstance(optimizer, str) else optimizer,
        "activation_out": _name(arguments["activation_out"], "linear"),
        "loss": loss_name(arguments["loss"]),
        "metrics": list(metrics) if is_list(metrics) else [] if metrics is None else [metrics],
    }


def keras_objects(plain: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the canonical optimizer, loss and metrics that take Keras to understand."""
    found = {
        name: plain[name] for name in ("optimizer", "loss") if not isinstance(plain[name], str)
    }
    if not all(isinstance(name, str) and name in METRIC_NAMES for name in plain["metrics"]):
        found["metrics"] = plain["metrics"]
    return found


def loss_name(loss: Any) -> Any:
    return LOSS_NAMES[loss.lower()] if isinstance(loss, str) else loss


def _widths(arguments: Mapping[str, Any]) -> list[int]:
    neurons = arguments["neurons"]
    return list(map(int, neurons if is_list(neurons) else [neurons] * arguments["hidden_layers"]))


def _per_layer(value: Any, depth: int, default: str) -> list[str]:
    return [_name(item, default) for item in (value if is_list(value) else [value] * depth)]


def _name(value: str | None, default: str) -> str:
    return default if value is None or value.lower() == "none" else str(value).lower()


def _strength(value: Any) -> float:
    return 0.01 if is_flag(value) and value else float(value or 0)

"""From a compiled Keras model to a description, where the engine would train the same model."""

from collections.abc import Callable, Iterator
from inspect import signature
from numbers import Real
from types import FunctionType
from typing import Any

import keras

from hpsearch.description import (
    CLIPPING,
    EPOCH_METRICS,
    LINKS,
    RATE_SCHEDULES,
    UPDATE_RULES,
    Activation,
    Dropout,
    Layer,
    Loss,
    Network,
    Optimizer,
    RateSchedule,
    TrainingMetric,
)
from hpsearch.description.metrics import KERAS_EPSILON
from hpsearch.keras_side.building import ERROR_METRICS, LOSSES, OPTIMIZERS
from hpsearch.keras_side.reading.allow_list import (
    KerasOnly,
    check_config,
    check_decays_everything,
    check_unpatched,
)
from hpsearch.keras_side.reading.layers import read_layers
from hpsearch.keras_side.running import is_sparse, loss_of
from hpsearch.keras_side.storing import portable

_RULES = {kind: rule for rule, kind in OPTIMIZERS.items()} | {keras.optimizers.AdamW: "adam"}
_LOSS_NAMES = {
    **{kind: name for name, kind in LOSSES.items()},
    **{keras.losses.get(name): name for name in LOSSES},
    keras.losses.SparseCategoricalCrossentropy: "categorical_crossentropy",
    keras.losses.sparse_categorical_crossentropy: "categorical_crossentropy",
}
_ERROR_NAMES = {kind.__name__: name for name, kind in ERROR_METRICS.items()}
_USUAL_IN_METRICS = {
    "dtype": "float32",
    "summation_method": "interpolation",
    "class_aggregation": "uniform_average",
    "num_regressors": 0,
}


def read_model(model: keras.Model) -> tuple[Network | None, str | None]:
    """The description, or else the reason why only Keras can train the model."""
    try:
        if (backend := keras.config.backend()) != "tensorflow":
            raise KerasOnly(f"Keras's backend is {backend}")
        if (epsilon := keras.config.epsilon()) != KERAS_EPSILON:
            raise KerasOnly(f"Keras's epsilon is {epsilon}")
        with portable(model):  # so that each part has a config
            graph = read_layers(model)
            optimizer = _read_optimizer(model.optimizer)
            loss = _read_loss(model, graph.layers, graph.widths[-1])
            metrics = tuple(_read_metrics(model, graph.widths[-1]))
    except KerasOnly as reason:
        return None, str(reason)
    return Network(graph.widths[0], graph.layers, optimizer, loss, metrics, graph.sources), None


def _read_optimizer(optimizer: keras.Optimizer) -> Optimizer:
    if type(optimizer) not in _RULES:
        raise KerasOnly(f"the optimizer is {type(optimizer).__name__}")
    check_unpatched("the optimizer", optimizer)
    check_decays_everything(optimizer)
    if optimizer.built and int(optimizer.iterations):
        raise KerasOnly("the optimizer has already taken steps")
    rule, config = _RULES[type(optimizer)], optimizer.get_config()
    read = ("weight_decay", *CLIPPING, *UPDATE_RULES[rule])
    free = {"name", "ema_momentum", "learning_rate", *read}
    check_config("the optimizer", config, free, {"momentum": 0})
    settings: dict[str, Any] = {name: float(config[name] or 0) for name in read}
    settings |= {name: max(settings[name], 0.0) for name in CLIPPING}  # Keras ignores one below 0
    if (
        isinstance(optimizer.learning_rate, keras.Variable)
        and type(config["learning_rate"]) is float
    ):
        settings["learning_rate"] = config["learning_rate"]
    else:
        settings["schedule"] = _read_schedule(config["learning_rate"])
    settings["nesterov"] = bool(config.get("nesterov"))
    return Optimizer(rule, **settings)


def _read_schedule(entry: Any) -> RateSchedule:
    is_stock = isinstance(entry, dict) and entry.get("module") == "keras.optimizers.schedules"
    if not is_stock or entry["class_name"] not in RATE_SCHEDULES:
        raise KerasOnly("the learning rate is a custom schedule")
    kind, config = entry["class_name"], entry["config"]
    settings = _read_settings(f"the schedule {kind}", config, RATE_SCHEDULES[kind], 1, {})
    values = dict(settings)
    if kind == "PiecewiseConstantDecay":
        first_rate, boundaries = values["values"][0], values["boundaries"]
        if list(boundaries) != sorted(map(int, boundaries)):
            raise KerasOnly(f"the schedule {kind} has boundaries={list(boundaries)}")
    else:
        first_rate = values["initial_learning_rate"]
    if not isinstance(first_rate, float):  # Keras computes in the type of this one
        raise KerasOnly(f"the schedule {kind} starts at {first_rate!r}, which is not a float")
    return RateSchedule(kind, settings)


def _read_settings(
    subject: str,
    config: dict[str, Any],
    function: Callable[..., Any],
    n_arrays: int,
    fixed: dict[str, Any],
) -> tuple[tuple[str, Any], ...]:
    """The values of the arguments that the function takes after its arrays."""
    names = list(signature(function).parameters)[n_arrays:]
    check_config(subject, config, {"name", *names}, fixed)
    return tuple((name, _plain(subject, name, config[name])) for name in names)


def _plain(subject: str, name: str, value: Any) -> Any:
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value["config"]["value"]
    if isinstance(value, list | tuple):
        return tuple(_plain(subject, name, each) for each in value)
    if not isinstance(value, Real | str | None):
        raise KerasOnly(f"{subject} has an array or a tensor as its {name}")
    return value


def has_known_loss(model: keras.Model) -> bool:
    return _kind_of(loss_of(model)) in _LOSS_NAMES


def _kind_of(loss: Any) -> Any:
    return loss if isinstance(loss, FunctionType) else type(loss)


def _read_loss(model: keras.Model, layers: tuple[Layer, ...], width: int) -> Loss:
    loss = loss_of(model)
    kind = _kind_of(loss)
    if kind not in _LOSS_NAMES:
        raise KerasOnly(f"the loss is {loss if isinstance(loss, str) else kind.__name__}")
    name, config = _LOSS_NAMES[kind], {}
    if isinstance(loss, keras.Loss):
        check_unpatched("the loss", loss)
        config = loss.get_config()
    if kind is keras.losses.Huber:  # whose own config lacks its delta in Keras 3.13
        config["delta"] = super(keras.losses.Huber, loss).get_config()["delta"]
    free = {"name", "from_logits", "delta"} | (set() if is_sparse(loss) else {"label_smoothing"})
    fixed = {"reduction": "sum_over_batch_size", "axis": -1, "label_smoothing": 0}
    check_config("the loss", config, free, fixed)
    if name in LINKS:
        _check_head(name, bool(config.get("from_logits")), layers, width)
    return Loss(name, float(config.get("label_smoothing", 0)), float(config.get("delta", 1)))


def _check_head(loss: str, from_logits: bool, layers: tuple[Layer, ...], width: int) -> None:
    """Keras works from the logits only in these two cases. Otherwise it clips probabilities."""
    heads: list[Layer] = [Activation(link) for link in LINKS.values()]
    last = next((layer for layer in reversed(layers) if not isinstance(layer, Dropout)), None)
    if from_logits and last in heads:
        raise KerasOnly(f"{loss} has from_logits=True, but the model gives probabilities")
    if not from_logits and layers[-1:] != (Activation(LINKS[loss]),):
        raise KerasOnly(f"the last layer before {loss} is not a {LINKS[loss]}")
    if loss == "categorical_crossentropy" and width == 1:
        raise KerasOnly(f"{loss} is given one output")


def _read_metrics(model: keras.Model, width: int) -> Iterator[TrainingMetric]:
    config = model.get_compile_config()
    free = {"optimizer", "metrics", "steps_per_execution", "jit_compile"}
    check_config("compile", config, free, {"loss": keras.saving.serialize_keras_object(model.loss)})
    entries = config["metrics"] or []
    if isinstance(entries, dict):  # a tuple is serialised as one too
        if entries.get("class_name") != "__tuple__":
            raise KerasOnly("the metrics are given by output name")
        entries = entries["config"]["value"]
    keys = {"loss"}
    for entry in entries:
        metric = _read_metric(entry, width, is_sparse(loss_of(model)))
        if metric.key in keys:
            raise KerasOnly(f"two metrics are named {metric.key!r}")
        keys.add(metric.key)
        yield metric


def _read_metric(entry: Any, width: int, sparse: bool) -> TrainingMetric:
    if isinstance(entry, str) and entry in ("accuracy", "acc"):
        return TrainingMetric("accuracy", entry)
    key = entry if isinstance(entry, str) else None
    if key is not None:
        entry = keras.saving.serialize_keras_object(keras.metrics.get(key))
    if not isinstance(entry, dict):
        raise KerasOnly("the metrics are nested lists")

    # The accuracy that suits the labels is the engine's. Errors against class numbers are not.
    accuracy = "Binary" if width == 1 else "SparseCategorical" if sparse else "Categorical"
    covered = {f"{accuracy}Accuracy": "accuracy"} | ({} if sparse else _ERROR_NAMES)
    kind, config = entry["class_name"], entry["config"]
    is_computed = kind in EPOCH_METRICS and not sparse
    if not (kind in covered or is_computed) or entry["module"] != "keras.metrics":
        raise KerasOnly(f"there is the metric {config if kind == 'function' else kind}")
    subject, key = f"the metric {kind}", key or config["name"]
    if kind in covered and config.get("threshold", 0.5) == 0.5:
        check_config(subject, config, {"name", "threshold"}, _USUAL_IN_METRICS)
        return TrainingMetric(covered[kind], key)
    if config.get("curve", "ROC") not in ("ROC", "PR"):
        raise KerasOnly(f"{subject} has curve={config['curve']!r}")
    if not isinstance(config.get("thresholds"), float | None):
        raise KerasOnly(f"{subject} has several thresholds")
    settings = _read_settings(subject, config, EPOCH_METRICS[kind], 2, _USUAL_IN_METRICS)
    return TrainingMetric(kind, key, settings)

"""From a description to a compiled model of stock Keras layers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
from keras import losses, metrics, optimizers

from hpsearch.description import (
    CLIPPING,
    EPOCH_METRICS,
    INPUT,
    LINKS,
    UPDATE_RULES,
    Activation,
    Dense,
    Network,
    Node,
    Optimizer,
    TrainingMetric,
)
from hpsearch.keras_side.building_layers import dense, keras_layer
from hpsearch.keras_side.scikeras_compat import compile_kwargs
from hpsearch.keras_side.soap import Soap

# Keras's classes for the names in a description.
OPTIMIZERS = {
    "sgd": optimizers.SGD,
    "adam": optimizers.Adam,
    "soap": Soap,
    "nadam": optimizers.Nadam,
    "adamax": optimizers.Adamax,
    "rmsprop": optimizers.RMSprop,
    "adagrad": optimizers.Adagrad,
    "adadelta": optimizers.Adadelta,
}
LOSSES = {
    "binary_crossentropy": losses.BinaryCrossentropy,
    "categorical_crossentropy": losses.CategoricalCrossentropy,
    "mse": losses.MeanSquaredError,
    "mae": losses.MeanAbsoluteError,
    "huber": losses.Huber,
    "poisson": losses.Poisson,
}
ERROR_METRICS = {
    "mae": metrics.MeanAbsoluteError,
    "mse": metrics.MeanSquaredError,
    "rmse": metrics.RootMeanSquaredError,
}


def build_model(
    network: Network, weights: Sequence[np.ndarray] | None = None, compile: bool = True
) -> keras.Model:
    """A `Sequential` for a chain, and a functional model for any other graph."""
    with _in_float32():
        model, made = _connect(network)
    if weights is not None:
        for layer, (_, arrays) in zip(made, network.with_weights(weights), strict=True):
            if layer is not None:
                layer.set_weights(arrays)
    return compile_model(model, network, {}) if compile else model


def _connect(network: Network) -> tuple[keras.Model, list[keras.Layer | None]]:
    made = list(keras_layers(network))
    inputs = keras.Input((network.n_inputs,))
    if network.is_chain:
        model = keras.Sequential([inputs, *(layer for _, layer in made if layer is not None)])
    else:
        tensors = {INPUT: inputs}
        for node, layer in made:
            read = [tensors[source] for source in node.sources]
            given = read if len(read) > 1 else read[0]
            tensors[node.number] = given if layer is None else layer(given)
        model = keras.Model(inputs, tensors[len(made)])
    return model, [layer for _, layer in made]


@contextmanager
def _in_float32() -> Iterator[None]:
    """A description's arithmetic does not depend on the user's global mixed-precision policy."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


def compile_model(
    model: keras.Model, network: Network, overrides: Mapping[str, Any]
) -> keras.Model:
    """Compile as described, but for the `overrides`, which are in SciKeras's spelling."""
    parts: dict[str, Any] = {
        "metrics": [_metric(each, network) for each in network.metrics] or None
    }
    if "optimizer" not in overrides:
        parts |= _optimizer_parts(network.optimizer)
    if "loss" not in overrides:
        parts |= _loss_parts(network, tuned=any(name.startswith("loss__") for name in overrides))
    model.compile(**compile_kwargs(parts | dict(overrides)))
    return model


def keras_layers(network: Network) -> Iterator[tuple[Node, keras.Layer | None]]:
    """An activation goes inside the Dense layer before it, where people expect to find it."""
    readers = Counter(source for node in network.nodes for source in node.sources)
    inside = {
        node.sources[0]: node.layer.name
        for node in network.nodes
        if isinstance(node.layer, Activation)
        and node.layer.name != "leaky_relu"
        and readers[node.sources[0]] == 1
    }
    fused = set()
    for node in network.nodes:
        if isinstance(node.layer, Dense) and node.number in inside:
            fused.add(node.number)
            yield node, dense(node.layer, node.n_inputs, inside[node.number])
        else:
            yield node, None if node.sources[0] in fused else keras_layer(node.layer, node.n_inputs)


def _optimizer_parts(optimizer: Optimizer) -> dict[str, Any]:
    is_adamw = optimizer.rule == "adam" and optimizer.weight_decay
    names = ("learning_rate", *UPDATE_RULES[optimizer.rule])
    settings = {name: getattr(optimizer, name) for name in names}
    settings |= {name: getattr(optimizer, name) or None for name in ("weight_decay", *CLIPPING)}
    if schedule := optimizer.schedule:
        kind = getattr(optimizers.schedules, schedule.name)
        settings["learning_rate"] = kind(**dict(schedule.settings))
    return {
        "optimizer": optimizers.AdamW if is_adamw else OPTIMIZERS[optimizer.rule],
        **{f"optimizer__{name}": value for name, value in settings.items()},
    }


def _loss_parts(network: Network, tuned: bool) -> dict[str, Any]:
    loss = network.loss
    settings: dict[str, Any] = {}
    if loss.name in LINKS and network.logits == len(network.layers):
        settings["loss__from_logits"] = True
    if loss.label_smoothing:
        settings["loss__label_smoothing"] = loss.label_smoothing
    if loss.delta != 1:
        settings["loss__delta"] = loss.delta
    return {"loss": LOSSES[loss.name] if settings or tuned else loss.name, **settings}


def _metric(metric: TrainingMetric, network: Network) -> Any:
    if metric.name in EPOCH_METRICS:
        return getattr(metrics, metric.name)(name=metric.key, **dict(metric.settings))
    if metric.key in ("accuracy", "acc", "mae", "mse"):
        return metric.key
    if metric.name in ERROR_METRICS:
        return ERROR_METRICS[metric.name](name=metric.key)
    binary = network.widths[-1] == 1
    return (metrics.BinaryAccuracy if binary else metrics.CategoricalAccuracy)(name=metric.key)

"""From a description to a model of stock Keras layers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers

from hpsearch.description import (
    UPDATE_RULES,
    Activation,
    BatchNorm,
    Dense,
    Dropout,
    Layer,
    Metric,
    Network,
    Optimizer,
)
from hpsearch.keras_side.catalogue import ERROR_METRICS, LINKS, LOSSES, OPTIMIZERS
from hpsearch.keras_side.routing import compile_kwargs
from hpsearch.keras_side.storing import custom_objects

MeanAndDeviation = tuple[np.ndarray, np.ndarray]


def build_model(
    network: Network, weights: Sequence[np.ndarray] | None = None, compile: bool = True
) -> keras.Model:
    model = keras.Sequential([keras.Input((network.n_inputs,)), *_keras_layers(network.layers)])
    if weights is not None:
        model.set_weights(weights)
    return compile_model(model, network, {}) if compile else model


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


def surround(
    model: keras.Model,
    inputs: MeanAndDeviation | None,
    target: MeanAndDeviation | None,
    link: str | None,
    is_chain: bool,
) -> keras.Model:
    """The model with weightless layers that standardise its inputs and undo its target's scaling,
    or turn its logits into probabilities. It shares the model's weights."""
    if not (inputs or target or link):
        return _ready_to_save(model)
    stack = (
        [each for each in model.layers if type(each) is not layers.InputLayer]
        if is_chain
        else [model]
    )
    if inputs:
        mean, deviation = inputs
        stack.insert(
            0,
            layers.Rescaling(
                1 / deviation, -mean / deviation, dtype="float64", name="standardise_inputs"
            ),
        )
    if target:
        mean, deviation = target
        stack.append(layers.Rescaling(deviation, mean, dtype="float64", name="restore_target"))
    if link:
        stack.append(layers.Activation(link, name="probabilities"))

    shape = (
        model.get_build_config()["input_shape"]
        if not hasattr(model, "inputs")
        else model.inputs[0].shape
    )
    whole = keras.Sequential([keras.Input(shape[1:], dtype="float64" if inputs else None), *stack])
    if model.compiled and not link:
        with keras.saving.custom_object_scope(custom_objects(model)):
            whole.compile_from_config(model.get_compile_config())
    return _ready_to_save(whole)


def _ready_to_save(model: keras.Model) -> keras.Model:
    """Keras warns when it loads a file whose optimizer had not made its variables."""
    if model.compiled and not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    return model


def _keras_layers(described: Sequence[Layer]) -> Iterator[keras.Layer]:
    """An activation goes inside the Dense layer before it, where people expect to find it."""
    remaining = list(described)
    while remaining:
        match remaining.pop(0), remaining[:1]:
            case Dense() as dense, [Activation(name=name)] if name != "leaky_relu":
                remaining.pop(0)
                yield _dense(dense, name)
            case Dense() as dense, _:
                yield _dense(dense, None)
            case Activation(name="leaky_relu", slope=slope), _:
                yield layers.LeakyReLU(negative_slope=slope)
            case Activation(name=name), _:
                yield layers.Activation(name)
            case BatchNorm(momentum=momentum, epsilon=epsilon), _:
                yield layers.BatchNormalization(momentum=momentum, epsilon=epsilon)
            case Dropout(rate=rate), _:
                yield layers.Dropout(rate)


def _dense(dense: Dense, activation: str | None) -> keras.Layer:
    if dense.l1:
        penalty = (
            keras.regularizers.L1L2(dense.l1, dense.l2)
            if dense.l2
            else keras.regularizers.L1(dense.l1)
        )
    else:
        penalty = keras.regularizers.L2(dense.l2) if dense.l2 else None
    return layers.Dense(
        dense.units,
        activation=activation,
        use_bias=dense.use_bias,
        kernel_initializer=dense.initializer,
        kernel_regularizer=penalty,
    )


def _optimizer_parts(optimizer: Optimizer) -> dict[str, Any]:
    is_adamw = optimizer.rule == "adam" and optimizer.weight_decay
    names = ("learning_rate", *UPDATE_RULES[optimizer.rule])
    return {
        "optimizer": keras.optimizers.AdamW if is_adamw else OPTIMIZERS[optimizer.rule],
        "optimizer__weight_decay": optimizer.weight_decay or None,
        **{f"optimizer__{name}": getattr(optimizer, name) for name in names},
    }


def _loss_parts(network: Network, tuned: bool) -> dict[str, Any]:
    loss = network.loss
    settings: dict[str, Any] = {}
    if loss.name in LINKS and network.layers[-1] != Activation(LINKS[loss.name]):
        settings["loss__from_logits"] = True
    if loss.label_smoothing:
        settings["loss__label_smoothing"] = loss.label_smoothing
    if loss.delta != 1:
        settings["loss__delta"] = loss.delta
    return {"loss": LOSSES[loss.name] if settings or tuned else loss.name, **settings}


def _metric(metric: Metric, network: Network) -> Any:
    if metric.key in ("accuracy", "acc", "mae", "mse"):
        return metric.key
    if metric.name in ERROR_METRICS:
        return ERROR_METRICS[metric.name](name=metric.key)
    binary = network.widths[-1] == 1
    return (keras.metrics.BinaryAccuracy if binary else keras.metrics.CategoricalAccuracy)(
        name=metric.key
    )

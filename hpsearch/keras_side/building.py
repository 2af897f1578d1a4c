"""From a description to a compiled model of stock Keras layers, which plain Keras loads."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import singledispatch
from typing import Any

import keras
import numpy as np
from keras import layers, losses, metrics, ops, optimizers

from hpsearch.description import (
    CLIPPING,
    EPOCH_METRICS,
    INPUT,
    LINKS,
    UPDATE_RULES,
    Activation,
    Add,
    BatchNorm,
    Bins,
    Combinations,
    Concatenate,
    Cosine,
    Dense,
    Dropout,
    Layer,
    LayerNorm,
    Lookup,
    Mix,
    Network,
    Node,
    Normalization,
    Optimizer,
    PiecewiseLinear,
    Scale,
    Select,
    TrainingMetric,
)
from hpsearch.description.embeddings import COMBINATION_LIMIT, INITIAL_RISE, NUMBER_EMBEDDING_SIZE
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
    network: Network,
    weights: Sequence[np.ndarray] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> keras.Model:
    """Compiled as described, but for the `overrides`, which are in SciKeras's spelling."""
    with _in_float32():
        made = list(keras_layers(network))
        model = _connect(network, made)
    if weights is not None:
        for (_, layer), (_, arrays) in zip(made, network.with_weights(weights), strict=True):
            if layer is not None:
                layer.set_weights(arrays)
    _compile(model, network, overrides or {})
    return model


def _connect(network: Network, made: list[tuple[Node, keras.Layer | None]]) -> keras.Model:
    """A `Sequential` for a chain, and a functional model for any other graph."""
    inputs = keras.Input((network.n_inputs,))
    if network.is_chain:
        return keras.Sequential([inputs, *(layer for _, layer in made if layer is not None)])
    tensors = {INPUT: inputs}
    for node, layer in made:
        read = [tensors[source] for source in node.sources]
        given = read if len(read) > 1 else read[0]
        tensors[node.number] = given if layer is None else layer(given)
    return keras.Model(inputs, tensors[len(made)])


@contextmanager
def _in_float32() -> Iterator[None]:
    """A description's arithmetic does not depend on the user's global mixed-precision policy."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


def _compile(model: keras.Model, network: Network, overrides: Mapping[str, Any]) -> None:
    parts: dict[str, Any] = {
        "metrics": [_metric(each, network) for each in network.metrics] or None
    }
    if "optimizer" not in overrides:
        parts |= _optimizer_parts(network.optimizer)
    if "loss" not in overrides:
        parts |= _loss_parts(network, tuned=any(name.startswith("loss__") for name in overrides))
    model.compile(**compile_kwargs(parts | dict(overrides)))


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


@singledispatch
def keras_layer(layer: Layer, n_inputs: int) -> keras.Layer:
    """One Keras layer with the same weights, in the same order. It may be a small model."""
    raise NotImplementedError(f"There is no Keras layer for {type(layer).__name__}.")


@keras_layer.register
def dense(layer: Dense, n_inputs: int, activation: str | None = None) -> keras.Layer:
    return layers.Dense(
        layer.units,
        activation=activation,
        use_bias=layer.use_bias,
        kernel_initializer=layer.initializer,
        kernel_regularizer=_regularizer(layer.l1, layer.l2),
        bias_regularizer=_regularizer(layer.bias_l1, layer.bias_l2),
        kernel_constraint=_constraint(layer.max_norm),
        bias_constraint=_constraint(layer.bias_max_norm),
    )


def _regularizer(l1: float, l2: float) -> keras.Regularizer | None:
    if l1 and l2:
        return keras.regularizers.L1L2(l1, l2)
    if l1:
        return keras.regularizers.L1(l1)
    return keras.regularizers.L2(l2) if l2 else None


def _constraint(max_norm: float) -> keras.constraints.Constraint | None:
    return keras.constraints.MaxNorm(max_norm) if max_norm else None


@keras_layer.register
def _activation(layer: Activation, n_inputs: int) -> keras.Layer:
    if layer.name == "leaky_relu":
        return layers.LeakyReLU(negative_slope=layer.slope)
    return layers.Activation(layer.name)


@keras_layer.register
def _batch_norm(layer: BatchNorm, n_inputs: int) -> keras.Layer:
    return layers.BatchNormalization(momentum=layer.momentum, epsilon=layer.epsilon)


@keras_layer.register
def _layer_norm(layer: LayerNorm, n_inputs: int) -> keras.Layer:
    return layers.LayerNormalization(epsilon=layer.epsilon)


@keras_layer.register
def _normalization(layer: Normalization, n_inputs: int) -> keras.Layer:
    mean, variance = (np.array(each, np.float32) for each in (layer.mean, layer.variance))
    axis = -1 if mean.ndim else None
    if not layer.is_adapted:
        return layers.Normalization(axis, mean, variance)
    adapted = layers.Normalization(axis)
    adapted.build((None, n_inputs))
    adapted.set_weights([mean, variance, np.array(0)])
    adapted.finalize_state()
    return adapted


@keras_layer.register
def _dropout(layer: Dropout, n_inputs: int) -> keras.Layer:
    return layers.Dropout(layer.rate)


@keras_layer.register
def _scale(layer: Scale, n_inputs: int) -> keras.Layer:
    return _factor_per_unit(n_inputs, "ones")


@keras_layer.register
def _add(layer: Add, n_inputs: int) -> keras.Layer:
    return layers.Add()


@keras_layer.register
def _concatenate(layer: Concatenate, n_inputs: int) -> keras.Layer:
    return layers.Concatenate()


@keras_layer.register
def _mix(layer: Mix, n_inputs: int) -> keras.Layer:
    first, second = keras.Input((n_inputs,)), keras.Input((n_inputs,))
    mixed = first + _factor_per_unit(n_inputs, "zeros")(second - first)
    return _block("mix", [first, second], mixed)


@keras_layer.register
def _select(layer: Select, n_inputs: int) -> keras.Layer:
    x = keras.Input((n_inputs,))
    return _block("select", x, ops.take(x, list(layer.columns), axis=1))


@keras_layer.register
def _combinations(layer: Combinations, n_inputs: int) -> keras.Layer:
    x = keras.Input((n_inputs,))
    sums = ops.add(ops.matmul(ops.take(x, list(layer.columns), axis=1), layer.kernel), layer.bias)
    clipped = COMBINATION_LIMIT * ops.tanh(sums / COMBINATION_LIMIT)
    return _block("combinations", x, ops.concatenate([x, clipped], axis=1))


@keras_layer.register
def _bins(layer: Bins, n_inputs: int) -> keras.Layer:
    """A position is the sum of how far the value has come through each bin."""
    shape = (n_inputs, max(map(len, layer.edges)) - 1)
    starts, slopes = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for column, edges in enumerate(layer.edges):
        starts[column, : len(edges) - 1] = edges[:-1]
        slopes[column, : len(edges) - 1] = 1 / np.diff(edges)
    x = keras.Input((n_inputs,))
    through = ops.multiply(ops.subtract(ops.expand_dims(x, -1), starts), slopes)
    return _block("bins", x, ops.sum(ops.clip(through, 0, 1), axis=-1))


@keras_layer.register
def _piecewise_linear(layer: PiecewiseLinear, n_inputs: int) -> keras.Layer:
    counts = np.array(layer.counts)
    owners = np.repeat(np.arange(n_inputs), counts)
    bins = np.arange(len(owners)) - layer.starts[owners]
    below_middle, gains = bins < counts[owners] // 2, counts[owners] ** -0.5

    positions = keras.Input((n_inputs,))
    through = ops.subtract(ops.take(positions, owners.tolist(), axis=1), bins.astype(np.float32))
    centred = ops.subtract(ops.clip(through, 0, 1), below_middle.astype(np.float32))
    rises = layers.EinsumDense(
        "rb,bv->rbv",
        (len(owners), NUMBER_EMBEDDING_SIZE),
        kernel_initializer=keras.initializers.RandomNormal(stddev=INITIAL_RISE),
    )(ops.multiply(centred, gains.astype(np.float32)))
    by_column = ops.segment_sum(ops.transpose(rises, (1, 0, 2)), owners.astype(np.int32), n_inputs)
    values = layers.Reshape((layer.width(),))(ops.transpose(by_column, (1, 0, 2)))
    return _block("piecewise_linear", positions, values)


@keras_layer.register
def _cosine(layer: Cosine, n_inputs: int) -> keras.Layer:
    x, limit = keras.Input((n_inputs,)), layer.n_waves**-0.5
    turns = layers.EinsumDense(
        "rc,cw->rcw",
        (n_inputs, layer.n_waves),
        bias_axes="cw",
        kernel_initializer=keras.initializers.RandomNormal(stddev=layer.frequency_scale),
        bias_initializer=keras.initializers.RandomUniform(-0.5, 0.5),
    )(x)
    values = layers.EinsumDense(
        "rcw,cwv->rcv",
        (n_inputs, NUMBER_EMBEDDING_SIZE),
        kernel_initializer=keras.initializers.RandomUniform(-limit, limit),
    )(ops.cos(turns * (2 * np.pi)))
    return _block("cosine", x, layers.Flatten()(values))


@keras_layer.register
def _lookup(layer: Lookup, n_inputs: int) -> keras.Layer:
    labels, last = keras.Input((n_inputs,)), np.array(layer.counts, np.float32) - 1
    rows = ops.add(ops.minimum(ops.maximum(labels, 0), last), layer.starts.astype(np.float32))
    # An `Embedding` has sparse gradients, which Keras's optimizers square row by row of the batch.
    one_hot = ops.one_hot(ops.cast(rows, "int32"), sum(layer.counts))
    shape = (n_inputs, layer.size)
    values = layers.EinsumDense("rcl,lv->rcv", shape, kernel_initializer="uniform")(one_hot)
    return _block("lookup", labels, layers.Flatten()(values))


def _factor_per_unit(width: int, initializer: str) -> keras.Layer:
    return layers.EinsumDense("ru,u->ru", (width,), kernel_initializer=initializer)


def _block(title: str, inputs: Any, outputs: Any) -> keras.Model:
    return keras.Model(inputs, outputs, name=f"{title}_{keras.backend.get_uid(title)}")

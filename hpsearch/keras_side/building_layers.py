"""Each layer of a description as stock Keras layers and operations, which plain Keras loads."""

from functools import singledispatch
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from hpsearch.description import (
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
    Normalization,
    PiecewiseLinear,
    Scale,
    Select,
)
from hpsearch.description.embeddings import COMBINATION_LIMIT, INITIAL_RISE, NUMBER_EMBEDDING_SIZE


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

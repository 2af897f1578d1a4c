"""A description as NumPy records: run-time values, so one compiled loop trains every network."""

from enum import IntEnum
from math import inf, prod
from typing import Any

import numpy as np

from hpsearch.description import (
    VAL_DATA_LOSS,
    Activation,
    BatchNorm,
    Dense,
    Dropout,
    EarlyStopping,
    Layer,
    Network,
    Training,
)

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805

# Each layer's outputs start on a cache line, where the widest vectors load fastest.
FLOATS_PER_LINE = 16


class Kind(IntEnum):
    DENSE = 0
    BATCH_NORM = 1
    DROPOUT = 2
    LINEAR = 3
    RELU = 4
    LEAKY_RELU = 5
    ELU = 6
    SELU = 7
    GELU = 8
    SILU = 9
    TANH = 10
    SIGMOID = 11
    SOFTMAX = 12


class Rule(IntEnum):
    SGD = 0
    ADAM = 1
    NADAM = 2
    ADAMAX = 3
    RMSPROP = 4
    ADAGRAD = 5
    ADADELTA = 6


class Objective(IntEnum):
    BINARY_CROSSENTROPY = 0
    CATEGORICAL_CROSSENTROPY = 1
    MSE = 2
    MAE = 3
    HUBER = 4


class Measure(IntEnum):
    """The columns of the history."""

    LOSS = 0
    DATA_LOSS = 1
    ACCURACY = 2
    MAE = 3
    MSE = 4
    RMSE = 5


TRAINING, VALIDATION = 0, 1


def record_type(ints: str, float32s: str = "", float64s: str = "") -> np.dtype:
    fields = [(ints, np.int64), (float64s, np.float64), (float32s, np.float32)]
    return np.dtype([(name, kind) for names, kind in fields for name in names.split()], align=True)


LAYER = record_type(
    ints="kind n_inputs n_outputs use_bias weights_at inputs_at outputs_at",
    float32s="l1 l2 rate slope momentum epsilon",
)
SETTINGS = record_type(
    ints="rule nesterov objective logits_layer epochs batch_size shuffle seed "
    "cosine warmup_steps total_steps "
    "stops_early watched_side watched_measure patience start_from_epoch",
    float64s="learning_rate weight_decay beta_1 beta_2 epsilon rho momentum label_smoothing delta "
    "watched_sign min_delta baseline",
)


def unsupported(network: Network) -> str | None:
    """Why the engine cannot train this network, if it cannot."""
    if not any(isinstance(layer, Dense) for layer in network.layers):
        return "it has no Dense layer"
    trained_through = network.layers[: _logits_layer(network) + 1]
    if any(_kind(layer) == Kind.SOFTMAX for layer in trained_through):
        return "softmax is covered only as the last layer, with its cross-entropy"
    return None


def encode_layers(network: Network, batch_size: int) -> np.ndarray:
    """A record for each layer, with its places in the flat arrays of weights and activations."""
    records = np.zeros(len(network.layers), LAYER)
    widths = network.widths
    weights_at = inputs_at = 0
    for index, (layer, shapes) in enumerate(
        zip(network.layers, network.weight_shapes, strict=True)
    ):
        outputs_at = inputs_at + activations_size(widths[index], batch_size)
        _fill(records[index], **vars(layer), kind=_kind(layer))
        _fill(records[index], n_inputs=widths[index], n_outputs=widths[index + 1])
        _fill(records[index], weights_at=weights_at, inputs_at=inputs_at, outputs_at=outputs_at)
        weights_at += sum(map(prod, shapes))
        inputs_at = outputs_at
    return records


def activations_size(width: int, batch_size: int) -> int:
    """Room for a layer's values, and for the row of ones that carries the next layer's bias."""
    return -(-(width + 1) * batch_size // FLOATS_PER_LINE) * FLOATS_PER_LINE


def encode_settings(network: Network, training: Training, steps_per_epoch: int) -> np.void:
    settings: np.void = np.zeros(1, SETTINGS)[0]
    total_steps = training.epochs * steps_per_epoch
    _fill(settings, **vars(network.optimizer) | {"rule": Rule[network.optimizer.rule.upper()]})
    _fill(settings, **vars(network.loss), objective=Objective[network.loss.name.upper()])
    _fill(settings, **vars(training), logits_layer=_logits_layer(network))
    _fill(settings, cosine=training.schedule == "cosine", total_steps=total_steps)
    _fill(settings, warmup_steps=int(training.warmup * total_steps))
    if training.stopping is not None:
        _encode_stopping(settings, training.stopping, network)
    return settings


def history_columns(network: Network) -> dict[str, tuple[int, Measure]]:
    """Where each of Keras's history keys is kept."""
    measures = {metric.key: Measure[metric.name.upper()] for metric in network.metrics}
    return {
        prefix + key: (side, measure)
        for prefix, side in (("", TRAINING), ("val_", VALIDATION))
        for key, measure in {"loss": Measure.LOSS, **measures}.items()
    }


def _encode_stopping(settings: np.void, stopping: EarlyStopping, network: Network) -> None:
    columns = {**history_columns(network), VAL_DATA_LOSS: (VALIDATION, Measure.DATA_LOSS)}
    side, measure = columns[stopping.monitor]
    sign = -1 if stopping.maximize else 1  # the loop only minimises
    _fill(settings, stops_early=True, watched_side=side, watched_measure=measure, watched_sign=sign)
    _fill(settings, patience=stopping.patience, start_from_epoch=stopping.start_from_epoch)
    _fill(settings, min_delta=abs(stopping.min_delta))
    _fill(settings, baseline=inf if stopping.baseline is None else sign * stopping.baseline)


def _fill(record: np.void, **values: Any) -> None:
    """Copy those values that the record has a field for."""
    for name in values.keys() & set(record.dtype.names or ()):
        record[name] = values[name]


def _kind(layer: Layer) -> Kind:
    if isinstance(layer, Activation):
        return Kind[layer.name.upper()]
    return {Dense: Kind.DENSE, BatchNorm: Kind.BATCH_NORM, Dropout: Kind.DROPOUT}[type(layer)]


def _logits_layer(network: Network) -> int:
    """The layer whose output the loss reads: a cross-entropy skips its own last activation."""
    own_head = {"binary_crossentropy": Kind.SIGMOID, "categorical_crossentropy": Kind.SOFTMAX}
    has_head = _kind(network.layers[-1]) == own_head.get(network.loss.name)
    return len(network.layers) - 1 - has_head

"""Frozen descriptions of what to train. Keras builds from them and the engine trains from them."""

from hpsearch.description.network import (
    ACTIVATIONS,
    INITIALIZERS,
    LOSSES,
    METRICS,
    UPDATE_RULES,
    Activation,
    BatchNorm,
    Dense,
    Dropout,
    Layer,
    Loss,
    Metric,
    Network,
    Optimizer,
)
from hpsearch.description.scaling import ColumnScaling, InputScaling
from hpsearch.description.training import SCHEDULES, VAL_DATA_LOSS, EarlyStopping, Training

__all__ = [
    "ACTIVATIONS",
    "INITIALIZERS",
    "LOSSES",
    "METRICS",
    "SCHEDULES",
    "UPDATE_RULES",
    "VAL_DATA_LOSS",
    "Activation",
    "BatchNorm",
    "ColumnScaling",
    "Dense",
    "Dropout",
    "EarlyStopping",
    "InputScaling",
    "Layer",
    "Loss",
    "Metric",
    "Network",
    "Optimizer",
    "Training",
]

"""Frozen descriptions of what to train. Keras builds from them and the engine trains from them."""

from hpsearch.description.activations import ACTIVATIONS
from hpsearch.description.compilation import (
    LINKS,
    LOSSES,
    METRICS,
    UPDATE_RULES,
    Loss,
    Metric,
    Optimizer,
)
from hpsearch.description.embeddings import Bins, Cosine, Lookup, PiecewiseLinear, Select
from hpsearch.description.features import Feature, FeatureSchema
from hpsearch.description.initializers import INITIALIZERS
from hpsearch.description.layers import (
    LAYERS,
    Activation,
    Add,
    BatchNorm,
    Concatenate,
    Dense,
    Dropout,
    Layer,
    Mix,
    Scale,
)
from hpsearch.description.network import INPUT, Graph, Network, Node
from hpsearch.description.training import (
    REGULARIZATION_SCHEDULES,
    SCHEDULES,
    VAL_DATA_LOSS,
    EarlyStopping,
    Training,
)

__all__ = [
    "ACTIVATIONS",
    "INITIALIZERS",
    "INPUT",
    "LAYERS",
    "LINKS",
    "LOSSES",
    "METRICS",
    "REGULARIZATION_SCHEDULES",
    "SCHEDULES",
    "UPDATE_RULES",
    "VAL_DATA_LOSS",
    "Activation",
    "Add",
    "BatchNorm",
    "Bins",
    "Concatenate",
    "Cosine",
    "Dense",
    "Dropout",
    "EarlyStopping",
    "Feature",
    "FeatureSchema",
    "Graph",
    "Layer",
    "Lookup",
    "Loss",
    "Metric",
    "Mix",
    "Network",
    "Node",
    "Optimizer",
    "PiecewiseLinear",
    "Scale",
    "Select",
    "Training",
]

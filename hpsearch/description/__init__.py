"""Frozen descriptions of what to train. Keras builds from them and the engine trains from them."""

from hpsearch.description.activations import ACTIVATIONS
from hpsearch.description.compilation import CLIPPING, LINKS, LOSSES, UPDATE_RULES, Loss, Optimizer
from hpsearch.description.embeddings import (
    Bins,
    Combinations,
    Cosine,
    Lookup,
    PiecewiseLinear,
    Select,
)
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
    LayerNorm,
    Mix,
    Normalization,
    Scale,
)
from hpsearch.description.metrics import EPOCH_METRICS, METRICS, TrainingMetric
from hpsearch.description.network import INPUT, Graph, Network, Node
from hpsearch.description.schedules import RATE_SCHEDULES, RateSchedule
from hpsearch.description.training import (
    REGULARIZATION_SCHEDULES,
    SCHEDULES,
    VAL_DATA_LOSS,
    EarlyStopping,
    Training,
)

"""Trains a described network by Keras's rules, in one compiled loop, without TensorFlow."""

from hpsearch.engine.compiling import SOURCE_DIGEST, compiled_loop
from hpsearch.engine.inference import predict
from hpsearch.engine.initializers import initial_weights
from hpsearch.engine.program import unsupported
from hpsearch.engine.training import Trained, train
from hpsearch.engine.workspace import OptimizerState, Rows

__all__ = [
    "SOURCE_DIGEST",
    "OptimizerState",
    "Rows",
    "Trained",
    "compiled_loop",
    "initial_weights",
    "predict",
    "train",
    "unsupported",
]

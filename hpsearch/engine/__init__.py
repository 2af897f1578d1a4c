"""Trains a described network by Keras's rules, in one compiled loop, without TensorFlow."""

from hpsearch.engine.compiling import compiled_loop
from hpsearch.engine.initialization import initial_weights, standardized_weights
from hpsearch.engine.program import unsupported
from hpsearch.engine.training import Observer, Snapshots, Trained, outputs, train
from hpsearch.engine.workspace import OptimizerState, Rows

__all__ = [
    "Observer",
    "OptimizerState",
    "Rows",
    "Snapshots",
    "Trained",
    "compiled_loop",
    "initial_weights",
    "outputs",
    "standardized_weights",
    "train",
    "unsupported",
]

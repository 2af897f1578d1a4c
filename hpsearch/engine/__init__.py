"""Trains a described network by Keras's rules, in one compiled loop, without TensorFlow."""

from hpsearch.engine.compiling import compiled_loop, is_compiled
from hpsearch.engine.initialization import initial_weights, standardized_weights
from hpsearch.engine.program import unsupported
from hpsearch.engine.training import Observer, Snapshots, Trained, outputs, train
from hpsearch.engine.workspace import OptimizerState, Rows

"""One batch's way through the layers, and back."""

import numpy as np

from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.activations import activate, drop, scale_by_derivative, softmax
from hpsearch.engine.kernels.batch_norm import batch_norm_backward, batch_norm_forward
from hpsearch.engine.kernels.dense import dense_backward, dense_forward, dense_update
from hpsearch.engine.kernels.functions import random_bits
from hpsearch.engine.kernels.matrices import as_matrix, copy, transpose
from hpsearch.engine.program import Kind
from hpsearch.engine.workspace import Workspace


@kernel
def load_batch(work: Workspace, X: np.ndarray, picked: np.ndarray) -> None:
    n, width = len(picked), X.shape[1]
    by_row = as_matrix(work.transposed, 0, n, width)
    for row in range(n):
        source = picked[row]
        for column in range(width):
            by_row[row, column] = X[source, column]
    transpose(by_row, as_matrix(work.activations, 0, width, n))


@kernel
def forward(work: Workspace, n: int, training: bool) -> None:
    step_key = random_bits(work.settings.seed, work.state.step)
    for index, layer in enumerate(work.layers):
        size = layer.n_outputs * n
        if layer.kind == Kind.DENSE:
            dense_forward(layer, work.weights, work.activations, n)
        elif layer.kind == Kind.BATCH_NORM:
            batch_norm_forward(index, work, n, training)
        else:
            x = work.activations[layer.inputs_at : layer.inputs_at + size]
            y = work.activations[layer.outputs_at : layer.outputs_at + size]
            if layer.kind == Kind.SOFTMAX:
                softmax(x.reshape(layer.n_outputs, n), y.reshape(layer.n_outputs, n))
            elif layer.kind != Kind.DROPOUT:
                activate(layer.kind, layer.slope, x, y)
            elif training:
                drop(layer.rate, random_bits(step_key, index), x, y)
            else:
                copy(x, y)


@kernel
def backward(work: Workspace, n: int) -> float:
    """From the loss's gradient in `work.deltas[0]`, update every layer. Returns the penalties."""
    step_key = random_bits(work.settings.seed, work.state.step)
    current, spare, penalty = work.deltas[0], work.deltas[1], 0.0
    for index in range(work.settings.logits_layer, -1, -1):
        layer = work.layers[index]
        size = layer.n_outputs * n
        if layer.kind == Kind.DENSE:
            delta = as_matrix(current, 0, layer.n_outputs, n)
            if index > 0:
                dense_backward(layer, work.weights, delta, spare)
            penalty += dense_update(layer, work, delta)
            current, spare = spare, current
        elif layer.kind == Kind.BATCH_NORM:
            batch_norm_backward(index, work, as_matrix(current, 0, layer.n_outputs, n))
        elif layer.kind == Kind.DROPOUT:
            drop(layer.rate, random_bits(step_key, index), current[:size], spare)
            current, spare = spare, current
        else:
            x = work.activations[layer.inputs_at : layer.inputs_at + size]
            y = work.activations[layer.outputs_at : layer.outputs_at + size]
            scale_by_derivative(layer.kind, layer.slope, x, y, current)
    return penalty

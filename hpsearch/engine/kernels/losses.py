"""Losses with their gradients, and metrics. `picked` holds the batch's row numbers."""

import numpy as np

from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.activations import log_sum_exp
from hpsearch.engine.kernels.functions import exp, sigmoid
from hpsearch.engine.program import Measure, Objective
from hpsearch.engine.workspace import Record, Rows


@kernel
def loss_and_delta(
    settings: Record, outputs: np.ndarray, rows: Rows, picked: np.ndarray, delta: np.ndarray
) -> float:
    """The weighted sum of the rows' losses. `delta` gets the gradient of their mean."""
    width, n = outputs.shape
    targets, smoothing, total = rows.y, settings.label_smoothing, 0.0
    for row in range(n):
        weight = rows.weight[picked[row]]
        if settings.objective == Objective.CATEGORICAL_CROSSENTROPY:
            normaliser = log_sum_exp(outputs, row)
            for unit in range(width):
                target = targets[picked[row], unit] * (1 - smoothing) + smoothing / width
                log_probability = outputs[unit, row] - normaliser
                total -= weight * target * log_probability
                delta[unit, row] = weight * (exp(log_probability) - target) / n
        else:
            for unit in range(width):
                loss, slope = _single_loss(settings, outputs[unit, row], targets[picked[row], unit])
                total += weight * loss / width
                delta[unit, row] = weight * slope / (width * n)
    return total


@kernel
def _single_loss(settings: Record, output: np.float32, target: np.float32) -> tuple[float, float]:
    """The loss of one output, and its derivative."""
    if settings.objective == Objective.BINARY_CROSSENTROPY:
        smoothed = target * (1 - settings.label_smoothing) + settings.label_smoothing / 2
        softplus = max(float(output), 0.0) + np.log1p(exp(-abs(output)))  # cannot overflow
        return softplus - output * smoothed, sigmoid(output) - smoothed
    error = np.float64(output) - target
    if settings.objective == Objective.MSE:
        return error * error, 2 * error
    if settings.objective == Objective.MAE:
        return abs(error), np.sign(error)
    clipped = min(max(error, -settings.delta), settings.delta)
    return clipped * (error - clipped / 2), clipped


@kernel
def add_metrics(outputs: np.ndarray, y: np.ndarray, picked: np.ndarray, sums: np.ndarray) -> None:
    """Keras's metrics take no sample weights."""
    width, n = outputs.shape
    correct, absolute, squared = 0, 0.0, 0.0
    for row in range(n):
        source, predicted, actual = picked[row], 0, 0
        for unit in range(width):
            error = np.float64(outputs[unit, row]) - y[source, unit]
            absolute += abs(error)
            squared += error * error
            predicted = unit if outputs[unit, row] > outputs[predicted, row] else predicted
            actual = unit if y[source, unit] > y[source, actual] else actual
        correct += predicted == actual if width > 1 else (outputs[0, row] > 0.5) == y[source, 0]
    sums[Measure.ACCURACY.value] += correct
    sums[Measure.MAE.value] += absolute / width
    sums[Measure.MSE.value] += squared / width

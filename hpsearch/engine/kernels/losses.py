"""Losses with their gradients, and metrics. Outputs and targets are matrices of units × rows."""

import numpy as np

from hpsearch.description.metrics import KERAS_EPSILON
from hpsearch.engine.kernels import kernel, summing_kernel
from hpsearch.engine.kernels.activations import log_sum_exp
from hpsearch.engine.kernels.functions import ZERO, exp, sigmoid
from hpsearch.engine.kernels.machine import as_vector
from hpsearch.engine.program import Measure, Objective
from hpsearch.engine.workspace import Record

_ACCURACY, _MAE, _MSE = Measure.ACCURACY.value, Measure.MAE.value, Measure.MSE.value


@kernel
def loss_and_delta(
    settings: Record,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    delta: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """The weighted sum of the rows' losses. `delta` gets the gradient of their mean."""
    width, n = outputs.shape
    smoothing, total = settings.label_smoothing, 0.0
    if settings.objective == Objective.CATEGORICAL_CROSSENTROPY:
        normalizers, losses = log_sum_exp(outputs, scratch), as_vector(scratch, n, n)
        for row in range(n):
            losses[row] = ZERO
        for unit in range(width):
            for row in range(n):
                target = targets[unit, row] * (1 - smoothing) + smoothing / width
                log_probability = outputs[unit, row] - normalizers[row]
                losses[row] -= np.float32(target) * log_probability
                delta[unit, row] = weights[row] * (exp(log_probability) - target) / n
        for row in range(n):
            total += weights[row] * losses[row]
        return total
    for unit in range(width):
        for row in range(n):
            loss, slope = _single_loss(settings, outputs[unit, row], targets[unit, row])
            total += weights[row] * loss
            delta[unit, row] = weights[row] * slope / (width * n)
    return total / width


@kernel
def _single_loss(settings: Record, output: np.float32, target: np.float32) -> tuple[float, float]:
    """The loss of one output, and its derivative."""
    if settings.objective == Objective.BINARY_CROSSENTROPY:
        smoothed = target * (1 - settings.label_smoothing) + settings.label_smoothing / 2
        softplus = max(float(output), 0.0) + np.log1p(exp(-abs(output)))  # cannot overflow
        return softplus - output * smoothed, sigmoid(output) - smoothed
    if settings.objective == Objective.POISSON:
        rate = output + KERAS_EPSILON
        return output - target * np.log(rate), float(1 - target / rate)
    error = np.float64(output) - target
    if settings.objective == Objective.MSE:
        return error * error, 2 * error
    if settings.objective == Objective.MAE:
        return abs(error), np.sign(error)
    if settings.objective == Objective.HUBER:
        clipped = min(max(error, -settings.delta), settings.delta)
        return clipped * (error - clipped / 2), clipped
    raise NotImplementedError("The engine has no kernel for this loss.")


@kernel
def add_metrics(
    measures: int, outputs: np.ndarray, targets: np.ndarray, sums: np.ndarray, scratch: np.ndarray
) -> None:
    """`measures` has a bit for each `Measure` that is wanted. Keras's take no sample weights."""
    if measures & 1 << _ACCURACY:
        sums[_ACCURACY] += _count_correct(outputs, targets, scratch)
    if measures & ~(1 << _ACCURACY):
        absolute, squared = _sum_errors(outputs, targets)
        sums[_MAE] += absolute / len(outputs)
        sums[_MSE] += squared / len(outputs)


@summing_kernel
def _sum_errors(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    absolute = squared = 0.0
    for unit in range(len(outputs)):
        for row in range(outputs.shape[1]):
            error = np.float64(outputs[unit, row]) - targets[unit, row]
            absolute += abs(error)
            squared += error * error
    return absolute, squared


@kernel
def _count_correct(outputs: np.ndarray, targets: np.ndarray, scratch: np.ndarray) -> int:
    width, n = outputs.shape
    correct = 0
    if width == 1:
        for row in range(n):
            correct += (outputs[0, row] > 0.5) == targets[0, row]
        return correct
    predicted, actual = as_vector(scratch, 0, n), as_vector(scratch, n, n)
    _argmax(outputs, predicted, as_vector(scratch, 2 * n, n))
    _argmax(targets, actual, as_vector(scratch, 2 * n, n))
    for row in range(n):
        correct += predicted[row] == actual[row]
    return correct


@kernel
def _argmax(values: np.ndarray, units: np.ndarray, largest: np.ndarray) -> None:
    for row in range(len(units)):
        units[row], largest[row] = ZERO, values[0, row]
    for unit in range(1, len(values)):
        for row in range(len(units)):
            is_larger = values[unit, row] > largest[row]
            units[row] = np.float32(unit) if is_larger else units[row]
            largest[row] = values[unit, row] if is_larger else largest[row]

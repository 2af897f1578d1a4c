"""Greedy selection with replacement: the weights of an ensemble, from out-of-fold predictions."""

from collections.abc import Callable

import numpy as np

ROUNDS = 20
SMALLEST_PROBABILITY = 1e-7

Loss = Callable[[np.ndarray], np.ndarray]  # of each row, given a blend


def log_loss(probability_of_truth: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probability_of_truth, SMALLEST_PROBABILITY))


def squared_error(residuals: np.ndarray) -> np.ndarray:
    return np.square(residuals).mean(axis=-1)


def greedy_weights(
    outputs: np.ndarray, loss: Loss, row_weights: np.ndarray, most_parts: int
) -> np.ndarray:
    """A weight for each of `outputs`, of which at most `most_parts` are above zero.

    The blend is never worse than the best of them alone.
    """
    total = np.zeros_like(outputs[0])
    picks: list[int] = []
    losses: list[float] = []
    for size in range(1, ROUNDS + 1):
        offered = range(len(outputs)) if len({*picks}) < most_parts else sorted({*picks})
        trials = [loss((total + outputs[part]) / size) @ row_weights for part in offered]
        best = np.nan_to_num(trials, nan=np.inf).argmin()
        picks.append(offered[best])
        losses.append(trials[best])
        total += outputs[picks[-1]]
    chosen = picks[: int(np.argmin(losses)) + 1]
    return np.bincount(chosen, minlength=len(outputs)) / len(chosen)

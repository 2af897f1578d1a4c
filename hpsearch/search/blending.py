"""Greedy selection with replacement: the weights of an ensemble, from out-of-fold predictions.

An offer is one model's predictions. Each round adds the offer that lowers the average's loss most.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

ROUNDS = 25
MIN_PROBABILITY = 1e-7
BLOCK_VALUES = 65_536  # trial blends are made in blocks that stay in the processor's cache

# From the truth (rows, outputs) and blends (blends, rows, outputs) to losses (blends, rows).
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
# From the offers picked so far, and those to try, to the loss with each of the latter added.
Trials = Callable[[list[int], np.ndarray], np.ndarray]


def greedy_weights(trials: Trials, n_offers: int, max_parts: int) -> np.ndarray:
    """A weight for each offer, of which at most `max_parts` are above zero.

    The blend is never worse than the best offer alone.
    """
    picks: list[int] = []
    losses: list[float] = []
    for _ in range(ROUNDS):
        offered = np.arange(n_offers) if len({*picks}) < max_parts else np.unique(picks)
        with np.errstate(all="ignore"):
            tried = trials(picks, offered)
        tried[np.isnan(tried)] = np.inf
        picks.append(int(offered[tried.argmin()]))
        losses.append(tried.min())
    # The first of the rounds that are equal but for rounding.
    last = np.isclose(losses, min(losses), rtol=1e-6, atol=0).argmax()
    return np.bincount(picks[: last + 1], minlength=n_offers) / (last + 1)


def squared_error_trials(offers: np.ndarray, truth: np.ndarray, row_weights: np.ndarray) -> Trials:
    """A blend's squared error follows from the inner products of its parts' residuals."""
    residuals = offers - truth
    residuals *= np.sqrt(row_weights)[:, np.newaxis]
    residuals = residuals.reshape(len(offers), -1)
    squares = np.einsum("ij,ij->i", residuals, residuals)

    @cache
    def products_with(part: int) -> np.ndarray:
        return residuals @ residuals[part]

    def trials(picks: list[int], offered: np.ndarray) -> np.ndarray:
        products = sum(map(products_with, picks), np.zeros(len(offers)))
        errors = products[picks].sum() + 2 * products[offered] + squares[offered]
        return errors / (len(picks) + 1) ** 2

    return trials


def log_loss_trials(of_truth: np.ndarray, row_weights: np.ndarray) -> Trials:
    """`of_truth` holds each offer's probability of each row's true class.

    The loss is convex, so its tangent at the present blend bounds every trial from below, and a
    trial whose bound is above the best loss so far is skipped.
    """
    offers = np.maximum(of_truth, np.float32(MIN_PROBABILITY), dtype=np.float32)
    weights = (row_weights / row_weights.sum()).astype(np.float32)

    def trials(picks: list[int], offered: np.ndarray) -> np.ndarray:
        total, size = offers[picks].sum(axis=0), len(picks) + 1
        bounds = np.full(len(offered), -np.inf)
        if picks and len(offered) == len(offers):
            blend = total / len(picks)
            bounds = -np.log(blend) @ weights - (offers @ (weights / blend) - 1) / size
        losses = np.full(len(offered), np.inf)
        for block in _blocks(np.argsort(bounds, kind="stable"), offers[0].size):
            if bounds[block[0]] > np.fmin.reduce(losses):
                break
            blends = offers[offered[block]]
            blends += total
            blends *= np.float32(1 / size)
            losses[block] = -(np.log(blends, out=blends) @ weights)
        return losses

    return trials


def loss_trials(
    loss: Loss, offers: np.ndarray, truth: np.ndarray, row_weights: np.ndarray
) -> Trials:
    """Trials by the caller's own loss."""

    def trials(picks: list[int], offered: np.ndarray) -> np.ndarray:
        total, size = offers[picks].sum(axis=0), len(picks) + 1
        blends = ((offers[block] + total) / size for block in _blocks(offered, total.size))
        return np.concatenate([loss(truth, each) @ row_weights for each in blends])

    return trials


def _blocks(indices: np.ndarray, values_each: int) -> list[np.ndarray]:
    step = max(1, BLOCK_VALUES // values_each)
    return [indices[start : start + step] for start in range(0, len(indices), step)]

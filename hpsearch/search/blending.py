"""Greedy selection with replacement: the weights of an ensemble, from out-of-fold predictions.

Each round adds the member whose outputs lower the average's loss most. A member's weight is the
share of the rounds that picked it.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

ROUNDS = 25
MIN_PROBABILITY = 1e-7
BLOCK_VALUES = 65_536  # trial blends are made in blocks that stay in the processor's cache

# From the truth (rows, outputs) and blends (blends, rows, outputs) to losses (blends, rows).
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
# From the members picked so far, and those to try, to the loss with each of the latter added.
Trials = Callable[[list[int], np.ndarray], np.ndarray]


def greedy_weights(trials: Trials, n_members: int, max_members: int) -> np.ndarray:
    """A weight for each member, of which at most `max_members` are above zero.

    The blend is never worse than the best member alone.
    """
    picks: list[int] = []
    losses: list[float] = []
    for _ in range(ROUNDS):
        to_try = np.arange(n_members) if len({*picks}) < max_members else np.unique(picks)
        with np.errstate(all="ignore"):
            tried = trials(picks, to_try)
        tried[np.isnan(tried)] = np.inf
        picks.append(int(to_try[tried.argmin()]))
        losses.append(tried.min())
    # Stop at the earliest round that reaches the least loss, give or take rounding.
    last = np.isclose(losses, min(losses), rtol=1e-6, atol=0).argmax()
    return np.bincount(picks[: last + 1], minlength=n_members) / (last + 1)


def squared_error_trials(outputs: np.ndarray, truth: np.ndarray, row_weights: np.ndarray) -> Trials:
    """A blend's squared error follows from the inner products of its members' residuals."""
    residuals = outputs - truth
    residuals *= np.sqrt(row_weights)[:, np.newaxis]
    residuals = residuals.reshape(len(outputs), -1)
    squares = np.einsum("ij,ij->i", residuals, residuals)

    @cache
    def products_with(member: int) -> np.ndarray:
        return residuals @ residuals[member]

    def trials(picks: list[int], to_try: np.ndarray) -> np.ndarray:
        products = sum(map(products_with, picks), np.zeros(len(outputs)))
        errors = products[picks].sum() + 2 * products[to_try] + squares[to_try]
        return errors / (len(picks) + 1) ** 2

    return trials


def log_loss_trials(of_truth: np.ndarray, row_weights: np.ndarray) -> Trials:
    """`of_truth` holds each member's probability of each row's true class.

    The loss is convex, so its tangent at the present blend bounds every trial from below, and a
    trial whose bound is above the best loss so far is skipped.
    """
    outputs = np.maximum(of_truth, np.float32(MIN_PROBABILITY), dtype=np.float32)
    weights = (row_weights / row_weights.sum()).astype(np.float32)

    def trials(picks: list[int], to_try: np.ndarray) -> np.ndarray:
        total, size = outputs[picks].sum(axis=0), len(picks) + 1
        bounds = np.full(len(to_try), -np.inf)
        if picks and len(to_try) == len(outputs):
            blend = total / len(picks)
            bounds = -np.log(blend) @ weights - (outputs @ (weights / blend) - 1) / size
        losses = np.full(len(to_try), np.inf)
        for block in _blocks(np.argsort(bounds, kind="stable"), outputs[0].size):
            if bounds[block[0]] > np.fmin.reduce(losses):
                break
            blends = outputs[to_try[block]]
            blends += total
            blends *= np.float32(1 / size)
            losses[block] = -(np.log(blends, out=blends) @ weights)
        return losses

    return trials


def loss_trials(
    loss: Loss, outputs: np.ndarray, truth: np.ndarray, row_weights: np.ndarray
) -> Trials:
    """Trials by the caller's own loss."""

    def trials(picks: list[int], to_try: np.ndarray) -> np.ndarray:
        total, size = outputs[picks].sum(axis=0), len(picks) + 1
        blends = ((outputs[block] + total) / size for block in _blocks(to_try, total.size))
        return np.concatenate([loss(truth, each) @ row_weights for each in blends])

    return trials


def _blocks(indices: np.ndarray, values_each: int) -> list[np.ndarray]:
    step = max(1, BLOCK_VALUES // values_each)
    return [indices[start : start + step] for start in range(0, len(indices), step)]

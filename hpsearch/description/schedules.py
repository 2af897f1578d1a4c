"""Keras's learning-rate schedules, in NumPy. Their names and arguments are Keras's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class RateSchedule:
    """A learning rate that follows from the number of steps that the optimizer has taken."""

    name: str  # a key of RATE_SCHEDULES
    settings: tuple[tuple[str, Any], ...]

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        return RATE_SCHEDULES[self.name](steps.astype(float), **dict(self.settings))


def _exponential(
    steps: np.ndarray,
    initial_learning_rate: float,
    decay_steps: float,
    decay_rate: float,
    staircase: bool,
) -> np.ndarray:
    return initial_learning_rate * decay_rate ** _periods(steps, decay_steps, staircase)


def _inverse_time(
    steps: np.ndarray,
    initial_learning_rate: float,
    decay_steps: float,
    decay_rate: float,
    staircase: bool,
) -> np.ndarray:
    return initial_learning_rate / (1 + decay_rate * _periods(steps, decay_steps, staircase))


def _periods(steps: np.ndarray, length: float, whole: bool) -> np.ndarray:
    return np.floor(steps / length) if whole else steps / length


def _piecewise_constant(
    steps: np.ndarray, boundaries: Sequence[int], values: Sequence[float]
) -> np.ndarray:
    return np.take(values, np.searchsorted(boundaries, steps))


def _polynomial(
    steps: np.ndarray,
    initial_learning_rate: float,
    decay_steps: float,
    end_learning_rate: float,
    power: float,
    cycle: bool,
) -> np.ndarray:
    periods = steps / decay_steps
    done = periods / np.maximum(np.ceil(periods), 1) if cycle else np.minimum(periods, 1)
    return (initial_learning_rate - end_learning_rate) * (1 - done) ** power + end_learning_rate


def _cosine(
    steps: np.ndarray,
    initial_learning_rate: float,
    decay_steps: float,
    alpha: float,
    warmup_target: float | None,
    warmup_steps: float,
) -> np.ndarray:
    if warmup_target is None:
        warmup_target, warmup_steps = initial_learning_rate, 0
    rising = np.interp(steps, [0, warmup_steps], [initial_learning_rate, warmup_target])
    done = np.minimum((steps - warmup_steps) / decay_steps, 1)
    falling = warmup_target * ((1 - alpha) * _half_wave(done) + alpha)
    return np.where(steps < warmup_steps, rising, falling)


def _cosine_with_restarts(
    steps: np.ndarray,
    initial_learning_rate: float,
    first_decay_steps: float,
    t_mul: float,
    m_mul: float,
    alpha: float,
) -> np.ndarray:
    periods = steps / first_decay_steps
    if t_mul == 1:
        restarts, done = np.divmod(periods, 1)
    else:
        restarts = np.floor(np.log2(1 + periods * (t_mul - 1)) / np.log2(t_mul))
        done = (periods - (t_mul**restarts - 1) / (t_mul - 1)) / t_mul**restarts
    return initial_learning_rate * ((1 - alpha) * m_mul**restarts * _half_wave(done) + alpha)


def _half_wave(done: np.ndarray) -> np.ndarray:
    return (1 + np.cos(np.pi * done)) / 2


RATE_SCHEDULES: dict[str, Callable[..., np.ndarray]] = {
    "ExponentialDecay": _exponential,
    "InverseTimeDecay": _inverse_time,
    "PiecewiseConstantDecay": _piecewise_constant,
    "PolynomialDecay": _polynomial,
    "CosineDecay": _cosine,
    "CosineDecayRestarts": _cosine_with_restarts,
}

"""Keras's update rules, which differ from the papers' in where epsilon goes."""

import numpy as np
from numpy import float32

from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.functions import ONE
from hpsearch.engine.program import Rule
from hpsearch.engine.workspace import Record


@kernel
def begin_step(settings: Record, state: Record) -> None:
    """Count one more update, and work out the factors that all its weights share."""
    rate = settings.learning_rate * _schedule(settings, state.step - state.first_step)
    state.decay = rate * settings.weight_decay
    state.step += 1
    t = float(state.step)
    state.step_size = rate
    if settings.rule == Rule.ADAM:
        state.step_size = rate * np.sqrt(1 - settings.beta_2**t) / (1 - settings.beta_1**t)
    elif settings.rule == Rule.ADAMAX:
        state.step_size = rate / (1 - settings.beta_1**t)
    elif settings.rule == Rule.NADAM:
        momentum = settings.beta_1 * (1 - 0.5 * 0.96**t)
        next_momentum = settings.beta_1 * (1 - 0.5 * 0.96 ** (t + 1))
        state.momentum_product *= momentum
        state.step_size = rate * next_momentum / (1 - state.momentum_product * next_momentum)
        state.gradient_share = rate * (1 - momentum) / (1 - state.momentum_product)
        state.correction = 1 / (1 - settings.beta_2**t)


@kernel
def _schedule(settings: Record, step: int) -> float:
    if not settings.cosine:
        return 1.0
    if step < settings.warmup_steps:
        return step / settings.warmup_steps
    decayed = (step - settings.warmup_steps) / (settings.total_steps - settings.warmup_steps)
    return 0.5 * (1 + np.cos(np.pi * decayed))


@kernel
def update(
    settings: Record, state: Record, w: np.ndarray, g: np.ndarray, m: np.ndarray, v: np.ndarray
) -> None:
    """Move the weights `w` against their gradient `g`. `m` and `v` are the rule's two slots."""
    n, rate, epsilon, decay = len(w), state.step_size, float32(settings.epsilon), state.decay
    m_gain, v_gain = float32(1 - settings.beta_1), float32(1 - settings.beta_2)
    rho_gain = float32(1 - settings.rho)
    if decay:
        for i in range(n):
            w[i] -= decay * w[i]
    if settings.rule == Rule.ADAM:
        for i in range(n):
            m[i] = mean = m[i] + m_gain * (g[i] - m[i])
            v[i] = square = v[i] + v_gain * (g[i] * g[i] - v[i])
            w[i] -= rate * mean / (np.sqrt(square) + epsilon)
    elif settings.rule == Rule.NADAM:
        share, correction = state.gradient_share, state.correction
        for i in range(n):
            m[i] = mean = m[i] + m_gain * (g[i] - m[i])
            v[i] = square = v[i] + v_gain * (g[i] * g[i] - v[i])
            w[i] -= (rate * mean + share * g[i]) / (np.sqrt(correction * square) + epsilon)
    elif settings.rule == Rule.ADAMAX:
        for i in range(n):
            m[i] = mean = m[i] + m_gain * (g[i] - m[i])
            v[i] = peak = max((ONE - v_gain) * v[i], abs(g[i]))
            w[i] -= rate * mean / (peak + epsilon)
    elif settings.rule == Rule.RMSPROP:
        for i in range(n):
            v[i] = square = v[i] + rho_gain * (g[i] * g[i] - v[i])
            w[i] -= rate * g[i] / np.sqrt(square + epsilon)
    elif settings.rule == Rule.ADAGRAD:
        for i in range(n):
            v[i] = total = v[i] + g[i] * g[i]
            w[i] -= rate * g[i] / np.sqrt(total + epsilon)
    elif settings.rule == Rule.ADADELTA:
        for i in range(n):
            v[i] = square = v[i] + rho_gain * (g[i] * g[i] - v[i])
            move = g[i] * np.sqrt((m[i] + epsilon) / (square + epsilon))
            m[i] += rho_gain * (move * move - m[i])
            w[i] -= rate * move
    else:
        momentum, nesterov = float32(settings.momentum), settings.nesterov
        for i in range(n):
            m[i] = velocity = momentum * m[i] - rate * g[i]
            w[i] += momentum * velocity - rate * g[i] if nesterov else velocity

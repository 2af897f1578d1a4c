"""Keras's update rules, which differ from the papers' in where epsilon goes."""

import numpy as np
from numpy import float32

from hpsearch.engine.kernels import inlined, kernel
from hpsearch.engine.kernels.functions import ONE
from hpsearch.engine.kernels.machine import as_vector
from hpsearch.engine.kernels.matrices import copy
from hpsearch.engine.program import Schedule, UpdateRule
from hpsearch.engine.workspace import Memory, Record


@kernel
def begin_step(settings: Record, state: Record, rates: np.ndarray) -> None:
    """Count one more update, and work out the factors that all its weights share."""
    step = state.step - state.first_step
    rate = rates[state.batch] if len(rates) else settings.learning_rate
    rate *= _schedule(settings, settings.schedule, step)
    state.regularization = _schedule(settings, settings.regularization_schedule, step)
    state.decay = rate * settings.weight_decay * state.regularization
    state.step += 1
    t = float(state.step)
    state.step_size = rate
    if _is_adam(settings):
        state.step_size = rate * np.sqrt(1 - settings.beta_2**t) / (1 - settings.beta_1**t)
    elif settings.rule == UpdateRule.ADAMAX:
        state.step_size = rate / (1 - settings.beta_1**t)
    elif settings.rule == UpdateRule.NADAM:
        momentum = settings.beta_1 * (1 - 0.5 * 0.96**t)
        next_momentum = settings.beta_1 * (1 - 0.5 * 0.96 ** (t + 1))
        state.momentum_product *= momentum
        state.step_size = rate * next_momentum / (1 - state.momentum_product * next_momentum)
        state.gradient_share = rate * (1 - momentum) / (1 - state.momentum_product)
        state.correction = 1 / (1 - settings.beta_2**t)


@inlined
def _is_adam(settings: Record) -> bool:
    """SOAP is Adam too, for every array that it does not rotate."""
    return settings.rule in (UpdateRule.ADAM, UpdateRule.SOAP)


@kernel
def _schedule(settings: Record, schedule: int, step: int) -> float:
    if schedule == Schedule.CONSTANT:
        return 1.0
    if schedule == Schedule.COSINE:
        if step < settings.warmup_steps:
            return step / settings.warmup_steps
        decayed = (step - settings.warmup_steps) / (settings.total_steps - settings.warmup_steps)
    elif schedule == Schedule.FLAT_COSINE:
        decayed = max(0.0, 2 * step / settings.total_steps - 1)
    else:
        raise NotImplementedError("The engine has no kernel for this schedule.")
    return 0.5 * (1 + np.cos(np.pi * decayed))


@kernel
def update(layer: Record, memory: Memory, first: int, n: int) -> None:
    """Take `memory.gradient` as that of `n` of the layer's weights, from its `first`."""
    start, gradient = layer.weights_at + first, as_vector(memory.gradient, 0, n)
    if memory.settings.holds_gradients:
        copy(gradient, held_gradient(memory, start, n))
    else:
        move(layer, memory, start, gradient)


@inlined
def held_gradient(memory: Memory, start: int, n: int) -> np.ndarray:
    """Where gradients wait for the step's end: the end of `memory.gradient` mirrors the weights."""
    return as_vector(memory.gradient, len(memory.gradient) - len(memory.weights) + start, n)


@inlined
def slots_of(memory: Memory, start: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    slots = memory.slots
    return as_vector(slots, start, n), as_vector(slots, slots.shape[1] + start, n)


@kernel
def move(layer: Record, memory: Memory, start: int, g: np.ndarray) -> None:
    """Move the weights from `start` on against their gradient."""
    settings, state, n = memory.settings, memory.state, len(g)
    w = as_vector(memory.weights, start, n)
    m, v = slots_of(memory, start, n)
    rate, decay = state.step_size * layer.rate_factor, state.decay * layer.decay_factor
    epsilon = float32(settings.epsilon)
    m_gain, v_gain = float32(1 - settings.beta_1), float32(1 - settings.beta_2)
    rho_gain = float32(1 - settings.rho)
    if decay:
        for i in range(n):
            w[i] -= decay * w[i]
    if _is_adam(settings):
        for i in range(n):
            m[i] = mean = m[i] + m_gain * (g[i] - m[i])
            v[i] = square = v[i] + v_gain * (g[i] * g[i] - v[i])
            w[i] -= rate * mean / (np.sqrt(square) + epsilon)
    elif settings.rule == UpdateRule.NADAM:
        share, correction = state.gradient_share * layer.rate_factor, state.correction
        for i in range(n):
            m[i] = mean = m[i] + m_gain * (g[i] - m[i])
            v[i] = square = v[i] + v_gain * (g[i] * g[i] - v[i])
            w[i] -= (rate * mean + share * g[i]) / (np.sqrt(correction * square) + epsilon)
    elif settings.rule == UpdateRule.ADAMAX:
        for i in range(n):
            m[i] = mean = m[i] + m_gain * (g[i] - m[i])
            v[i] = peak = max((ONE - v_gain) * v[i], abs(g[i]))
            w[i] -= rate * mean / (peak + epsilon)
    elif settings.rule == UpdateRule.RMSPROP:
        for i in range(n):
            v[i] = square = v[i] + rho_gain * (g[i] * g[i] - v[i])
            w[i] -= rate * g[i] / np.sqrt(square + epsilon)
    elif settings.rule == UpdateRule.ADAGRAD:
        for i in range(n):
            v[i] = total = v[i] + g[i] * g[i]
            w[i] -= rate * g[i] / np.sqrt(total + epsilon)
    elif settings.rule == UpdateRule.ADADELTA:
        for i in range(n):
            v[i] = square = v[i] + rho_gain * (g[i] * g[i] - v[i])
            move = g[i] * np.sqrt((m[i] + epsilon) / (square + epsilon))
            m[i] += rho_gain * (move * move - m[i])
            w[i] -= rate * move
    elif settings.rule == UpdateRule.SGD:
        momentum, nesterov = float32(settings.momentum), settings.nesterov
        for i in range(n):
            m[i] = velocity = momentum * m[i] - rate * g[i]
            w[i] += momentum * velocity - rate * g[i] if nesterov else velocity
    else:
        raise NotImplementedError("The engine has no kernel for this update rule.")


@kernel
def update_average(memory: Memory, average: np.ndarray) -> None:
    steps = min(memory.state.step - memory.state.first_step, memory.settings.averaged_steps)
    gain, weights = float32(1 / steps), memory.weights
    for i in range(len(average)):
        average[i] += gain * (weights[i] - average[i])

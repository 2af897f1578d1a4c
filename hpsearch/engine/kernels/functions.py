"""Scalar functions in plain float32 arithmetic: a call to the C library would stop vectorising."""

from collections.abc import Callable

import numpy as np
from numpy import float32, uint32
from numpy.polynomial import Chebyshev, Polynomial

from hpsearch.engine.kernels import kernel
from hpsearch.engine.kernels.machine import float_from_bits

ZERO, HALF, ONE, TWO = float32(0), float32(0.5), float32(1), float32(2)

_LARGEST_EXPONENT = float32(87)  # exp of it, and of its negative, are normal float32 numbers
_LOG_2, _LOG2_E = float32(np.log(2)), float32(1 / np.log(2))
_NORMAL_PEAK = float32(1 / np.sqrt(2 * np.pi))

# Highest power first. The Taylor series of (exp(r) - 1) / r, good to 2e-8 for |r| <= log(2) / 2.
_EXP_SERIES = tuple(float32(1 / factorial) for factorial in (5040, 720, 120, 24, 6, 2, 1))
# Abramowitz and Stegun, formula 26.2.17, good to 8e-8.
_TAIL_SERIES = tuple(
    map(float32, (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153))
)
_TAIL_SCALE = float32(0.2316419)
# The Taylor series of atanh(r) / r - 1, in r², good to 2e-8 for |r| <= 1/3.
_ATANH_SERIES = tuple(float32(1 / odd) for odd in (13, 11, 9, 7, 5, 3))


def _even_series(function: Callable[[np.ndarray], np.ndarray]) -> tuple[float32, ...]:
    """A polynomial in r² that is within 3e-6 of the function for |r| <= 1/2."""
    fitted = Chebyshev.interpolate(lambda square: function(np.sqrt(square)), 5, domain=(0, 0.25))
    return tuple(map(float32, fitted.convert(kind=Polynomial).coef[::-1]))


_COSINE_SERIES = _even_series(lambda turns: np.cos(2 * np.pi * turns))
_SINE_SERIES = _even_series(lambda turns: np.sin(2 * np.pi * turns) / turns)


@kernel
def _polynomial(coefficients: tuple[float32, ...], x: float32) -> float32:
    """Horner's rule, for a polynomial without a constant term."""
    total = ZERO
    for coefficient in coefficients:
        total = (total + coefficient) * x
    return total


@kernel
def _exp_parts(x: float32) -> tuple[float32, float32]:
    """A power of two and a small excess, such that `exp(x) = power * (1 + excess)`."""
    x = -_LARGEST_EXPONENT if x < -_LARGEST_EXPONENT else x  # unlike min and max, keeps NaN
    x = _LARGEST_EXPONENT if x > _LARGEST_EXPONENT else x
    doublings = np.rint(x * _LOG2_E)
    power = float_from_bits((np.int32(doublings) + 127) << 23)
    return power, _polynomial(_EXP_SERIES, x - doublings * _LOG_2)


@kernel
def exp(x: float32) -> float32:
    power, excess = _exp_parts(x)
    return power * excess + power


@kernel
def expm1(x: float32) -> float32:
    power, excess = _exp_parts(x)
    return power * excess + (power - ONE)


@kernel
def sigmoid(x: float32) -> float32:
    return ONE / (ONE + exp(-x))


@kernel
def tanh(x: float32) -> float32:
    grown = expm1(TWO * x)  # exp would lose the small values to cancellation
    return grown / (grown + TWO)


@kernel
def softplus(x: float32) -> float32:
    small = exp(-abs(x))
    ratio = small / (TWO + small)  # log(1 + small) = 2 atanh(ratio)
    return (x if x > ZERO else ZERO) + TWO * ratio * (
        ONE + _polynomial(_ATANH_SERIES, ratio * ratio)
    )


@kernel
def tanh_of_softplus(x: float32) -> float32:
    rise = sigmoid(x)
    rest = sigmoid(-x)  # 1 - rise, without the cancellation
    return rise * (ONE + rest) / (ONE + rest * rest)


@kernel
def normal_density(x: float32) -> float32:
    return _NORMAL_PEAK * exp(-HALF * x * x)


@kernel
def normal_cdf(x: float32) -> float32:
    tail = normal_density(x) * _polynomial(_TAIL_SERIES, ONE / (ONE + _TAIL_SCALE * abs(x)))
    return tail if x < ZERO else ONE - tail


@kernel
def cosine_and_sine(turns: float32) -> tuple[float32, float32]:
    """Of the angle `2π * turns`."""
    rest = turns - np.rint(turns)
    cosine = _polynomial(_COSINE_SERIES[:-1], rest * rest) + _COSINE_SERIES[-1]
    return cosine, rest * (_polynomial(_SINE_SERIES[:-1], rest * rest) + _SINE_SERIES[-1])


@kernel
def random_bits(key: int, counter: int) -> uint32:
    """32 bits that depend on the arguments alone: no state to carry between lanes or calls."""
    bits = uint32(uint32(uint32(counter) * uint32(0x9E3779B9)) ^ uint32(key))
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))  # MurmurHash3's mixer
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))

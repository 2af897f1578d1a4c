"""Standardising columns, in float64 so that a large offset costs no precision."""

from typing import NamedTuple

import numpy as np


class Scaling(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        # The mean's rounding error gives a constant column a deviation that is not quite zero.
        constant = deviation <= len(values) * np.finfo(float).eps * np.abs(mean)
        return cls(mean, np.where(constant, 1.0, deviation))


def standardise(values: np.ndarray, scaling: Scaling | None) -> np.ndarray:
    return values if scaling is None else (values - scaling.mean) / scaling.deviation


def restore(values: np.ndarray, scaling: Scaling | None) -> np.ndarray:
    return values if scaling is None else values * scaling.deviation + scaling.mean

"""Keras's `predict` and `fit` round their inputs to float32. Some columns need more digits."""

from typing import Any

import numpy as np

from hpsearch.estimators.params.input_layers import statistics_of
from hpsearch.features import DateEncoding, NumberEncoding
from hpsearch.models.predictor import Predictor
from hpsearch.tables import HOUR

MAX_OFFSET = 1e4  # in deviations; float32 then rounds a column by under 0.001 of one
SECONDS_PER_DAY = 86_400
DAY = 24 * HOUR
MAX_DURATION = 7 * DAY  # float32 holds this to a twentieth of a second


def columns_beyond_float32(model: Predictor) -> list[str]:
    """The columns that rounding would change. In a dict, each is given as two numbers."""
    found = set()
    for _, member in model.weighted_members:
        gains = _gains(member)
        for name, encoding in member.encoder.encodings_.items():
            if isinstance(encoding, NumberEncoding):
                if abs(encoding.centre) * gains.get(name, 1) > MAX_OFFSET * encoding.spread:
                    found.add(name)
            elif isinstance(encoding, DateEncoding) and _holds_timestamps(encoding):
                found.add(name)
    return [name for name in model.needed_columns if name in found]


def restore_midnights(seconds: Any) -> Any:
    """Undo the rounding of whole days, which float32 holds exactly only from 1902 to 2038."""
    midnight = np.rint(seconds / SECONDS_PER_DAY) * SECONDS_PER_DAY
    return np.where(midnight.astype(np.float32).astype(float) == seconds, midnight, seconds)


def _gains(member: Any) -> dict[str, float]:
    """By how much a difference of close columns magnifies each one's rounding error."""
    network = member.network.fitted_.network
    if not (network and (layer := statistics_of(network).combinations)):
        return {}
    features = member.encoder.schema_.features
    return {
        features[at].column: max(1.0, float(abs(weights).max()))
        for at, weights in zip(layer.columns, layer.kernel, strict=True)
    }


def _holds_timestamps(encoding: DateEncoding) -> bool:
    """Whether the column has instants within days. Times of day and durations are small numbers."""
    centre, spread = encoding.trend.centre, encoding.trend.spread
    has_times = "day" in encoding.cycles or bool(centre % DAY or spread % DAY)
    return has_times and abs(centre) + spread > MAX_DURATION

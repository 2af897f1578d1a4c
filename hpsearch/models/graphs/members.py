"""A model's members as operations of a graph: from raw columns to each one's matrix, and from each
network's outputs to the model's. The networks between them are up to each format."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np

from hpsearch.description import Activation
from hpsearch.errors import InputError
from hpsearch.estimators import KerasClassifier, KerasRegressor
from hpsearch.estimators.fit.data import standardise
from hpsearch.estimators.fit.fitted import FittedNetwork
from hpsearch.estimators.params.input_layers import statistics_of
from hpsearch.estimators.user_models.encoder_hooks import has_encoder_hooks
from hpsearch.features import KINDS, DateEncoding, NumberEncoding, TableEncoder
from hpsearch.features.kinds.steps import Steps
from hpsearch.models.graphs.encoders import RawColumns
from hpsearch.models.graphs.networks import trace_layer
from hpsearch.models.graphs.tracing import Array
from hpsearch.models.predictor import Predictor
from hpsearch.tables import HOUR

NEVER_FITTED = "This model was never fitted. Fit it before exporting it."

MAX_OFFSET = 1e4  # in deviations; float32 then rounds a column by under 0.001 of one
MAX_EXACT_WHOLE = 2**24  # float32 lacks some whole numbers beyond this
SECONDS_PER_DAY = 86_400
DAY = 24 * HOUR
MAX_DURATION = 7 * DAY  # float32 holds this to a twentieth of a second


def check_network(network: object) -> None:
    """Refuse an estimator whose predictions a graph cannot give."""
    name = type(network).__name__
    if not isinstance(network, KerasClassifier | KerasRegressor):
        raise InputError(
            f"This model holds a {name}, which cannot be exported: only a KerasClassifier or a "
            "KerasRegressor can, alone or after a TableEncoder. Use it from its joblib file."
        )
    if has_own_predict(network) or has_encoder_hooks(network):
        raise InputError(
            f"{name} has an encoder or a predict of its own, which no file can hold. Use it from "
            "its joblib file, or save its model_ with Keras."
        )
    if not network.initialized_:
        raise InputError(NEVER_FITTED)


def has_own_predict(wrapper: KerasClassifier | KerasRegressor) -> bool:
    stock = KerasClassifier if isinstance(wrapper, KerasClassifier) else KerasRegressor
    return any(
        getattr(type(wrapper), name, None) is not getattr(stock, name, None)
        for name in ("predict", "predict_proba")
    )


def check_members(model: Predictor) -> None:
    """Refuse table models that cannot be one graph, which has one input for each column."""
    kinds: dict[str, str] = {}
    for _, member in model.weighted_members:
        check_network(member.network)
        for name, kind in member.encoder.kinds_.items():
            if kinds.setdefault(name, kind) != kind:
                raise InputError(
                    f"One member of this ensemble reads {name!r} as a {kinds[name]}, and another "
                    f"as a {kind}. Give its kind with TableEncoder(kinds=...), and search again."
                )


def takes_matrix(model: Predictor) -> bool:
    """Whether the Keras model takes one matrix, and not a dict of columns."""
    return all(KINDS[kind].is_number for kind in model.needed_columns.values())


def gives_one_probability(model: Predictor) -> bool:
    """Whether the Keras model gives only the probability of the second of two classes."""
    targets = model.weighted_members[0][1].network.fitted_.targets
    return targets.kind == "labels" and count_outputs(model) == 2


def count_outputs(model: Predictor) -> int:
    return _widening(model, model.weighted_members[0][1]).shape[1]


def trace_matrices(
    model: Predictor, numbers: Sequence[Any], strings: Mapping[str, Array]
) -> list[Any]:
    """The input of each member's network, and last a flag for the rows that `predict` would refuse.

    Those lack a value that the model cannot fill. The flag is None if it can fill any.
    """
    members = [member for _, member in model.weighted_members]
    encoders = list(dict.fromkeys(member.encoder for member in members))
    matrix: Any = np.concatenate(numbers, axis=1) if numbers else None
    columns, is_refused = RawColumns(model.needed_columns, matrix, strings, encoders), None
    if complete := model.complete_columns:
        is_refused = np.isnan(columns.take(complete)).astype(float).max(axis=1, keepdims=True)

    @cache
    def encode(encoder: Any) -> Any:
        x = columns.encode(encoder)
        # A NaN would be looked up in a table of bins, which fails for the whole batch.
        return np.where(np.isnan(x), 0, x) if complete else x

    matrices = [
        standardise(encode(member.encoder), member.network.fitted_.input_scaling)
        for member in members
    ]
    return [*matrices, is_refused]


def trace_outputs(fitted: FittedNetwork, x: Any) -> Any:
    """What `fitted.predict` makes of its network's outputs."""
    if fitted.link:
        return trace_layer(Activation(fitted.link), [], x)
    return fitted.target_scaling.restore(x) if fitted.target_scaling else x


def trace_average(model: Predictor, outputs: Sequence[Array], is_refused: Any) -> Any:
    """The model's probabilities or predictions, from the outputs of each member's network."""
    shares = []
    for (weight, member), x in zip(model.weighted_members, outputs, strict=True):
        fitted = member.network.fitted_
        share = _trace_probabilities(fitted, trace_outputs(fitted, x))
        widening = _widening(model, member)
        if widening.shape[0] < widening.shape[1]:
            share = share.dense(widening)
        shares.append(share if weight == 1 else share * weight)
    average = reduce(add, shares)
    if len(shares) > 1 or model.lower_bounds is not None:  # one unbounded member is final as it is
        average = model.task.finished(average)
    return average if is_refused is None else np.where(is_refused > 0, np.nan, average)


def _widening(model: Predictor, member: Any) -> np.ndarray:
    """The matrix that takes a member's outputs to the model's, which may have more classes."""
    return model.task.widened(np.eye(member.network.fitted_.targets.shape.width), member)


def _trace_probabilities(fitted: FittedNetwork, x: Any) -> Any:
    """`ClassTargets.probabilities`, for the targets whose outputs must sum to one."""
    if fitted.targets.kind in ("numbers", "multilabel"):
        return x
    network = fitted.network
    if (network.widths[-1] if network else fitted.bare_model().outputs[0].shape[-1]) == 1:
        return np.concatenate([1 - x, x], axis=1)
    if fitted.link == "softmax" or (network and network.layers[-1] == Activation("softmax")):
        return x
    # Separate sigmoids do not sum to one. Scores that can be negative are left as they are.
    total, lowest = x.sum(axis=1, keepdims=True), -(-x).max(axis=1, keepdims=True)
    return x / np.where(lowest >= 0, np.where(total > 0, total, 1), 1)


def columns_beyond_float32(model: Predictor) -> list[str]:
    """The columns that would change, as Keras's `predict` and `fit` round inputs to float32.

    In a dict, each is given as two numbers.
    """
    found = set()
    for _, member in model.weighted_members:
        gains = _gains(member)
        for name, encoding in member.encoder.encodings_.items():
            if isinstance(encoding, NumberEncoding):
                if abs(encoding.centre) * gains.get(name, 1) > MAX_OFFSET * encoding.spread:
                    found.add(name)
            elif isinstance(encoding, DateEncoding) and _holds_timestamps(encoding):
                found.add(name)
        found.update(_columns_of_long_codes(member.encoder))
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


def _columns_of_long_codes(encoder: TableEncoder) -> list[str]:
    """Whole numbers that are labels, and that rounding would turn into other labels."""
    return [
        name
        for name, each in encoder.labellings
        if isinstance(each, Steps) and max(map(abs, each.known)) >= MAX_EXACT_WHOLE
    ]


def _holds_timestamps(encoding: DateEncoding) -> bool:
    """Whether the column has instants within days. Times of day and durations are small numbers."""
    centre, spread = encoding.trend.centre, encoding.trend.spread
    has_times = "day" in encoding.cycles or bool(centre % DAY or spread % DAY)
    return has_times and abs(centre) + spread > MAX_DURATION

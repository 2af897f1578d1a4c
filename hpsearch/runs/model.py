"""The model of a run, an encoder and a network, and the plain names of its parameters."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from hpsearch.estimators import DNN, KerasClassifier, KerasRegressor, configure
from hpsearch.features import TableEncoder
from hpsearch.runs.request.settings import Settings

ENCODER_PARAMS = ("scaling", "bins", "screen")


def build_pipeline(settings: Settings, fixed: dict[str, Any], encoder: TableEncoder) -> Pipeline:
    shared: dict[str, Any] = {
        "model": settings.model or DNN,
        "engine": settings.engine,
        "random_state": settings.seed,
        "scale_inputs": False,  # the encoder's job here
        "validation_rows": "last" if settings.order_by else "random",
    }
    if settings.classifies:
        network = KerasClassifier(**shared, class_weight=settings.class_weight)
    else:
        curves: dict[str, Any] = {} if settings.model else {"metrics": ["mse"]}  # for the report
        network = KerasRegressor(**shared, **curves)
    return Pipeline([("encoder", encoder), ("network", network)]).set_params(**routed(fixed))


def candidate_model(pipeline: Pipeline, params: dict[str, Any]) -> Pipeline:
    return configure(pipeline, routed(params))


def routed(params: dict[str, Any]) -> dict[str, Any]:
    """`neurons` as the pipeline knows it: `network__neurons`."""
    return {
        f"{'encoder' if name in ENCODER_PARAMS else 'network'}__{name}": value
        for name, value in params.items()
    }


def plain(params: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `routed`, with Python's own numbers."""
    return {
        plain_name(name): value.item() if isinstance(value, np.generic) else value
        for name, value in params.items()
    }


def plain_name(name: str) -> str:
    return name.partition("__")[2]

"""The model that a run searches, and the plain names of its parameters."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hpsearch.estimators import DNN, resolve
from hpsearch.features import TableEncoder
from hpsearch.models import TableModel
from hpsearch.models.tasks import Task, new_task
from hpsearch.runs.request.settings import Settings

ENCODER_PARAMS = ("scaling", "bins", "screen", "max_one_hot", "numeric_labels", "pairs")


def build_model(
    settings: Settings, task: Task, encoder: TableEncoder, fixed: dict[str, Any]
) -> TableModel:
    """Unfitted, with the parameters that all candidates share."""
    params = {
        "model": settings.model or DNN,
        "engine": settings.engine,
        "random_state": settings.seed,
        "scale_inputs": False,  # the encoder's job here
        "validation_rows": "last" if settings.order_by else "random",
    }
    network = task.network(params, own_builder=bool(settings.model))
    return candidate_model(model_for(task, encoder, network), fixed)


def model_for(task: Task, encoder: TableEncoder, network: BaseEstimator) -> TableModel:
    """A table model that knows its task when it is saved."""
    return TableModel(
        encoder,
        network,
        targets=task.targets,
        positive_class=task.positive_class,
        scored_by=task.scored_by,
    )


def blank_model(settings: Settings) -> TableModel:
    """The same before any data is read, to check parameters on."""
    task = new_task(settings.task, [], settings.positive, settings.class_weight)
    return build_model(settings, task, TableEncoder(), {})


def candidate_model(model: TableModel, params: dict[str, Any]) -> TableModel:
    return resolve(model, routed(params)).build()


def routed(params: dict[str, Any]) -> dict[str, Any]:
    """`neurons` as the model knows it: `network__neurons`."""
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

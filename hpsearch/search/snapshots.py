"""Snapshots: one fit that gives a model for each of several training lengths.

The estimator, or a pipeline's last step, has the parameter `stop_at`, a share of its planned
training. After `fit(..., snapshots=shares)`, `snapshot(share)` is the estimator as it would be with
that `stop_at`, and `snapshot_outputs(X)` gives each share's `predict_proba` or `predict`.
"""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError

Shares = tuple[float, ...]  # ascending; empty without snapshots


def read_snapshots(snapshots: Any) -> Shares:
    if snapshots is None:
        return ()
    shares = list(snapshots) if isinstance(snapshots, Iterable) else []
    if not shares or not all(isinstance(each, Real) and 0 < float(each) <= 1 for each in shares):
        raise InputError(
            "snapshots must be None, or shares of the training above 0 and at most 1, such as "
            f"(0.25, 0.5, 1.0), not {snapshots!r}."
        )
    return tuple(sorted(set(map(float, shares))))


def check_snapshots(estimator: Any) -> None:
    """Refuse a candidate that takes no snapshots, or whose length is already set."""
    network = last_step(estimator)
    if not hasattr(type(network), "snapshot"):
        raise InputError(
            f"{type(network).__name__} offers no snapshots. Set snapshots=None, or search a "
            "KerasClassifier or KerasRegressor, alone or as a pipeline's last step."
        )
    if network.stop_at != 1:
        raise InputError(
            f"stop_at is {network.stop_at!r}, but with snapshots the search chooses it. "
            "Remove one of the two."
        )


def last_step(model: Any) -> Any:
    return model.steps[-1][1] if isinstance(model, Pipeline) else model


def prefix_of(model: Any) -> str:
    """What the names of the last step's parameters start with."""
    return f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""


def snapshot_arguments(estimator: Any, shares: Shares) -> dict[str, Any]:
    """The arguments of `fit` that ask for the snapshots."""
    if not shares:
        return {}
    if type(estimator) is Pipeline and get_config()["enable_metadata_routing"]:
        last_step(estimator).set_fit_request(snapshots=True)
        return {"snapshots": shares}
    return {f"{prefix_of(estimator)}snapshots": shares}


def snapshot_models(model: Any, shares: Shares) -> list[Any]:
    """A fitted model for each share, or only `model` if there are none. They share other steps."""
    if not shares:
        return [model]
    networks = [last_step(model).snapshot(share) for share in shares]
    if not isinstance(model, Pipeline):
        return networks
    # `copy` would mark a `TableModel` as loaded, and it would then warn of shifted columns.
    pipelines = [object.__new__(type(model)) for _ in shares]
    for pipeline, network in zip(pipelines, networks, strict=True):
        vars(pipeline).update(vars(model), steps=[*model.steps[:-1], (model.steps[-1][0], network)])
    return pipelines

"""Migrations of `TableModel`, which version 1 saved as scikit-learn's own `Pipeline`."""

from copy import copy
from typing import Any


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a `TableModel`. The target names were among the encoder's formats."""
    (_, encoder), (_, network) = state["steps"]
    encoder = copy(encoder)  # an ensemble's members may share it
    targets = encoder.formats["targets"]
    encoder.formats = _without_targets(encoder.formats)
    encoder.formats_ = _without_targets(encoder.formats_)
    classes = list(getattr(network, "classes_", ()))
    return {
        "encoder": encoder,
        "network": network,
        "targets": targets,
        "positive_class": classes[1] if len(classes) == 2 else None,  # the one that was scored
    }


def from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"scored_by": None}


def _without_targets(formats: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in formats.items() if key != "targets"}

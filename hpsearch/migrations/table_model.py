"""Migrations of `TableModel`, which version 1 saved as scikit-learn's own `Pipeline`."""

from copy import copy
from typing import Any


def from_pipeline(saved: Any) -> dict[str, Any] | None:
    """The arguments of a `TableModel`, if version 1 saved this model for a run.

    It kept the names of the targets among the encoder's formats.
    """
    is_pipeline = type(saved).__module__ == "sklearn.pipeline"
    if not is_pipeline or "targets" not in getattr(saved[0], "formats_", {}):
        return None
    (_, encoder), (_, network) = saved.steps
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

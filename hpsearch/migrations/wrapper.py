"""Migrations of the state of `KerasClassifier` and `KerasRegressor`."""

from typing import Any


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Regression targets name their kind, as classes did, and a scaling gains its limits."""
    if "fitted_" not in state:
        return state
    fitted = dict(state["fitted_"])
    if "classes" not in fitted["targets"]:
        fitted["targets"] = fitted["targets"] | {"kind": "numbers"}
    added = {
        "input_scaling": {"clip": None},
        "target_scaling": {"log_offset": None, "not_negative": False},
    }
    for name, fields in added.items():
        fitted[name] = fitted[name] and fitted[name] | fields
    if fitted["network"]:
        fitted["network"] = fitted["network"] | {"sources": None}  # a chain
    return state | {"fitted_": fitted}

"""Migrations of the state of `KerasClassifier` and `KerasRegressor`."""

from typing import Any


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Regression targets name their kind, as classes did, and a scaling says whether it clips."""
    if "fitted_" not in state:
        return state
    fitted = dict(state["fitted_"])
    if "classes" not in fitted["targets"]:
        fitted["targets"] = fitted["targets"] | {"kind": "numbers"}
    for name in ("input_scaling", "target_scaling"):
        fitted[name] = fitted[name] and fitted[name] | {"clip": None}
    return state | {"fitted_": fitted}
